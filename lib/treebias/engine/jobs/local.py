"""Running jobs side by side on this machine, in a worker process for each core or GPU."""

import os
import signal
import socket
import threading
import time
import warnings
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from typing import TypeVar

import loky
import psutil

from treebias.core.errors import InputError
from treebias.engine.jobs import hardware
from treebias.engine.jobs.job import Job, JobError, Record
from treebias.engine.jobs.workspace import Workspace

T = TypeVar("T")


class Workers:
    """Each slot has an executor of its own, so a killed process takes no other job with it."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        if any(hardware.nodes(job) > 1 for job in jobs):
            raise InputError("several nodes need Slurm")
        self._gpus = hardware.local_gpus() if any(job.gpus for job in jobs) else []
        widths = [hardware.processes(job) for job in jobs]
        if 0 < len(self._gpus) < max(widths):
            raise InputError(f"{max(widths)} processes need a GPU each; found {len(self._gpus)}")
        largest, memory = max(jobs, key=lambda job: job.memory), psutil.virtual_memory().total
        if largest.memory > 2 * memory and not self._gpus:  # the estimate may be twice too high
            raise InputError(
                f"{largest.title} needs about {largest.memory / 1e9:,.0f} GB of memory, and this "
                f"machine has {memory / 1e9:.0f}"
            )
        by_memory = int(memory / largest.memory)
        usual = min(len(self._gpus) or int(loky.cpu_count(only_physical_cores=True)), by_memory)
        self.slots = max(*widths, min(hardware.count("TREEBIAS_WORKERS", usual), sum(widths)))
        self._executors: dict[int, loky.Executor] = {}
        self._running: list[tuple[Workspace, dict[int, Future[Record | None]]]] = []  # by slot

    def start(self, space: Workspace) -> bool:
        busy = {slot for _, calls in self._running for slot in calls}
        free = {self._gpu(slot) or slot: slot for slot in range(self.slots) if slot not in busy}
        if len(free) < (size := hardware.processes(space.job)):
            return False
        ranks = zip(
            free.values(), _ranks(size, bool(self._gpus)) if size > 1 else [{}], strict=False
        )
        calls = {slot: self._executor(slot).submit(_work, space, rank) for slot, rank in ranks}
        self._running.append((space, calls))
        return True

    def ended(self) -> list[tuple[Workspace, Record | BaseException]]:
        pending = [call for _, calls in self._running for call in calls.values() if not call.done()]
        wait(pending, timeout=1, return_when=FIRST_COMPLETED)
        ended = []
        for space, calls in list(self._running):
            if outcome := _outcome([call for call in calls.values() if call.done()]):
                for slot, call in calls.items():
                    # One that still waits for its partners would wait for ever.
                    if not call.done() or call.exception():
                        self._executors.pop(slot).shutdown(kill_workers=True)
                self._running.remove((space, calls))
                ended.append((space, outcome))
        return ended

    def close(self) -> None:
        for executor in self._executors.values():
            executor.shutdown(kill_workers=True)

    def _gpu(self, slot: int) -> str:
        return self._gpus[slot % len(self._gpus)] if self._gpus else ""

    def _executor(self, slot: int) -> loky.Executor:
        if slot not in self._executors:
            settings = hardware.device_environment(has_gpu=bool(self._gpus))
            if self._gpus:
                settings["CUDA_VISIBLE_DEVICES"] = self._gpu(slot)
            self._executors[slot] = _new_executor(settings)
        return self._executors[slot]


def in_worker(function: Callable[..., T], *arguments: object) -> T:
    """Call it in a process that is set up as a job's would be."""
    executor = _new_executor({})
    call: Future[T] = executor.submit(function, *arguments)
    try:
        return call.result()
    finally:
        executor.shutdown(kill_workers=not call.done())


def side_by_side(calls: Sequence[Callable[[], T]], most: int) -> Generator[T, None, None]:
    """Their results in order, from up to `most` processes. Closing this stops those that run."""
    size = min(most, len(calls), hardware.count("TREEBIAS_WORKERS", loky.cpu_count()))
    if size < 2:
        yield from (call() for call in calls)
        return
    executor = _new_executor({}, size)
    try:
        yield from (future.result() for future in [executor.submit(call) for call in calls])
    finally:
        executor.shutdown(kill_workers=True)


def _new_executor(settings: dict[str, str], size: int = 1) -> loky.Executor:
    warnings.filterwarnings("ignore", "A worker was restarted")  # as it is after any large model
    environment = hardware.worker_environment() | settings
    return loky.ProcessPoolExecutor(
        size, initializer=_exit_with, initargs=(os.getpid(),), env=environment
    )


def _ranks(size: int, has_gpus: bool) -> list[dict[str, str]]:
    """The environments in which so many processes find each other, as torchrun would set them."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(unused.getsockname()[1])}
    shared |= {"WORLD_SIZE": str(size), "LOCAL_WORLD_SIZE": str(size)}
    # LOCAL_RANK picks among the GPUs that a process sees, and each sees only its own.
    return [shared | {"RANK": str(n), "LOCAL_RANK": str(0 if has_gpus else n)} for n in range(size)]


def _work(space: Workspace, rank: dict[str, str]) -> Record | None:
    os.environ.update(rank)
    try:
        if rank.get("RANK", "0") == "0":
            return space.run()
        space.assist()
        return None
    finally:
        for name in rank:
            del os.environ[name]


def _outcome(done: Sequence[Future[Record | None]]) -> Record | BaseException | None:
    """Of a job, from those of its processes that have ended. Only the first gives a record."""
    if done and not done[0].exception() and (record := done[0].result()):
        return record
    errors = [error for call in done if (error := call.exception())]
    if any(isinstance(error, loky.BrokenProcessPool) for error in errors):
        return JobError("its process was killed. If memory ran out, use fewer workers.")
    return errors[0] if errors else None


def _exit_with(pid: int) -> None:
    """End this worker and what it started when process `pid` ends, so that no job stays locked."""
    # Ctrl-C reaches `pid` too, which stops the workers. SIG_IGN would pass on to their children.
    signal.signal(signal.SIGINT, lambda *_: None)

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        try:
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
