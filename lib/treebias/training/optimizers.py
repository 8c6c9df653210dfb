"""The optimiser that each kind of recipe stands for."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from treebias.training.settings import (
    TRANSFERS,
    AnyRecipe,
    AveragingRecipe,
    CosineRecipe,
    MuonRecipe,
)

Group = dict[str, Any]  # some weights, and the settings that an optimiser applies to them

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # the coefficients of Muon's iteration
_ITERATIONS = 5


def new_optimizer(
    model: nn.Module, recipe: AnyRecipe, attention_share: float = 1.0
) -> torch.optim.Optimizer:
    """Build the optimiser. Under a `Recipe`, attention may have a share of the learning rate."""
    if isinstance(recipe, AveragingRecipe):
        return AveragedSGD(list(model.parameters()), recipe)
    if isinstance(recipe, CosineRecipe):
        return torch.optim.AdamW(model.parameters(), weight_decay=recipe.decay, fused=True)
    # As in transformers' Trainer, biases and layer norms do not decay.
    matrices = [p for p in model.parameters() if p.ndim > 1]
    vectors: dict[str, Any] = {"params": [p for p in model.parameters() if p.ndim <= 1]}
    vectors["weight_decay"] = 0.0
    adamw = (recipe.rate, (recipe.beta1, recipe.beta2), recipe.epsilon, recipe.decay)
    if isinstance(recipe, MuonRecipe):
        tables = [m.weight for m in model.modules() if isinstance(m, nn.Embedding)]
        inner = [p for p in matrices if all(p is not table for table in tables)]
        muon: dict[str, Any] = {"params": inner, "momentum": recipe.momentum}
        groups = [muon, {"params": tables}, vectors]
        return Muon(_with_attention_apart(groups, model, attention_share), *adamw)
    groups = _with_attention_apart([{"params": matrices}, vectors], model, attention_share)
    return torch.optim.AdamW(groups, *adamw, fused=True)


def _with_attention_apart(groups: list[Group], model: nn.Module, share: float) -> list[Group]:
    """Move attention's weights into groups of their own, which have that `share` of the rate.

    Weight decay is proportional to the rate, so a share of zero leaves those weights as they are.
    """
    if share == 1:
        return groups
    pattern = re.compile(TRANSFERS["attention"])
    attention = {weight for name, weight in model.named_parameters() if pattern.search(name)}
    divided = []
    for group in groups:
        slowed = [weight for weight in group["params"] if weight in attention]
        others = [weight for weight in group["params"] if weight not in attention]
        divided += [group | {"params": others}, group | {"params": slowed, "share": share}]
    return [group for group in divided if group["params"]]


class AveragedSGD(torch.optim.SGD):
    """SGD that keeps a running mean of its weights from the moment that validation stalls."""

    def __init__(self, weights: list[nn.Parameter], recipe: AveragingRecipe) -> None:
        super().__init__(weights, recipe.rate, weight_decay=recipe.decay)
        self.patience = recipe.patience
        self.param_groups[0]["averaged"] = 0  # kept here, and in `state`, to be in checkpoints

    def observe(self, losses: Sequence[float]) -> None:
        """Stalled means no better than the best loss from `patience` or more points ago."""
        group, earlier = self.param_groups[0], losses[: -self.patience - 1]
        if not group["averaged"] and earlier and losses[-1] > min(earlier):
            group["averaged"] = 1
            for weight in group["params"]:
                self.state[weight]["mean"] = weight.detach().clone()

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        super().step(closure)
        group = self.param_groups[0]
        if group["averaged"]:
            group["averaged"] += 1
            for weight in group["params"]:
                self.state[weight]["mean"].lerp_(weight, 1 / group["averaged"])

    @torch.no_grad()
    def swap(self) -> None:
        """Exchange the weights and their means, if there are any yet."""
        for weight, state in self.state.items():
            if "mean" in state:
                mean, state["mean"] = state["mean"], weight.detach().clone()
                weight.copy_(mean)


@contextmanager
def judged_weights(optimizer: torch.optim.Optimizer) -> Iterator[None]:
    """Within this, the model holds the weights that the optimiser offers as its result."""
    swap = optimizer.swap if isinstance(optimizer, AveragedSGD) else lambda: None
    swap()
    yield
    swap()


class Muon(torch.optim.AdamW):
    """A group of matrices that has a `momentum` gets Muon's update, and the others AdamW's."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in (group for group in self.param_groups if "momentum" in group):
            alike: dict[torch.Size, list[Tensor]] = defaultdict(list)  # these go in one batch
            for weight in group["params"]:
                alike[weight.shape].append(weight)
            for shape, weights in alike.items():
                updates = torch.stack([self._smoothed(own, group["momentum"]) for own in weights])
                # Liu et al.'s factor gives the update AdamW's size, so that one rate serves both.
                size = group["lr"] * 0.2 * math.sqrt(max(shape))
                for weight, update in zip(weights, _orthogonal(updates), strict=True):
                    weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=size)
                    weight.grad = None  # so that AdamW passes it by
        return super().step(closure)

    def _smoothed(self, weight: Any, momentum: float) -> Tensor:
        state = self.state[weight]
        if not state:  # AdamW looks for a step when it loads a checkpoint
            state.update(step=torch.zeros(()), mean=torch.zeros_like(weight))
        return torch.lerp(weight.grad, state["mean"].lerp_(weight.grad, 1 - momentum), momentum)


def _orthogonal(matrices: Tensor) -> Tensor:
    """With every singular value brought near 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    a, b, c = _NEWTON_SCHULZ
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        matrices = torch.baddbmm(matrices, factor, matrices, beta=a)
    return matrices
