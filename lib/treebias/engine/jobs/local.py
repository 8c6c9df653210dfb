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
_Call = Future[Record | None]  # one of a job's processes; only the first gives a record


class Workers:
    """This runs jobs in numbered slots, each of which holds one worker process.

    Each slot has a separate executor, so a killed process takes no other job with it.
    """

    def __init__(self, jobs: Sequence[Job]) -> None:
        if any(hardware.nodes(job) > 1 for job in jobs):
            raise InputError("several nodes need Slurm. Add --slurm, or leave out --nodes.")
        self._gpus = hardware.local_gpus() if any(job.gpus for job in jobs) else []
        _refuse_too_large(jobs, len(self._gpus))
        self.slots = count_slots(jobs, len(self._gpus))
        self._executors: dict[int, loky.Executor] = {}
        self._running: list[tuple[Workspace, dict[int, _Call]]] = []  # the calls are by slot

    def start(self, space: Workspace) -> bool:
        """Start the job if enough slots are free, and tell whether they were."""
        processes = hardware.processes(space.job)
        slots = self._free_slots()[:processes]
        if len(slots) < processes:
            return False
        environments = _rank_environments(processes, bool(self._gpus))
        calls = {
            slot: self._executor(slot).submit(_work, space, environment)
            for slot, environment in zip(slots, environments, strict=True)
        }
        self._running.append((space, calls))
        return True

    def ended(self) -> list[tuple[Workspace, Record | BaseException]]:
        """Wait for up to a second, and give each job that has ended with its record or error."""
        pending = [call for _, calls in self._running for call in calls.values() if not call.done()]
        wait(pending, timeout=1, return_when=FIRST_COMPLETED)
        ended = []
        for space, calls in list(self._running):
            outcome = _outcome([call for call in calls.values() if call.done()])
            if outcome is None:
                continue
            for slot, call in calls.items():
                # A process that still waits for its partners would wait for ever.
                if not call.done() or call.exception():
                    self._executors.pop(slot).shutdown(kill_workers=True)
            self._running.remove((space, calls))
            ended.append((space, outcome))
        return ended

    def close(self) -> None:
        for executor in self._executors.values():
            executor.shutdown(kill_workers=True)

    def _free_slots(self) -> list[int]:
        busy = {slot for _, calls in self._running for slot in calls}
        free = [slot for slot in range(self.slots) if slot not in busy]
        if not self._gpus:
            return free
        # Slots may share a GPU, but the processes of one job may not.
        slot_of_gpu = {self._gpu(slot): slot for slot in free}
        return list(slot_of_gpu.values())

    def _gpu(self, slot: int) -> str:
        return self._gpus[slot % len(self._gpus)]

    def _executor(self, slot: int) -> loky.Executor:
        if slot not in self._executors:
            settings = hardware.device_environment(has_gpu=bool(self._gpus))
            if self._gpus:
                settings["CUDA_VISIBLE_DEVICES"] = self._gpu(slot)
            self._executors[slot] = _new_executor(settings)
        return self._executors[slot]


def in_worker(function: Callable[..., T], *arguments: object) -> T:
    """Call a function in a process that is set up as a job's would be, and give its result."""
    executor = _new_executor({})
    call: Future[T] = executor.submit(function, *arguments)
    try:
        return call.result()
    finally:
        executor.shutdown(kill_workers=not call.done())


def side_by_side(calls: Sequence[Callable[[], T]], most: int) -> Generator[T, None, None]:
    """Make the calls in up to `most` processes, and yield their results in order.

    Closing the generator stops the calls that still run.
    """
    processes = min(most, len(calls), hardware.count("TREEBIAS_WORKERS", loky.cpu_count()))
    if processes < 2:
        for call in calls:
            yield call()
        return
    executor = _new_executor({}, processes)
    try:
        futures = [executor.submit(call) for call in calls]
        for future in futures:
            yield future.result()
    finally:
        executor.shutdown(kill_workers=True)


def _refuse_too_large(jobs: Sequence[Job], gpus: int) -> None:
    """Refuse jobs that this machine cannot hold."""
    processes = [hardware.processes(job) for job in jobs]
    if 0 < gpus < max(processes):
        raise InputError(
            f"{max(processes)} processes need a GPU each, and this machine has {gpus}. "
            "Lower --processes."
        )
    largest = max(jobs, key=lambda job: job.memory)
    memory = psutil.virtual_memory().total
    if largest.memory > 2 * memory and not gpus:  # the estimate may be twice too high
        raise InputError(
            f"{largest.title} needs about {largest.memory / 1e9:,.0f} GB of memory, and this "
            f"machine has {memory / 1e9:.0f}. Choose a smaller model, or use a larger machine."
        )


def count_slots(jobs: Sequence[Job], gpus: int) -> int:
    """Decide how many worker processes to use."""
    processes = [hardware.processes(job) for job in jobs]
    devices = gpus or int(loky.cpu_count(only_physical_cores=True))
    fitting_in_memory = int(psutil.virtual_memory().total / max(job.memory for job in jobs))
    allowed = hardware.count("TREEBIAS_WORKERS", min(devices, fitting_in_memory))
    useful = min(allowed, sum(processes))
    return max(useful, *processes)  # every job must be able to start


def _new_executor(settings: dict[str, str], processes: int = 1) -> loky.Executor:
    warnings.filterwarnings("ignore", "A worker was restarted")  # as it is after any large model
    environment = hardware.worker_environment() | settings
    return loky.ProcessPoolExecutor(
        processes, initializer=_exit_with, initargs=(os.getpid(),), env=environment
    )


def _rank_environments(processes: int, has_gpus: bool) -> list[dict[str, str]]:
    """Give each of a job's processes the variables that lead to the others, as torchrun does."""
    if processes == 1:
        return [{}]
    with socket.create_server(("127.0.0.1", 0)) as unused:
        shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(unused.getsockname()[1])}
    shared |= {"WORLD_SIZE": str(processes), "LOCAL_WORLD_SIZE": str(processes)}
    # LOCAL_RANK picks among the GPUs that a process sees, and each sees only one.
    return [
        shared | {"RANK": str(rank), "LOCAL_RANK": "0" if has_gpus else str(rank)}
        for rank in range(processes)
    ]


def _work(space: Workspace, rank_environment: dict[str, str]) -> Record | None:
    os.environ.update(rank_environment)
    try:
        if rank_environment.get("RANK", "0") == "0":
            return space.run()
        space.assist()
        return None
    finally:
        for name in rank_environment:
            del os.environ[name]


def _outcome(done: Sequence[_Call]) -> Record | BaseException | None:
    """Give a job's record or error from those of its processes that have ended, or else None."""
    if done and not done[0].exception() and (record := done[0].result()):
        return record
    errors = [error for call in done if (error := call.exception())]
    if any(isinstance(error, loky.BrokenProcessPool) for error in errors):
        return JobError("its process was killed. If memory ran out, lower --workers.")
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
