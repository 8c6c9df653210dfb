"""What a model is trained to predict."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy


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


class FarPairsFirst(Objective):
    """GPT-2's, with a curriculum: at first, a token that closes a far pair counts fifty times.

    That lasts for half of `steps`. The extra weight then fades, and after `steps` it is gone.
    """

    def __init__(self, closing: Callable[[int], NDArray[np.bool_]], steps: float) -> None:
        self.closing, self.steps = closing, steps

    def begin(self, block: Tensor, step: int) -> None:
        extra = 50 ** min(1, max(0, 2 * (1 - step / self.steps)))
        closing = torch.from_numpy(self.closing(step)[:, 1:]).to(block.device)
        weights = torch.where(closing, float(extra), 1.0)
        self.weights = weights / weights.mean()

    def loss(self, model: nn.Module, block: Tensor, rows: slice) -> Tensor:
        logits = model(input_ids=block[rows, :-1], use_cache=False).logits
        losses = cross_entropy(logits.flatten(0, 1), block[rows, 1:].flatten(), reduction="none")
        return (losses * self.weights[rows].flatten()).mean()


class MaskedTokens(Objective):
    """BERT's: 15% of the tokens, of which 80% are masked, 10% replaced and 10% left alone."""

    def __init__(self, mask: int, vocabulary: int) -> None:
        self.mask, self.vocabulary = mask, vocabulary

    def begin(self, block: Tensor, step: int) -> None:
        # The same number in every block, so that none has nothing to predict.
        order = torch.rand(block.shape, device=block.device).argsort(dim=1)
        self.chosen = chosen = order < max(1, round(0.15 * block.shape[1]))
        fate = torch.rand(block.shape, device=block.device)
        shown = torch.where(
            chosen & (fate < 0.9), torch.randint_like(block, self.vocabulary), block
        )
        self.shown = shown.masked_fill(chosen & (fate < 0.8), self.mask)

    def loss(self, model: nn.Module, block: Tensor, rows: slice) -> Tensor:
        chosen = self.chosen[rows]
        return cross_entropy(model(self.shown[rows], chosen), block[rows][chosen])


class CarriedState(Objective):
    """AWD-LSTM's: the next token, from a state that is carried over `carry` consecutive steps.

    Merity et al.'s two penalties keep the last layer's output small and slow to change.
    """

    def __init__(self, carry: int) -> None:
        self.carry = carry
        self.state: list[tuple[Tensor, ...]] = []  # for each layer; each is (1, batch, size)

    def begin(self, block: Tensor, step: int) -> None:
        self.before = self.state if step % self.carry else []
        self.state = []

    def loss(self, model: nn.Module, block: Tensor, rows: slice) -> Tensor:
        before = [tuple(t[:, rows].to(block.device) for t in layer) for layer in self.before]
        output = model(block[rows, :-1], before or None)
        self.state = self.state or [
            tuple(t.new_zeros(1, len(block), t.shape[2]) for t in layer) for layer in output.state
        ]
        for whole, part in zip(self.carried(), chain(*output.state), strict=True):
            whole[:, rows] = part.detach()
        loss = cross_entropy(output.logits.flatten(0, 1), block[rows, 1:].flatten())
        changes = output.layers[-1].diff(dim=1)
        slowness = changes.square().sum() / max(1, changes.numel())
        penalized: Tensor = loss + 2 * output.dropped.square().mean() + slowness
        return penalized

    def carried(self) -> list[Tensor]:
        return list(chain(*self.state))

    def state_dict(self) -> dict[str, Any]:
        return {"state": self.state}
