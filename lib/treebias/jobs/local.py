"""Running jobs side by side on this machine, one process and one thread each."""

import os
import threading
import time
from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress

import loky
import psutil

from treebias.errors import InputError, TreebiasError
from treebias.jobs.job import Job, Record, with_ancestors
from treebias.jobs.messages import note, progress_bar
from treebias.jobs.paths import jobs_dir
from treebias.jobs.workspace import Workspace

RERUN_SETTING = "_TREEBIAS_RERUN"  # how `treebias run --force` reaches every notebook's jobs

_THREAD_SETTINGS = ("OMP", "MKL", "OPENBLAS", "RAYON")
# Otherwise glibc returns the logits' memory after every step, and faults it in again for the next.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**29)}
_WORKER_BYTES = 1.5e9  # room for torch and a laptop-sized model


class JobError(TreebiasError):
    """Jobs that failed. The others finished, and stay finished."""


def run_jobs(jobs: Iterable[Job]) -> dict[str, Record]:
    """The records of the jobs and their ancestors by key, running whichever are not finished."""
    rerun = os.environ.get(RERUN_SETTING, "")
    spaces = [Workspace(jobs_dir(), job, rerun) for job in with_ancestors(jobs)]
    records = {space.job.key: record for space in spaces if (record := space.record())}
    waiting = [space for space in spaces if space.job.key not in records]
    for space in waiting:
        if space.was_finished() and not rerun and not space.record():
            note(f"{space.folder}: damaged, so this job runs again")
    summary = f"Jobs: {len(records)} reused, {len(waiting)} to run"
    if not waiting:
        note(f"{summary}.")
        return records

    workers = min(_count("TREEBIAS_WORKERS", _default_workers()), len(waiting))
    minutes = sum(space.job.cost for space in waiting) / workers / 60
    note(f"{summary}, {workers} at a time: roughly {max(1, round(minutes))} min on laptop cores.")
    threads = str(_count("TREEBIAS_THREADS", 1))
    pool = loky.ProcessPoolExecutor(
        workers,
        initializer=_exit_with,
        initargs=(os.getpid(),),
        env=_KEEP_MEMORY | {f"{library}_NUM_THREADS": threads for library in _THREAD_SETTINGS},
    )
    try:
        failures = _work_through(waiting, records, pool, workers)
    finally:
        pool.shutdown(kill_workers=True)
    if failures:
        lines = [f"{title}: {_reason(error)}" for title, error in failures]
        kept = "Finished jobs are kept, and the next run takes up the rest."
        kind = InputError if all(isinstance(e, InputError) for _, e in failures) else JobError
        raise kind("\n".join([*lines, kept])) from failures[0][1]
    return records


def _work_through(
    waiting: list[Workspace], records: dict[str, Record], pool: loky.Executor, workers: int
) -> list[tuple[str, BaseException]]:
    """Fill `records`, starting each job once its parents are there. Returns the failures."""
    running: dict[Future[Record], Workspace] = {}
    failures: list[tuple[str, BaseException]] = []
    ended = 0.0
    with progress_bar("Jobs", sum(space.job.cost for space in waiting)) as bar:
        while True:
            ready = [s for s in waiting if all(p.key in records for p in s.job.parents.values())]
            for space in ready[: workers - len(running)]:
                waiting.remove(space)
                running[pool.submit(space.run)] = space
            if not running:
                return failures
            for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                job = running.pop(future).job
                ended += job.cost
                if error := future.exception():
                    failures.append((job.title, error))
                    if isinstance(error, loky.BrokenProcessPool):
                        waiting.clear()
                else:
                    records[job.key] = future.result()
            reached = ended + sum(s.job.cost * s.progress() for s in running.values())
            bar.update(max(0.0, min(reached, bar.total or 0.0) - bar.n))


def _reason(error: BaseException) -> str:
    if isinstance(error, loky.BrokenProcessPool):
        return "its process was killed. If memory ran out, use fewer workers."
    return str(error) if isinstance(error, TreebiasError) else f"{type(error).__name__}: {error}"


def _default_workers() -> int:
    by_memory = int(psutil.virtual_memory().total / _WORKER_BYTES)
    return max(1, min(int(loky.cpu_count(only_physical_cores=True)), by_memory))


def _count(setting: str, default: int) -> int:
    value = os.environ.get(setting) or str(default)
    if not value.isdecimal() or int(value) < 1:
        raise InputError(f"{setting} must be a whole number from 1 up, not {value!r}")
    return int(value)


def _exit_with(pid: int) -> None:
    """End this worker when process `pid` ends, so that a killed run leaves no job locked."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
