"""Turning shapes into the batches of ids on which a model is pretrained, and validated.

Ids are drawn anew for each batch. A batch depends only on the seed and the step, so an interrupted
run can resume without replaying the batches before it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from treebias.core.compiled import compiled
from treebias.core.errors import InputError
from treebias.core.sampling import random_for, spread
from treebias.core.shapes import Ints, Shapes, Symbols, distances

STRUCTURE_VOCABULARY = 500  # as in Ju et al.
_GROWTH = (0.3, 0.7)  # the shares of pretraining between which the number of ids grows
SHORT_BLOCKS_SHARE = _GROWTH[1]  # short blocks, if there are any, last until all ids are in use

# There are three ways to draw ids. `free` ones are drawn with replacement, so two symbols may get
# the same. `distinct` ones differ within a shape. With `apart`, a pair opens with an id from the
# lower half of the vocabulary, and closes with the matching id from the upper half.
Ids = Literal["free", "distinct", "apart"]
LineGenerator = Callable[[int, int, np.random.Generator], Shapes]  # such as `nested_lines`


class Corpus(Protocol):
    """The shapes of a treebank come in shards, which may be on disk. `Shapes` is a single one."""

    @property
    def sizes(self) -> Sequence[int]:
        """Count the tokens in each shard."""

    def shard(self, number: int) -> Shapes: ...


def opening_ids(vocabulary: int, ids: Ids) -> int:
    """Count the ids that a new symbol may take."""
    return vocabulary // 2 if ids == "apart" else vocabulary


def draw_ids(
    shapes: Shapes,
    rng: np.random.Generator,
    vocabulary: int = STRUCTURE_VOCABULARY,
    ids: Ids = "free",
    in_use: int | None = None,
) -> Ints:
    """Draw a uniform id for each symbol of each shape, and give the (tokens,) array of them.

    With `in_use`, only so many of the first ids are drawn, or more if `distinct` ones need more.
    Labels have fixed ids, which follow those of the `vocabulary`.

    >>> draw_ids(Shapes.of([[0, 1, 1, 0]]), np.random.default_rng(0)).tolist()
    [318, 134, 134, 318]
    """
    is_distinct = ids == "distinct"
    needed = int(shapes.symbols.max(initial=0)) + 1 if is_distinct else 1
    if needed > vocabulary:
        raise InputError(f"a shape needs {needed} distinct ids, and there are only {vocabulary}")
    choices = opening_ids(vocabulary, ids)
    used = min(choices, max(needed, in_use or choices))
    uniform = rng.random(shapes.tokens)
    drawn: Ints = _draw(shapes.symbols, shapes.offsets, uniform, used, is_distinct)
    if ids == "apart":
        drawn[distances(shapes) > 0] += choices
    if shapes.labels:
        drawn = np.where(shapes.symbols < 0, vocabulary - 1 - shapes.symbols, drawn)
    return drawn


def growing(first_ids: int, vocabulary: int, steps: int) -> Callable[[int], int]:
    """Make a schedule of the ids in use at each step: a few at first, and at last all of them.

    This is our addition. A small model finds how brackets close far sooner if there are few kinds
    of them. With `first_ids` of 0, all the ids are in use from the start, as in the paper.
    """

    def in_use(step: int) -> int:
        if not first_ids:
            return vocabulary
        start, end = _GROWTH
        grown = min(1, max(0, (step / steps - start) / (end - start)))
        return round(first_ids * math.pow(vocabulary / first_ids, grown))

    return in_use


def lengthening(first_length: int, context: int, steps: int) -> Callable[[int], int]:
    """Make a schedule of the length of a block, which is short until all the ids are in use."""

    def block_length(step: int) -> int:
        if 0 < first_length < context and step < SHORT_BLOCKS_SHARE * steps:
            return first_length
        return context

    return block_length


class _ShuffledShard(NamedTuple):
    """A shard has this order in one epoch. Its places count tokens from the start of training."""

    shapes: Shapes
    order: Ints
    starts: Ints  # the place of each shape, in that order
    stop: int


class ShapeStream:
    """Calling this with a step gives that step's ids, as a (batch, context) array.

    In each epoch the shapes of a corpus are shuffled, joined with no separator, and cut into
    blocks. A generator gives a new line for every block. The two schedules are those of `growing`
    and `lengthening`. While blocks are short, there are more of them, so every step has as many
    tokens.

    >>> ShapeStream(Shapes.of([[0, 1, 1, 0], [0, 0]]), batch=2, context=8, seed=0)(step=0).shape
    (2, 8)
    """

    def __init__(
        self,
        source: Corpus | LineGenerator,
        batch: int,
        context: int,
        seed: int,
        vocabulary: int = STRUCTURE_VOCABULARY,
        ids: Ids = "free",
        in_use: Callable[[int], int] | None = None,
        block_length: Callable[[int], int] | None = None,
    ) -> None:
        self.source, self.seed = source, seed
        self.tokens = batch * context
        self.vocabulary, self.ids = vocabulary, ids
        self.in_use = in_use or (lambda step: vocabulary)
        self.block_length = block_length or (lambda step: context)
        self._shard: _ShuffledShard | None = None

    def __call__(self, step: int) -> Ints:
        length = self.block_length(step)
        if callable(self.source):
            lines_rng = random_for(self.seed, "lines", step)
            shapes, skipped = self.source(self.tokens // length, length, lines_rng), 0
        else:
            start = step * self.tokens
            shapes, skipped = self._covering(self.source, start, start + self.tokens)
        ids_rng = random_for(self.seed, "ids", step)
        drawn = draw_ids(shapes, ids_rng, self.vocabulary, self.ids, self.in_use(step))
        return drawn[skipped : skipped + self.tokens].reshape(-1, length)

    def _covering(self, corpus: Corpus, start: int, stop: int) -> tuple[Shapes, int]:
        """Give the shapes that cover tokens `start` to `stop`, and how much earlier they begin."""
        parts, skipped = [], []
        while start < stop:
            if not (self._shard and self._shard.starts[0] <= start < self._shard.stop):
                self._shard = self._shard_at(corpus, start)
            shapes, order, starts, shard_stop = self._shard
            first = 0 if start == starts[0] else int(np.searchsorted(starts, start, "right")) - 1
            parts.append(shapes.take(order[first : np.searchsorted(starts, stop)]))
            skipped.append(start - int(starts[first]))
            start = shard_stop
        return Shapes.joined(parts), skipped[0]

    def _shard_at(self, corpus: Corpus, token: int) -> _ShuffledShard:
        """Find the shard that holds this token of training, and shuffle it for its epoch."""
        shards = len(corpus.sizes)
        epoch, place = divmod(token, sum(corpus.sizes))
        shard_order = random_for(self.seed, "shards", epoch).permutation(shards)
        ends = np.cumsum(np.array(corpus.sizes)[shard_order])
        turn = int(np.searchsorted(ends, place, "right"))
        shapes = corpus.shard(shard_order[turn])
        stop = token - place + int(ends[turn])

        order = random_for(self.seed, "order", epoch * shards + turn).permutation(len(shapes))
        lengths = shapes.lengths[order]
        starts = stop - shapes.tokens + np.cumsum(lengths) - lengths
        return _ShuffledShard(shapes, order, starts, stop)


@dataclass(frozen=True)
class Windows:
    """A model meets shapes in blocks, which hide some opening tokens. Each row is a block."""

    distance: Ints  # as `distances` gives it, but 0 where the pair opens in an earlier block
    surprise: NDArray[np.float64]  # the loss in nats that no model can avoid on each token


def windows(shapes: Shapes, context: int, vocabulary: int, ids: Ids) -> Windows:
    """Cut shapes into whole blocks, and find what a model could know of each token."""
    context = min(context, shapes.tokens)
    places = np.arange(shapes.tokens // context * context)
    distance = distances(shapes)[places]
    distance[distance > places % context] = 0
    is_symbol = shapes.symbols[places] >= 0
    is_new = is_symbol & (distance == 0)
    symbols_so_far = np.cumsum(is_symbol)
    distance = symbols_so_far - symbols_so_far[places - distance]  # labels add no distance

    # The id of a new symbol is uniform over those that it may still take.
    choices = np.full(len(places), opening_ids(vocabulary, ids))
    if ids == "distinct":
        shape_start = np.repeat(shapes.offsets[:-1], shapes.lengths)[places]
        block_start = places - places % context
        new_before = np.cumsum(is_new) - is_new
        choices -= new_before - new_before[np.maximum(shape_start, block_start)]
    surprise = np.log(np.where(is_new, choices, 1))
    return Windows(distance.reshape(-1, context), surprise.reshape(-1, context))


class HeldOut:
    """This holds shapes that a model has not seen, in `blocks` whose ids are always the same.

    The name of the `split` seeds those ids. With `tokens`, only a sample of that size is kept.
    No model's loss can fall below `bound`, which is the cost of guessing the ids alone.
    """

    def __init__(
        self,
        shapes: Shapes,
        context: int,
        vocabulary: int = STRUCTURE_VOCABULARY,
        ids: Ids = "free",
        split: str = "validation",
        tokens: int | None = None,
    ) -> None:
        seen = windows(shapes, context, vocabulary, ids)
        drawn = draw_ids(shapes, random_for(0, f"{split} ids"), vocabulary, ids)
        blocks = drawn[: seen.distance.size].reshape(seen.distance.shape)
        tokens = tokens or blocks.size
        self.blocks = spread(blocks, tokens)
        # The first token of a block is never predicted.
        self.distance = spread(seen.distance, tokens)[:, 1:]
        self.bound = float(spread(seen.surprise, tokens)[:, 1:].mean())

    def loss(self, model: Any) -> float:
        """Give the model's mean loss, in nats per token."""
        from treebias.core.decoder import mean_loss  # drawing ids should not wait for torch

        return mean_loss(model, self.blocks)

    def closing(self, model: Any) -> list[dict[str, Any]]:
        """Count the closing `tokens` whose pair opens in the same block, and the `correct` guesses.

        A row covers the distances from its `distance` to just below twice that. For comparison,
        `copied` counts the tokens on which it is right to guess that the last token repeats.
        """
        from treebias.core.decoder import best_guesses

        targets = self.blocks[:, 1:]
        is_correct = best_guesses(model, self.blocks) == targets
        is_repeat = self.blocks[:, :-1] == targets
        rows = []
        for power in range(int(self.distance.max()).bit_length()):
            nearest = 2**power
            chosen = (nearest <= self.distance) & (self.distance < 2 * nearest)
            if chosen.any():
                row = {"distance": nearest, "tokens": int(chosen.sum())}
                row["correct"] = int(is_correct[chosen].sum())
                row["copied"] = int(is_repeat[chosen].sum())
                rows.append(row)
        return rows


