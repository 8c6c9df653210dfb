"""Running jobs on Slurm, through submitit. The jobs folder must be shared with the nodes."""

import math
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from treebias.core.errors import InputError, TreebiasError, reason
from treebias.engine.jobs import hardware
from treebias.engine.jobs.files import digest, write_text
from treebias.engine.jobs.job import Job, JobError, Record
from treebias.engine.jobs.messages import note
from treebias.engine.jobs.sbatch import asks_for_gpus, sbatch_options
from treebias.engine.jobs.workspace import Workspace

POLL_SECONDS = 10.0
LAG_SECONDS = 60.0  # a shared file system may show a node's last writes this late

_LOGS = "slurm"  # in a job's folder
_TIME_OUTS = 100  # how often a job may reach its time limit and be requeued
_OF_THE_SITE = ("SBATCH_", "SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT")
_PASSING = re.compile("MaxSubmit|GrpSubmit|timed out|Unable to contact|temporarily", re.I)
_USUAL_WAITS = ("None", "Priority", "Resources", "BeginTime", "Prolog", "Cleaning")


@dataclass
class _Task:
    """A job on Slurm. Each of its processes calls this."""

    space: Workspace
    number: str = ""  # Slurm's, once it has taken the job
    is_ours: bool = False  # submitted by this run, and not adopted from an earlier one
    left_queue: float = math.inf

    def __call__(self) -> None:
        import submitit

        place = submitit.JobEnvironment()
        if place.num_tasks > 1:
            ranks = submitit.helpers.TorchDistributedEnvironment()
            ranks.export(set_cuda_visible_devices=False, overwrite=True)
        space = replace(self.space, details={}, assisting=False)  # clean at each try
        signal.signal(number := place._usr_sig(), partial(self._stop, signal.getsignal(number)))
        try:
            space.assist() if place.global_rank else space.run()
        except Exception as error:
            name = "bad-input" if getattr(error, "bad_input", False) else "failed"
            write_text(space.folder / _LOGS / name, reason(error))
            raise

    def _stop(self, handler: Any, *signalled: Any) -> None:
        """submitit's handler raises into whatever runs, which might take the error for its own."""
        try:
            handler(*signalled)
        except SystemExit:  # it is requeued
            os._exit(255)
        except Exception as error:
            write_text(self.space.folder / _LOGS / "failed", f"at Slurm's time limit: {error}")
            os._exit(1)

    def checkpoint(self) -> Any:
        """Has submitit requeue the job at a time limit too. It resumes from its scratch folder."""
        import submitit

        return submitit.helpers.DelayedSubmission(self)

    def failure(self) -> TreebiasError | None:
        """Why it left the queue without a record; None while its files may be on their way."""
        logs = self.space.folder / _LOGS
        for name, kind in (("bad-input", InputError), ("failed", JobError)):
            if (logs / name).exists():
                return kind((logs / name).read_text(encoding="utf-8"))
        self.left_queue = min(self.left_queue, time.monotonic())
        if time.monotonic() - self.left_queue < LAG_SECONDS:
            return None
        return JobError(f"Slurm job {self.number} ended without a result; its log is in {logs}")


class Slurm:
    """Watches with squeue, since submitit's watcher needs an accounting database.

    Nor does that one find an earlier run's jobs, or say why a job waits.
    """

    def __init__(self, jobs: Sequence[Job], options: Mapping[str, Any]) -> None:
        if not all(map(shutil.which, ("sbatch", "srun", "squeue"))):
            raise InputError("Slurm's sbatch, srun and squeue are not all on PATH")
        self.slots = min(hardware.count("TREEBIAS_WORKERS", 64), len(jobs))
        self._options = options
        self._tasks: dict[str, _Task] = {}  # by Slurm's job name
        self._refusals: dict[str, InputError] = {}  # by what was asked for, so as to ask once
        self._say_once = cache(note)

    def start(self, space: Workspace) -> bool:
        if has_room := len(self._tasks) < self.slots:
            self._tasks[f"{space.job.key}-{digest(str(space.root))[:6]}"] = _Task(space)
        return has_room

    def ended(self) -> list[tuple[Workspace, Record | BaseException]]:
        """Also submits each job that is neither finished nor in the queue."""
        if (queue := self._queue()) is None:
            time.sleep(POLL_SECONDS)
            return []
        ended: list[tuple[Workspace, Record | BaseException]] = []
        has_room = True
        for name, task in list(self._tasks.items()):
            if name in queue:
                task.number = queue[name]
            elif outcome := task.space.record() or (task.is_ours and task.failure()):
                ended.append((self._tasks.pop(name).space, outcome))
            elif has_room and not task.is_ours:
                try:
                    has_room = self._submit(name, task)
                except InputError as refusal:
                    ended.append((self._tasks.pop(name).space, refusal))
        if not ended:
            time.sleep(POLL_SECONDS)
        return ended

    def close(self) -> None:
        if numbers := [task.number for task in self._tasks.values() if task.number]:
            subprocess.run(["scancel", *numbers], check=False)

    def _queue(self) -> dict[str, str] | None:
        """The numbers of this user's unfinished jobs, by name; None if Slurm does not answer."""
        command = ["squeue", "--me", "--all", "--noheader", "--format=%i|%r|%j"]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
        if done.returncode:
            self._say_once(f"squeue fails, and is tried again: {done.stderr.strip()}")
            return None
        rows = re.findall(r"(\S+)\|(.*)\|(\S+)", done.stdout)
        for _, cause, name in rows:
            if name in self._tasks and cause not in _USUAL_WAITS:
                self._say_once(f"Slurm holds back jobs, and gives as the reason: {cause}")
        return {name: number for number, _, name in rows}

    def _submit(self, name: str, task: _Task) -> bool:
        """False if Slurm takes no more jobs for now."""
        import submitit

        job, logs = task.space.job, task.space.folder / _LOGS
        options = sbatch_options(job, self._options)
        options |= {"nodes": hardware.nodes(job), "ntasks_per_node": hardware.processes(job)}
        if refusal := self._refusals.get(asked := repr(options)):
            raise refusal
        shutil.rmtree(logs, ignore_errors=True)
        settings = hardware.worker_environment() | hardware.device_environment(asks_for_gpus(job))
        executor = submitit.SlurmExecutor(logs, max_num_timeout=_TIME_OUTS if job.resumes else 0)
        executor.update_parameters(
            job_name=name,
            **{own: options.pop(own) for own in ("time", "nodes", "ntasks_per_node")},
            stderr_to_stdout=True,
            setup=[f"export {setting}={value}" for setting, value in settings.items()],
            # A site may end a job soon after its first process has, and ours then still scores.
            srun_args=["--kill-on-bad-exit", "--wait=0"],
            additional_parameters=options,
        )
        kept = {name: value for name, value in os.environ.items() if name.startswith(_OF_THE_SITE)}
        try:
            with submitit.helpers.clean_env():  # this run may be a Slurm job itself
                os.environ.update(kept)
                task.number, task.is_ours = executor.submit(task).job_id, True
        except submitit.core.utils.FailedJobError as error:
            said = "; ".join(str(error).strip().splitlines()[:2])
            if not _PASSING.search(said):
                self._refusals[asked] = InputError(f"Slurm refused it: {said}")
                raise self._refusals[asked] from None
            self._say_once(f"Slurm takes no more jobs for now, so the rest wait: {said}")
        return task.is_ours
