"""What each job asks of Slurm, and the user's options for that."""

import json
import math
import os
import re
from collections.abc import Mapping
from typing import Any

from treebias.core.errors import InputError
from treebias.engine.jobs import hardware
from treebias.engine.jobs.job import Job

SETTING = "TREEBIAS_SLURM"

_RESERVED = ("job_name", "nodes", "ntasks", "ntasks_per_node", "output", "error", "signal", "array")
_GPU_COUNTS = ("gpus", "gpus_per_node", "gpus_per_task", "gpus_per_socket")
_MEMORY = {"mem", "mem_per_cpu", "mem_per_gpu"}
_CPU_ONLY = "cpu:"  # before the name of an option that is only for jobs without a GPU
_TIME = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?")


def slurm_options() -> dict[str, Any] | None:
    """Read the user's options for sbatch, or give None if jobs are to run on this machine."""
    text = os.environ.get(SETTING)
    if not text:
        return None
    try:
        given = json.loads(text).items()
    except (ValueError, AttributeError):
        raise InputError(f'{SETTING} must look like {{"partition": "gpu"}}, not {text!r}') from None
    options = {name.lstrip("-").replace("-", "_"): value for name, value in given}
    for name, value in options.items():
        if name in _RESERVED:
            raise InputError(
                f"treebias sets sbatch's --{name.replace('_', '-')} itself, so leave that out"
            )
        if name.removeprefix(_CPU_ONLY) == "time":
            _minutes(value)  # refuses a wrong time before any job starts
    return options


def asks_for_gpus(job: Job) -> bool:
    return job.gpus > 0 and hardware.chosen_device() != "cpu"


def sbatch_options(job: Job, user_options: Mapping[str, Any]) -> dict[str, Any]:
    """Give sbatch's options for a job. The user's win, but the job sets the number of GPUs."""
    tasks, has_gpus = hardware.processes(job), asks_for_gpus(job)
    given = _applicable(user_options, has_gpus)
    resources = [resource for resource in str(given.pop("gres", "")).split(",") if resource]
    gpu_resources = [resource for resource in resources if resource.partition(":")[0] == "gpu"]
    resources = [resource for resource in resources if resource not in gpu_resources]
    gpu_counts = [str(given.pop(name)) for name in _GPU_COUNTS if name in given]

    options: dict[str, Any] = {"requeue": True}
    if "cpus_per_gpu" not in given:
        options["cpus_per_task"] = hardware.threads()
    if not given.keys() & _MEMORY:
        options["mem"] = f"{tasks * math.ceil(2 * job.memory / 2**30)}G"
    if has_gpus:
        if gpu_resources:
            resources.insert(0, _with_count(gpu_resources[0], tasks))
        elif gpu_counts:
            options["gpus_per_node"] = _with_count(gpu_counts[0], tasks)
        else:
            options["gpus_per_node"] = str(tasks)
    if resources:
        options["gres"] = ",".join(resources)
    return options | given | {"time": _minutes(given.get("time", "12:00:00"))}


def _applicable(user_options: Mapping[str, Any], has_gpus: bool) -> dict[str, Any]:
    """Pick those of the user's options that apply to a job with GPUs, or to one without."""
    general, cpu_only = {}, {}
    for name, value in user_options.items():
        if name.startswith(_CPU_ONLY):
            cpu_only[name.removeprefix(_CPU_ONLY)] = value
        # Without a GPU, sbatch refuses options such as cpus-per-gpu.
        elif has_gpus or ("gpu" not in name and name != "gres_flags"):
            general[name] = value
    return general if has_gpus else general | cpu_only


def _with_count(request: str, gpus: int) -> str:
    """Change the number in a request for GPUs, so that `gpu:a100:8` may become `gpu:a100:1`."""
    kind = re.sub(r"(^|:)\d+$", "", request)
    return f"{kind}:{gpus}" if kind else str(gpus)


def _minutes(time: object) -> int:
    """Turn a time limit into minutes, by which submitit tells a time-out from a pre-emption."""
    match = _TIME.fullmatch(str(time))
    if not match:
        raise InputError(f"sbatch's time must look like 90, 2:00:00 or 1-12, not {time!r}")
    days, *rest = match.groups()
    parts = [int(part) for part in rest if part]
    starts_with_hours = days is not None or len(parts) == 3
    minutes_per_part = (60, 1, 1 / 60) if starts_with_hours else (1, 1 / 60)
    minutes = sum(part * unit for part, unit in zip(parts, minutes_per_part, strict=False))
    return math.ceil(24 * 60 * int(days or 0) + minutes)
