"""An audit keeps no trees, but only a few numbers for each sentence and each label.

A sentence has two *terms*. Their sums over any sentences divide to give the F1 of those sentences.
"""

import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treebias.branching.borrowing import borrowed_and_lent
from treebias.branching.exact import expected_counts
from treebias.branching.gold import Gold
from treebias.branching.intervals import FEWEST_GROUPS, FEWEST_SENTENCES, Estimate
from treebias.core.brackets import Brackets, Floats, Ints, counted
from treebias.core.scoring import Gap, Scoring, ratio
from treebias.core.trees import Tree

# Each measure is the F1 on L, less the F1 that is named here.
MEASURES = {"F1 on L": None, "gap": "reversed", "own F1": "borrowed"}

BASELINES = ("random", "right")  # parsers that never look at the sentence

_BAND_STARTS = (2, 6, 11, 16, 21, 31, 41, math.inf)  # words
_UNDEFINED = Gap(np.nan, np.nan, np.nan, np.nan, np.nan)
_CLOSE_KNIT = 5  # Up to so many sentences of one length mostly swap trees with the same partners.


class Identity(NamedTuple):
    """This tells a sentence from others, and is the same in any sample of its treebank."""

    origin: str
    length: int
    checksum: int  # of its words


class F1(NamedTuple):
    """This holds an F1 and its 95% interval, whose ends are NaN if the sentences are too few."""

    f1: float
    low: float
    high: float


def identity_of(tree: Tree) -> Identity:
    return Identity(tree.origin, len(tree.words), zlib.crc32(ascii(tree.words).encode()))


