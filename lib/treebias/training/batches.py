"""Batches of text."""

import numpy as np
from numpy.typing import NDArray

from treebias.errors import InputError
from treebias.jobs.seeds import random_for


class TextStream:
    """Calling it with a step gives that step's blocks, in a new order each epoch.

    They depend only on the seed and the step, so all arms of a seed see the same text.
    """

    def __init__(self, tokens: NDArray[np.int32], batch: int, context: int, seed: int) -> None:
        if len(tokens) < context:
            raise InputError(f"{len(tokens)} tokens of training text do not fill one block")
        self.blocks = tokens[: len(tokens) // context * context].reshape(-1, context)
        self.batch, self.seed = batch, seed
        self._epoch, self._order = -1, np.empty(0, np.int64)

    def __call__(self, step: int) -> NDArray[np.int64]:
        chosen = [self._block(i) for i in range(step * self.batch, (step + 1) * self.batch)]
        return self.blocks[chosen].astype(np.int64)

    def _block(self, count: int) -> int:
        epoch, place = divmod(count, len(self.blocks))
        if epoch != self._epoch:
            self._epoch = epoch
            self._order = random_for(self.seed, "text", epoch).permutation(len(self.blocks))
        return int(self._order[place])
