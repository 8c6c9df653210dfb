"""Running whichever jobs are unfinished, each as soon as its parents are, here or on Slurm."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Protocol

from treebias.errors import InputError, JobError, reason
from treebias.jobs.job import Job, Record, with_ancestors
from treebias.jobs.local import Workers
from treebias.jobs.messages import duration, note, progress_bar
from treebias.jobs.paths import jobs_dir
from treebias.jobs.sbatch import slurm_options
from treebias.jobs.slurm import Slurm
from treebias.jobs.workspace import Workspace

RERUN_SETTING = "_TREEBIAS_RERUN"  # how `treebias run --force` reaches every notebook's jobs


class Backend(Protocol):
    slots: int  # jobs at a time, at most

    def start(self, space: Workspace) -> bool:
        """False if there is no room for it now."""

    def ended(self) -> list[tuple[Workspace, Record | BaseException]]:
        """The jobs that ended, after a short wait."""

    def close(self) -> None:
        """Stop whatever still runs."""


def workspaces(jobs: Iterable[Job]) -> list[Workspace]:
    """Of the jobs and their ancestors, parents first."""
    rerun = os.environ.get(RERUN_SETTING, "")
    return [Workspace(jobs_dir(), job, rerun) for job in with_ancestors(jobs)]


def backend_for(jobs: Sequence[Job]) -> Backend:
    options = slurm_options()
    return Workers(jobs) if options is None else Slurm(jobs, options)


def run_jobs(jobs: Iterable[Job]) -> dict[str, Record]:
    """The records of the jobs and their ancestors by key, running whichever are not finished."""
    spaces = workspaces(jobs)
    records = {space.job.key: record for space in spaces if (record := space.record())}
    waiting = [space for space in spaces if space.job.key not in records]
    for space in waiting:
        if space.was_finished() and not space.rerun and not space.record():
            note(f"{space.folder}: damaged, so this job runs again")
    summary = f"Jobs: {len(records)} reused, {len(waiting)} to run"
    if not waiting:
        note(f"{summary}.")
        return records

    with closing(backend_for([space.job for space in waiting])) as backend:
        time = duration(max(60, sum(space.job.cost for space in waiting) / backend.slots))
        note(f"{summary}, {backend.slots} at a time: roughly {time} on laptop cores.")
        failures = _work_through(waiting, records, backend)
    if failures:
        titles = defaultdict(list)
        for title, error in failures:
            titles[reason(error)].append(title)
        lines = [
            f"{first}: {cause}" + f" ({len(others)} more failed so.)" * bool(others)
            for cause, (first, *others) in titles.items()
        ]
        kept = "Finished jobs are kept, and the next run takes up the rest."
        is_bad_input = all(getattr(error, "bad_input", False) for _, error in failures)
        raise (InputError if is_bad_input else JobError)("\n".join([*lines, kept])) from failures[
            0
        ][1]
    return records


def chain_costs(costs: dict[Job, float]) -> dict[str, float]:
    """By key, the cost of the longest chain that starts at each job. Parents must come first."""
    after: dict[str, float] = defaultdict(float)
    for job in reversed(costs):
        for parent in job.parents.values():
            after[parent.key] = max(after[parent.key], costs[job] + after[job.key])
    return {job.key: cost + after[job.key] for job, cost in costs.items()}


def _work_through(
    waiting: list[Workspace], records: dict[str, Record], backend: Backend
) -> list[tuple[str, BaseException]]:
    """Fill `records`. Returns the failures, whose descendants are not started."""
    # Long chains go first, so that the last jobs are short and no worker waits long for them.
    chains = chain_costs({space.job: space.job.cost for space in waiting})
    queue = {s.job.key: s for s in sorted(waiting, key=lambda s: -chains[s.job.key])}
    running: dict[str, Workspace] = {}
    failures: list[tuple[str, BaseException]] = []
    done = 0.0
    with progress_bar("Jobs", sum(space.job.cost for space in waiting)) as bar:
        while True:
            for key, space in list(queue.items()):
                if all(p.key in records for p in space.job.parents.values()):
                    if not backend.start(space):
                        break
                    running[key] = queue.pop(key)
            if not running:
                return failures
            for space, outcome in backend.ended():
                done += running.pop(space.job.key).job.cost
                if isinstance(outcome, Record):
                    records[space.job.key] = outcome
                else:
                    if (running or queue) and all(
                        reason(outcome) != reason(e) for _, e in failures
                    ):
                        note(f"The others go on, but {space.job.title} failed: {reason(outcome)}")
                    failures.append((space.job.title, outcome))
            reached = done + sum(s.job.cost * s.progress() for s in running.values())
            bar.update(max(0.0, min(reached, bar.total or 0.0) - bar.n))