class Scores:
    """This collects the scores of one method's trees on L, and on L′ if it has any there.

    If the method `reads_words`, each sentence also borrows the trees of others of its length.
    The F1 that this loses is the method's own F1. A *place* is an index into `sentences`.
    """

    def __init__(self, scoring: Scoring, reads_words: bool = False) -> None:
        self.scoring, self.reads_words = scoring, reads_words
        self.sentences: list[Identity] = []
        # This counts the gold's `brackets`, and those that were found `original` and `reversed`.
        self.by_label: dict[str, Counter[str]] = defaultdict(Counter)
        self._checksums: list[int] = []  # one for each sentence, which its copies share
        self._terms: dict[str, list[Floats]] = defaultdict(list)

    @classmethod
    def of(cls, gold: Gold, trees_by_side: Sequence[Brackets], scoring: Scoring) -> "Scores":
        """Score a model's trees for L, and then those for L′ if it has a twin."""
        scores = cls(scoring, reads_words=True)
        scores.add(gold, *([trees] for trees in trees_by_side))
        return scores

    def add(
        self, gold: Gold, original: Iterable[Brackets], reversed_: Iterable[Brackets] | None = None
    ) -> None:
        """Score these sentences. `original` and `reversed_` hold a set of trees for each seed."""
        measured: dict[str, Floats] = {}
        trees, measured["original"] = self._score_side("original", gold, original)
        if reversed_ is not None:
            _, measured["reversed"] = self._score_side("reversed", gold.reversed, reversed_)
        if self.reads_words:
            borrowed, lent = borrowed_and_lent(self.scoring, gold.brackets, trees)
            measured |= {"borrowed": borrowed, "lent": lent}
            for parser in BASELINES:
                expected = expected_counts(parser, gold.brackets, self.scoring)
                measured[parser] = self.scoring.terms(expected)
        unmeasured = np.full((2, len(gold)), np.nan)
        for side in ("original", "reversed", "borrowed", "lent", *BASELINES):
            self._terms[side].append(measured.get(side, unmeasured))
        self.sentences += map(identity_of, gold.trees)
        self._checksums += map(_checksum_of, gold.trees)

    def terms(self, side: str) -> Floats:
        """Return the (2, sentences) terms of `original`, `reversed`, `borrowed` or `lent`.

        The `BASELINES` have terms too. Those of whatever was not measured are NaN.
        """
        return np.concatenate(self._terms[side], axis=1)

    @property
    def lengths(self) -> Ints:
        return np.array([sentence.length for sentence in self.sentences])

    @property
    def has_twin(self) -> bool:
        """Tell whether any trees of L′ were scored."""
        return bool(self.counts_toward("gap").any())

    @cached_property
    def f1(self) -> F1:
        """This is the F1 on L, or NaN if the protocol counts no bracket."""
        if not self.by_label["brackets"]:
            return F1(np.nan, np.nan, np.nan)
        return self._f1_of(np.arange(len(self.sentences)))

    @cached_property
    def gap(self) -> Gap:
        """This is the gap over all the sentences. Without a twin, it has only the F1 on L."""
        if not self.by_label["brackets"]:
            return _UNDEFINED
        return self._gap_of(np.arange(len(self.sentences)))

    @cached_property
    def own_f1(self) -> Gap:
        """This has the F1 on L, the F1 with borrowed trees, and their difference as its `gap`.

        It covers only the sentences that have another of their length to borrow from.
        """
        return self._own_f1_of(np.arange(len(self.sentences)))

    def baselines(self, places: Ints | slice = slice(None)) -> dict[str, float]:
        """Give the F1 that RANDOM expects and that RIGHT-B gets, if the method `reads_words`."""
        if not self.reads_words:
            return {}
        totals = {parser: self.terms(parser)[:, places].sum(axis=1) for parser in BASELINES}
        return {parser: float(ratio(*terms)) for parser, terms in totals.items()}

    def by_length(self) -> list[dict[str, Any]]:
        """Give a row for each band of sentence lengths, with its gap, own F1 and baselines."""
        rows, lengths = [], self.lengths
        for start, end in pairwise(_BAND_STARTS):
            places = np.flatnonzero((start <= lengths) & (lengths < end))
            if len(places) == 0:
                continue
            f1, gap = self._f1_of(places), self._gap_of(places)
            if np.isnan(self.f1.low):
                f1, gap = F1(f1.f1, np.nan, np.nan), gap.unjudged()
            band = f"{start} to {end - 1}" if end < math.inf else f"{start} or more"
            row = {"words": band, "sentences": len(places), **gap._asdict()}
            if self.reads_words:
                own_f1 = self._own_f1_of(places)
                row |= {"original_low": f1.low, "original_high": f1.high}
                row |= {"own": own_f1.gap, "own_low": own_f1.low, "own_high": own_f1.high}
            rows.append(row | self.baselines(places))
        return rows

    def shared_with(self, other: "Scores") -> tuple[Ints, Ints]:
        """Find the sentences that both scored, and give their places here and in the `other`."""
        here, there = _places(self.sentences), _places(other.sentences)
        pairs = [(place, there[copy]) for copy, place in here.items() if copy in there]
        places, other_places = np.array(pairs, np.int64).reshape(-1, 2).T
        return places, other_places

    def against(self, other: "Scores") -> list[dict[str, Any]]:
        """Subtract the `other` method's measures, with a paired t test on the shared sentences."""
        places, other_places = self.shared_with(other)
        rows = []
        for measure in MEASURES:
            usable = self.counts_toward(measure)[places]
            usable &= other.counts_toward(measure)[other_places]
            groups = self.groups(measure, places[usable])
            if groups is None:
                continue
            difference = self.estimate(measure, places[usable], groups)
            difference -= other.estimate(measure, other_places[usable], groups)
            low, high = difference.interval
            test = {"difference": difference.value, "low": low, "high": high, "p": difference.p}
            rows.append({"measure": measure, **test, "sentences": len(groups)})
        return rows

    def counts_toward(self, measure: str) -> NDArray[np.bool_]:
        """Tell for each sentence whether it counts toward the measure."""
        numerators, _ = self.terms(MEASURES[measure] or "original")
        return np.asarray(~np.isnan(numerators))

    def groups(self, measure: str, places: Ints) -> Ints | None:
        """Number those sentences by independent group, or return None if too few for an interval.

        Copies of one sentence are one group. For own F1, so are a few that borrow from each other.
        """
        group_keys, lengths = np.array(self._checksums)[places], self.lengths[places]
        _, first_copies = np.unique(group_keys, return_index=True)
        distinct_lengths = lengths[first_copies]
        if np.sum(distinct_lengths > 2) < FEWEST_SENTENCES:  # two words have only one tree
            return None
        if measure == "own F1":
            sentences_of_length = np.bincount(distinct_lengths, minlength=lengths.max() + 1)
            is_close_knit = sentences_of_length[lengths] <= _CLOSE_KNIT
            group_keys = np.where(is_close_knit, -lengths, group_keys)  # no checksum is negative
        distinct_keys, groups = np.unique(group_keys, return_inverse=True)
        return groups if len(distinct_keys) >= FEWEST_GROUPS else None

    def estimate(self, measure: str, places: Ints, groups: Ints) -> Estimate:
        """Compute the measure on those sentences, and again without each group in turn."""
        estimate = self._f1("original", places, groups)
        if subtracted := MEASURES[measure]:
            estimate -= self._f1(subtracted, places, groups)
        return estimate

    def _f1_of(self, places: Ints) -> F1:
        return F1(self._value("original", places), *self._interval("F1 on L", places))

    def _gap_of(self, places: Ints) -> Gap:
        if not self.has_twin:
            return _UNDEFINED._replace(original=self._value("original", places))
        return self._difference("gap", places)

    def _own_f1_of(self, places: Ints) -> Gap:
        borrowers = places[self.counts_toward("own F1")[places]]
        if np.isnan(self.f1.low) or len(borrowers) < FEWEST_SENTENCES:
            return _UNDEFINED
        return self._difference("own F1", borrowers)

    def _difference(self, measure: str, places: Ints) -> Gap:
        original = self._value("original", places)
        other = self._value(str(MEASURES[measure]), places)
        return Gap(original, other, original - other, *self._interval(measure, places))

    def _value(self, side: str, places: Ints) -> float:
        return float(ratio(*self.terms(side)[:, places].sum(axis=1)))

    def _interval(self, measure: str, places: Ints) -> tuple[float, float]:
        groups = self.groups(measure, places)
        if groups is None:
            return np.nan, np.nan
        return self.estimate(measure, places, groups).interval

    def _f1(self, side: str, places: Ints, groups: Ints) -> Estimate:
        terms = self.terms(side)[:, places]
        estimate = Estimate.of_f1(terms, groups)
        if side != "borrowed":
            return estimate
        # Leaving a sentence out also takes away what its tree did for those that borrowed it.
        with_lent = Estimate.of_f1(terms + self.terms("lent")[:, places], groups)
        return replace(estimate, left_out=with_lent.left_out)

    def _score_side(
        self, side: str, gold: Gold, trees_by_seed: Iterable[Brackets]
    ) -> tuple[Brackets, Floats]:
        """Count the recall, and return the last seed's trees with the mean terms of all seeds."""
        terms = np.zeros((2, len(gold)))
        times_found = np.zeros(len(gold.brackets.rows))  # for each gold bracket
        seeds = 0
        for trees in trees_by_seed:
            terms += self.scoring.terms(self.scoring.counts(gold.brackets, [trees]))
            times_found += trees.times_of(gold.brackets.keys) > 0
            seeds += 1
        self._add_recall(side, gold, times_found / seeds)
        return trees, terms / seeds

    def _add_recall(self, side: str, gold: Gold, share_found: Floats) -> None:
        """Add up by label how often each gold bracket was found."""
        labels = np.array([phrase.label for tree in gold.trees for phrase in counted(tree)])
        if self.scoring.protocol != "evalb":
            is_counted = ~gold.brackets.is_trivial
            labels, share_found = labels[is_counted], share_found[is_counted]
        names, label_numbers = np.unique(labels, return_inverse=True)
        totals = np.bincount(label_numbers, share_found)
        self.by_label[side].update(dict(zip(names.tolist(), totals.tolist(), strict=True)))
        if side == "original":
            self.by_label["brackets"].update(labels.tolist())


def _checksum_of(tree: Tree) -> int:
    spans = [phrase[1:] for phrase in tree.phrases]
    return zlib.crc32(ascii((tree.words, tree.tags, spans)).encode())


def _places(sentences: Iterable[Identity]) -> dict[tuple[Identity, int], int]:
    """Find the place of each sentence. Copies of one sentence are told apart by counting them."""
    copies: Counter[Identity] = Counter()
    places = {}
    for place, sentence in enumerate(sentences):
        copies[sentence] += 1
        places[sentence, copies[sentence]] = place
    return places
