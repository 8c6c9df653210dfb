"""What each job asks of Slurm, and the user's own options for that."""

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

_OURS = ("job_name", "nodes", "ntasks", "ntasks_per_node", "output", "error", "signal", "array")
_GPU_COUNTS = ("gpus", "gpus_per_node", "gpus_per_task", "gpus_per_socket")
_MEMORY = {"mem", "mem_per_cpu", "mem_per_gpu"}
_CPU_ONLY = "cpu:"  # before an option's name
_TIME = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?")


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
    for name in options.keys() & {"time", f"{_CPU_ONLY}time"}:
        _minutes(options[name])
    return options


def asks_for_gpus(job: Job) -> bool:
    return job.gpus > 0 and hardware.chosen_device() != "cpu"


def sbatch_options(job: Job, own: Mapping[str, Any]) -> dict[str, Any]:
    """The user's `own` options win, but the number of GPUs is always the job's."""
    tasks, has_gpus = hardware.processes(job), asks_for_gpus(job)
    given = {name: value for name, value in own.items() if not name.startswith(_CPU_ONLY)}
    if not has_gpus:  # sbatch refuses options such as cpus-per-gpu then
        given = {name: v for name, v in given.items() if "gpu" not in name and name != "gres_flags"}
        given |= {n.removeprefix(_CPU_ONLY): v for n, v in own.items() if n.startswith(_CPU_ONLY)}
    resources = list(filter(None, str(given.pop("gres", "")).split(",")))
    gres = [own for own in resources if own.partition(":")[0] == "gpu"]
    resources = [own for own in resources if own not in gres]
    counts = [str(given.pop(name)) for name in _GPU_COUNTS if name in given]

    options: dict[str, Any] = {"requeue": True}
    if "cpus_per_gpu" not in given:
        options["cpus_per_task"] = hardware.threads()
    if not given.keys() & _MEMORY:
        options["mem"] = f"{tasks * math.ceil(2 * job.memory / 2**30)}G"
    if has_gpus:
        kind = re.sub(r"(^|:)\d+$", "", [*gres, *counts, ""][0])  # such as gpu:a100
        if gres:
            resources.insert(0, f"{kind}:{tasks}")
        else:
            options["gpus_per_node"] = f"{kind}:{tasks}".lstrip(":")
    if resources:
        options["gres"] = ",".join(resources)
    return options | given | {"time": _minutes(given.get("time", "12:00:00"))}


def _minutes(time: object) -> int:
    """submitit tells a time limit from a pre-emption by this number."""
    if not (match := _TIME.fullmatch(str(time))):
        raise InputError(f"sbatch's time must look like 90, 2:00:00 or 1-12, not {time!r}")
    days, *rest = match.groups()
    parts = [int(part) for part in rest if part]
    units = (60, 1, 1 / 60) if days or len(parts) == 3 else (1, 1 / 60)
    return math.ceil(
        1440 * int(days or 0) + sum(n * unit for n, unit in zip(parts, units, strict=False))
    )
