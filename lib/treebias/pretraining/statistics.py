"""Depth, pair distance and crossings. They are measured on shapes, because drawn ids collide."""

import numpy as np

from treebias.core.compiled import compiled
from treebias.core.shapes import Ints, Shapes, distances


def depths(shapes: Shapes) -> Ints:
    """Count, for each token, the pairs that have opened before it and close after it."""
    distance = distances(shapes)
    closers = np.flatnonzero(distance)
    openers = closers - distance[closers]
    change = np.zeros(shapes.tokens + 1, np.int64)
    change[openers + 1] += 1
    change[closers] -= 1
    return np.cumsum(change[:-1])


def crossings(shapes: Shapes) -> Ints:
    """Count, for each shape, how often two of its pairs interleave, as in `a b a b`."""
    counts: Ints = _crossings(distances(shapes), shapes.offsets)
    return counts


def in_blocks(shapes: Shapes, context: int) -> Shapes:
    """Cut the shapes wherever a block ends, so that only the pairs that a model can see remain."""
    cuts = np.union1d(shapes.offsets, np.arange(0, shapes.tokens, context))
    return Shapes.of(np.split(shapes.symbols, cuts[1:-1]))


def far_pair_rules(shapes: Shapes, context: int) -> tuple[float, float] | None:
    """Give the percent of non-adjacent brackets within a block that each of two rules closes.

    The first rule is a shortcut that needs no stack: after a closing token, it guesses the token
    that stood before that pair. The second keeps a stack, and guesses the latest pair that is
    still open. The answer is None if there are no such brackets, or if a symbol comes three times.
    """
    opens_in_block = distances(shapes) <= np.arange(shapes.tokens) % context
    opens_in_block = opens_in_block[shapes.symbols >= 0]  # from here on, labels are left out
    distance = distances(shapes.unlabelled)
    closers = np.flatnonzero(distance)
    openers = closers - distance[closers]
    far = np.flatnonzero((distance > 1) & opens_in_block)
    if not len(far) or distance[openers].any():
        return None

    shortcut_is_right = (distance[far - 1] > 0) & (distance[far] == distance[far - 1] + 2)
    # A pair is the latest that is open if all that opened within it has closed.
    closes_at = np.arange(len(distance))
    closes_at[openers] = closers
    stack_is_right = [closes_at[end - distance[end] + 1 : end].max() < end for end in far]
    return 100 * float(shortcut_is_right.mean()), 100 * float(np.mean(stack_is_right))


@compiled()
def _crossings(distance: Ints, offsets: Ints) -> Ints:
    counts = np.zeros(len(offsets) - 1, np.int64)
    for i in range(len(offsets) - 1):
        for closer in range(offsets[i], offsets[i + 1]):
            opener = closer - distance[closer]
            for inside in range(opener + 1, closer):
                if inside - distance[inside] < opener:  # it closes a pair that opened outside
                    counts[i] += 1
    return counts
