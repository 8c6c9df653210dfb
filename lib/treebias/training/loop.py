"""The one training loop, for every scale and device."""

import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from statistics import fmean
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from tqdm import tqdm

from treebias.errors import DivergenceError
from treebias.jobs.job import Row
from treebias.jobs.messages import progress_bar
from treebias.jobs.workspace import CHECKPOINT, Assisted, Workspace
from treebias.training.checkpoint import Checkpoint
from treebias.training.devices import accelerated, agreed, generators, own_dropout, pieces
from treebias.training.optimizers import AveragedSGD, judged_weights, new_optimizer
from treebias.training.settings import AnyRecipe, evaluation_steps

Curve = dict[int, float]  # step: validation loss

_FAR_WORSE = 1.0  # nats, or nearly three times the perplexity


class Objective:
    """GPT-2's: each token from those before it. The others override it."""

    def begin(self, block: Tensor, step: int) -> None:
        """Whatever is settled for a whole batch, before it is divided. `step` counts from 0."""

    def loss(self, model: nn.Module, block: Tensor, rows: slice) -> Tensor:
        """The mean over these `rows` of `block`, which is (batch, context)."""
        logits = model(input_ids=block[rows, :-1], use_cache=False).logits
        return cross_entropy(logits.flatten(0, 1), block[rows, 1:].flatten())

    def carried(self) -> list[Tensor]:
        """What one step leaves for the next: zero in the rows that other processes took."""
        return []

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


class Monitor:
    """Takes further measures at each point of the validation curve, and keeps them in `rows`."""

    def __init__(self) -> None:
        self.rows: list[Row] = []

    def measure(self, model: nn.Module) -> dict[str, float]:
        raise NotImplementedError

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rows = state["rows"]


def train(
    model: nn.Module,
    batches: Callable[[int], NDArray[np.int64]],
    recipe: AnyRecipe,
    validate: Callable[[nn.Module], float],
    *,
    seed: int,
    objective: Objective | None = None,
    monitor: Monitor | None = None,
    attention_share: float = 1.0,
    keep_best: bool = False,
    block_bytes: float = 0.0,
    checkpoint: Checkpoint | None = None,
    progress: Callable[[float, str], object] | None = None,
) -> Curve:
    """Train `model` in place on `batches(step)`, by default to predict each next token.

    With `keep_best`, it ends with the weights that did best in validation. `seed` fixes dropout
    and masking. A batch is divided if its blocks, at `block_bytes` each, would not fit the device.
    Attention's weights have `attention_share` times the learning rate of the others.
    `progress` is told the share done, with the loss and the time to go; without it, a bar is shown.
    """
    objective, best = objective or Objective(), _Best() if keep_best else None
    with accelerated(recipe.precision, model) as accelerator, _shown(progress) as report:
        device, batch_bytes = accelerator.device, recipe.batch * block_bytes
        plain_optimizer = new_optimizer(model, recipe, attention_share)
        shared, optimizer = accelerator.prepare(model, plain_optimizer)
        parts = {"model": model, "optimizer": optimizer, "scaler": accelerator.scaler}
        parts |= {"objective": objective, "best": best, "monitor": monitor}
        stateful = {name: part for name, part in parts.items() if part is not None}

        def evaluate(step: int) -> None:
            with judged_weights(plain_optimizer):
                loss = agreed(accelerator, validate(model))
                curve[step] = _check(loss, "validation", step, recipe)
                if monitor:
                    monitor.rows.append({"step": step, **monitor.measure(model)})
                if best and curve[step] == min(curve.values()):
                    best.weights = {k: w.cpu().clone() for k, w in model.state_dict().items()}
            if isinstance(plain_optimizer, AveragedSGD):
                plain_optimizer.observe(list(curve.values()))

        def backward(block: torch.Tensor, rows: slice, step: int, is_last: bool) -> torch.Tensor:
            # Processes average their gradients, and only after their last piece.
            share = len(block[rows]) / len(block)
            with (
                nullcontext() if is_last else accelerator.no_sync(shared),
                nullcontext() if share == 1 else own_dropout(device, seed, step, rows),
            ):
                loss = share * objective.loss(shared, block, rows)
                accelerator.backward(loss * accelerator.num_processes)
            return loss.detach()

        torch.manual_seed(seed)
        if checkpoint and (state := checkpoint.load()):
            start, curve = _restore(state, stateful, device)
        else:
            start, curve = 0, {}
            evaluate(0)

        evaluated, began, recent = (
            evaluation_steps(recipe),
            time.monotonic(),
            deque[float](maxlen=50),
        )
        for step in range(start + 1, recipe.steps + 1):
            model.train()
            block = torch.from_numpy(batches(step - 1)).to(device)  # (batch, context)
            objective.begin(block, step - 1)
            # A batch may come as more and shorter blocks than the recipe's.
            passes = pieces(accelerator, len(block), batch_bytes / len(block))
            loss = sum(backward(block, rows, step, rows == passes[-1]) for rows in passes)
            recent.append(_check(accelerator.reduce(loss, "sum").item(), "training", step, recipe))
            accelerator.clip_grad_norm_(model.parameters(), recipe.clip)
            for group in optimizer.param_groups:
                group["lr"] = recipe.rate_at(step - 1) * group.get("share", 1)
            optimizer.step()
            optimizer.zero_grad()

            if step in evaluated:
                evaluate(step)
            if checkpoint and agreed(accelerator, checkpoint.due):
                for tensor in objective.carried():
                    tensor.copy_(accelerator.reduce(tensor, "sum"))
                if accelerator.is_main_process:
                    checkpoint.save(_snapshot(step, curve, stateful, device))
            left = (time.monotonic() - began) / (step - start) * (recipe.steps - step)
            report(
                step / recipe.steps, f"loss {fmean(recent):.2f}, {tqdm.format_interval(left)} to go"
            )
        trained = [loss for step, loss in curve.items() if step]
        if (end := min(trained) if best else trained[-1]) > curve[0] + _FAR_WORSE:
            what = f"the validation loss rose from {curve[0]:.3g} to {end:.3g}"
            raise _diverged(what, recipe)
        if best:
            model.load_state_dict(best.weights)
    return curve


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
    checkpoint = Checkpoint(space.scratch / CHECKPOINT, space.job.key)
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


