"""Dividing a batch between processes and forward passes.

Apart from dropout and rounding, the gradient is the same however a batch is divided.
"""

import math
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

from treebias.core.errors import InputError
from treebias.core.kernels import fast_products
from treebias.core.sampling import random_for
from treebias.core.settings import ACTIVATION_BYTES

_last_process_group: list[object] = []


@contextmanager
def accelerated(precision: str, model: nn.Module) -> Iterator[Accelerator]:
    """Set up Accelerate for one training run, on the kind of device that the model is on."""
    device = next(model.parameters()).device.type
    if precision == "fp16" and device == "cpu":  # Accelerate would use fp32 in silence
        raise InputError("Training in fp16 needs a GPU. On a CPU, set precision to bf16 or fp32.")
    # Accelerate keeps one precision per process unless told to forget it, as Trainer tells it.
    AcceleratorState._reset_state(reset_partial_state=True)
    mixed_precision = "no" if precision == "fp32" else precision
    try:
        accelerator = Accelerator(cpu=device == "cpu", mixed_precision=mixed_precision)
    except ValueError as error:
        raise InputError(f"cannot train in {precision} on {device}: {error}") from None
    if accelerator.num_processes != int(os.environ.get("WORLD_SIZE", 1)):
        raise InputError(f"Several processes cannot share one model on {device}. Use one.")
    try:
        model.to(accelerator.device)  # before the optimizer, whose fused kernel looks at the device
        with fast_products(model):
            yield accelerator
    finally:
        accelerator.unwrap_model(model, keep_fp32_wrapper=False)  # final scores are in float32
        # If the model's wrapper let go of the group last, it would wait for gloo's threads while
        # holding the interpreter's lock, which they may need.
        _last_process_group.clear()
        if accelerator.num_processes > 1:
            _last_process_group.append(torch.distributed.group.WORLD)
        accelerator.state.destroy_process_group()


def blocks_that_fit(device: torch.device, block_bytes: float) -> int:
    """Count by the device's size, and not by what is free on it, so that a rerun divides alike."""
    room = ACTIVATION_BYTES
    if device.type == "cuda":
        room = torch.cuda.get_device_properties(device).total_memory / 2
    return max(1, int(room / max(1, block_bytes)))


def micro_batches(accelerator: Accelerator, batch: int, most: int) -> list[slice]:
    """Give this process's rows of a batch, in even slices that each have at `most` so many."""
    processes, rank = accelerator.num_processes, accelerator.process_index
    if processes > batch:
        raise InputError(
            f"{processes} processes cannot share a batch of {batch} blocks. Use fewer processes."
        )
    first, stop = batch * rank // processes, batch * (rank + 1) // processes
    passes = math.ceil((stop - first) / most)
    edges = [first + (stop - first) * i // passes for i in range(passes + 1)]
    return [slice(start, end) for start, end in pairwise(edges)]


def agreed(accelerator: Accelerator, value: float) -> float:
    """Give every process the first one's value, so that all of them make the same decision."""
    if accelerator.num_processes == 1:
        return value
    return float(broadcast(torch.tensor(value, dtype=torch.float64, device=accelerator.device)))


@contextmanager
def seeded_dropout(device: torch.device, seed: int, step: int, rows: slice) -> Iterator[None]:
    """Give a micro-batch the same dropout in whichever process, and then restore the generators."""
    before = {module: module.get_rng_state() for module in generators(device).values()}
    torch.manual_seed(int(random_for(seed, f"dropout {rows.start}", step).integers(2**62)))
    yield
    for module, state in before.items():
        module.set_rng_state(state)


def generators(device: torch.device) -> dict[str, Any]:
    """Give the modules of torch that hold the random state behind dropout, by kind of device."""
    modules = {"cpu": torch}
    if device.type != "cpu":
        modules[device.type] = getattr(torch, device.type)
    return modules
