"""What both papers' training jobs do in their worker processes."""

import os
from typing import Any

import torch

from treebias.jobs.workspace import Assisted, Workspace
from treebias.training.checkpoint import Checkpoint
from treebias.training.loop import Curve, train
from treebias.training.settings import AnyRecipe


def train_in(
    space: Workspace,
    model: Any,
    batches: Any,
    recipe: AnyRecipe,
    block_bytes: float,
    validate: Any,
    seed: int,
    **options: Any,
) -> Curve:
    """`train`, resumable in the job's folder, with the device noted in its provenance."""
    checkpoint = Checkpoint(space.scratch / "checkpoint.pt", space.job.key)
    options |= {"seed": seed, "checkpoint": checkpoint, "progress": space.report}
    curve = train(model, batches, recipe, validate, block_bytes=block_bytes, **options)
    if space.assisting:
        raise Assisted
    if (processes := int(os.environ.get("WORLD_SIZE", 1))) > 1:
        space.details["processes"] = processes
    note_device(space, next(model.parameters()).device)
    if checkpoint.resumed:
        space.details["resumed"] = True  # so `seconds` covers only the last stretch
    return curve


def note_device(space: Workspace, device: torch.device) -> None:
    space.details["device"] = torch.cuda.get_device_name() if device.type == "cuda" else device.type
    space.details["threads"] = torch.get_num_threads()
