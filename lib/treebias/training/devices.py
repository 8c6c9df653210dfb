"""Choosing a device, and spreading a batch over devices and passes without changing its size."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from accelerate.utils import broadcast
from torch import nn

from treebias import limits
from treebias.errors import InputError
from treebias.jobs.hardware import USE_THE_CPU, chosen_device, count, gpu_problem
from treebias.jobs.messages import note
from treebias.jobs.seeds import random_for
from treebias.training.kernels import fast_products
from treebias.training.settings import ACTIVATION_BYTES

PIECE_SETTING = "TREEBIAS_MICRO_BATCH"

_last_group: list[object] = []
_note_once = cache(note)


def best_device() -> torch.device:
    """Return this process's GPU, or the CPU. Apple's has never been tried, so it must be named."""
    wanted = chosen_device()
    if wanted == "cpu":
        return torch.device("cpu")
    if wanted == "mps":
        if not torch.backends.mps.is_available():
            raise InputError("the device mps was asked for, and PyTorch finds none here")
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


@contextmanager
def accelerated(precision: str, model: nn.Module) -> Iterator[Accelerator]:
    device = best_device().type
    if precision == "fp16" and device == "cpu":  # Accelerate would use fp32 in silence
        raise InputError("fp16 needs a GPU; on a CPU, set precision to bf16 or fp32")
    # Accelerate keeps one precision per process unless told to forget it, as Trainer tells it.
    AcceleratorState._reset_state(reset_partial_state=True)
    mixed_precision = "no" if precision == "fp32" else precision
    try:
        accelerator = Accelerator(cpu=device == "cpu", mixed_precision=mixed_precision)
    except ValueError as error:
        raise InputError(f"cannot train in {precision} on {device}: {error}") from None
    if accelerator.num_processes != int(os.environ.get("WORLD_SIZE", 1)):
        raise InputError(f"several processes cannot share a job on {device}")
    try:
        model.to(accelerator.device)  # before the optimizer, whose fused kernel looks at the device
        with fast_products(model):
            yield accelerator
    except torch.OutOfMemoryError:
        advice = f"set {PIECE_SETTING} to fewer blocks at a time, or use fewer workers"
        raise InputError(f"the device ran out of memory; {advice}") from None
    finally:
        accelerator.unwrap_model(model, keep_fp32_wrapper=False)  # final scores are in float32
        # If the model's wrapper let go of the group last, it would wait for gloo's threads while
        # holding the interpreter's lock, which they may need.
        _last_group[:] = [torch.distributed.group.WORLD] if accelerator.num_processes > 1 else []
        accelerator.state.destroy_process_group()


def pieces(accelerator: Accelerator, batch: int, block_bytes: float) -> list[slice]:
    """The rows of each batch that this process takes, in as few pieces as fit its device."""
    if (processes := accelerator.num_processes) > batch:
        raise InputError(f"{processes} processes cannot share a batch of {batch} blocks")
    first, last = (batch * (accelerator.process_index + i) // processes for i in (0, 1))
    most = blocks_at_once(accelerator.device, block_bytes)
    rows, passes = last - first, -((first - last) // most)
    return [
        slice(*ends) for ends in pairwise(first + rows * i // passes for i in range(passes + 1))
    ]


def blocks_at_once(device: torch.device, block_bytes: float) -> int:
    """By the device's size and not by what is free on it, so that a rerun divides alike."""
    room = ACTIVATION_BYTES
    if device.type == "cuda":
        room = torch.cuda.get_device_properties(device).total_memory / 2
    return count(PIECE_SETTING, max(1, int(room / max(1, block_bytes))), limits.BATCH)


def agreed(accelerator: Accelerator, value: float) -> float:
    """The first process's value, so that all take the same turn."""
    if accelerator.num_processes == 1:
        return value
    return float(broadcast(torch.tensor(value, dtype=torch.float64, device=accelerator.device)))


@contextmanager
def own_dropout(device: torch.device, seed: int, step: int, rows: slice) -> Iterator[None]:
    """A piece gets the same masks whichever process takes it, and the shared stream stays put."""
    before = {module: module.get_rng_state() for module in generators(device).values()}
    torch.manual_seed(int(random_for(seed, f"dropout {rows.start}", step).integers(2**62)))
    yield
    for module, state in before.items():
        module.set_rng_state(state)


def generators(device: torch.device) -> dict[str, Any]:
    """The modules that hold the random state behind dropout."""
    return {"cpu": torch} | (
        {} if device.type == "cpu" else {device.type: getattr(torch, device.type)}
    )
