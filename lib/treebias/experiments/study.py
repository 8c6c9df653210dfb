"""The results of some jobs, stored or fresh, as tidy tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from treebias.experiments.results import Results, gather, stored_at
from treebias.experiments.scales import Scale
from treebias.jobs.job import Job, Row, with_ancestors

# For each table: the columns that name a row, and those that hold its results.
_TWINS = {
    "perplexity": ([], {"perplexity": "perplexity"}),
    "curves": (["direction"], {"perplexity": "validation perplexity"}),
    "extraction": (
        ["method", "protocol", "level"],
        {"original": "F1 on L", "reversed": "F1 on L′"},
    ),
    "pretrained": (["method", "protocol", "level"], {"f1": "F1 on L"}),
    "chance": (["name", "draws"], {"original": "F1 on L", "reversed": "F1 on L′"}),
}


@dataclass(frozen=True)
class Study:
    """`seeds` to `judged_on_stored` are as in `results.Gathered`."""

    scale: Scale
    jobs_of: Callable[[int], list[Job]]
    seeds: list[int]
    fresh_seeds: list[int]
    results: Results
    judged_on_stored: bool
    changes: Sequence[str] = ()  # what differs from the usual, besides the scale's settings

    @classmethod
    def once(
        cls,
        jobs: list[Job],
        scale: Scale,
        recompute: bool,
        changes: Sequence[str],
        if_stored: Sequence[Job] = (),
    ) -> "Study":
        """Of jobs that have no training seed. Those `if_stored` are only read, and never run."""
        gathered = gather(lambda _: jobs, scale, 1, [0], recompute)
        stored, named = stored_at(scale), {job.key for job in jobs}
        extra = [job for job in if_stored if job.key in stored.keys() - named]
        gathered.results.stored.update({job.key: stored[job.key] for job in extra})
        return cls(scale, lambda _: extra + jobs, *gathered, changes)

    @property
    def title(self) -> str:
        changes = ", ".join(filter(None, [self.scale.changes(), *self.changes]))
        return f"{self.scale.name} ({changes})" if changes else self.scale.name

    def rows(self, job: Job, table: str) -> list[Row]:
        sources = ["stored"] if self.judged_on_stored else ["fresh", "stored"]
        return self.results.rows(job, table, sources)

    def table(self, name: str, /, **wanted: object) -> pd.DataFrame:
        """The rows with the `wanted` values, each after its job's labels and with its `source`."""
        rows = (job.labels | row for job in self._jobs(self.seeds) for row in self.rows(job, name))
        return pd.DataFrame([row for row in rows if wanted.items() <= row.items()])

    def source(self, table: str) -> str:
        return " and ".join(sorted(set(self.table(table).source), reverse=True))

    def basis(self, table: str) -> str:
        """What the numbers rest on, for captions."""
        count = self.scale.random_seeds if table == "chance" else len(self.seeds)
        seeds = f"{count} seed{'s' * (count > 1)}"
        return f"{self.source(table).capitalize()} results, scale {self.title}, {seeds}"

    def drift(self) -> pd.DataFrame:
        """Each fresh number beside the stored one from the same settings and seed."""
        rows = []
        for table, (names, measures) in _TWINS.items():
            for job in self._jobs(self.fresh_seeds):
                twins = (self.results.rows(job, table, [source]) for source in ("stored", "fresh"))
                for stored, fresh in zip(*twins, strict=False):  # either may be missing
                    row = job.labels | stored
                    parts = [str(row[name]) for name in ["condition", *names, "changes"]]
                    place = {
                        "condition": ", ".join(filter(None, parts)),
                        "seed": row.get("seed", ""),
                        "step": row.get("step", ""),
                        "split": row.get("split", "validation" if table == "curves" else "test"),
                    }
                    rows += [
                        place | {"measure": name, "stored": stored[column], "fresh": fresh[column]}
                        for column, name in measures.items()
                    ]
        columns = ["condition", "seed", "step", "split", "measure", "stored", "fresh"]
        drift = pd.DataFrame(rows, columns=columns)
        return drift.assign(**{"difference %": (100 * (drift.fresh / drift.stored - 1)).fillna(0)})

    def _jobs(self, seeds: list[int]) -> list[Job]:
        # Not by key alone: two languages may be given one treebank, and each keeps its rows.
        own = [job for seed in seeds for job in self.jobs_of(seed)]
        keys = {job.key for job in own}
        return [job for job in with_ancestors(own) if job.key not in keys] + own
