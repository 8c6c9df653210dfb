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
_SITE_VARIABLES = ("SBATCH_", "SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT")
_TEMPORARY_REFUSAL = re.compile("MaxSubmit|GrpSubmit|timed out|Unable to contact|temporarily", re.I)
_USUAL_WAITS = ("None", "Priority", "Resources", "BeginTime", "Prolog", "Cleaning")


@dataclass
class _Task:
    """This is a job as Slurm gets it. Each of its processes calls it."""

    space: Workspace
    number: str = ""  # Slurm's, once it has taken the job
    is_submitted: bool = False  # submitted by this run, and not adopted from an earlier one
    left_queue: float = math.inf  # when it was first missed there

    def __call__(self) -> None:
        import submitit

        environment = submitit.JobEnvironment()
        if environment.num_tasks > 1:
            ranks = submitit.helpers.TorchDistributedEnvironment()
            ranks.export(set_cuda_visible_devices=False, overwrite=True)
        space = replace(self.space, details={}, assisting=False)  # clean at each try
        stop_signal = environment._usr_sig()
        signal.signal(stop_signal, partial(self._stop, signal.getsignal(stop_signal)))
        try:
            if environment.global_rank == 0:
                space.run()
            else:
                space.assist()
        except Exception as error:
            name = "bad-input" if getattr(error, "bad_input", False) else "failed"
            write_text(space.folder / _LOGS / name, reason(error))
            raise

    def _stop(self, handler: Any, *signalled: Any) -> None:
        """Call submitit's signal handler and exit, as the job might catch what that raises."""
        try:
            handler(*signalled)
        except SystemExit:  # it is requeued
            os._exit(255)
        except Exception as error:
            write_text(self.space.folder / _LOGS / "failed", f"at Slurm's time limit: {error}")
            os._exit(1)

    def checkpoint(self) -> Any:
        """Have submitit requeue the job at a time limit too. It resumes from its scratch folder."""
        import submitit

        return submitit.helpers.DelayedSubmission(self)

    def failure(self) -> TreebiasError | None:
        """Say why the job left the queue without a record, or give None while one may yet come."""
        logs = self.space.folder / _LOGS
        for name, kind in (("bad-input", InputError), ("failed", JobError)):
            if (logs / name).exists():
                return kind((logs / name).read_text(encoding="utf-8"))
        self.left_queue = min(self.left_queue, time.monotonic())
        if time.monotonic() - self.left_queue < LAG_SECONDS:
            return None
        return JobError(f"Slurm job {self.number} ended without a result; its log is in {logs}")


class Slurm:
    """This submits jobs through submitit, and watches them with squeue.

    submitit's watcher needs an accounting database, finds no jobs of an earlier run, and does not
    say why a job waits.
    """

    def __init__(self, jobs: Sequence[Job], options: Mapping[str, Any]) -> None:
        if not all(map(shutil.which, ("sbatch", "srun", "squeue"))):
            raise InputError(
                "Slurm's sbatch, srun and squeue are not all on PATH. "
                "Start the run on a cluster's login node, or leave out --slurm."
            )
        self.slots = min(hardware.count("TREEBIAS_WORKERS", 64), len(jobs))
        self._options = options
        self._tasks: dict[str, _Task] = {}  # by Slurm's job name
        self._refusals: dict[str, InputError] = {}  # by what was asked for, so as to ask once
        self._say_once = cache(note)

    def start(self, space: Workspace) -> bool:
        """Take the job on if there is room for it, and tell whether there was."""
        if len(self._tasks) >= self.slots:
            return False
        self._tasks[f"{space.job.key}-{digest(str(space.root))[:6]}"] = _Task(space)
        return True

    def ended(self) -> list[tuple[Workspace, Record | BaseException]]:
        """Give the jobs that have ended, and submit those that are neither done nor queued."""
        queue = self._queue()
        if queue is None:
            time.sleep(POLL_SECONDS)
            return []
        ended: list[tuple[Workspace, Record | BaseException]] = []
        has_room = True
        for name, task in list(self._tasks.items()):
            if name in queue:
                task.number = queue[name]
            elif record := task.space.record():
                ended.append((self._tasks.pop(name).space, record))
            elif task.is_submitted:
                if failure := task.failure():
                    ended.append((self._tasks.pop(name).space, failure))
            elif has_room:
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
        """Give the numbers of this user's unfinished jobs by name, or None if Slurm is silent."""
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
        """Submit one job, and tell whether Slurm took it. If it did not, it may do so later."""
        import submitit

        job, logs = task.space.job, task.space.folder / _LOGS
        options = sbatch_options(job, self._options)
        options |= {"nodes": hardware.nodes(job), "ntasks_per_node": hardware.processes(job)}
        request = repr(options)
        if request in self._refusals:
            raise self._refusals[request]
        shutil.rmtree(logs, ignore_errors=True)
        settings = hardware.worker_environment() | hardware.device_environment(asks_for_gpus(job))
        executor = submitit.SlurmExecutor(logs, max_num_timeout=_TIME_OUTS if job.resumes else 0)
        executor.update_parameters(
            job_name=name,
            time=options.pop("time"),
            nodes=options.pop("nodes"),
            ntasks_per_node=options.pop("ntasks_per_node"),
            stderr_to_stdout=True,
            setup=[f"export {setting}={value}" for setting, value in settings.items()],
            # A site may end a job soon after its first process has, and ours then still scores.
            srun_args=["--kill-on-bad-exit", "--wait=0"],
            additional_parameters=options,
        )
        site_variables = {
            variable: value
            for variable, value in os.environ.items()
            if variable.startswith(_SITE_VARIABLES)
        }
        try:
            with submitit.helpers.clean_env():  # this run may be a Slurm job itself
                os.environ.update(site_variables)
                task.number = executor.submit(task).job_id
                task.is_submitted = True
        except submitit.core.utils.FailedJobError as error:
            answer = "; ".join(str(error).strip().splitlines()[:2])
            if not _TEMPORARY_REFUSAL.search(answer):
                self._refusals[request] = InputError(
                    f"Slurm refused it: {answer}. Check the options that you gave with --sbatch."
                )
                raise self._refusals[request] from None
            self._say_once(f"Slurm takes no more jobs for now, so the rest wait: {answer}")
        return task.is_submitted
