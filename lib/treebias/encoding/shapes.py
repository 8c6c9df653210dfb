"""Many shapes in two flat arrays."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from treebias.jobs.compiled import compiled

Ints = NDArray[np.int64]
Ids = Literal["free", "distinct", "apart"]  # the ways to draw them; see `Encoding`


@dataclass(frozen=True, eq=False)
class Shapes:
    """Shape i is `symbols[offsets[i]:offsets[i + 1]]`, renumbered 0, 1, 2… as symbols appear."""

    symbols: NDArray[np.int32]
    offsets: Ints

    @classmethod
    def of(cls, shapes: Iterable[ArrayLike]) -> "Shapes":
        arrays = [np.asarray(shape, dtype=np.int64) for shape in shapes]
        offsets = np.cumsum([0, *map(len, arrays)], dtype=np.int64)
        return cls(_renumber(np.concatenate([np.empty(0, np.int64), *arrays]), offsets), offsets)

    @classmethod
    def joined(cls, parts: Sequence["Shapes"]) -> "Shapes":
        if len(parts) == 1:
            return parts[0]
        lengths = np.concatenate([[0], *(part.lengths for part in parts)])
        return cls(np.concatenate([part.symbols for part in parts]), np.cumsum(lengths))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[NDArray[np.int32]]:
        return (self.symbols[self.offsets[i] : self.offsets[i + 1]] for i in range(len(self)))

    @property
    def tokens(self) -> int:
        return len(self.symbols)

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def digest(self) -> str:
        checksum = hashlib.sha256(np.ascontiguousarray(self.offsets, "<i8").data)
        checksum.update(np.ascontiguousarray(self.symbols, "<i4").data)
        return checksum.hexdigest()

    @property
    def sizes(self) -> list[int]:
        """With `shard`, this lets it stand in for `Shards`."""
        return [self.tokens]

    def shard(self, number: int) -> "Shapes":
        return self

    def take(self, chosen: Ints) -> "Shapes":
        offsets = np.concatenate([[0], np.cumsum(self.lengths[chosen])])
        return Shapes(_gather(self.symbols, self.offsets[chosen], offsets), offsets)


@compiled()
def _gather(symbols: NDArray[np.int32], starts: Ints, offsets: Ints) -> NDArray[np.int32]:
    taken = np.empty(offsets[-1], np.int32)
    for i in range(len(starts)):
        source, target = symbols[starts[i] :], taken[offsets[i] : offsets[i + 1]]
        for t in range(len(target)):
            target[t] = source[t]
    return taken


@compiled()
def _renumber(numbers: Ints, offsets: Ints) -> NDArray[np.int32]:
    symbols = np.empty(len(numbers), np.int32)
    for i in range(len(offsets) - 1):
        shape = numbers[offsets[i] : offsets[i + 1]]
        if len(shape) and (shape.min() < 0 or shape.max() > 4 * len(shape)):
            shape = np.searchsorted(np.sort(shape), shape)  # so that the table below stays small
        table = np.full(4 * len(shape) + 1, -1, np.int32)
        seen = 0
        for t in range(len(shape)):
            if table[shape[t]] < 0:
                table[shape[t]] = seen
                seen += 1
            symbols[offsets[i] + t] = table[shape[t]]
    return symbols
