"""The one training loop, for every scale and device."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from numpy.typing import NDArray
from torch import nn
from torch.nn.functional import cross_entropy

from treebias.errors import TreebiasError, unknown_name
from treebias.jobs.messages import progress_bar
from treebias.training.checkpoint import Checkpoint
from treebias.training.settings import Recipe

Curve = dict[int, float]  # step: validation loss


class DivergenceError(TreebiasError):
    """The loss stopped being a number."""


def train(
    model: nn.Module,
    batches: Callable[[int], NDArray[np.int64]],
    recipe: Recipe,
    validate: Callable[[nn.Module], float],
    *,
    seed: int,
    checkpoint: Checkpoint | None = None,
    progress: Callable[[float], None] | None = None,
) -> Curve:
    """Train `model` in place to predict each token of `batches(step)` from those before it.

    `seed` fixes dropout. `progress` is told the share done; without it, a bar is shown.
    """
    with _accelerator(recipe.precision, model) as accelerator, _shown(progress) as report:
        model.to(accelerator.device)  # before the optimizer, whose fused kernel looks at the device
        model, optimizer = accelerator.prepare(model, _adamw(model, recipe))
        parts = {"model": model, "optimizer": optimizer, "scaler": accelerator.scaler}
        stateful = {name: part for name, part in parts.items() if part is not None}

        torch.manual_seed(seed)
        if checkpoint and (state := checkpoint.load()):
            start, curve = _restore(state, stateful, accelerator.device)
        else:
            start, curve = 0, {0: validate(model)}

        for step in range(start + 1, recipe.steps + 1):
            model.train()
            block = torch.from_numpy(batches(step - 1)).to(accelerator.device)  # (batch, context)
            logits = model(input_ids=block[:, :-1], use_cache=False).logits
            loss = cross_entropy(logits.flatten(0, 1), block[:, 1:].flatten())
            accelerator.backward(loss)
            _check(loss.item(), "training", step, recipe)
            accelerator.clip_grad_norm_(model.parameters(), recipe.clip)
            for group in optimizer.param_groups:
                group["lr"] = recipe.rate_at(step - 1)
            optimizer.step()
            optimizer.zero_grad()

            if step in recipe.evaluation_steps:
                curve[step] = _check(validate(model), "validation", step, recipe)
            if checkpoint and checkpoint.due:
                checkpoint.save(_snapshot(step, curve, stateful, accelerator.device))
            report(step / recipe.steps)
    return curve


def _adamw(model: nn.Module, recipe: Recipe) -> torch.optim.AdamW:
    # As in transformers' Trainer, biases and layer norms do not decay.
    groups = [
        {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": recipe.decay},
        {"params": [p for p in model.parameters() if p.ndim <= 1], "weight_decay": 0.0},
    ]
    betas = (recipe.beta1, recipe.beta2)
    return torch.optim.AdamW(groups, recipe.rate, betas, recipe.epsilon, fused=True)


def _check(loss: float, kind: str, step: int, recipe: Recipe) -> float:
    # Past 700 nats the loss is still a number, but its perplexity is not.
    if math.isnan(loss) or loss > 700:
        raise DivergenceError(
            f"training diverged: the {kind} loss is {loss:.4g} at step {step}, so the perplexity "
            f"is not finite. Try a learning rate below {recipe.rate:g}."
        )
    return loss


@contextmanager
def _accelerator(precision: str, model: nn.Module) -> Iterator[Accelerator]:
    device = os.environ.get("TREEBIAS_DEVICE") or "auto"
    if device not in ("auto", "cpu"):
        raise unknown_name("TREEBIAS_DEVICE", device, ["auto", "cpu"])
    # Accelerate keeps one precision per process unless told to forget it, as Trainer tells it.
    AcceleratorState._reset_state(reset_partial_state=True)
    mixed_precision = "no" if precision == "fp32" else precision
    accelerator = Accelerator(cpu=device == "cpu", mixed_precision=mixed_precision)
    try:
        yield accelerator
    finally:
        accelerator.unwrap_model(model, keep_fp32_wrapper=False)  # final scores are in float32


@contextmanager
def _shown(progress: Callable[[float], None] | None) -> Iterator[Callable[[float], object]]:
    if progress:
        yield progress
    else:
        with progress_bar("Training", 1) as bar:
            yield lambda share: bar.update(share - bar.n)


def _generators(device: torch.device) -> dict[str, Any]:
    """The modules that hold the random state behind dropout."""
    return {"cpu": torch} | (
        {} if device.type == "cpu" else {device.type: getattr(torch, device.type)}
    )


def _snapshot(
    step: int, curve: Curve, stateful: dict[str, Any], device: torch.device
) -> dict[str, Any]:
    random = {name: module.get_rng_state() for name, module in _generators(device).items()}
    states = {name: part.state_dict() for name, part in stateful.items()}
    return {"step": step, "curve": curve, "random": random, **states}


def _restore(
    state: dict[str, Any], stateful: dict[str, Any], device: torch.device
) -> tuple[int, Curve]:
    # A run may resume on another kind of device, which has other parts.
    for name in stateful.keys() & state.keys():
        stateful[name].load_state_dict(state[name])
    for name, module in _generators(device).items():
        if name in state["random"]:
            module.set_rng_state(state["random"][name])
    return state["step"], state["curve"]