class _Best:
    """The weights with the lowest validation loss so far."""

    weights: dict[str, torch.Tensor]

    def state_dict(self) -> dict[str, torch.Tensor]:
        return self.weights

    def load_state_dict(self, state: dict[str, torch.Tensor]) -> None:
        self.weights = state


def _check(loss: float, kind: str, step: int, recipe: AnyRecipe) -> float:
    # Past 700 nats the loss is still a number, but its perplexity is not.
    if math.isnan(loss) or loss > 700:
        raise _diverged(f"the {kind} loss is {loss:.4g} at step {step}", recipe)
    return loss


def _diverged(what: str, recipe: AnyRecipe) -> DivergenceError:
    return DivergenceError(f"training diverged: {what}. Try a learning rate below {recipe.rate:g}.")


@contextmanager
def _shown(
    progress: Callable[[float, str], object] | None,
) -> Iterator[Callable[[float, str], object]]:
    if progress:
        yield progress
    else:
        with progress_bar("Training", 1, is_even=False) as bar:

            def show(share: float, status: str) -> None:
                bar.set_postfix_str(status, refresh=False)
                bar.update(share - bar.n)

            yield show


def _snapshot(
    step: int, curve: Curve, stateful: dict[str, Any], device: torch.device
) -> dict[str, Any]:
    random = {name: module.get_rng_state() for name, module in generators(device).items()}
    states = {name: part.state_dict() for name, part in stateful.items()}
    return {"step": step, "curve": curve, "random": random, **states}


def _restore(
    state: dict[str, Any], stateful: dict[str, Any], device: torch.device
) -> tuple[int, Curve]:
    # A run may resume on another kind of device, which has other parts.
    for name in stateful.keys() & state.keys():
        stateful[name].load_state_dict(state[name])
    for name, module in generators(device).items():
        if name in state["random"]:
            module.set_rng_state(state["random"][name])
    return state["step"], state["curve"]
