"""What a model is trained to predict."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy


class Objective:
    """GPT-2's: each token from those before it. The others override it."""

    def loss(self, model: nn.Module, block: Tensor, step: int) -> Tensor:
        """`block` is (batch, context), and `step` counts earlier updates."""
        logits = model(input_ids=block[:, :-1], use_cache=False).logits
        return cross_entropy(logits.flatten(0, 1), block[:, 1:].flatten())

    def state_dict(self) -> dict[str, Any]:
        """Whatever one step leaves for the next, for checkpoints."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


class MaskedTokens(Objective):
    """BERT's: 15% of the tokens, of which 80% are masked, 10% replaced and 10% left alone."""

    def __init__(self, mask: int, vocabulary: int) -> None:
        self.mask, self.vocabulary = mask, vocabulary

    def loss(self, model: nn.Module, block: Tensor, step: int) -> Tensor:
        # The same number in every block, so that none has nothing to predict.
        order = torch.rand(block.shape, device=block.device).argsort(dim=1)
        chosen = order < max(1, round(0.15 * block.shape[1]))
        fate = torch.rand(block.shape, device=block.device)
        shown = torch.where(
            chosen & (fate < 0.9), torch.randint_like(block, self.vocabulary), block
        )
        shown = shown.masked_fill(chosen & (fate < 0.8), self.mask)
        return cross_entropy(model(shown, chosen), block[chosen])


class CarriedState(Objective):
    """AWD-LSTM's: the next token, from a state that is carried over `carry` consecutive steps.

    Merity et al.'s two penalties keep the last layer's output small and slow to change.
    """

    def __init__(self, carry: int) -> None:
        self.carry = carry
        self.state: list[tuple[Tensor, Tensor]] = []

    def loss(self, model: nn.Module, block: Tensor, step: int) -> Tensor:
        carried = [(h.to(block.device), c.to(block.device)) for h, c in self.state]
        output = model(block[:, :-1], carried if step % self.carry else None)
        self.state = [(h.detach(), c.detach()) for h, c in output.state]
        loss = cross_entropy(output.logits.flatten(0, 1), block[:, 1:].flatten())
        changes = output.layers[-1].diff(dim=1)
        slowness = changes.square().sum() / max(1, changes.numel())
        penalized: Tensor = loss + 2 * output.dropped.square().mean() + slowness
        return penalized

    def state_dict(self) -> dict[str, Any]:
        return {"state": self.state}
