"""The n-gram baseline, which shows how well counting alone predicts a text."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

DISCOUNT = 0.75
ORDERS = {"bigram": 2, "trigram": 3}

Ints = NDArray[np.int64]


class _Counts(NamedTuple):
    """These count the n-grams of one length. An n-gram is a number, with a digit for each token."""

    grams: Ints  # sorted
    counts: Ints
    contexts: Ints  # the n-grams without their last token, sorted
    totals: Ints  # the sum of the counts after each context
    followers: Ints  # the number of different tokens after each context


class KneserNey:
    """This is interpolated Kneser-Ney (Chen and Goodman 1998), fitted on (blocks, context) tokens.

    It takes a fixed discount from the count of each n-gram, and shares what it has taken among all
    tokens as the next shorter model would. No n-gram reaches from one block into the next.

    >>> model = KneserNey(np.array([[0, 1, 0, 1, 0, 1]]), vocabulary=2, order=2)
    >>> round(model.perplexity(np.array([[0, 1]])), 2)
    1.14
    """

    def __init__(self, blocks: NDArray[Any], vocabulary: int, order: int) -> None:
        self.vocabulary = vocabulary
        self._levels: list[_Counts] = []  # from single tokens to the longest n-grams
        order = min(order, blocks.shape[1])
        seen = self._grams(blocks, order).ravel()
        for length in range(order, 0, -1):
            grams, counts = np.unique(seen, return_counts=True)
            contexts, starts, followers = np.unique(
                grams // vocabulary, return_index=True, return_counts=True
            )
            totals = np.add.reduceat(counts, starts)
            self._levels.insert(0, _Counts(grams, counts, contexts, totals, followers))
            # A shorter n-gram counts once for each different token that was seen before it.
            seen = grams % vocabulary ** (length - 1)

    def log_chances(self, blocks: NDArray[Any]) -> NDArray[np.float64]:
        """Give the log probability of each token but a block's first, as (blocks, context - 1)."""
        chances = np.full(blocks.shape, 1 / self.vocabulary)
        for length, level in enumerate(self._levels[: blocks.shape[1]], 1):
            grams = self._grams(blocks, length)
            contexts = grams // self.vocabulary
            (count,) = _look_up(grams, level.grams, level.counts)
            total, followers = _look_up(contexts, level.contexts, level.totals, level.followers)
            # After a context that was never seen, the chance from the shorter model stays.
            shorter = chances[:, length - 1 :]
            smoothed = np.maximum(count - DISCOUNT, 0) + DISCOUNT * followers * shorter
            np.divide(smoothed, total, out=shorter, where=total > 0)
        logs: NDArray[np.float64] = np.log(chances[:, 1:])
        return logs

    def perplexity(self, blocks: NDArray[Any]) -> float:
        return math.exp(-self.log_chances(blocks).mean())

    def _grams(self, blocks: NDArray[Any], length: int) -> Ints:
        width = blocks.shape[1] - length + 1
        grams = np.zeros((len(blocks), width), np.int64)
        for start in range(length):
            grams *= self.vocabulary
            grams += blocks[:, start : start + width]
        return grams


def _look_up(wanted: Ints, keys: Ints, *columns: Ints) -> list[Ints]:
    """Give each column's values at the wanted keys, and zero where a key is missing."""
    places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return [np.where(keys[places] == wanted, column[places], 0) for column in columns]
