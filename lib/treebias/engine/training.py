"""Training a model on this machine: on its best device, and with a progress bar or in a job."""

import os
import time
from collections import deque
from collections.abc import Callable
from statistics import fmean
from typing import Any

import torch
from tqdm import tqdm

from treebias.core.errors import InputError
from treebias.core.loop import Curve, train
from treebias.core.settings import AnyRecipe
from treebias.engine import limits
from treebias.engine.checkpoint import Checkpoint
from treebias.engine.devices import best_device
from treebias.engine.jobs.hardware import count
from treebias.engine.jobs.messages import progress_bar
from treebias.engine.jobs.workspace import CHECKPOINT, Assisted, Workspace

MICRO_BATCH_SETTING = "TREEBIAS_MICRO_BATCH"

Report = Callable[[float, str], object]  # is told the share of the work that is done, and a status


def train_here(
    model: Any, batches: Any, recipe: AnyRecipe, validate: Any, report: Report, **options: Any
) -> Curve:
    """Call the core's `train` on the device, and with the micro-batch, that the user has set."""
    options["blocks_at_once"] = count(MICRO_BATCH_SETTING, 0, limits.BATCH) or None
    options["progress"] = _Progress(recipe.steps, report)
    try:
        return train(model.to(best_device()), batches, recipe, validate, **options)
    except torch.OutOfMemoryError:
        raise InputError(
            f"The device ran out of memory. Set {MICRO_BATCH_SETTING} to fewer blocks at a time, "
            "or use fewer workers."
        ) from None


def train_with_bar(
    model: Any, batches: Any, recipe: AnyRecipe, validate: Any, **options: Any
) -> Curve:
    """Train as `train_here` does, and show a progress bar."""
    with progress_bar("Training", 1, is_even=False) as bar:

        def show(share: float, status: str) -> None:
            bar.set_postfix_str(status, refresh=False)
            bar.update(share - bar.n)

        return train_here(model, batches, recipe, validate, show, **options)


def train_in(
    space: Workspace, model: Any, batches: Any, recipe: AnyRecipe, validate: Any, **options: Any
) -> Curve:
    """Train within a job, which can then resume, and note the device in its provenance."""
    checkpoint = Checkpoint(space.scratch / CHECKPOINT, space.job.key)
    curve = train_here(
        model, batches, recipe, validate, space.report, checkpoint=checkpoint, **options
    )
    if space.assisting:
        raise Assisted
    processes = int(os.environ.get("WORLD_SIZE", 1))
    if processes > 1:
        space.details["processes"] = processes
    note_device(space, next(model.parameters()).device)
    if checkpoint.resumed:
        space.details["resumed"] = True  # so `seconds` covers only the last stretch
    return curve


def note_device(space: Workspace, device: torch.device) -> None:
    """Add the device and the number of threads to a job's provenance."""
    space.details["device"] = torch.cuda.get_device_name() if device.type == "cuda" else device.type
    space.details["threads"] = torch.get_num_threads()


class _Progress:
    """This turns each step's loss into a report of the recent loss, and of the time to go."""

    def __init__(self, steps: int, report: Report) -> None:
        self.steps, self.report = steps, report
        self.recent_losses = deque[float](maxlen=50)
        self.began = time.monotonic()
        self.steps_taken = 0  # by this process, which may have resumed a run

    def __call__(self, step: int, loss: float) -> None:
        self.recent_losses.append(loss)
        self.steps_taken += 1
        seconds_per_step = (time.monotonic() - self.began) / self.steps_taken
        to_go = tqdm.format_interval(seconds_per_step * (self.steps - step))
        self.report(step / self.steps, f"loss {fmean(self.recent_losses):.2f}, {to_go} to go")
