"""Many shapes in two flat arrays, which is far faster than a list for each."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from treebias.core.compiled import compiled

Ints = NDArray[np.int64]
Symbols = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Shapes:
    """Shape i is `symbols[offsets[i]:offsets[i + 1]]`, with its symbols numbered as they appear.

    A number below zero is no symbol but a *label*, such as NP, whose id is always the same.
    A user's encoding may have labels, and the paper's have none.

    >>> [shape.tolist() for shape in Shapes.of([[7, 3, 3, 7], [5, 5]])]
    [[0, 1, 1, 0], [0, 0]]
    """

    symbols: Symbols
    offsets: Ints

    @classmethod
    def of(cls, shapes: Iterable[ArrayLike]) -> "Shapes":
        arrays = [np.asarray(shape, dtype=np.int64) for shape in shapes]
        offsets = np.cumsum([0, *map(len, arrays)], dtype=np.int64)
        numbers = np.concatenate([np.empty(0, np.int64), *arrays])
        return cls(_renumber(numbers, offsets), offsets)

    @classmethod
    def of_rows(cls, rows: Symbols) -> "Shapes":
        """Take a (shapes, length) array whose symbols are already numbered as they appear."""
        count, length = rows.shape
        return cls(rows.ravel(), np.arange(count + 1) * length)

    @classmethod
    def joined(cls, parts: Sequence["Shapes"]) -> "Shapes":
        if len(parts) == 1:
            return parts[0]
        lengths = np.concatenate([[0], *(part.lengths for part in parts)])
        return cls(np.concatenate([part.symbols for part in parts]), np.cumsum(lengths))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[Symbols]:
        return (self.symbols[self.offsets[i] : self.offsets[i + 1]] for i in range(len(self)))

    @property
    def tokens(self) -> int:
        return len(self.symbols)

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def labels(self) -> int:
        """Count the ids that the labels of these shapes need."""
        return -int(self.symbols.min(initial=0))

    @property
    def unlabelled(self) -> "Shapes":
        is_symbol = self.symbols >= 0
        symbols_before = np.concatenate([[0], np.cumsum(is_symbol)])
        return Shapes(self.symbols[is_symbol], symbols_before[self.offsets])

    @cached_property
    def digest(self) -> str:
        """Hash the content, so that equal shapes can be recognised on any machine."""
        checksum = hashlib.sha256(np.ascontiguousarray(self.offsets, "<i8").data)
        checksum.update(np.ascontiguousarray(self.symbols, "<i4").data)
        return checksum.hexdigest()

    def take(self, chosen: Ints) -> "Shapes":
        """Give the shapes with these numbers, in this order."""
        offsets = np.concatenate([[0], np.cumsum(self.lengths[chosen])])
        return Shapes(_gather(self.symbols, self.offsets[chosen], offsets), offsets)

    # With these two, shapes in memory can be read as a corpus of one shard.
    @property
    def sizes(self) -> list[int]:
        return [self.tokens]

    def shard(self, number: int) -> "Shapes":
        return self


def distances(shapes: Shapes) -> Ints:
    """Give, for each token, how far back its symbol last stood in its shape, or 0 if it is new.

    A token with a distance *closes* a pair, and the earlier token *opens* it.

    >>> distances(Shapes.of([[0, 1, 1, 0]])).tolist()
    [0, 0, 1, 3]
    """
    found: Ints = _distances(shapes.symbols, shapes.offsets)
    return found


@compiled()
def _distances(symbols: Symbols, offsets: Ints) -> Ints:
    distance = np.zeros(len(symbols), np.int64)
    last_place = np.full(len(symbols), -1, np.int64)  # of each symbol
    for i in range(len(offsets) - 1):
        for place in range(offsets[i], offsets[i + 1]):
            symbol = symbols[place]
            if symbol < 0:  # a label is in no pair
                continue
            if last_place[symbol] >= offsets[i]:
                distance[place] = place - last_place[symbol]
            last_place[symbol] = place
    return distance


@compiled()
def _gather(symbols: Symbols, starts: Ints, offsets: Ints) -> Symbols:
    taken = np.empty(offsets[-1], np.int32)
    for i in range(len(starts)):
        source, target = symbols[starts[i] :], taken[offsets[i] : offsets[i + 1]]
        for place in range(len(target)):
            target[place] = source[place]
    return taken


@compiled()
def _renumber(numbers: Ints, offsets: Ints) -> Symbols:
    symbols = np.empty(len(numbers), np.int32)
    for i in range(len(offsets) - 1):
        shape = given = numbers[offsets[i] : offsets[i + 1]]
        if len(shape) and shape.max() > 4 * len(shape):
            shape = np.searchsorted(np.sort(shape), shape)  # so that the table below stays small
        symbol_of = np.full(4 * len(shape) + 1, -1, np.int32)
        seen = 0
        for place in range(len(shape)):
            if given[place] < 0:
                symbols[offsets[i] + place] = given[place]
                continue
            if symbol_of[shape[place]] < 0:
                symbol_of[shape[place]] = seen
                seen += 1
            symbols[offsets[i] + place] = symbol_of[shape[place]]
    return symbols
