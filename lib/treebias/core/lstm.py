"""Li et al.'s LSTM is the AWD-LSTM of Merity et al. (2018), which has five kinds of dropout."""

from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import cross_entropy, dropout, linear

from treebias.core.loop import Objective
from treebias.core.settings import LstmArchitecture
from treebias.core.text import TextStream, Tokens, text_blocks

_DROPOUT = {"words": 0.1, "input": 0.4, "between": 0.25, "output": 0.4, "recurrent": 0.5}
_SIDE_BY_SIDE = 16  # the most stretches of a validation text that are read at once
_TOKENS_AT_ONCE = 128  # of each stretch

State = list[tuple[Tensor, Tensor]]  # each layer's last output and cell, as (1, blocks, width)


class Output(NamedTuple):
    logits: Tensor
    state: State
    layers: list[Tensor]  # each layer's outputs before dropout, as (blocks, tokens, width)
    dropped: Tensor  # the last layer's outputs after dropout


class Lstm(nn.Module):
    def __init__(self, architecture: LstmArchitecture, vocabulary: int, seed: int) -> None:
        super().__init__()
        self.architecture = architecture
        torch.manual_seed(seed)
        self.embedding = nn.Embedding(vocabulary, architecture.width)
        nn.init.uniform_(self.embedding.weight, -0.1, 0.1)
        self.bias = nn.Parameter(torch.zeros(vocabulary))
        self.layers = nn.ModuleList(
            nn.LSTM(below, width, batch_first=True) for below, width in architecture.layer_sizes
        )

    def forward(self, tokens: Tensor, state: State | None = None) -> Output:
        layers, state = self.read(tokens, state)
        dropped = self._locked_dropout(layers[-1], "output")
        logits = linear(dropped, self.embedding.weight, self.bias)  # the embeddings are tied
        return Output(logits, state, layers, dropped)

    def read(self, tokens: Tensor, state: State | None = None) -> tuple[list[Tensor], State]:
        """Give each layer's outputs on (blocks, tokens), and the state after the last token."""
        kept_words = self._dropout(torch.ones_like(self.bias), "words")
        below = self.embedding(tokens) * kept_words[tokens, None]
        outputs, new_state = [], []
        for number, layer in enumerate(self.layers):
            # This is DropConnect: the same recurrent weights are missing at every token.
            recurrent = self._dropout(layer.get_parameter("weight_hh_l0"), "recurrent")
            below = self._locked_dropout(below, "between" if number else "input")
            inputs = (below, state[number] if state else None)
            # Under autocast, cuDNN would take fp16 even for bf16, whose gradients nothing scales.
            with torch.autocast(tokens.device.type, enabled=False):
                below, layer_state = functional_call(layer, {"weight_hh_l0": recurrent}, inputs)
            outputs.append(below)
            new_state.append(layer_state)
        return outputs, new_state

    def _dropout(self, values: Tensor, kind: str) -> Tensor:
        return dropout(values, _DROPOUT[kind] * self.architecture.dropout, self.training)

    def _locked_dropout(self, values: Tensor, kind: str) -> Tensor:
        """Drop the same units at every token of a block."""
        return values * self._dropout(torch.ones_like(values[:, :1]), kind)


class CarriedState(Objective):
    """The LSTM predicts the next token from a state that is carried over `carry` steps.

    Merity et al.'s two penalties keep the last layer's output small and slow to change.
    """

    def __init__(self, carry: int) -> None:
        self.carry = carry
        self.state: list[tuple[Tensor, ...]] = []  # of the whole batch

    def begin(self, batch: Tensor, step: int) -> None:
        self.before = self.state if step % self.carry else []
        self.state = []

    def loss(self, model: nn.Module, batch: Tensor, rows: slice) -> Tensor:
        before = [tuple(part[:, rows].to(batch.device) for part in layer) for layer in self.before]
        output = model(batch[rows, :-1], before or None)
        if not self.state:
            self.state = [
                tuple(part.new_zeros(1, len(batch), part.shape[2]) for part in layer)
                for layer in output.state
            ]
        for of_batch, of_rows in zip(self.carried(), chain(*output.state), strict=True):
            of_batch[:, rows] = of_rows.detach()

        loss = cross_entropy(output.logits.flatten(0, 1), batch[rows, 1:].flatten())
        changes = output.layers[-1].diff(dim=1)
        change_penalty = changes.square().sum() / max(1, changes.numel())
        size_penalty: Tensor = 2 * output.dropped.square().mean()
        penalised: Tensor = loss + size_penalty + change_penalty
        return penalised

    def carried(self) -> list[Tensor]:
        return list(chain(*self.state))

    def state_dict(self) -> dict[str, Any]:
        return {"state": self.state}


def in_turn(stream: TextStream, context: int) -> Callable[[int], NDArray[np.int64]]:
    """Read a stream's long blocks `context` tokens at a time, so that a state can be carried."""

    def batches(step: int) -> NDArray[np.int64]:
        long_step, part = divmod(step, stream.blocks.shape[1] // context)
        # The one further token is what the last token of this part predicts.
        return stream(long_step)[:, part * context : (part + 1) * context + 1]

    return batches


@torch.no_grad()
def carried_loss(lstm: Any, tokens: Tokens) -> float:
    """Give the mean loss in nats on a text, which is read in long stretches side by side."""
    lstm.eval()
    length = max(256, (len(tokens) - 1) // _SIDE_BY_SIDE + 1)
    stretches = torch.from_numpy(text_blocks(tokens, length).astype(np.int64))
    stretches = stretches.to(next(lstm.parameters()).device)
    state, total = None, 0.0
    for start in range(0, stretches.shape[1] - 1, _TOKENS_AT_ONCE):
        batch = stretches[:, start : start + _TOKENS_AT_ONCE + 1]
        logits, state, *_ = lstm(batch[:, :-1], state)
        targets = batch[:, 1:].flatten()
        total += cross_entropy(logits.float().flatten(0, 1), targets, reduction="sum").item()
    return total / stretches[:, 1:].numel()
