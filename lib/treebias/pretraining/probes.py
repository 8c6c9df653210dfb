"""Measures of where a gain in perplexity comes from: does the model copy from its context?"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treebias.core.decoder import scored_blocks, token_losses
from treebias.core.loop import Monitor
from treebias.core.sampling import spread
from treebias.core.text import Tokens

_PASSAGE_TOKENS = 4096  # in all the passages together that a model is asked to copy


def repeated_pairs(blocks: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark each predicted token that, with the token before it, has occurred earlier in its block.

    `blocks` is (blocks, context), and the result is (blocks, context - 1). In `a b c a b`, only
    the last token is marked.
    """
    pairs = blocks[:, :-1].astype(np.int64) << 32 | blocks[:, 1:]
    is_repeated = np.ones(pairs.shape, bool)
    for marks, block in zip(is_repeated, pairs, strict=True):
        _, first_places = np.unique(block, return_index=True)
        marks[first_places] = False
    return is_repeated


class KindOfToken(NamedTuple):
    """This counts the tokens of one kind in a text, and adds up their losses."""

    kind: str
    tokens: int
    total: float  # in nats


def loss_by_kind(model: Any, tokens: Tokens) -> list[KindOfToken]:
    """Divide the loss on a text between the tokens that repeat a pair, and all the others."""
    counts, totals = np.zeros(2, np.int64), np.zeros(2)
    for blocks, losses in scored_blocks(model, tokens):
        kinds = repeated_pairs(blocks).ravel()
        counts += np.bincount(kinds, minlength=2)
        totals += np.bincount(kinds, losses.ravel(), minlength=2)
    return [
        KindOfToken(kind, int(count), float(total))
        for kind, count, total in zip(("other", "repeated pair"), counts, totals, strict=True)
    ]


class CopyingProbe(Monitor):
    """This measures how much easier a model in training finds a passage that it has just read.

    Each passage of held-out text fills the second half of a block. The first half is once another
    passage, which gives the loss `unseen`, and once the same passage, which gives the loss `seen`.
    A model that cannot copy has about the same loss both times.
    """

    def __init__(self, tokens: Tokens, context: int) -> None:
        super().__init__()
        self.length = max(1, min(context, len(tokens)) // 2)
        end = len(tokens) // self.length * self.length  # of the last whole passage
        passages = spread(tokens[:end].reshape(-1, self.length), _PASSAGE_TOKENS)
        self.blocks = {
            "unseen": np.hstack([np.roll(passages, 1, axis=0), passages]),
            "seen": np.hstack([passages, passages]),
        }

    def measure(self, model: Any) -> dict[str, float]:
        return {
            name: round(float(token_losses(model, blocks)[:, -self.length :].mean()), 4)
            for name, blocks in self.blocks.items()
        }