@compiled()
def _draw(
    symbols: Symbols, offsets: Ints, uniform: NDArray[np.float64], choices: int, is_distinct: bool
) -> Ints:
    """Turn a `uniform` number for each token into ids. Unsigned indices spare numba a check."""
    ids, draw_of_symbol = np.empty(len(symbols), np.int64), np.empty(len(symbols) + 1)
    id_of_symbol = np.arange(choices) if is_distinct else np.empty(len(symbols), np.int64)
    for i in range(len(offsets) - 1):
        start, end = offsets[i], offsets[i + 1]
        shape, draws, shape_ids = symbols[start:end], uniform[start:end], ids[start:end]
        # Each symbol takes the draw at its first token. An `if` here would be much slower.
        seen = np.uint64(0)
        for place in range(len(shape)):
            draw_of_symbol[seen] = draws[place]
            seen += np.uint64(np.uint64(shape[place]) == seen)
        for symbol in range(seen):
            if is_distinct:  # this is one step of a Fisher-Yates shuffle
                other = np.uint64(symbol) + np.uint64(draw_of_symbol[symbol] * (choices - symbol))
                id_of_symbol[symbol], id_of_symbol[other] = (
                    id_of_symbol[other],
                    id_of_symbol[symbol],
                )
            else:
                id_of_symbol[symbol] = int(draw_of_symbol[symbol] * choices)
        for place in range(len(shape)):
            shape_ids[place] = id_of_symbol[np.uint32(max(0, shape[place]))]
    return ids
