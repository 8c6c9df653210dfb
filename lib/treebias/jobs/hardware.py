"""What jobs may run on, as the environment sets it. Importing this does not import torch."""

import os
import shutil
import subprocess
import sys
from functools import cache

from treebias import limits
from treebias.errors import InputError, unknown_name
from treebias.jobs.job import Job

DEVICES = ("auto", "cpu", "cuda", "mps")

_THREAD_SETTINGS = ("OMP", "MKL", "OPENBLAS", "RAYON")
# Otherwise glibc returns the logits' memory after every step, and faults it in again for the next.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**29)}
# torch also counts a card that is too old for its build, or whose driver is.
_PROBE = """
import contextlib, torch
for number in range(torch.cuda.device_count()):
    with contextlib.suppress(Exception):
        print(number * int(torch.ones(2, device=f"cuda:{number}").mean()))
"""


def count(setting: str, default: int, most: int = limits.WORKERS) -> int:
    if not (value := os.environ.get(setting)):
        return default
    if not value.isdecimal() or not 1 <= int(value) <= most:
        raise InputError(f"{setting} must be a whole number from 1 up to {most:,}, not {value!r}")
    return int(value)


def chosen_device() -> str:
    if (device := os.environ.get("TREEBIAS_DEVICE") or "auto") not in DEVICES:
        raise unknown_name("TREEBIAS_DEVICE", device, DEVICES)
    return device


def threads() -> int:
    return count("TREEBIAS_THREADS", 1)


def processes(job: Job) -> int:
    """How many share the job on each machine."""
    return min(count("TREEBIAS_PROCESSES", 1), max(1, job.gpus))


def nodes(job: Job) -> int:
    return min(count("TREEBIAS_NODES", 1), max(1, job.gpus) // processes(job))


def worker_environment() -> dict[str, str]:
    return _KEEP_MEMORY | {f"{name}_NUM_THREADS": str(threads()) for name in _THREAD_SETTINGS}


def local_gpus() -> list[str]:
    """This machine's CUDA devices, as CUDA_VISIBLE_DEVICES names them."""
    if chosen_device() not in ("auto", "cuda") or not shutil.which("nvidia-smi"):
        return []
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return [visible.split(",")[number] if visible else str(number) for number in _working_gpus()]


@cache
def _working_gpus() -> list[int]:
    """Only torch knows whether its build can use them. Asking it apart keeps this process light."""
    command = [sys.executable, "-c", _PROBE]
    answer = subprocess.run(command, capture_output=True, check=False).stdout
    return [int(word) for word in answer.split() if word.isdigit()]
