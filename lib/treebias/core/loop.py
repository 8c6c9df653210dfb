"""The one training loop, for every model, size and device. Start reading at `train`."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Protocol

import numpy as np
import torch
from accelerate import Accelerator
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from treebias.core import devices
from treebias.core.errors import DivergenceError
from treebias.core.optimizers import AveragedSGD, new_optimizer, result_weights
from treebias.core.settings import AnyRecipe, evaluation_steps

Curve = dict[int, float]  # the validation loss after each of some steps
State = dict[str, Any]

_FAR_WORSE = 1.0  # nats, or nearly three times the perplexity
_LARGEST_LOSS = 700  # nats; beyond this, a perplexity is too large for a float


class Objective:
    """The usual objective is to predict each next token. BERT and the LSTM have subclasses."""

    def begin(self, batch: Tensor, step: int) -> None:
        """Settle whatever holds for a whole batch, before it is divided. Steps count from 0."""

    def loss(self, model: nn.Module, batch: Tensor, rows: slice) -> Tensor:
        """Give the mean loss on these rows of the batch, which is (blocks, context)."""
        logits = model(input_ids=batch[rows, :-1], use_cache=False).logits
        return cross_entropy(logits.flatten(0, 1), batch[rows, 1:].flatten())

    def carried(self) -> list[Tensor]:
        """List what one step leaves for the next. It is zero in the rows of other processes."""
        return []

    def state_dict(self) -> State:
        return {}

    def load_state_dict(self, state: State) -> None:
        vars(self).update(state)


class Monitor:
    """A subclass measures the model at each point of the validation curve, and keeps the `rows`."""

    def __init__(self) -> None:
        self.rows: list[dict[str, Any]] = []

    def measure(self, model: nn.Module) -> dict[str, float]:
        raise NotImplementedError

    def state_dict(self) -> State:
        return {"rows": self.rows}

    def load_state_dict(self, state: State) -> None:
        self.rows = state["rows"]


class Checkpoints(Protocol):
    """The caller says when the state of a run is saved, and where it is kept."""

    @property
    def due(self) -> bool: ...

    def save(self, state: State) -> None: ...

    def load(self) -> State | None: ...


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
    blocks_at_once: int | None = None,
    checkpoint: Checkpoints | None = None,
    progress: Callable[[int, float], object] = lambda step, loss: None,
) -> Curve:
    """Train a model in place, on the kind of device that it is on, and give its validation curve.

    `batches(step)` gives a (blocks, context) array of tokens, and `validate(model)` gives a loss.
    The `seed` fixes dropout and masking. Attention has `attention_share` times the learning rate
    of the other weights. With `keep_best`, the model ends as it was at its best validation.

    A forward pass takes at most `blocks_at_once` blocks. If that is not given, it takes as many as
    fit the device at `block_bytes` each. After each step, `progress` is told its number and loss.
    """
    objective = objective or Objective()
    best = _BestWeights() if keep_best else None
    with devices.accelerated(recipe.precision, model) as accelerator:
        device = accelerator.device
        plain_optimizer = new_optimizer(model, recipe, attention_share)
        wrapped_model, optimizer = accelerator.prepare(model, plain_optimizer)
        parts = {"model": model, "optimizer": optimizer, "scaler": accelerator.scaler}
        parts |= {"objective": objective, "best": best, "monitor": monitor}
        saved_parts = {name: part for name, part in parts.items() if part is not None}

        def evaluate(step: int) -> None:
            with result_weights(plain_optimizer):
                curve[step] = devices.agreed(accelerator, validate(model))
                _check_loss(curve[step], "validation", step, recipe)
                if monitor:
                    monitor.rows.append({"step": step, **monitor.measure(model)})
                if best and curve[step] == min(curve.values()):
                    best.remember(model)
            if isinstance(plain_optimizer, AveragedSGD):
                plain_optimizer.observe(list(curve.values()))

        torch.manual_seed(seed)
        if checkpoint and (state := checkpoint.load()):
            steps_done, curve = _restore(state, saved_parts, device)
        else:
            steps_done, curve = 0, {}
            evaluate(0)

        steps_to_evaluate = evaluation_steps(recipe)
        for step in range(steps_done + 1, recipe.steps + 1):
            model.train()
            batch = torch.from_numpy(batches(step - 1)).to(device)
            objective.begin(batch, step - 1)
            # A batch may come as more and shorter blocks than the recipe's.
            fitting = devices.blocks_that_fit(device, block_bytes * recipe.batch / len(batch))
            passes = devices.micro_batches(accelerator, len(batch), blocks_at_once or fitting)
            loss = _backward(accelerator, wrapped_model, objective, batch, passes, seed, step)
            _check_loss(loss, "training", step, recipe)

            accelerator.clip_grad_norm_(model.parameters(), recipe.clip)
            for group in optimizer.param_groups:
                group["lr"] = recipe.rate_at(step - 1) * group.get("share", 1)
            optimizer.step()
            optimizer.zero_grad()

            if step in steps_to_evaluate:
                evaluate(step)
            if checkpoint and devices.agreed(accelerator, checkpoint.due):
                for tensor in objective.carried():
                    tensor.copy_(accelerator.reduce(tensor, "sum"))
                if accelerator.is_main_process:
                    checkpoint.save(_snapshot(step, curve, saved_parts, device))
            progress(step, loss)

        _check_curve(curve, keep_best, recipe)
        if best:
            model.load_state_dict(best.weights)
    return curve


def _backward(
    accelerator: Accelerator,
    model: nn.Module,
    objective: Objective,
    batch: Tensor,
    passes: list[slice],
    seed: int,
    step: int,
) -> float:
    """Add up the gradient of a batch over its passes and processes, and give its mean loss."""
    losses = []
    for rows in passes:
        share = len(batch[rows]) / len(batch)
        with ExitStack() as contexts:
            if rows != passes[-1]:  # processes exchange their gradients only after the last pass
                contexts.enter_context(accelerator.no_sync(model))
            if share < 1:
                contexts.enter_context(devices.seeded_dropout(batch.device, seed, step, rows))
            loss = share * objective.loss(model, batch, rows)
            accelerator.backward(loss * accelerator.num_processes)  # they take a mean, not a sum
        losses.append(loss.detach())
    return float(accelerator.reduce(sum(losses), "sum"))


class _BestWeights:
    """This keeps the weights that have had the lowest validation loss so far."""

    weights: dict[str, Tensor]

    def remember(self, model: nn.Module) -> None:
        self.weights = {name: weight.cpu().clone() for name, weight in model.state_dict().items()}

    def state_dict(self) -> dict[str, Tensor]:
        return self.weights

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.weights = state


def _check_loss(loss: float, kind: str, step: int, recipe: AnyRecipe) -> None:
    if math.isnan(loss) or loss > _LARGEST_LOSS:
        raise _diverged(f"the {kind} loss is {loss:.4g} at step {step}", recipe)


def _check_curve(curve: Curve, keep_best: bool, recipe: AnyRecipe) -> None:
    first, *later = curve.values()
    last = min(later) if keep_best else later[-1]
    if last > first + _FAR_WORSE:
        raise _diverged(f"the validation loss rose from {first:.3g} to {last:.3g}", recipe)


def _diverged(what: str, recipe: AnyRecipe) -> DivergenceError:
    return DivergenceError(f"training diverged: {what}. Try a learning rate below {recipe.rate:g}.")


def _snapshot(step: int, curve: Curve, parts: dict[str, Any], device: torch.device) -> State:
    random = {name: module.get_rng_state() for name, module in devices.generators(device).items()}
    states = {name: part.state_dict() for name, part in parts.items()}
    return {"step": step, "curve": curve, "random": random, **states}


def _restore(state: State, parts: dict[str, Any], device: torch.device) -> tuple[int, Curve]:
    # A run may resume on another kind of device, which has other parts.
    for name in parts.keys() & state.keys():
        parts[name].load_state_dict(state[name])
    for name, module in devices.generators(device).items():
        if name in state["random"]:
            module.set_rng_state(state["random"][name])
    return state["step"], state["curve"]
