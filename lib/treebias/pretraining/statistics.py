"""Depth, pair distance and crossings. They are measured on shapes, because drawn ids collide."""

import numpy as np

from treebias.core.compiled import compiled
from treebias.core.shapes import Ints, Shapes, distances


def depths(shapes: Shapes) -> Ints:
    """For each token, the number of pairs that have opened before it and close after it."""
    distance = distances(shapes)
    closers = np.flatnonzero(distance)
    change = np.zeros(shapes.tokens + 1, np.int64)
    change[closers - distance[closers] + 1] += 1
    change[closers] -= 1
    return np.cumsum(change[:-1])


def crossings(shapes: Shapes) -> Ints:
    """For each shape, how often two of its pairs interleave, as in `a b a b`."""
    found: Ints = _crossings(distances(shapes), shapes.offsets)
    return found


def in_blocks(shapes: Shapes, context: int) -> Shapes:
    """The shapes cut wherever a block ends, so that only the pairs a model can see remain."""
    cuts = np.union1d(shapes.offsets, np.arange(0, shapes.tokens, context))
    return Shapes.of(np.split(shapes.symbols, cuts[1:-1]))


def far_pair_rules(shapes: Shapes, context: int) -> tuple[float, float] | None:
    """The percent of far pairs within a block that two rules close; None if there are no pairs.

    The shortcut needs no stack: after a closing token, it guesses the token that stood before that
    pair. The stack guesses the latest pair that is still open.
    """
    is_seen = (distances(shapes) <= np.arange(shapes.tokens) % context)[shapes.symbols >= 0]
    distance = distances(shapes.unlabelled)
    closers, far = np.flatnonzero(distance), np.flatnonzero((distance > 1) & is_seen)
    if not len(far) or distance[closers - distance[closers]].any():  # a symbol comes three times
        return None
    shortcut = (distance[far - 1] > 0) & (distance[far] == distance[far - 1] + 2)
    # Its pair is the latest that is open if all that opened within it has closed.
    ends = np.arange(len(distance))
    ends[closers - distance[closers]] = closers
    stack = [ends[last - distance[last] + 1 : last].max() < last for last in far]
    return 100 * float(shortcut.mean()), 100 * float(np.mean(stack))


@compiled()
def _crossings(distance: Ints, offsets: Ints) -> Ints:
    counts = np.zeros(len(offsets) - 1, np.int64)
    for i in range(len(offsets) - 1):
        for closer in range(offsets[i], offsets[i + 1]):
            opener = closer - distance[closer]
            for inside in range(opener + 1, closer):
                counts[i] += inside - distance[inside] < opener
    return counts
