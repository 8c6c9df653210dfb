"""The two synthetic languages (Ju et al.'s sections 4.1 and 4.2). Each call gives one line."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from treebias.jobs.compiled import compiled

OPEN_PROBABILITY = 0.49

Lines = NDArray[np.int32]


def nested_shape(length: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Open a pair by chance, or when none is open; otherwise close the latest.

    Pairs that are open at the end of the line stay open.
    """
    return _nested_lines(1, length, rng).ravel().astype(np.int64)


def random_shape(length: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """No token is tied to another, so the ids come out independent and uniform."""
    return np.arange(length, dtype=np.int64)


def in_bulk_for(shape: object) -> Callable[[int, int, np.random.Generator], Lines] | None:
    """A function that gives many of these lines at once, the same as one by one."""
    if shape is random_shape:
        return lambda lines, length, _: np.tile(np.arange(length, dtype=np.int32), (lines, 1))
    return _nested_lines if shape is nested_shape else None


def _nested_lines(lines: int, length: int, rng: np.random.Generator) -> Lines:
    shapes: Lines = _nest((rng.random((lines, length)) < OPEN_PROBABILITY).view(np.uint8))
    return shapes


@compiled()
def _nest(tosses: NDArray[np.uint8]) -> Lines:
    shapes = np.empty(tosses.shape, np.int32)
    stack = np.empty(tosses.shape[1] + 1, np.int32)
    for line in range(len(tosses)):
        depth = pairs = 0
        for t in range(tosses.shape[1]):
            # Arithmetic in place of a branch, which a processor would guess wrong half the time.
            opens = tosses[line, t] | ((depth - 1) >> 63 & 1)  # the second term: depth is 0
            stack[depth] = pairs
            shapes[line, t] = stack[depth - 1 + opens]
            depth += 2 * opens - 1
            pairs += opens
    return shapes
