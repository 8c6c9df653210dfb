"""Bracket F1 in percent, and the branching gap (Li et al.'s equation 1), measured or expected."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treebias.core.brackets import Brackets, Floats, Ints
from treebias.core.errors import unknown_name
from treebias.core.gold import Gold
from treebias.core.sampling import random_for

PROTOCOLS = ("evalb", "standard")
LEVELS = ("corpus", "sentence")
RESAMPLES = 2000  # of the paired bootstrap over sentences
BLOCKS = 40  # of neighbouring sentences, which are resampled together with the seeds
_BORROWINGS = 10
_FEWEST_BORROWERS = 6
_KEPT_UP_TO = 20_000  # sentences, whose resamples take 2 KB each


class Counts(NamedTuple):
    """Brackets, as (seeds, sentences)."""

    matched: Floats
    predicted: Floats
    gold: Floats

    def of_seed(self, seed: int) -> "Counts":
        return Counts(*(part[seed : seed + 1] for part in self))


@dataclass(frozen=True)
class Scoring:
    """`evalb` counts every bracket; `standard` each span once, and no trivial ones."""

    protocol: str = "evalb"
    level: str = "corpus"

    def __post_init__(self) -> None:
        if self.protocol not in PROTOCOLS:
            raise unknown_name("protocol", self.protocol, PROTOCOLS)
        if self.level not in LEVELS:
            raise unknown_name("level", self.level, LEVELS)

    def title(self, punctuation: bool = False) -> str:
        kept = "with" if punctuation else "without"
        return f"{self.protocol} protocol, {self.level}-level F1, {kept} punctuation"

    def counts(self, gold: Brackets, predictions: Iterable[Brackets]) -> Counts:
        """`predictions` holds one set of trees for each seed."""
        rows, sentences = [], len(gold.lengths)
        for brackets in chain([gold], predictions):
            keys, times = brackets.tally
            if self.protocol == "standard":
                times = (~brackets.distinct.is_trivial).astype(np.int64)
            matched, sentence = np.minimum(times, gold.times_of(keys)), keys >> 32
            rows.append([np.bincount(sentence, own, sentences) for own in (matched, times)])
        matched, total = np.array(rows, float).swapaxes(0, 1)
        return Counts(matched[1:], total[1:], np.tile(total[0], (len(total) - 1, 1)))

    def terms(self, counts: Counts) -> Floats:
        """Two numbers for each sentence, whose sums over any sentences divide to give their F1."""
        top, bottom = 200 * counts.matched, counts.predicted + counts.gold
        if self.level == "sentence":
            # With no bracket on either side nothing is wrong, and the field counts that as 100.
            top = np.divide(top, bottom, out=np.full_like(top, 100), where=bottom > 0)
            bottom = np.ones_like(top)
        return np.array([top.sum(axis=0), bottom.sum(axis=0)])

    def f1(self, counts: Counts) -> float:
        return float(ratio(*self.terms(counts).sum(axis=1)))

    def borrowed_and_lent(self, gold: Brackets, trees: Brackets) -> tuple[Floats, Floats]:
        """Return the terms that each sentence gets from the trees of others of its length.

        They are NaN if there is no other. A parser sees only features, so to borrow a sentence's
        features is to borrow its tree. The second array says by how much each sentence's tree
        serves its borrowers better than their other lenders' do.
        """
        rounds = [trees.borrowers(random_for(0, "borrow", n)) for n in range(_BORROWINGS)]
        counts = self.counts(gold, map(trees.lent_to, rounds))
        borrowed = self.terms(counts) / _BORROWINGS
        lent = np.zeros_like(borrowed)
        for number, borrowers in enumerate(rounds):
            lent += (self.terms(counts.of_seed(number)) - borrowed)[:, borrowers] / _BORROWINGS
        can_borrow = np.bincount(gold.lengths)[gold.lengths] > 1
        return np.where(can_borrow, borrowed, np.nan), lent


def ratio(top: Floats, bottom: Floats) -> Floats:
    f1: Floats = np.divide(top, bottom, out=np.full(np.shape(top), 100.0), where=bottom > 0)
    return f1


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

    def unjudged(self) -> "Gap":
        return self._replace(low=np.nan, high=np.nan)

    def rounded(self) -> dict[str, float]:
        return {name: round(value, 4) + 0.0 for name, value in self._asdict().items()}


def gap_of(original: Counts, reversed_: Counts, scoring: Scoring) -> Gap:
    return gap_of_terms(scoring.terms(original), scoring.terms(reversed_))


def gap_of_terms(original: Floats, reversed_: Floats) -> Gap:
    first, second = (float(ratio(*own.sum(axis=1))) for own in (original, reversed_))
    sums = _resampled_sums(np.concatenate([original, reversed_]))
    return Gap(first, second, first - second, *middle(ratio(*sums[:2]) - ratio(*sums[2:])))


def own_f1(terms: Floats, borrowed: Floats) -> Gap:
    """F1, F1 on borrowed features, and as `gap` what is lost: on the sentences that can borrow."""
    if (can := ~np.isnan(borrowed[0])).sum() < _FEWEST_BORROWERS:
        return Gap(*[np.nan] * 5)
    return gap_of_terms(terms[:, can], borrowed[:, can])


def gap_by_block(original: Floats, reversed_: Floats) -> Floats:
    """The gap as each block of sentences has it, scaled so that their mean is the whole gap."""
    blocks = min(BLOCKS, sentences := original.shape[1])

    def f1_by_block(top: Floats, bottom: Floats) -> Floats:
        f1 = ratio(top.sum(), bottom.sum())
        pulls = (top - f1 * bottom) / max(1, bottom.sum())
        sums: Floats = np.add.reduceat(pulls, np.arange(blocks) * sentences // blocks)
        return f1 + blocks * sums

    return f1_by_block(*original) - f1_by_block(*reversed_)


def f1_interval(counts: Counts, scoring: Scoring) -> tuple[float, float, float]:
    return scoring.f1(counts), *middle(ratio(*_resampled_sums(scoring.terms(counts))))


def middle(resampled: Floats) -> tuple[float, float]:
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    return low, high


def _resampled_sums(terms: Floats) -> Floats:
    """(terms, sentences) to (terms, resamples). Every call draws the same, which pairs them."""
    draws = _kept_draws if terms.shape[1] <= _KEPT_UP_TO else _times_drawn
    return np.concatenate([terms @ part.T for part in draws(terms.shape[1])], axis=1)


@lru_cache(maxsize=2)
def _kept_draws(sentences: int) -> list[NDArray[np.uint8]]:
    return list(_times_drawn(sentences))


def _times_drawn(sentences: int) -> Iterator[NDArray[np.uint8]]:
    """How often each sentence is in each resample, ten resamples at a time."""
    rng = random_for(0, "bootstrap")
    for _ in range(RESAMPLES // 10):
        draws = (rng.integers(sentences, size=sentences) for _ in range(10))
        yield np.array([np.bincount(own, minlength=sentences) for own in draws], np.uint8)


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


# The parsers whose chance of giving each span, on random scores, has a closed form.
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
    matched = np.bincount(sentence, chances * possible, len(gold.lengths)).astype(float)
    predicted = gold.lengths - 1.0 - is_standard
    return Counts(matched[None], predicted[None], scoring.counts(gold, [gold]).gold)


def expected_gap(parser: str, gold: Gold, scoring: Scoring) -> Gap:
    first, second = (
        expected_counts(parser, own.brackets, scoring) for own in (gold, gold.reversed)
    )
    return gap_of(first, second, scoring)
