"""Jordan et al.'s Muon, joined with AdamW for the weights that it does not suit.

`torch.optim.Muon` takes matrices only, and works in bfloat16, where a CPU spends longer on the
update than on the rest of the step. The tests hold this one to it.
"""

import math
from typing import Any

import torch
from torch import Tensor

_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5


class Muon(torch.optim.AdamW):
    """A group of matrices that has a `momentum` gets Muon's update, and the others AdamW's."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in (group for group in self.param_groups if "momentum" in group):
            for weight in group["params"]:
                state = self.state[weight]
                if not state:  # AdamW looks for a step when it loads a checkpoint
                    state.update(step=torch.zeros(()), mean=torch.zeros_like(weight))
                state["mean"].lerp_(weight.grad, 1 - group["momentum"])
                update = _orthogonal(weight.grad.lerp(state["mean"], group["momentum"]))
                # Liu et al.'s factor gives the update AdamW's size, so that one rate serves both.
                size = group["lr"] * 0.2 * math.sqrt(max(weight.shape))
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=size)
                weight.grad = None  # so that AdamW passes it by
        return super().step(closure)


def _orthogonal(matrix: Tensor) -> Tensor:
    """With every singular value brought near 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    a, b, c = _COEFFICIENTS
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
