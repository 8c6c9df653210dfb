"""The two synthetic languages (Ju et al.'s sections 4.1 and 4.2). Each call gives one line."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

OPEN_PROBABILITY = 0.49


def nested_shape(length: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Open a pair by chance, or when none is open; otherwise close the latest.

    Pairs that are open at the end of the line stay open.
    """
    shape: NDArray[np.int64] = _nest(rng.random(length) < OPEN_PROBABILITY)
    return shape


def random_shape(length: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """No token is tied to another, so the ids come out independent and uniform."""
    return np.arange(length, dtype=np.int64)


@njit(cache=True)
def _nest(opens: NDArray[np.bool_]) -> NDArray[np.int64]:
    shape = np.empty(len(opens), np.int64)
    stack = np.empty(len(opens), np.int64)
    depth = pairs = 0
    for t in range(len(opens)):
        if opens[t] or depth == 0:
            shape[t] = stack[depth] = pairs
            depth += 1
            pairs += 1
        else:
            depth -= 1
            shape[t] = stack[depth]
    return shape
