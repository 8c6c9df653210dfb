"""The exact expected gap of the parsers that are simple enough to need no random draws.

Every binary tree over a sentence has the same number of brackets, so F1 is linear in the number of
matches. Its expectation then follows from the chance with which the parser gives each gold span.
"""

from collections.abc import Callable

import numpy as np

from treebias.core.brackets import Brackets, Floats, GoldTrees, Ints
from treebias.core.scoring import Counts, Gap, Scoring, gap_of


def _chance_of_beating(given: Ints, others: Ints) -> Floats:
    """Give the chance that each of 0, 1 or 2 `given` random scores beats all of the `others`."""
    by_number_given = [np.ones(len(others)), 1 / (others + 1), 2 / (others + 1) / (others + 2)]
    return np.choose(given, by_number_given)


def _neighbours(start: Ints, end: Ints, length: Ints) -> Ints:
    """Count the sides of each span on which its sentence goes on."""
    sides: Ints = (start > 0).astype(int) + (end < length)
    return sides


def _dist_chances(start: Ints, end: Ints, length: Ints) -> Floats:
    """DIST gives a span if the distances at its two ends beat all those inside it."""
    return _chance_of_beating(_neighbours(start, end, length), end - start - 1)


def _coo_chances(start: Ints, end: Ints, length: Ints) -> Floats:
    """COO gives a span in one of two ways.

    If the span's first word has its highest score, the word after the span must score higher
    still. Otherwise, the words on both sides of the span must beat all the words inside it.
    """
    width = end - start
    led_by_its_best = _chance_of_beating((end < length).astype(int), width) / width
    between_better_words = _chance_of_beating(_neighbours(start, end, length), width)
    return led_by_its_best + between_better_words * (width - 1) / width


# From the starts and ends of spans and the lengths of their sentences, each of these functions
# gives the chance that the parser's tree has that span, when the scores are random.
SPAN_CHANCES: dict[str, Callable[[Ints, Ints, Ints], Floats]] = {
    "dist": _dist_chances,
    "random": _dist_chances,
    "coo": _coo_chances,
    "right": lambda start, end, length: (end == length).astype(float),
    "left": lambda start, end, length: (start == 0).astype(float),
}


def expected_counts(parser: str, gold: Brackets, scoring: Scoring) -> Counts:
    """Give the mean counts of one of the parsers in `SPAN_CHANCES`, over all random scores."""
    spans = gold.distinct
    sentence, start, end = spans.rows.astype(np.int64).T
    chances = SPAN_CHANCES[parser](start, end, gold.lengths[sentence])
    if scoring.protocol == "standard":
        can_match, predicted = ~spans.is_trivial, gold.lengths - 2.0
    else:
        can_match, predicted = spans.widths > 1, gold.lengths - 1.0
    matched = np.bincount(sentence, np.where(can_match, chances, 0), len(gold.lengths))
    return Counts(matched.astype(float)[None], predicted[None], scoring.counts(gold, [gold]).gold)


def expected_gap(parser: str, gold: GoldTrees, scoring: Scoring) -> Gap:
    """Give such a parser's mean gap. Its interval reflects only the choice of sentences."""
    original = expected_counts(parser, gold.brackets, scoring)
    reversed_ = expected_counts(parser, gold.reversed.brackets, scoring)
    return gap_of(original, reversed_, scoring)
