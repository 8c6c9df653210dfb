"""Batches of text."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from treebias.errors import InputError
from treebias.jobs.seeds import random_for
from treebias.training.tokens import release


class TextStream:
    """Calling it with a step gives that step's blocks, in a new order each epoch.

    They depend only on the seed and the step, so all arms of a seed see the same text. So does a
    reversed corpus, if its blocks are counted `from_end`. A `share` of the blocks is evenly spaced.
    """

    def __init__(
        self,
        tokens: NDArray[np.int32],
        batch: int,
        context: int,
        seed: int,
        from_end: bool = False,
        share: float = 1.0,
    ) -> None:
        if len(tokens) < context:
            raise InputError(f"{len(tokens)} tokens of training text do not fill one block")
        used = len(tokens) // context * context
        blocks = (tokens[-used:] if from_end else tokens[:used]).reshape(-1, context)
        self.blocks = blocks[::-1] if from_end else blocks
        self.size = max(1, round(share * len(blocks)))  # blocks in an epoch
        self.batch, self.seed = batch, seed
        self._epoch, self._order = -1, np.empty(0, np.int64)

    def __call__(self, step: int) -> NDArray[np.int64]:
        chosen = [self._block(i) for i in range(step * self.batch, (step + 1) * self.batch)]
        batch = np.asarray(self.blocks[chosen], np.int64)
        release(self.blocks)
        return batch

    def _block(self, count: int) -> int:
        epoch, place = divmod(count, self.size)
        if epoch != self._epoch:
            self._epoch = epoch
            self._order = random_for(self.seed, "text", epoch).permutation(self.size)
        return int(self._order[place]) * len(self.blocks) // self.size


def in_turn(stream: TextStream, context: int) -> Callable[[int], NDArray[np.int64]]:
    """Read the stream's long blocks `context` tokens a step, for a model that carries its state."""

    def batches(step: int) -> NDArray[np.int64]:
        whole, part = divmod(step, stream.blocks.shape[1] // context)
        # With the next part's first token, which the last one here predicts.
        return stream(whole)[:, part * context : (part + 1) * context + 1]

    return batches
