"""The exact expected counts of the parsers whose chance of each span has a closed form."""

from collections.abc import Callable

import numpy as np

from treebias.branching.brackets import Brackets, Floats, Ints
from treebias.branching.gap import Gap, gap_of
from treebias.branching.gold import Gold
from treebias.branching.scoring import Counts, Scoring


def _highest(outside: Ints, among: Ints) -> Floats:
    """The chance that 0, 1 or 2 given scores each beat all of `among` others."""
    return np.choose(outside, [np.ones(len(among)), 1 / (among + 1), 2 / (among + 1) / (among + 2)])


def _dist(start: Ints, end: Ints, n: Ints) -> Floats:
    """The distances at its ends must beat those inside it."""
    return _highest((start > 0).astype(int) + (end < n), end - start - 1)


def _coo(start: Ints, end: Ints, n: Ints) -> Floats:
    """Its first word is its best, and the next is better; or else the words around it both are."""
    width = end - start
    led_by_best = _highest((end < n).astype(int), width) / width
    between_better = _highest((start > 0).astype(int) + (end < n), width)
    return led_by_best + between_better * (width - 1) / width


SPAN_CHANCES: dict[str, Callable[[Ints, Ints, Ints], Floats]] = {
    "dist": _dist,
    "random": _dist,
    "coo": _coo,
    "right": lambda start, end, n: (end == n).astype(float),
    "left": lambda start, end, n: (start == 0).astype(float),
}


def expected_counts(parser: str, gold: Brackets, scoring: Scoring) -> Counts:
    """F1 is linear in the matches, since every binary tree has the same number of brackets."""
    spans, is_standard = gold.distinct, scoring.protocol == "standard"
    sentence, start, end = spans.rows.astype(np.int64).T
    chances = SPAN_CHANCES[parser](start, end, gold.lengths[sentence])
    possible = ~spans.is_trivial if is_standard else spans.widths > 1
    matched = spans.per_sentence(chances * possible)
    predicted = gold.lengths - 1.0 - is_standard
    return Counts(matched[None], predicted[None], scoring.counts(gold, [gold]).gold)


def expected_gap(parser: str, gold: Gold, scoring: Scoring) -> Gap:
    first, second = (
        expected_counts(parser, own.brackets, scoring) for own in (gold, gold.reversed)
    )
    return gap_of(first, second, scoring)
