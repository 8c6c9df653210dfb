"""Running jobs on Slurm, through submitit. The jobs folder must be shared with the nodes."""

import math
import os
import re
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from treebias.errors import InputError, JobError, TreebiasError, reason
from treebias.jobs import hardware
from treebias.jobs.files import digest, write_text
from treebias.jobs.job import Job, Record
from treebias.jobs.messages import note
from treebias.jobs.sbatch import sbatch_options
from treebias.jobs.workspace import Workspace

POLL_SECONDS = 10.0
LAG_SECONDS = 60.0  # a shared file system may show a node's last writes this late

_TIME_OUTS = 100  # how often a job may reach its time limit and be requeued
_OF_THE_SITE = ("SBATCH_", "SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT")
_PASSING = re.compile("MaxSubmit|GrpSubmit|timed out|Unable to contact|temporarily", re.I)
_USUAL_WAITS = ("None", "Priority", "Resources", "BeginTime", "Prolog", "Cleaning")


@dataclass
class _Task:
    """What each of a Slurm job's processes calls."""

    space: Workspace

    def __call__(self) -> None:
        import submitit

        place = submitit.JobEnvironment()
        if place.num_tasks > 1:
            ranks = submitit.helpers.TorchDistributedEnvironment()
            ranks.export(set_cuda_visible_devices=False, overwrite=True)
        space = replace(self.space, details={}, assisting=False)  # clean at each try
        try:
            space.assist() if place.global_rank else space.run()
        except Exception as error:
            name = "bad-input" if getattr(error, "bad_input", False) else "failed"
            write_text(_logs(space) / name, reason(error))
            raise

    def checkpoint(self) -> Any:
        """Has submitit requeue the job at a time limit too. It resumes from its scratch folder."""
        import submitit

        return submitit.helpers.DelayedSubmission(self)


@dataclass
class _Submitted:
    space: Workspace
    number: str = ""  # none yet, while Slurm takes no more jobs
    adopted: bool = False  # from an earlier run, whose jobs outlived it
    refusal: InputError | None = None
    left_queue: float = math.inf


class Slurm:
    """Watches with squeue, since submitit's own watch needs an accounting database."""

    def __init__(self, jobs: Sequence[Job], options: Mapping[str, Any]) -> None:
        self.slots = min(hardware.count("TREEBIAS_WORKERS", 64), len(jobs))
        self._options = options
        self._running: dict[str, _Submitted] = {}
        self._refusals: dict[str, InputError] = {}  # by what was asked for
        self._queue: dict[str, str] | None = None
        self._said: set[str] = set()

    def start(self, space: Workspace) -> bool:
        if len(self._running) >= self.slots or self._held_back():
            return False
        if self._queue is None:
            if not all(map(shutil.which, ("sbatch", "srun", "squeue"))):
                raise InputError("Slurm's sbatch, srun and squeue are not all on PATH")
            self._queue = self.queue() or {}
        number = self._queue.get(name := job_name(space), "")
        self._running[name] = own = _Submitted(space, number, adopted=bool(number))
        if not number:
            self._submit(own)
        return True

    def ended(self) -> list[tuple[Workspace, Record | BaseException]]:
        refused = {name: own.refusal for name, own in self._running.items() if own.refusal}
        if refused:
            return [(self._running.pop(name).space, error) for name, error in refused.items()]
        time.sleep(POLL_SECONDS)
        for own in self._held_back():
            self._submit(own)
        if (queue := self.queue()) is None:
            return []
        self._queue = queue
        ended: list[tuple[Workspace, Record | BaseException]] = []
        for name, own in list(self._running.items()):
            if own.number and name not in queue:
                own.left_queue = min(own.left_queue, time.monotonic())
                outcome = own.space.record() or _failure(own)
                if own.adopted and isinstance(outcome, TreebiasError):
                    self._running[name] = _Submitted(own.space)
                elif outcome:
                    ended.append((self._running.pop(name).space, outcome))
        return ended

    def close(self) -> None:
        if numbers := [own.number for own in self._running.values() if own.number]:
            subprocess.run(["scancel", *numbers], check=False)

    def queue(self) -> dict[str, str] | None:
        """The numbers of this user's unfinished jobs, by name; None if Slurm does not answer."""
        command = ["squeue", "--me", "--all", "--noheader", "--format=%i|%r|%j"]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
        if done.returncode:
            self._say(f"squeue fails, and is tried again: {done.stderr.strip()}")
            return None
        rows = [
            line.strip().split("|", 2) for line in done.stdout.splitlines() if line.count("|") > 1
        ]
        for _, cause, name in rows:
            if name in self._running and cause not in _USUAL_WAITS:
                self._say(f"Slurm holds back jobs, and gives as the reason: {cause}")
        return {name: number for number, _, name in rows}

    def _held_back(self) -> list[_Submitted]:
        return [own for own in self._running.values() if not own.number and not own.refusal]

    def _submit(self, own: _Submitted) -> None:
        import submitit

        job, logs = own.space.job, _logs(own.space)
        options = sbatch_options(job, self._options)
        shape = {"nodes": hardware.nodes(job), "ntasks_per_node": hardware.processes(job)}
        if refusal := self._refusals.get(asked := repr([options, shape])):
            own.refusal = refusal
            return
        shutil.rmtree(logs, ignore_errors=True)
        executor = submitit.SlurmExecutor(logs, max_num_timeout=_TIME_OUTS if job.resumes else 0)
        executor.update_parameters(
            job_name=job_name(own.space),
            time=options.pop("time"),
            stderr_to_stdout=True,
            setup=[f"export {name}={v}" for name, v in hardware.worker_environment().items()],
            srun_args=["--kill-on-bad-exit"],
            additional_parameters=options,
            **shape,
        )
        kept = {name: value for name, value in os.environ.items() if name.startswith(_OF_THE_SITE)}
        try:
            with submitit.helpers.clean_env():  # this run may be a Slurm job itself
                os.environ.update(kept)
                own.number = executor.submit(_Task(own.space)).job_id
        except submitit.core.utils.FailedJobError as error:
            said = "; ".join(str(error).strip().splitlines()[:2])
            if _PASSING.search(said):
                self._say(f"Slurm takes no more jobs for now, so the rest wait: {said}")
            else:
                own.refusal = self._refusals[asked] = InputError(f"Slurm refused it: {said}")

    def _say(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            note(message)


def _failure(own: _Submitted) -> TreebiasError | None:
    """Why a job left the queue without a record; None while its files may still be on their way."""
    logs = _logs(own.space)
    for name, kind in (("bad-input", InputError), ("failed", JobError)):
        if (logs / name).exists():
            return kind((logs / name).read_text(encoding="utf-8"))
    if time.monotonic() - own.left_queue < LAG_SECONDS and not any(logs.glob("*_result.pkl")):
        return None
    return JobError(f"Slurm job {own.number} ended without a result; its log is in {logs}")


def job_name(space: Workspace) -> str:
    return f"{space.job.key}-{digest(str(space.root))[:6]}"


def _logs(space: Workspace) -> Path:
    return space.folder / "slurm"
