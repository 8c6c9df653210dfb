"""What an audit keeps of one method's trees: a few numbers for each sentence and each label."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from treebias.branching.audit.intervals import FEWEST, FEWEST_GROUPS, Estimate
from treebias.branching.borrowing import borrowed_and_lent
from treebias.branching.gold import Gold
from treebias.core.brackets import Brackets, Floats, Ints, counted
from treebias.core.scoring import Gap, Scoring
from treebias.core.trees import Tree

# Each measure is F1 on L, less another F1 or nothing.
MEASURES = {"F1 on L": None, "gap": "reversed", "own F1": "borrowed"}

_NOTHING = Gap(*[np.nan] * 5)
_CLOSE_KNIT = 5  # Up to so many sentences of one length mostly swap trees with the same partners.


def mark_of(tree: Tree) -> tuple[str, int, int]:
    """Its origin, its length and its words' checksum, which are the same in any sample."""
    return tree.origin, len(tree.words), zlib.crc32(ascii(tree.words).encode())


class Scores:
    """If the method `reads` the words, its trees are also scored on other sentences."""

    def __init__(self, scoring: Scoring, reads: bool = False) -> None:
        self.scoring, self.reads = scoring, reads
        self.found: dict[str, Counter[str]] = defaultdict(Counter)  # by column and label
        self.sentences: list[tuple[str, int, int]] = []
        self._contents: list[int] = []  # a checksum for each sentence, which its copies share
        self._terms: dict[str, list[Floats]] = defaultdict(list)

    def add(self, gold: Gold, original: Iterable[Brackets], reversed_: Iterable[Brackets]) -> None:
        """Score these sentences. `original` and `reversed_` hold a set of trees for each seed."""
        trees = self._add_side("original", gold, original)
        self._add_side("reversed", gold.reversed, reversed_)
        if self.reads:
            borrowed, lent = borrowed_and_lent(self.scoring, gold.brackets, trees)
        else:
            borrowed = lent = np.full((2, len(gold)), np.nan)
        self._terms["borrowed"].append(borrowed)
        self._terms["lent"].append(lent)
        self.sentences += map(mark_of, gold.trees)
        self._contents += map(_content_of, gold.trees)

    def terms(self, side: str) -> Floats:
        """Return the (2, sentences) terms of `original`, `reversed`, `borrowed` or `lent`."""
        return np.concatenate(self._terms[side], axis=1)

    @property
    def lengths(self) -> Ints:
        return np.array([words for _, words, _ in self.sentences])

    @cached_property
    def gap(self) -> Gap:
        """It is NaN where it does not exist, as where the protocol counts no bracket."""
        if not self.found["brackets"]:
            return _NOTHING
        return self.summary("gap", np.arange(len(self.sentences)))

    @cached_property
    def own(self) -> Gap:
        """F1, F1 on borrowed features, and as `gap` what is lost: where a sentence can borrow."""
        (places,) = np.nonzero(self.has("own F1"))
        if np.isnan(self.gap.low) or len(places) < FEWEST:
            return _NOTHING
        return self.summary("own F1", places)

    def has(self, measure: str) -> np.ndarray:
        """Tell for each sentence whether it counts toward the measure."""
        return np.asarray(~np.isnan(self.terms(MEASURES[measure] or "original")[0]))

    def summary(self, measure: str, places: Ints) -> Gap:
        """Return the gap or the own F1 of those sentences, with an interval if they are enough."""
        first, second = (
            self._f1(side, places, np.zeros_like(places)).value
            for side in ("original", str(MEASURES[measure]))
        )
        if (groups := self.groups(measure, places)) is None:
            return Gap(first, second, first - second, np.nan, np.nan)
        return Gap(first, second, first - second, *self.estimate(measure, places, groups).interval)

    def groups(self, measure: str, places: Ints) -> Ints | None:
        """Number those sentences by independent group, or return None if too few for an interval.

        Copies of one sentence are one group. For own F1, so are a few that borrow from each other.
        """
        contents, lengths = np.array(self._contents)[places], self.lengths[places]
        different = lengths[np.unique(contents, return_index=True)[1]]
        if np.sum(different > 2) < FEWEST:  # two words have only one tree
            return None
        if measure == "own F1":
            is_close_knit = np.bincount(different, minlength=lengths.max() + 1) <= _CLOSE_KNIT
            contents = np.where(is_close_knit[lengths], -lengths, contents)
        names, groups = np.unique(contents, return_inverse=True)
        return groups if len(names) >= FEWEST_GROUPS else None

    def estimate(self, measure: str, places: Ints, groups: Ints) -> Estimate:
        estimate = self._f1("original", places, groups)
        if side := MEASURES[measure]:
            estimate -= self._f1(side, places, groups)
        return estimate

    def _f1(self, side: str, places: Ints, groups: Ints) -> Estimate:
        terms = self.terms(side)[:, places]
        estimate = Estimate.of_f1(terms, groups)
        if side != "borrowed":
            return estimate
        # Leaving a sentence out also takes away what its tree did for those that borrowed it.
        with_lent = Estimate.of_f1(terms + self.terms("lent")[:, places], groups)
        return replace(estimate, left_out=with_lent.left_out)

    def _add_side(self, side: str, gold: Gold, seeds: Iterable[Brackets]) -> Brackets:
        """Add the mean over the seeds, and return the last seed's trees."""
        total, found, count = np.zeros((2, len(gold))), np.zeros(len(gold.brackets.rows)), 0
        for trees in seeds:
            total += self.scoring.terms(self.scoring.counts(gold.brackets, [trees]))
            found += trees.times_of(gold.brackets.keys) > 0
            count += 1
        self._terms[side].append(total / count)
        labels = np.array([phrase.label for tree in gold.trees for phrase in counted(tree)])
        is_counted = ~gold.brackets.is_trivial | (self.scoring.protocol == "evalb")
        names, numbers = np.unique(labels[is_counted], return_inverse=True)
        shares = np.bincount(numbers, found[is_counted] / count)
        self.found[side].update(dict(zip(names.tolist(), shares.tolist(), strict=True)))
        if side == "original":
            self.found["brackets"].update(labels[is_counted].tolist())
        return trees


def _content_of(tree: Tree) -> int:
    spans = [phrase[1:] for phrase in tree.phrases]
    return zlib.crc32(ascii((tree.words, tree.tags, spans)).encode())
