"""The results of some jobs, stored or fresh, as tidy tables."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from treebias.jobs.job import Job, Row, with_ancestors
from treebias.study.labels import joined
from treebias.study.results import Results, drift_table, sources_of, stored_at
from treebias.study.scales import Scale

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
    scale: Scale
    jobs_of: Callable[[int], list[Job]]  # a seed's
    seeds: list[int]  # those that tables and claims rest on
    fresh_seeds: list[int]  # those with results from this machine
    results: Results
    judged_on_stored: bool  # one fresh seed supports no interval, so stored seeds stand in
    changes: Sequence[str] = ()  # what differs from the usual, besides the scale's settings

    @classmethod
    def of(
        cls,
        jobs_of: Callable[[int], list[Job]],
        scale: Scale,
        stored_count: int,
        seeds: Sequence[int] | None,
        recompute: bool,
        changes: Sequence[str] = (),
        *,
        stored_may_judge: bool = True,
    ) -> "Study":
        """The results of each seed's jobs, of which the store may have the first `stored_count`.

        With `recompute`, stored results do not count as done. Without `seeds`, all the stored seeds
        are read if there are any and nothing is recomputed; otherwise seed 0 is run.
        With `stored_may_judge`, one recomputed seed only checks its stored twin, and the tables
        hold the stored seeds.
        """
        stored = stored_at(scale)

        def jobs(chosen: Iterable[int]) -> list[Job]:
            return [job for seed in chosen for job in jobs_of(seed)]

        stored_seeds = [s for s in range(stored_count) if all(j.key in stored for j in jobs_of(s))]
        if seeds is None:
            seeds = stored_seeds if stored_seeds and not recompute else [0]
        has_twin = recompute and len(seeds) == 1 and seeds[0] in stored_seeds
        judged_on_stored = stored_may_judge and has_twin and len(stored_seeds) > 1
        judged = stored_seeds if judged_on_stored else list(seeds)
        results = Results.of(jobs(seeds), with_ancestors(jobs(judged)), stored, recompute)
        fresh_seeds = [s for s in seeds if any(job.key in results.fresh for job in jobs_of(s))]
        return cls(scale, jobs_of, judged, fresh_seeds, results, judged_on_stored, changes)

    @classmethod
    def once(
        cls,
        jobs: list[Job],
        scale: Scale,
        recompute: bool,
        changes: Sequence[str] = (),
        if_stored: Sequence[Job] = (),
    ) -> "Study":
        """Of jobs that have no training seed. Those `if_stored` are only read, and never run."""
        stored, named = stored_at(scale), {job.key for job in jobs}
        extra = [job for job in if_stored if job.key in stored.keys() - named]
        results = Results.of(jobs, with_ancestors(jobs + extra), stored, recompute)
        fresh_seeds = [0] if results.fresh else []
        return cls(scale, lambda _: extra + jobs, [0], fresh_seeds, results, False, changes)

    @property
    def title(self) -> str:
        changes = joined(self.scale.changes(), *self.changes)
        return f"{self.scale.name} ({changes})" if changes else self.scale.name

    def rows(self, job: Job, table: str) -> list[Row]:
        sources = ["stored"] if self.judged_on_stored else ["fresh", "stored"]
        return self.results.rows(job, table, sources)

    def table(self, name: str, /, **wanted: object) -> pd.DataFrame:
        """The rows with the `wanted` values, each after its job's labels and with its `source`."""
        rows = (job.labels | row for job in self._jobs(self.seeds) for row in self.rows(job, name))
        return pd.DataFrame([row for row in rows if wanted.items() <= row.items()])

    def source(self, table: str) -> str:
        return sources_of(self.table(table))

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
                for stored, fresh in self.results.twins(job, table):
                    row = job.labels | stored
                    condition = joined(*(row[name] for name in ["condition", *names, "changes"]))
                    split = row.get("split", "validation" if table == "curves" else "test")
                    place = (condition, row.get("seed", ""), row.get("step", ""), split)
                    rows += [(*place, name, stored[c], fresh[c]) for c, name in measures.items()]
        return drift_table(rows)

    def _jobs(self, seeds: list[int]) -> list[Job]:
        # Not by key alone: two languages may be given one treebank, and each keeps its rows.
        own = [job for seed in seeds for job in self.jobs_of(seed)]
        keys = {job.key for job in own}
        return [job for job in with_ancestors(own) if job.key not in keys] + own
