"""An audit keeps no trees, but only a few numbers for each sentence and each label.

A sentence has two *terms*. Their sums over any sentences divide to give the F1 of those sentences.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treebias.branching.audit.intervals import FEWEST_GROUPS, FEWEST_SENTENCES, Estimate
from treebias.branching.borrowing import borrowed_and_lent
from treebias.branching.gold import Gold
from treebias.core.brackets import Brackets, Floats, Ints, counted
from treebias.core.scoring import Gap, Scoring
from treebias.core.trees import Tree

# Each measure is the F1 on L, less the F1 that is named here.
MEASURES = {"F1 on L": None, "gap": "reversed", "own F1": "borrowed"}

_UNDEFINED = Gap(np.nan, np.nan, np.nan, np.nan, np.nan)
_CLOSE_KNIT = 5  # Up to so many sentences of one length mostly swap trees with the same partners.


class Identity(NamedTuple):
    """This tells a sentence from others, and is the same in any sample of its treebank."""

    origin: str
    length: int
    checksum: int  # of its words


def identity_of(tree: Tree) -> Identity:
    return Identity(tree.origin, len(tree.words), zlib.crc32(ascii(tree.words).encode()))


class Scores:
    """This collects the scores of one method's trees, on L and on L′.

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

    def add(self, gold: Gold, original: Iterable[Brackets], reversed_: Iterable[Brackets]) -> None:
        """Score these sentences. `original` and `reversed_` hold a set of trees for each seed."""
        trees = self._add_side("original", gold, original)
        self._add_side("reversed", gold.reversed, reversed_)
        if self.reads_words:
            borrowed, lent = borrowed_and_lent(self.scoring, gold.brackets, trees)
        else:
            borrowed = lent = np.full((2, len(gold)), np.nan)
        self._terms["borrowed"].append(borrowed)
        self._terms["lent"].append(lent)
        self.sentences += map(identity_of, gold.trees)
        self._checksums += map(_checksum_of, gold.trees)

    def terms(self, side: str) -> Floats:
        """Return the (2, sentences) terms of `original`, `reversed`, `borrowed` or `lent`."""
        return np.concatenate(self._terms[side], axis=1)

    @property
    def lengths(self) -> Ints:
        return np.array([sentence.length for sentence in self.sentences])

    @cached_property
    def gap(self) -> Gap:
        """This is the gap over all the sentences, or NaN if the protocol counts no bracket."""
        if not self.by_label["brackets"]:
            return _UNDEFINED
        return self.summary("gap", np.arange(len(self.sentences)))

    @cached_property
    def own_f1(self) -> Gap:
        """This has the F1 on L, the F1 with borrowed trees, and their difference as its `gap`.

        It covers only the sentences that have another of their length to borrow from.
        """
        places = np.flatnonzero(self.counts_toward("own F1"))
        if np.isnan(self.gap.low) or len(places) < FEWEST_SENTENCES:
            return _UNDEFINED
        return self.summary("own F1", places)

    def counts_toward(self, measure: str) -> NDArray[np.bool_]:
        """Tell for each sentence whether it counts toward the measure."""
        numerators, _ = self.terms(MEASURES[measure] or "original")
        return np.asarray(~np.isnan(numerators))

    def summary(self, measure: str, places: Ints) -> Gap:
        """Return the gap or the own F1 of those sentences, with an interval if they are enough."""
        one_group = np.zeros_like(places)
        original = self._f1("original", places, one_group).value
        other = self._f1(str(MEASURES[measure]), places, one_group).value
        low = high = np.nan
        groups = self.groups(measure, places)
        if groups is not None:
            low, high = self.estimate(measure, places, groups).interval
        return Gap(original, other, original - other, low, high)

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

    def _f1(self, side: str, places: Ints, groups: Ints) -> Estimate:
        terms = self.terms(side)[:, places]
        estimate = Estimate.of_f1(terms, groups)
        if side != "borrowed":
            return estimate
        # Leaving a sentence out also takes away what its tree did for those that borrowed it.
        with_lent = Estimate.of_f1(terms + self.terms("lent")[:, places], groups)
        return replace(estimate, left_out=with_lent.left_out)

    def _add_side(self, side: str, gold: Gold, trees_by_seed: Iterable[Brackets]) -> Brackets:
        """Add the mean scores over the seeds, and return the last seed's trees."""
        terms = np.zeros((2, len(gold)))
        times_found = np.zeros(len(gold.brackets.rows))  # for each gold bracket
        seeds = 0
        for trees in trees_by_seed:
            terms += self.scoring.terms(self.scoring.counts(gold.brackets, [trees]))
            times_found += trees.times_of(gold.brackets.keys) > 0
            seeds += 1
        self._terms[side].append(terms / seeds)
        self._add_recall(side, gold, times_found / seeds)
        return trees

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
