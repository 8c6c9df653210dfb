"""Shapes to batches of ids.

Shapes are stored once, and ids are drawn anew for each batch. A batch depends only on the seed
and the step, so an interrupted run resumes without replaying the stream.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from numpy.typing import NDArray

from treebias.encoding.encodings import STRUCTURE_VOCABULARY, Encoding
from treebias.encoding.shapes import Ints, Shapes
from treebias.errors import InputError
from treebias.jobs.files import digest
from treebias.jobs.seeds import random_for


def draw_ids(
    shapes: Shapes,
    rng: np.random.Generator,
    vocabulary: int = STRUCTURE_VOCABULARY,
    distinct: bool = False,
) -> Ints:
    """A uniform id for each symbol of each shape, in one flat array like `shapes.symbols`."""
    if distinct and shapes.symbols.max(initial=0) >= vocabulary:
        raise InputError(f"a shape has more symbols than there are ids ({vocabulary})")
    ids: Ints = _draw(
        shapes.symbols, shapes.offsets, rng.random(shapes.tokens), vocabulary, distinct
    )
    return ids


@dataclass(frozen=True, eq=False)
class Structure:
    """An encoding's pretraining data: shapes by split, or a generator that never runs out.

    It counts by the shapes it gives, so editing an encoding's function reruns its jobs.
    """

    splits: dict[str, Shapes]
    distinct: bool
    generator: Encoding | None = None  # gives the training shapes, which `splits` then lacks

    @cached_property
    def digest(self) -> str:
        return digest([self.distinct, {name: part.digest for name, part in self.splits.items()}])


class TokenStream:
    """Calling it with a step gives that step's ids, as `batch` blocks of `context` tokens.

    Each epoch joins the shapes in a new order, with no separator. A generator gives a fresh
    line for every block.
    """

    def __init__(
        self, structure: Structure, batch: int, context: int, vocabulary: int, seed: int
    ) -> None:
        self.structure, self.vocabulary, self.seed = structure, vocabulary, seed
        self.batch, self.context = batch, context
        self._epoch: tuple[int, Ints, Ints] | None = None

    def __call__(self, step: int) -> Ints:
        size = self.batch * self.context
        if generator := self.structure.generator:
            rng = random_for(self.seed, "lines", step)
            shapes, skip = generator.generate(self.batch, self.context, rng, self.vocabulary), 0
        else:
            shapes, skip = self._covering(step * size, (step + 1) * size)
        rng = random_for(self.seed, "ids", step)
        ids = draw_ids(shapes, rng, self.vocabulary, self.structure.distinct)
        return ids[skip : skip + size].reshape(self.batch, self.context)

    def _covering(self, start: int, stop: int) -> tuple[Shapes, int]:
        """The shapes that cover tokens `start` to `stop`, and how far before `start` they begin."""
        shapes = self.structure.splits["train"]
        chosen, skip = [], 0
        for epoch in range(start // shapes.tokens, (stop - 1) // shapes.tokens + 1):
            order, starts = self._order(shapes, epoch)
            begin, end = start - epoch * shapes.tokens, stop - epoch * shapes.tokens
            first = 0
            if begin > 0:
                first = int(np.searchsorted(starts, begin, "right")) - 1
                skip = begin - int(starts[first])
            chosen.append(order[first : np.searchsorted(starts, end)])
        return shapes.take(np.concatenate(chosen)), skip

    def _order(self, shapes: Shapes, epoch: int) -> tuple[Ints, Ints]:
        if self._epoch is None or self._epoch[0] != epoch:
            order = random_for(self.seed, "order", epoch).permutation(len(shapes))
            lengths = shapes.lengths[order]
            self._epoch = (epoch, order, np.cumsum(lengths) - lengths)
        return self._epoch[1:]


@njit(cache=True)
def _draw(
    symbols: NDArray[np.int32],
    offsets: Ints,
    uniform: NDArray[np.float64],
    vocabulary: int,
    distinct: bool,
) -> Ints:
    ids = np.empty(len(symbols), np.int64)
    drawn = np.empty(len(symbols), np.int64)
    deck = np.arange(vocabulary)
    for i in range(len(offsets) - 1):
        seen = 0
        for t in range(offsets[i], offsets[i + 1]):
            if symbols[t] == seen:
                if distinct:  # one step of a Fisher-Yates shuffle
                    j = seen + int(uniform[t] * (vocabulary - seen))
                    deck[seen], deck[j] = deck[j], deck[seen]
                    drawn[seen] = deck[seen]
                else:
                    drawn[seen] = int(uniform[t] * vocabulary)
                seen += 1
            ids[t] = drawn[symbols[t]]
    return ids
