"""What both papers' training jobs do in their worker processes."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from treebias.jobs.workspace import Workspace
from treebias.training.checkpoint import Checkpoint
from treebias.training.loop import Curve, train
from treebias.training.settings import AnyRecipe


def load_tokens(folder: Path, name: str) -> NDArray[np.int32]:
    tokens: NDArray[np.int32] = np.load(folder / f"{name}.npy", mmap_mode="r")
    return tokens


def train_in(
    space: Workspace,
    model: Any,
    batches: Any,
    recipe: AnyRecipe,
    validate: Any,
    seed: int,
    **options: Any,
) -> Curve:
    """`train`, resumable in the job's folder, with the device noted in its provenance."""
    checkpoint = Checkpoint(space.scratch / "checkpoint.pt", space.job.key)
    options |= {"seed": seed, "checkpoint": checkpoint, "progress": space.report}
    curve = train(model, batches, recipe, validate, **options)
    note_device(space, next(model.parameters()).device)
    if checkpoint.resumed:
        space.details["resumed"] = True  # so `seconds` covers only the last stretch
    return curve


def note_device(space: Workspace, device: torch.device) -> None:
    space.details["device"] = torch.cuda.get_device_name() if device.type == "cuda" else device.type
    space.details["threads"] = torch.get_num_threads()
