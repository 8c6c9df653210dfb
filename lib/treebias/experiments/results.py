"""Getting the results of jobs: from the store where that may serve, and else by running them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from treebias.experiments.scales import Scale
from treebias.experiments.store import Store
from treebias.jobs.job import Job, Record, Row, with_ancestors
from treebias.jobs.scheduler import run_jobs


@dataclass(frozen=True)
class Results:
    """Records by key, from the store and from this machine."""

    stored: dict[str, Record]
    fresh: dict[str, Record]

    def rows(self, job: Job, table: str, sources: Sequence[str]) -> list[Row]:
        """From the first of the `sources` that has the job, with that as their `source`."""
        for source in sources:
            if record := getattr(self, source).get(job.key):
                return [row | {"source": source} for row in record.tables.get(table, [])]
        return []


class Gathered(NamedTuple):
    seeds: list[int]  # those that tables and claims rest on
    fresh_seeds: list[int]  # those with results from this machine
    results: Results
    judged_on_stored: bool  # one fresh seed supports no interval, so stored seeds stand in


def stored_at(scale: Scale) -> dict[str, Record]:
    """The workstation's jobs for Li et al. are the laptop's, and are stored only there."""
    shared = Store.of_scale("laptop").records if scale.name == "workstation" else {}
    return shared | Store.of_scale(scale.name).records


def gather(
    jobs_of: Callable[[int], list[Job]],
    scale: Scale,
    stored_count: int,
    seeds: Sequence[int] | None,
    recompute: bool,
    stored_may_judge: bool = False,
) -> Gathered:
    """The results of each seed's jobs, of which the store may have the first `stored_count`.

    With `recompute`, stored results do not count as done. Without `seeds`, all the stored seeds
    are read if there are any and nothing is recomputed; otherwise seed 0 is run.
    With `stored_may_judge`, one recomputed seed only checks its stored twin, and the tables hold
    the stored seeds.
    """
    stored = stored_at(scale)

    def jobs(chosen: Iterable[int]) -> list[Job]:
        return [job for seed in chosen for job in jobs_of(seed)]

    stored_seeds = [s for s in range(stored_count) if all(j.key in stored for j in jobs([s]))]
    if seeds is None:
        seeds = stored_seeds if stored_seeds and not recompute else [0]
    missing = [job for job in jobs(seeds) if recompute or job.key not in stored]
    fresh = run_jobs(missing) if missing else {}

    has_twin = recompute and len(seeds) == 1 and seeds[0] in stored_seeds
    judged_on_stored = stored_may_judge and has_twin and len(stored_seeds) > 1
    judged = stored_seeds if judged_on_stored else list(seeds)
    used = [job.key for job in with_ancestors(jobs([*judged, *seeds]))]
    results = Results({key: stored[key] for key in used if key in stored}, fresh)
    fresh_seeds = [seed for seed in seeds if any(job.key in fresh for job in jobs([seed]))]
    return Gathered(judged, fresh_seeds, results, judged_on_stored)
