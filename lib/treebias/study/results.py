"""Getting the results of jobs: from the store where that may serve, and else by running them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from treebias.jobs.job import Job, Record, Row
from treebias.jobs.scheduler import run_jobs
from treebias.study.scales import Scale
from treebias.study.store import Store


@dataclass(frozen=True)
class Results:
    """Records by key, from the store and from this machine."""

    stored: dict[str, Record]
    fresh: dict[str, Record]

    @classmethod
    def of(
        cls,
        needed: Iterable[Job],
        read: Iterable[Job],
        stored: Mapping[str, Record],
        recompute: bool,
    ) -> "Results":
        """Run the `needed` jobs that are not stored, or with `recompute` all of them.

        Of the stored records, those of the jobs in `read` are kept.
        """
        missing = [job for job in needed if recompute or job.key not in stored]
        fresh = run_jobs(missing) if missing else {}
        return cls({job.key: stored[job.key] for job in read if job.key in stored}, fresh)

    def rows(self, job: Job, table: str, sources: Sequence[str]) -> list[Row]:
        """From the first of the `sources` that has the job, with that as their `source`."""
        for source in sources:
            if record := getattr(self, source).get(job.key):
                return [row | {"source": source} for row in record.tables.get(table, [])]
        return []

    def twins(self, job: Job, table: str) -> Iterator[tuple[Row, Row]]:
        """Each stored row with its fresh twin; none unless the job has both."""
        stored, fresh = (self.rows(job, table, [source]) for source in ("stored", "fresh"))
        return zip(stored, fresh, strict=False)


def stored_at(scale: Scale) -> dict[str, Record]:
    """The workstation's jobs for Li et al. are the laptop's, and are stored only there."""
    shared = Store.of_scale("laptop").records if scale.name == "workstation" else {}
    return shared | Store.of_scale(scale.name).records


def sources_of(rows: pd.DataFrame) -> str:
    """`stored`, `fresh`, or `stored and fresh`."""
    return " and ".join(sorted(set(rows.source), reverse=True))


def drift_table(rows: Iterable[Sequence[object]]) -> pd.DataFrame:
    """From a condition, seed, step, split and measure, and its stored and its fresh number."""
    columns = ["condition", "seed", "step", "split", "measure", "stored", "fresh"]
    drift = pd.DataFrame(rows, columns=columns).astype({"stored": float, "fresh": float})
    return drift.assign(**{"difference %": (100 * (drift.fresh / drift.stored - 1)).fillna(0)})
