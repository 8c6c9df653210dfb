"""Running whichever jobs are unfinished, each as soon as its parents are, here or on Slurm."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import NoReturn, Protocol

from treebias.core.errors import InputError, reason
from treebias.engine.jobs.job import Job, JobError, Record, with_ancestors
from treebias.engine.jobs.local import Workers
from treebias.engine.jobs.messages import note, progress_bar
from treebias.engine.jobs.origins import ANY_FINISHED, Origins
from treebias.engine.jobs.paths import jobs_dir
from treebias.engine.jobs.sbatch import slurm_options
from treebias.engine.jobs.slurm import Slurm
from treebias.engine.jobs.workspace import Workspace
from treebias.engine.values import joined

_Failures = dict[str, list[tuple[Job, BaseException]]]  # by their cause, in words
_SHOWN_STATUSES = 2


class Backend(Protocol):
    """Jobs run either in this machine's `Workers` or on `Slurm`."""

    slots: int  # jobs at a time, at most

    def start(self, space: Workspace) -> bool:
        """Start the job if there is room for it now, and tell whether there was."""

    def ended(self) -> list[tuple[Workspace, Record | BaseException]]:
        """Wait briefly, and give each job that has ended with its record or its error."""

    def close(self) -> None:
        """Stop whatever still runs."""


def workspaces(jobs: Iterable[Job], origins: Origins = ANY_FINISHED) -> list[Workspace]:
    """Give a workspace for each of the jobs and their ancestors, with parents first."""
    return [Workspace(jobs_dir(), job, origins.for_workspaces()) for job in with_ancestors(jobs)]


def survey(
    jobs: Iterable[Job], origins: Origins = ANY_FINISHED
) -> tuple[dict[str, Record], list[Workspace]]:
    """Sort the jobs and their ancestors into the records of finished ones, and those that must run.

    A job whose rows are read from the store must run only if a child that runs needs its files.
    """
    records, waiting, needed = {}, [], set()
    for space in reversed(workspaces(jobs, origins)):
        if record := space.record():
            records[space.job.key] = record
        elif space.job.key in needed or not origins.is_read(space.job):
            waiting.append(space)
            needed |= {parent.key for parent in space.job.parents.values()}
    return records, waiting[::-1]


def run_jobs(
    jobs: Iterable[Job],
    origins: Origins = ANY_FINISHED,
    finished: Callable[[str, Record], object] = lambda key, record: None,
) -> dict[str, Record]:
    """Run the unfinished ones among the jobs and their ancestors, and give the records by key.

    `finished` is told of each job as soon as it is done.
    """
    records, waiting = survey(jobs, origins)
    for space in waiting:
        if space.is_damaged():
            note(f"{space.folder}: damaged, so this job runs again")
    if not waiting:
        return records
    with closing(_backend([space.job for space in waiting])) as backend:
        note(f"Jobs: {len(records)} done, {len(waiting)} to run, {backend.slots} at a time.")
        failures = _work_through(waiting, records, backend, finished)
    if failures:
        _raise_together(failures)
    return records


def output_of(job: Job) -> Path:
    """Run the job if it is unfinished, and give the folder with its files, such as a model."""
    run_jobs([job])
    return Workspace(jobs_dir(), job).output


def _backend(jobs: list[Job]) -> Backend:
    options = slurm_options()
    if options is None:
        return Workers(jobs)
    return Slurm(jobs, options)


def _in_order(waiting: list[Workspace]) -> list[Workspace]:
    """Order the jobs seed by seed, so that a stopped run leaves whole seeds.

    Within a seed the chains with most tokens go first, so that no worker waits long at the end.
    """
    chain_tokens: dict[str, int] = defaultdict(int)  # of each job and its longest line of children
    for space in reversed(waiting):
        job = space.job
        chain_tokens[job.key] += job.tokens
        for parent in job.parents.values():
            chain_tokens[parent.key] = max(chain_tokens[parent.key], chain_tokens[job.key])
    return sorted(
        waiting, key=lambda space: (space.job.labels.get("seed", 0), -chain_tokens[space.job.key])
    )


def _work_through(
    waiting: list[Workspace],
    records: dict[str, Record],
    backend: Backend,
    finished: Callable[[str, Record], object],
) -> _Failures:
    """Run the jobs into `records`, and give those that failed. Their children are not started."""
    queue = {space.job.key: space for space in _in_order(waiting)}
    running: dict[str, Workspace] = {}
    failures: _Failures = {}
    with progress_bar("Jobs", len(waiting), is_even=False) as bar:
        while True:
            for key, space in list(queue.items()):
                if all(parent.key in records for parent in space.job.parents.values()):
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
                cause = reason(outcome)
                if (running or queue) and cause not in failures:
                    note(f"The others go on, but {job.title} failed: {cause}")
                failures.setdefault(cause, []).append((job, outcome))
            jobs_left = len(queue) + sum(1 - space.progress() for space in running.values())
            bar.set_postfix_str(_statuses(running.values()), refresh=False)
            bar.update(max(0.0, len(waiting) - jobs_left - bar.n))


def _raise_together(failures: _Failures) -> NoReturn:
    """Raise one error that has a line for each cause of failure."""
    lines, errors = [], []
    for cause, ((job, error), *others) in failures.items():
        line = f"{job.title}: {cause}"
        if others:
            line += f" ({len(others)} more failed for the same reason.)"
        lines.append(line)
        errors.append(error)
    lines.append("Finished jobs are kept, and the next run takes up the rest.")
    if all(getattr(error, "bad_input", False) for error in errors):
        raise InputError("\n".join(lines)) from errors[0]
    raise JobError("\n".join(lines)) from errors[0]


def _statuses(running: Iterable[Workspace]) -> str:
    """Say how the first few jobs that report their progress are going."""
    statuses = []
    for space in running:
        _, status = space.status()
        if status:
            labels = space.job.labels
            name = joined(space.job.kind, labels.get("condition", ""), labels.get("seed", ""))
            statuses.append(f"{status} ({name})")  # a narrow terminal then cuts only the name
    shown = statuses[:_SHOWN_STATUSES]
    if len(statuses) > len(shown):
        shown.append(f"and {len(statuses) - len(shown)} more")
    return "; ".join(shown)
