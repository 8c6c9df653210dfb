"""The optimiser that each kind of recipe stands for: AdamW, Muon, or SGD with averaging."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from treebias.core.settings import TRANSFERS, AnyRecipe, AveragingRecipe, CosineRecipe, MuonRecipe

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

    matrices = [weight for weight in model.parameters() if weight.ndim > 1]
    vectors = [weight for weight in model.parameters() if weight.ndim <= 1]
    # As in transformers' Trainer, biases and layer norms do not decay.
    undecayed: Group = {"params": vectors, "weight_decay": 0.0}
    settings = (recipe.rate, (recipe.beta1, recipe.beta2), recipe.epsilon, recipe.decay)
    if isinstance(recipe, MuonRecipe):
        embeddings = [part.weight for part in model.modules() if isinstance(part, nn.Embedding)]
        in_layers = [weight for weight in matrices if weight not in set(embeddings)]
        for_muon: Group = {"params": in_layers, "momentum": recipe.momentum}
        groups = [for_muon, {"params": embeddings}, undecayed]
        return Muon(_with_attention_apart(groups, model, attention_share), *settings)
    groups = _with_attention_apart([{"params": matrices}, undecayed], model, attention_share)
    return torch.optim.AdamW(groups, *settings, fused=True)


def _with_attention_apart(groups: list[Group], model: nn.Module, share: float) -> list[Group]:
    """Move attention's weights into groups of their own, with that share of the learning rate.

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


class Muon(torch.optim.AdamW):
    """Muon (Jordan et al. 2024) updates a matrix by its smoothed gradient, made orthogonal.

    The groups that have a `momentum` get that update, and the others get AdamW's.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            if "momentum" in group:
                self._update_matrices(group)
        return super().step(closure)

    def _update_matrices(self, group: Group) -> None:
        by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)  # each makes one batch
        for weight in group["params"]:
            by_shape[weight.shape].append(weight)
        for shape, weights in by_shape.items():
            gradients = [self._smoothed_gradient(weight, group["momentum"]) for weight in weights]
            updates = _orthogonal(torch.stack(gradients))
            # Liu et al.'s factor gives the update AdamW's size, so that one rate serves both.
            size = group["lr"] * 0.2 * math.sqrt(max(shape))
            for weight, update in zip(weights, updates, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update, alpha=size)
                weight.grad = None  # so that AdamW passes it by

    def _smoothed_gradient(self, weight: Any, momentum: float) -> Tensor:
        """Update the running mean of a weight's gradient, and give Nesterov's blend of the two."""
        state = self.state[weight]
        if not state:  # AdamW looks for a step when it loads a checkpoint
            state.update(step=torch.zeros(()), mean=torch.zeros_like(weight))
        state["mean"].lerp_(weight.grad, 1 - momentum)
        return torch.lerp(weight.grad, state["mean"], momentum)


def _orthogonal(matrices: Tensor) -> Tensor:
    """Bring each singular value of a stack of matrices near 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    a, b, c = _NEWTON_SCHULZ
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)  # b G + c G G
        matrices = torch.baddbmm(matrices, factor, matrices, beta=a)  # a X + factor X
    return matrices


class AveragedSGD(torch.optim.SGD):
    """This SGD keeps a running mean of the weights, from the moment that validation stalls."""

    def __init__(self, weights: list[nn.Parameter], recipe: AveragingRecipe) -> None:
        super().__init__(weights, recipe.rate, weight_decay=recipe.decay)
        self.patience = recipe.patience
        self.param_groups[0]["averaged"] = 0  # steps in the mean; a checkpoint saves it from here

    def observe(self, losses: Sequence[float]) -> None:
        """Start averaging if the last loss is worse than one from over `patience` points ago."""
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
def result_weights(optimizer: torch.optim.Optimizer) -> Iterator[None]:
    """Within this, the model holds the weights that the optimiser offers as its result."""
    if isinstance(optimizer, AveragedSGD):
        optimizer.swap()
        yield
        optimizer.swap()
    else:
        yield
