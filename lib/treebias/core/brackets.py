"""Spans: their mirror image in the reversed language L′, and many sentences' in one array."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treebias.core.trees import Phrase, Tree

Span = tuple[int, int]  # half-open: words 0 and 1 are (0, 2)
Ints = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]


def mirror(spans: Iterable[Span], length: int) -> set[Span]:
    """The same brackets, when a sentence of `length` words is read from last to first."""
    return {(length - end, length - start) for start, end in spans}


def reverse(tree: Tree) -> Tree:
    """The tree of the reversed sentence: every phrase has its children in the opposite order."""
    n = len(tree.words)
    phrases = [Phrase(label, n - end, n - start) for label, start, end in tree.phrases]
    # The sort is stable, so a unary chain keeps its order.
    phrases.sort(key=lambda phrase: (phrase.start, -phrase.end))
    return Tree(tree.words[::-1], tree.tags[::-1], tuple(phrases), tree.origin)


@dataclass(frozen=True, eq=False)
class Brackets:
    """A span comes as often as it is bracketed. Rows are in any order."""

    lengths: Ints  # the words of each sentence
    rows: NDArray[np.integer[Any]]  # (brackets, 3): sentence, start, end

    @classmethod
    def of(cls, trees: Iterable[Iterable[Span]], lengths: Sequence[int] | Ints) -> "Brackets":
        rows = [(number, *span) for number, spans in enumerate(trees) for span in spans]
        return cls(np.asarray(lengths, np.int64), np.array(rows, np.int64).reshape(-1, 3))

    def trees(self) -> list[set[Span]]:
        trees: list[set[Span]] = [set() for _ in self.lengths]
        for sentence, start, end in self.rows.tolist():
            trees[sentence].add((start, end))
        return trees

    def borrowers(self, rng: np.random.Generator) -> Ints:
        """For each sentence, draw another of its length to take its tree, or itself if none."""
        order = np.lexsort((rng.random(len(self.lengths)), self.lengths))
        borrowers = np.empty_like(order)
        for alike in np.split(order, np.flatnonzero(np.diff(self.lengths[order])) + 1):
            borrowers[alike] = np.roll(alike, 1)
        return borrowers

    def lent_to(self, borrowers: Ints) -> "Brackets":
        """Give each sentence's tree to its borrower."""
        rows = np.column_stack([borrowers[self.rows[:, 0]], self.rows[:, 1:]])
        return Brackets(self.lengths, rows)

    @property
    def widths(self) -> Ints:
        return (self.rows[:, 2] - self.rows[:, 1]).astype(np.int64)

    @property
    def is_trivial(self) -> NDArray[np.bool_]:
        """One word, or the whole sentence: spans that say nothing about the tree."""
        trivial: NDArray[np.bool_] = self.widths == self.lengths[self.rows[:, 0]]
        return trivial | (self.widths < 2)

    @property
    def keys(self) -> Ints:
        """A number for each row, equal only for the same span of the same sentence."""
        sentence, start, end = self.rows.T
        keys: Ints = sentence.astype(np.int64) << 32 | (start << 16 | end)
        return keys

    @property
    def distinct(self) -> "Brackets":
        """Each span once, in the order of `tally`."""
        keys, _ = self.tally
        rows = np.column_stack([keys >> 32, keys >> 16 & 0xFFFF, keys & 0xFFFF])
        return Brackets(self.lengths, rows)

    def times_of(self, keys: Ints) -> Ints:
        """How often the span with each of these keys comes here."""
        own, times = self.tally
        places = np.minimum(np.searchsorted(own, keys), len(own) - 1)
        found: Ints = np.where(own[places] == keys, times[places], 0)
        return found

    @cached_property
    def tally(self) -> tuple[Ints, Ints]:
        """The distinct `keys` in order, and how often each comes."""
        return np.unique(self.keys, return_counts=True)
