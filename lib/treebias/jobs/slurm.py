"""Running jobs on Slurm, through submitit. The jobs folder must be shared with the nodes."""

import json
import math
import os
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from treebias.errors import InputError, JobError, TreebiasError, reason
from treebias.jobs import hardware
from treebias.jobs.files import digest, write_text
from treebias.jobs.job import Job, Record
from treebias.jobs.workspace import Workspace

SETTING = "TREEBIAS_SLURM"
POLL_SECONDS = 10.0
LAG_SECONDS = 60.0  # a shared file system may show a node's last writes this late

_OURS = ("job_name", "nodes", "ntasks", "ntasks_per_node", "output", "error", "signal", "array")
_OF_GPUS = ("gres", "gpus")
_TIME_OUTS = 100  # how often a job may reach its time limit and be requeued


def slurm_options() -> dict[str, Any] | None:
    """The user's options for sbatch, or None if jobs run on this machine."""
    if not (text := os.environ.get(SETTING)):
        return None
    try:
        options = {name.lstrip("-").replace("-", "_"): v for name, v in json.loads(text).items()}
    except (ValueError, AttributeError):
        raise InputError(f'{SETTING} must look like {{"partition": "gpu"}}, not {text!r}') from None
    for name in options.keys() & _OURS:
        raise InputError(f"treebias sets sbatch's --{name.replace('_', '-')} itself")
    return options


def sbatch_options(job: Job, own: Mapping[str, Any]) -> dict[str, Any]:
    """What the job asks for, unless the user's `own` options say otherwise."""
    tasks, on_gpus = hardware.processes(job), hardware.chosen_device() != "cpu"
    options: dict[str, Any] = {"cpus_per_task": hardware.threads(), "requeue": True}
    if not any(name.startswith("mem") for name in own):
        options["mem"] = f"{tasks * math.ceil(2 * job.memory / 2**30)}G"
    if job.gpus == "none" or not on_gpus:
        return options | {name: v for name, v in own.items() if not name.startswith(_OF_GPUS)}
    if not any(name.startswith(_OF_GPUS) for name in own):
        options["gpus_per_node"] = tasks
    return options | dict(own)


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
        space = Workspace(self.space.root, self.space.job, self.space.rerun)  # clean at each try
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
    number: str
    adopted: bool = False  # from an earlier run, whose jobs outlived it
    left_queue: float = math.inf


class Slurm:
    """Watches with squeue, since submitit's own watch needs an accounting database."""

    def __init__(self, jobs: Sequence[Job], options: Mapping[str, Any]) -> None:
        self.slots = min(hardware.count("TREEBIAS_WORKERS", 64), len(jobs))
        self._options = options
        self._running: dict[str, _Submitted] = {}
        self._refused: list[tuple[Workspace, Record | BaseException]] = []
        self._queue: dict[str, str] | None = None

    def start(self, space: Workspace) -> bool:
        if len(self._running) >= self.slots:
            return False
        if self._queue is None:
            if not all(map(shutil.which, ("sbatch", "srun", "squeue"))):
                raise InputError("Slurm's sbatch, srun and squeue are not all on PATH")
            self._queue = _queue() or {}
        if number := self._queue.get(_name(space)):
            self._running[_name(space)] = _Submitted(space, number, adopted=True)
        else:
            self._submit(space)
        return True

    def ended(self) -> list[tuple[Workspace, Record | BaseException]]:
        if self._running:
            time.sleep(POLL_SECONDS)
        queue = _queue()
        ended: list[tuple[Workspace, Record | BaseException]] = []
        self._queue = self._queue if queue is None else queue
        for name, own in list(self._running.items()):
            if queue is None or name in queue:  # a busy controller may fail to answer
                continue
            own.left_queue = min(own.left_queue, time.monotonic())
            if outcome := own.space.record() or _failure(own):
                del self._running[name]
                if own.adopted and not isinstance(outcome, Record):
                    self._submit(own.space)
                else:
                    ended.append((own.space, outcome))
        ended, self._refused = ended + self._refused, []
        return ended

    def close(self) -> None:
        if self._running:
            subprocess.run(
                ["scancel", *(own.number for own in self._running.values())], check=False
            )

    def _submit(self, space: Workspace) -> None:
        import submitit

        shutil.rmtree(_logs(space), ignore_errors=True)
        executor = submitit.SlurmExecutor(_logs(space), max_num_timeout=_TIME_OUTS)
        executor.update_parameters(
            job_name=_name(space),
            time=12 * 60,
            nodes=hardware.nodes(space.job),
            ntasks_per_node=hardware.processes(space.job),
            stderr_to_stdout=True,
            setup=[f"export {name}={v}" for name, v in hardware.worker_environment().items()],
            srun_args=["--kill-on-bad-exit"],
            additional_parameters=sbatch_options(space.job, self._options),
        )
        try:
            with submitit.helpers.clean_env():  # this run may be a Slurm job itself
                self._running[_name(space)] = _Submitted(
                    space, executor.submit(_Task(space)).job_id
                )
        except submitit.core.utils.FailedJobError as error:
            said = "; ".join(str(error).strip().splitlines()[:2])
            self._refused.append((space, InputError(f"Slurm refused it: {said}")))


def _failure(own: _Submitted) -> TreebiasError | None:
    """Why a job left the queue without a record; None while its files may still be on their way."""
    logs = _logs(own.space)
    for name, kind in (("bad-input", InputError), ("failed", JobError)):
        if (logs / name).exists():
            return kind((logs / name).read_text(encoding="utf-8"))
    if time.monotonic() - own.left_queue < LAG_SECONDS and not any(logs.glob("*_result.pkl")):
        return None
    return JobError(f"Slurm job {own.number} ended without a result; its log is in {logs}")


def _queue() -> dict[str, str] | None:
    """The numbers of this user's unfinished Slurm jobs, by name."""
    command = ["squeue", "--me", "--all", "--noheader", "--format=%i %j"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    rows = (line.strip().partition(" ") for line in done.stdout.splitlines())
    return None if done.returncode else {name: number for number, _, name in rows}


def _name(space: Workspace) -> str:
    return f"{space.job.key}-{digest(str(space.root))[:6]}"


def _logs(space: Workspace) -> Path:
    return space.folder / "slurm"
