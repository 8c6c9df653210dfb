"""Spreading a batch over devices, and over several passes on each, without changing its size."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from accelerate.utils import broadcast
from torch import nn

from treebias.errors import InputError
from treebias.jobs.hardware import count
from treebias.jobs.seeds import random_for
from treebias.training.hub import best_device
from treebias.training.settings import ACTIVATION_BYTES

PIECE_SETTING = "TREEBIAS_MICRO_BATCH"

_last_group: list[object] = []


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
    return count(PIECE_SETTING, max(1, int(room / max(1, block_bytes))))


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
