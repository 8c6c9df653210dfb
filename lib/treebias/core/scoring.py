"""Unlabelled bracket F1 in percent, and the branching gap with its interval.

The gap is F1 on the language L minus F1 on its reversal L′ (Li et al.'s equation 1). Here a parser
that always branches to the right meets a sentence that does so too:

>>> gold, reversed_gold = (Brackets.of([[(0, 3), span]], [3]) for span in [(1, 3), (0, 2)])
>>> predicted = Brackets.of([[(0, 3), (1, 3)]], [3])
>>> scoring = Scoring()
>>> gap_of(scoring.counts(gold, [predicted]), scoring.counts(reversed_gold, [predicted]), scoring)
Gap(original=100.0, reversed=50.0, gap=50.0, low=50.0, high=50.0)
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treebias.core.brackets import Brackets, Floats
from treebias.core.errors import unknown_name
from treebias.core.sampling import random_for

PROTOCOLS = ("evalb", "standard")
LEVELS = ("corpus", "sentence")
RESAMPLES = 2000  # of the paired bootstrap over sentences

_RESAMPLES_AT_ONCE = 10
_MOST_SENTENCES_TO_CACHE = 20_000  # the resamples take 2 KB for each sentence


class Counts(NamedTuple):
    """Each array counts brackets, and is (seeds, sentences). In a sweep, a row is a choice."""

    matched: Floats
    predicted: Floats
    gold: Floats

    def of_seed(self, seed: int) -> "Counts":
        """Keep the counts of one seed, as (1, sentences)."""
        return Counts(*(counts[seed : seed + 1] for counts in self))


@dataclass(frozen=True)
class Scoring:
    """This says which brackets count, and how the sentences are averaged.

    The protocol `evalb` counts every bracket. The protocol `standard` counts each span once, and
    leaves out single words and the whole sentence. At `corpus` level, the counts of all sentences
    are added up before F1 is taken. At `sentence` level, F1 is the mean of the sentences' F1s.

    >>> gold = Brackets.of([[(0, 4), (0, 2), (2, 4)]], [4])
    >>> predicted = Brackets.of([[(0, 4), (1, 4), (2, 4)]], [4])
    >>> for scoring in (Scoring("evalb"), Scoring("standard")):
    ...     print(round(scoring.f1(scoring.counts(gold, [predicted])), 1))
    66.7
    50.0
    """

    protocol: str = "evalb"
    level: str = "corpus"

    def __post_init__(self) -> None:
        if self.protocol not in PROTOCOLS:
            raise unknown_name("protocol", self.protocol, PROTOCOLS)
        if self.level not in LEVELS:
            raise unknown_name("level", self.level, LEVELS)

    def title(self, punctuation: bool = False) -> str:
        """Describe this way of scoring, for a caption."""
        kept = "with" if punctuation else "without"
        return f"{self.protocol} protocol, {self.level}-level F1, {kept} punctuation"

    def counts(self, gold: Brackets, predictions: Iterable[Brackets]) -> Counts:
        """Count the brackets of each sentence. `predictions` has the trees of each seed."""
        matched, predicted = [], []
        for brackets in predictions:
            in_gold, in_all = self._by_sentence(brackets, gold)
            matched.append(in_gold)
            predicted.append(in_all)
        _, gold_brackets = self._by_sentence(gold, gold)
        for_each_seed = np.tile(gold_brackets, (len(matched), 1))
        return Counts(np.array(matched), np.array(predicted), for_each_seed)

    def _by_sentence(self, brackets: Brackets, gold: Brackets) -> tuple[Floats, Floats]:
        """Count for each sentence the brackets that match gold ones, and all the brackets."""
        keys, times = brackets.tally
        if self.protocol == "standard":
            times = np.where(brackets.distinct.is_trivial, 0, 1)
        times_matched = np.minimum(times, gold.times_of(keys))
        sentence, sentences = keys >> 32, len(gold.lengths)
        matched = np.bincount(sentence, times_matched, sentences).astype(float)
        return matched, np.bincount(sentence, times, sentences).astype(float)

    def terms(self, counts: Counts) -> Floats:
        """Give each sentence's share of the numerator and denominator of F1, as (2, sentences).

        The F1 of any set of sentences is then the `ratio` of two sums, which is quick to resample.
        """
        numerator = 200 * counts.matched
        denominator = counts.predicted + counts.gold
        if self.level == "sentence":
            numerator = ratio(numerator, denominator)
            denominator = np.ones_like(numerator)
        return np.array([numerator.sum(axis=0), denominator.sum(axis=0)])

    def f1(self, counts: Counts) -> float:
        """Give the F1 in percent, over all the sentences and seeds."""
        return _f1(self.terms(counts))


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Divide the terms of F1. With no bracket on either side nothing is wrong, which scores 100."""
    perfect = np.full(np.shape(numerator), 100.0)
    f1: Floats = np.divide(numerator, denominator, out=perfect, where=denominator > 0)
    return f1


class Gap(NamedTuple):
    """This holds F1 on L and on L′, their difference, and the 95% interval of that difference."""

    original: float
    reversed: float
    gap: float
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        # An exact expectation of zero still differs from it in the last digits.
        return self.low > 1e-9 or self.high < -1e-9

    def unjudged(self) -> "Gap":
        """Drop the interval, as is right where the sentences are too few to trust it."""
        return self._replace(low=np.nan, high=np.nan)

    def rounded(self) -> dict[str, float]:
        """Give the five numbers by name, to four decimals. Adding 0.0 turns -0.0 into 0.0."""
        return {name: round(value, 4) + 0.0 for name, value in self._asdict().items()}


def gap_of(original: Counts, reversed_: Counts, scoring: Scoring) -> Gap:
    """Give the branching gap, from the counts of the same sentences in L and in L′."""
    return gap_of_terms(scoring.terms(original), scoring.terms(reversed_))


def gap_of_terms(original: Floats, reversed_: Floats) -> Gap:
    """Give the difference of two F1s, from the (2, sentences) terms of the same sentences.

    The interval is from a paired bootstrap: each resample takes the same sentences on both sides.
    """
    original_f1, reversed_f1 = _f1(original), _f1(reversed_)
    sums = _resampled_sums(np.concatenate([original, reversed_]))
    resampled_gaps = ratio(sums[0], sums[1]) - ratio(sums[2], sums[3])
    return Gap(original_f1, reversed_f1, original_f1 - reversed_f1, *_middle_95(resampled_gaps))


def _f1(terms: Floats) -> float:
    return float(ratio(*terms.sum(axis=1)))


def _middle_95(resampled: Floats) -> tuple[float, float]:
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    return low, high


def _resampled_sums(terms: Floats) -> Floats:
    """Add up (terms, sentences) in each resample of the sentences, giving (terms, resamples)."""
    sentences = terms.shape[1]
    resamples = _cached_resamples if sentences <= _MOST_SENTENCES_TO_CACHE else _resamples
    return np.concatenate([terms @ times.T for times in resamples(sentences)], axis=1)


def _resamples(sentences: int) -> Iterator[NDArray[np.uint8]]:
    """Yield how often each sentence is drawn, as (resamples, sentences). Every call draws alike."""
    rng = random_for(0, "bootstrap")
    for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE):
        samples = (rng.integers(sentences, size=sentences) for _ in range(_RESAMPLES_AT_ONCE))
        yield np.array([np.bincount(sample, minlength=sentences) for sample in samples], np.uint8)


@lru_cache(maxsize=2)
def _cached_resamples(sentences: int) -> list[NDArray[np.uint8]]:
    return list(_resamples(sentences))
