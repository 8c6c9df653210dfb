"""Choosing the device on which this process computes. Importing this module imports torch."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from treebias.core.errors import InputError
from treebias.engine.jobs.hardware import USE_THE_CPU, chosen_device, gpu_problem
from treebias.engine.jobs.messages import note

_note_once = cache(note)


def best_device() -> torch.device:
    """Return this process's GPU, or the CPU. Apple's has never been tried, so it must be named."""
    wanted = chosen_device()
    if wanted == "cpu":
        return torch.device("cpu")
    if wanted == "mps":
        if not torch.backends.mps.is_available():
            raise InputError(f"The device mps was asked for, and PyTorch finds none. {USE_THE_CPU}")
        return torch.device("mps")

    # Unlike `is_available`, this also counts a card whose driver is too old, so we can say so.
    cards = torch.cuda.device_count()
    if cards:
        # This is the card that Accelerate gives this process. Another may allow no second user.
        card = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % cards)
        error = _error_on(card)
        if error is None:
            torch.backends.cudnn.allow_tf32 = False  # or cuDNN's LSTM would keep 10 bits of 23
            return card
        if "memory" in error:  # a card that is only full for now is no reason to take the CPU
            raise InputError(f"{gpu_problem(error)} {USE_THE_CPU}")
        problem = gpu_problem(error)
    else:
        problem = gpu_problem(None)

    if wanted == "cuda":
        raise InputError(f"A GPU was asked for. {problem} {USE_THE_CPU}")
    if cards:
        _note_once(f"{problem} The CPU is used.")
    return torch.device("cpu")


def _error_on(card: torch.device) -> str | None:
    try:
        torch.ones(2, device=card).sum().item()
    except RuntimeError as error:
        return str(error)
    return None


@contextmanager
def fitting_the_gpu() -> Iterator[None]:
    """Within this, a model that is too large for the GPU is refused with the remedy."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise InputError(
            "The GPU ran out of memory for this model. We run it in float32, which takes 4 GB for "
            "each billion weights, because fewer bits change its scores. Use a larger GPU, or "
            "set TREEBIAS_DEVICE=cpu to run it on the CPU."
        ) from None
