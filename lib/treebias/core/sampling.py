"""Random numbers that can be reproduced, and even samples that need none."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")


def random_for(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    """Make a random generator for one purpose, and for one `index`, such as a step or an epoch.

    Each has a stream of its own, so drawing more numbers for one never shifts those of another.
    """
    stream = (zlib.crc32(purpose.encode()), index)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=stream))


def evenly(items: Sequence[Item], most: int | None) -> list[Item]:
    """Choose at most so many of the items, evenly spaced from the first.

    >>> evenly("abcdef", 3)
    ['a', 'c', 'e']
    """
    size = min(len(items), most or len(items))
    return [items[i * len(items) // size] for i in range(size)]


def spread(blocks: NDArray[Any], tokens: int) -> NDArray[Any]:
    """Choose evenly spaced rows of a (blocks, context) array, which hold about so many tokens."""
    wanted = max(1, tokens // blocks.shape[1])
    return blocks[evenly(range(len(blocks)), wanted)]


def in_batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Yield the items in lists of this size. The last list may be shorter."""
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch
