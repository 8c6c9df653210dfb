"""The branching gap (Li et al.'s equation 1), with a paired bootstrap interval over sentences."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treebias.branching.brackets import Brackets, Floats
from treebias.branching.gold import Gold
from treebias.branching.scoring import Counts, Scoring, ratio
from treebias.jobs.seeds import random_for

RESAMPLES = 2000


class Gap(NamedTuple):
    """F1 on L and on L′, their difference, and its 95% interval."""

    original: float
    reversed: float
    gap: float
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        # An exact expectation of zero still differs from it in the last digits.
        return self.low > 1e-9 or self.high < -1e-9

    def rounded(self) -> dict[str, float]:
        return {name: round(value, 4) + 0.0 for name, value in self._asdict().items()}


def branching_gap(
    gold: Gold, original: Iterable[Brackets], reversed_: Iterable[Brackets], scoring: Scoring
) -> Gap:
    """From the trees predicted for L and for L′, one set for each seed."""
    counts = scoring.counts(gold.brackets, original)
    return gap_of(counts, scoring.counts(gold.reversed.brackets, reversed_), scoring)


def gap_of(original: Counts, reversed_: Counts, scoring: Scoring) -> Gap:
    first, second = scoring.f1(original), scoring.f1(reversed_)
    resampled = [ratio(*_resampled_sums(scoring.terms(own))) for own in (original, reversed_)]
    return Gap(first, second, first - second, *_middle(resampled[0] - resampled[1]))


def f1_interval(counts: Counts, scoring: Scoring) -> tuple[float, float, float]:
    return scoring.f1(counts), *_middle(ratio(*_resampled_sums(scoring.terms(counts))))


def mean_interval(values: Floats) -> tuple[float, float, float]:
    """The mean of a number for each sentence, and its bootstrap interval."""
    return float(values.mean()), *_middle(_resampled_sums(values[None])[0] / len(values))


def _middle(resampled: Floats) -> tuple[float, float]:
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    return low, high


def _resampled_sums(terms: Floats) -> Floats:
    """(terms, sentences) to (terms, resamples). Every call draws the same, which pairs them."""
    parts = np.array_split(_times_drawn(terms.shape[1]), 40)
    return np.concatenate([terms @ part.T for part in parts], axis=1)


@lru_cache(maxsize=2)
def _times_drawn(sentences: int) -> NDArray[np.uint8]:
    rng = random_for(0, "bootstrap")
    times = np.empty((RESAMPLES, sentences), np.uint8)
    for row in times:
        row[:] = np.bincount(rng.integers(sentences, size=sentences), minlength=sentences)
    return times
