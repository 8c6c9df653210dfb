"""Running whichever jobs are unfinished, each as soon as its parents are, here or on Slurm."""

import os
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from contextlib import closing
from pathlib import Path
from typing import Protocol

from treebias.core.errors import InputError, reason
from treebias.engine.jobs.job import Job, JobError, Record, with_ancestors
from treebias.engine.jobs.local import Workers
from treebias.engine.jobs.messages import note, progress_bar
from treebias.engine.jobs.paths import jobs_dir
from treebias.engine.jobs.sbatch import slurm_options
from treebias.engine.jobs.slurm import Slurm
from treebias.engine.jobs.workspace import Workspace
from treebias.engine.values import joined

RERUN_SETTING = "_TREEBIAS_RERUN"  # how `treebias run --force` reaches every notebook's jobs


class Backend(Protocol):
    slots: int  # jobs at a time, at most

    def start(self, space: Workspace) -> bool:
        """False if there is no room for it now."""

    def ended(self) -> list[tuple[Workspace, Record | BaseException]]:
        """The jobs that ended, after a short wait."""

    def close(self) -> None:
        """Stop whatever still runs."""


def workspaces(jobs: Iterable[Job], renew: bool = False) -> list[Workspace]:
    """Of the jobs and their ancestors, parents first."""
    rerun = os.environ.get(RERUN_SETTING, "")
    return [Workspace(jobs_dir(), job, rerun, renew) for job in with_ancestors(jobs)]


def survey(
    jobs: Iterable[Job], renew: bool = False, known: Container[str] = ()
) -> tuple[dict[str, Record], list[Workspace]]:
    """Of the jobs and their ancestors: the finished ones' records, and those that must run.

    One whose rows are `known` elsewhere must run only if another that does needs its files.
    """
    records, waiting, needed = {}, [], set()
    for space in reversed(workspaces(jobs, renew)):
        if record := space.record():
            records[space.job.key] = record
        elif space.job.key in needed or space.job.key not in known:
            waiting.append(space)
            needed |= {parent.key for parent in space.job.parents.values()}
    return records, waiting[::-1]


def run_jobs(
    jobs: Iterable[Job],
    renew: bool = False,
    known: Container[str] = (),
    finished: Callable[[str, Record], object] = lambda key, record: None,
) -> dict[str, Record]:
    """Records by key, running whatever `survey` finds waiting, and telling each as it is done."""
    records, waiting = survey(jobs, renew, known)
    for space in waiting:
        if space.is_damaged():
            note(f"{space.folder}: damaged, so this job runs again")
    if not waiting:
        return records
    options, left = slurm_options(), [space.job for space in waiting]
    with closing(Workers(left) if options is None else Slurm(left, options)) as backend:
        note(f"Jobs: {len(records)} done, {len(left)} to run, {backend.slots} at a time.")
        failures = _work_through(waiting, records, backend, finished)
    if failures:
        lines = [
            f"{jobs[0].title}: {cause}" + f" ({len(jobs) - 1} more failed so.)" * (len(jobs) > 1)
            for cause, (_, jobs) in failures.items()
        ]
        lines.append("Finished jobs are kept, and the next run takes up the rest.")
        errors = [error for error, _ in failures.values()]
        is_bad_input = all(getattr(error, "bad_input", False) for error in errors)
        raise (InputError if is_bad_input else JobError)("\n".join(lines)) from errors[0]
    return records


def output_of(job: Job) -> Path:
    """The folder with a job's files, such as a model. Runs the job first if need be."""
    run_jobs([job])
    return Workspace(jobs_dir(), job).output


def _in_order(waiting: list[Workspace]) -> list[Workspace]:
    """Seed by seed, so that a stopped run leaves whole seeds.

    Within a seed the chains with most tokens go first, so that no worker waits long at the end.
    """
    chains: dict[str, int] = defaultdict(int)
    for job in (space.job for space in reversed(waiting)):
        chains[job.key] += job.tokens
        for parent in job.parents.values():
            chains[parent.key] = max(chains[parent.key], chains[job.key])
    return sorted(waiting, key=lambda s: (s.job.labels.get("seed", 0), -chains[s.job.key]))


def _work_through(
    waiting: list[Workspace],
    records: dict[str, Record],
    backend: Backend,
    finished: Callable[[str, Record], object],
) -> dict[str, tuple[BaseException, list[Job]]]:
    """Fill `records`. Returns the failures by cause; their descendants are not started."""
    queue = {space.job.key: space for space in _in_order(waiting)}
    running: dict[str, Workspace] = {}
    failures: dict[str, tuple[BaseException, list[Job]]] = {}
    with progress_bar("Jobs", len(waiting), is_even=False) as bar:
        while True:
            for key, space in list(queue.items()):
                if all(p.key in records for p in space.job.parents.values()):
                    if not backend.start(space):
                        break
                    running[key] = queue.pop(key)
            if not running:
                return failures
            for space, outcome in backend.ended():
                job = running.pop(space.job.key).job
                if isinstance(outcome, Record):
                    records[job.key] = outcome
                    finished(job.key, outcome)
                    continue
                if (running or queue) and reason(outcome) not in failures:
                    note(f"The others go on, but {job.title} failed: {reason(outcome)}")
                failures.setdefault(reason(outcome), (outcome, []))[1].append(job)
            left = len(queue) + sum(1 - space.progress() for space in running.values())
            bar.set_postfix_str(_statuses(running.values()), refresh=False)
            bar.update(max(0.0, len(waiting) - left - bar.n))


def _statuses(running: Iterable[Workspace]) -> str:
    """Of the first two that train. Their names come last, where a narrow terminal cuts the line."""
    told = [(space.job, status) for space in running if (status := space.status()[1])]
    names = [
        joined(job.kind, job.labels.get("condition", ""), job.labels.get("seed", ""))
        for job, _ in told
    ]
    shown = [f"{status} ({name})" for (_, status), name in zip(told, names, strict=True)]
    return "; ".join(shown[:2] + [f"and {len(shown) - 2} more"] * (len(shown) > 2))
