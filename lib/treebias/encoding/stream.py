"""Shapes to batches of ids.

Shapes are stored once, and ids are drawn anew for each batch. A batch depends only on the seed
and the step, so an interrupted run resumes without replaying the stream.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treebias.encoding.encodings import STRUCTURE_VOCABULARY, Encoding
from treebias.encoding.shapes import Ids, Ints, Shapes
from treebias.encoding.shards import Shards
from treebias.encoding.statistics import distances, opening_ids
from treebias.errors import InputError
from treebias.jobs.compiled import compiled
from treebias.jobs.files import digest
from treebias.jobs.seeds import random_for


def draw_ids(
    shapes: Shapes,
    rng: np.random.Generator,
    vocabulary: int = STRUCTURE_VOCABULARY,
    ids: Ids = "free",
) -> Ints:
    """A uniform id for each symbol of each shape, in one flat array like `shapes.symbols`."""
    if ids == "distinct" and shapes.symbols.max(initial=0) >= vocabulary:
        raise InputError(f"a shape has more symbols than there are ids ({vocabulary})")
    uniform, choices = rng.random(shapes.tokens), opening_ids(vocabulary, ids)
    drawn: Ints = _draw(shapes.symbols, shapes.offsets, uniform, choices, ids == "distinct")
    return drawn + choices * (distances(shapes) > 0) if ids == "apart" else drawn


@dataclass(frozen=True, eq=False)
class Structure:
    """An encoding's pretraining data: shapes by split, or a generator that never runs out.

    It counts by the shapes it gives, so editing an encoding's function reruns its jobs.
    """

    splits: dict[str, Shapes]  # validation and test
    ids: Ids
    train: Shapes | Shards | Encoding  # the last is a generator

    @cached_property
    def digest(self) -> str:
        digests = {name: part.digest for name, part in self.splits.items()}
        if not isinstance(self.train, Encoding):
            digests["train"] = self.train.digest
        # Stored results' keys spell the paper's two ways as a flag.
        return digest([{"free": False, "distinct": True}.get(self.ids, self.ids), digests])


class _Shuffled(NamedTuple):
    """One shard at its turn. Places count tokens from the start of training."""

    shapes: Shapes
    order: Ints
    starts: Ints
    stop: int


class TokenStream:
    """Calling it with a step gives that step's ids, as `batch` blocks of `context` tokens.

    Each epoch takes the shards in a new order, and joins each one's shapes in a new order, with no
    separator. A generator gives a fresh line for every block.
    """

    def __init__(
        self, structure: Structure, batch: int, context: int, vocabulary: int, seed: int
    ) -> None:
        self.structure, self.vocabulary, self.seed = structure, vocabulary, seed
        self.batch, self.context = batch, context
        self._shard: _Shuffled | None = None

    def __call__(self, step: int) -> Ints:
        shapes, skip = self._shapes(step)
        rng = random_for(self.seed, "ids", step)
        return self._blocks(draw_ids(shapes, rng, self.vocabulary, self.structure.ids), skip)

    def far_closing(self, step: int) -> NDArray[np.bool_]:
        """Which of that step's tokens close a pair that opens in their block, but not next door."""
        shapes, skip = self._shapes(step)
        distance = self._blocks(distances(shapes), skip)
        return (distance > 1) & (distance <= np.arange(self.context))

    def _shapes(self, step: int) -> tuple[Shapes, int]:
        size, train = self.batch * self.context, self.structure.train
        if isinstance(train, Encoding):
            rng = random_for(self.seed, "lines", step)
            return train.generate(self.batch, self.context, rng, self.vocabulary), 0
        return self._covering(train, step * size, (step + 1) * size)

    def _blocks(self, values: Ints, skip: int) -> Ints:
        return values[skip : skip + self.batch * self.context].reshape(self.batch, self.context)

    def _covering(self, train: Shapes | Shards, start: int, stop: int) -> tuple[Shapes, int]:
        """The shapes that cover tokens `start` to `stop`, and how far before `start` they begin."""
        parts, skips = [], []
        while start < stop:
            if not (self._shard and self._shard.starts[0] <= start < self._shard.stop):
                self._shard = self._shard_at(train, start)
            shapes, order, starts, end = self._shard
            first = 0 if start == starts[0] else int(np.searchsorted(starts, start, "right")) - 1
            parts.append(shapes.take(order[first : np.searchsorted(starts, stop)]))
            skips.append(start - int(starts[first]))
            start = end
        return Shapes.joined(parts), skips[0]

    def _shard_at(self, train: Shapes | Shards, token: int) -> _Shuffled:
        epoch, place = divmod(token, train.tokens)
        numbers = random_for(self.seed, "shards", epoch).permutation(len(train.sizes))
        ends = np.cumsum(np.array(train.sizes)[numbers])
        turn = int(np.searchsorted(ends, place, "right"))
        shapes, stop = train.shard(numbers[turn]), token - place + int(ends[turn])
        order = random_for(self.seed, "order", epoch * len(ends) + turn).permutation(len(shapes))
        lengths = shapes.lengths[order]
        return _Shuffled(shapes, order, stop - shapes.tokens + np.cumsum(lengths) - lengths, stop)


@compiled()
def _draw(
    symbols: NDArray[np.int32],
    offsets: Ints,
    uniform: NDArray[np.float64],
    vocabulary: int,
    distinct: bool,
) -> Ints:
    ids, firsts = np.empty(len(symbols), np.int64), np.empty(len(symbols) + 1)
    drawn = np.arange(vocabulary) if distinct else np.empty(len(symbols), np.int64)
    for i in range(len(offsets) - 1):
        shape, draws = symbols[offsets[i] : offsets[i + 1]], uniform[offsets[i] : offsets[i + 1]]
        # Each symbol takes the draw at its first token. Plain passes beat one with a branch.
        seen = np.uint64(0)
        for t in range(len(shape)):
            firsts[seen] = draws[t]
            seen += np.uint64(np.uint64(shape[t]) == seen)
        for k in range(seen):
            if distinct:  # one step of a Fisher-Yates shuffle
                j = np.uint64(k) + np.uint64(firsts[k] * (vocabulary - k))
                drawn[k], drawn[j] = drawn[j], drawn[k]
            else:
                drawn[k] = int(firsts[k] * vocabulary)
        own = ids[offsets[i] : offsets[i + 1]]
        for t in range(len(shape)):
            own[t] = drawn[np.uint32(shape[t])]
    return ids
