"""What jobs may run on, as the environment sets it. Importing this does not import torch."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Protocol

from treebias.core.errors import InputError, unknown_name
from treebias.engine import limits
from treebias.engine.jobs.job import Job
from treebias.engine.jobs.messages import note

DEVICES = ("auto", "cpu", "cuda", "mps")
HIDDEN_GPUS = {"CUDA_VISIBLE_DEVICES": "-1"}  # Windows would take an empty value for no setting
USE_THE_CPU = "To use the CPU all the same, give --device cpu, or set TREEBIAS_DEVICE=cpu."

_THREAD_SETTINGS = ("OMP", "MKL", "OPENBLAS", "RAYON")
# Otherwise glibc returns the logits' memory after every step, and faults it in again for the next.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**29)}
# torch also counts a card that is too old for its build, or whose driver is.
_PROBE = """
import json, torch
errors = []
for number in range(torch.cuda.device_count()):
    try:
        float(torch.ones(2, device=f"cuda:{number}").sum())
        errors.append(None)
    except Exception as error:
        errors.append(str(error))
print(json.dumps(errors))
"""

_scale_needs_gpu = ContextVar("scale_needs_gpu", default=False)


class _Scale(Protocol):
    @property
    def needs_gpu(self) -> bool: ...


def count(setting: str, default: int, most: int = limits.WORKERS) -> int:
    """Read a positive whole number from the environment variable `setting`."""
    value = os.environ.get(setting)
    if not value:
        return default
    if not value.isdecimal() or not 1 <= int(value) <= most:
        raise InputError(f"{setting} must be a whole number from 1 up to {most:,}, not {value!r}")
    return int(value)


def chosen_device() -> str:
    device = os.environ.get("TREEBIAS_DEVICE") or "auto"
    if device not in DEVICES:
        raise unknown_name("TREEBIAS_DEVICE", device, DEVICES)
    return device


def threads() -> int:
    return count("TREEBIAS_THREADS", 1)


def processes(job: Job) -> int:
    """Count the processes that share the job on each machine."""
    return min(count("TREEBIAS_PROCESSES", 1), max(1, job.gpus))


def nodes(job: Job) -> int:
    """Count the machines that share the job."""
    return min(count("TREEBIAS_NODES", 1), max(1, job.gpus) // processes(job))


def worker_environment() -> dict[str, str]:
    return _KEEP_MEMORY | {f"{name}_NUM_THREADS": str(threads()) for name in _THREAD_SETTINGS}


def device_environment(has_gpu: bool) -> dict[str, str]:
    """Give the variables that make a process use its GPU or, if it has none, see none.

    PyTorch's optimisers touch a visible card at every step, even for a model on the CPU.
    """
    if has_gpu:
        return {"TREEBIAS_DEVICE": "cuda"}
    return HIDDEN_GPUS | {"TREEBIAS_DEVICE": "mps" if chosen_device() == "mps" else "cpu"}


@contextmanager
def devices_for(scale: _Scale) -> Iterator[None]:
    """Within this, a scale that needs a GPU does not fall back to the CPU, which takes months."""
    before = _scale_needs_gpu.set(scale.needs_gpu)
    try:
        yield
    finally:
        _scale_needs_gpu.reset(before)


def local_gpus() -> list[str]:
    """Return this machine's working GPUs, by the names that CUDA_VISIBLE_DEVICES gives them."""
    device = chosen_device()
    if device not in ("auto", "cuda"):
        return []
    is_required = device == "cuda" or _scale_needs_gpu.get()
    if not is_required and not shutil.which("nvidia-smi"):
        return []

    errors = _probe_gpus()
    working = [number for number, error in enumerate(errors) if error is None]
    if not working:
        problem = gpu_problem(errors[0] if errors else None)
        if device == "cuda":
            raise InputError(f"The device cuda was asked for. {problem} {USE_THE_CPU}")
        if is_required:
            raise InputError(f"This scale needs a GPU. {problem} {USE_THE_CPU}")
        if errors:
            note(f"{problem} The CPU is used.")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible:
        return [visible.split(",")[number] for number in working]
    return [str(number) for number in working]


def gpu_problem(error: str | None) -> str:
    """Explain the error that PyTorch raised on a GPU or, without an error, that it found no GPU."""
    if error is None:
        return "PyTorch finds no GPU here. If there is one, this may be a build for CPUs only."
    first_line = error.strip().partition("\n")[0]
    if "memory" in first_line or "busy" in first_line:
        return f"Another program holds the GPU ({first_line})."
    advice = "install another, as with `make install TORCH=cu126`"
    return f"This build of PyTorch cannot use the GPU ({first_line}); {advice}."


@cache
def _probe_gpus() -> list[str | None]:
    """Return the error that PyTorch raises on each GPU, or None for one that works.

    Only PyTorch knows whether its build can use them. Asking it apart keeps this process light.
    """
    done = subprocess.run([sys.executable, "-c", _PROBE], capture_output=True, check=False)
    if done.returncode:
        return [f"it ended with the status {done.returncode} when it tried"]
    errors: list[str | None] = json.loads(done.stdout.splitlines()[-1])
    return errors
