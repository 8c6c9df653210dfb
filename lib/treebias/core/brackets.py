"""Gold trees as brackets, in a language L and in its reversal L′ (Li et al. 2020, section 2).

L′ is L with every sentence read from last word to first. Its gold trees are the mirror images of
L's, so the two languages are equally hard to parse. A method that scores higher on one of them
must therefore favour a direction of branching. The difference in F1 is its *branching gap*.

A predicted tree is a set of spans, with the whole sentence among them. A span is half-open and
counts words from 0, so the first two words are (0, 2).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, compress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from treebias.core.trees import DependencyTree, Phrase, Sentence, Tree

Span = tuple[int, int]
Ints = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]
Rows = NDArray[np.integer[Any]]  # (brackets, 3): sentence, start, end


def mirror(spans: Iterable[Span], length: int) -> set[Span]:
    """Give the spans that cover the same words once a sentence of `length` words is reversed.

    >>> sorted(mirror({(0, 3), (1, 3)}, 3))
    [(0, 2), (0, 3)]
    """
    return {(length - end, length - start) for start, end in spans}


def reverse(tree: Tree) -> Tree:
    """Give the tree of the reversed sentence, in which every phrase has its children reversed.

    >>> phrases = (Phrase("ROOT", 0, 3), Phrase("S", 0, 3), Phrase("VP", 1, 3))
    >>> backwards = reverse(Tree(("owls", "hunt", "mice"), ("N", "V", "N"), phrases))
    >>> backwards.words, backwards.spans
    (('mice', 'hunt', 'owls'), [(0, 2)])
    """
    length = len(tree.words)
    phrases = [Phrase(label, length - end, length - start) for label, start, end in tree.phrases]
    # The sort is stable, so phrases that cover the same words keep their order.
    phrases.sort(key=lambda phrase: (phrase.start, -phrase.end))
    return Tree(tree.words[::-1], tree.tags[::-1], tuple(phrases), tree.origin)


@dataclass(frozen=True, eq=False)
class Brackets:
    """This holds the spans of many sentences in one array, so that all are scored at once.

    A span that is bracketed twice, as in (S (VP …)), has two rows. The rows may be in any order.

    >>> Brackets.of([[(0, 2)], [(0, 3), (1, 3)]], lengths=[2, 3]).rows.tolist()
    [[0, 0, 2], [1, 0, 3], [1, 1, 3]]
    """

    lengths: Ints  # (sentences,): the number of words in each
    rows: Rows

    @classmethod
    def of(cls, trees: Iterable[Iterable[Span]], lengths: Sequence[int] | Ints) -> "Brackets":
        """Gather the spans of each sentence, whose numbers of words are `lengths`."""
        rows = [(sentence, *span) for sentence, spans in enumerate(trees) for span in spans]
        return cls(np.asarray(lengths, np.int64), np.array(rows, np.int64).reshape(-1, 3))

    def trees(self) -> list[set[Span]]:
        """Give the set of spans of each sentence."""
        trees: list[set[Span]] = [set() for _ in self.lengths]
        for sentence, start, end in self.rows.tolist():
            trees[sentence].add((start, end))
        return trees

    @property
    def widths(self) -> Ints:
        """Count the words in the span of each row."""
        return (self.rows[:, 2] - self.rows[:, 1]).astype(np.int64)

    @property
    def is_trivial(self) -> NDArray[np.bool_]:
        """Mark the rows of one word or of a whole sentence, which say nothing about the tree."""
        is_whole: NDArray[np.bool_] = self.widths == self.lengths[self.rows[:, 0]]
        return is_whole | (self.widths < 2)

    @property
    def keys(self) -> Ints:
        """Pack each row into one integer, so that NumPy can sort the spans and search them."""
        sentence, start, end = self.rows.T
        keys: Ints = sentence.astype(np.int64) << 32 | (start << 16 | end)
        return keys

    @cached_property
    def tally(self) -> tuple[Ints, Ints]:
        """Give the distinct `keys` in ascending order, and the number of rows that have each."""
        return np.unique(self.keys, return_counts=True)

    @property
    def distinct(self) -> "Brackets":
        """Keep one row for each span, in the order of `tally`."""
        keys, _ = self.tally
        sentence, start, end = keys >> 32, keys >> 16 & 0xFFFF, keys & 0xFFFF
        return Brackets(self.lengths, np.column_stack([sentence, start, end]))

    def times_of(self, keys: Ints) -> Ints:
        """Count the rows that have each of these keys, which is 0 for a span that is not here."""
        known_keys, times = self.tally
        places = np.minimum(np.searchsorted(known_keys, keys), len(known_keys) - 1)
        counts: Ints = np.where(known_keys[places] == keys, times[places], 0)
        return counts


@dataclass(frozen=True, eq=False)
class GoldTrees:
    """These are the trees against which a method is scored. Each has two words or more.

    Punctuation is usually removed from them first, with `prune`.

    >>> phrases = (Phrase("ROOT", 0, 3), Phrase("S", 0, 3), Phrase("VP", 1, 3))
    >>> gold = GoldTrees([Tree(("owls", "hunt", "mice"), ("N", "V", "N"), phrases)])
    >>> gold.brackets.rows.tolist(), gold.reversed.brackets.rows.tolist()
    ([[0, 0, 3], [0, 1, 3]], [[0, 0, 3], [0, 0, 2]])
    """

    trees: list[Tree]

    def __len__(self) -> int:
        return len(self.trees)

    def only(self, numbers: Iterable[int]) -> Self:
        """Keep the sentences that have these numbers, counted from 0."""
        return replace(self, trees=[self.trees[number] for number in numbers])

    @cached_property
    def reversed(self) -> Self:
        """Give the gold trees of the reversed language L′."""
        return replace(self, trees=[reverse(tree) for tree in self.trees])

    @cached_property
    def words(self) -> list[tuple[str, ...]]:
        """List the sentences as a language model should see them, without treebank escapes."""
        return [tree.surface for tree in self.trees]

    @cached_property
    def brackets(self) -> Brackets:
        """Give the brackets that a method should find."""
        spans = ([(start, end) for _, start, end in counted(tree)] for tree in self.trees)
        return Brackets.of(spans, [len(tree.words) for tree in self.trees])


def counted(tree: Tree) -> tuple[Phrase, ...]:
    """Give the phrases that are scored. ROOT counts only if no other phrase covers the sentence."""
    root, below_root = tree.phrases[0], tree.phrases[1:]
    if below_root and (below_root[0].start, below_root[0].end) == (root.start, root.end):
        return below_root
    return tree.phrases


def prune(sentence: Sentence, kept: Sequence[bool]) -> Tree:
    """Give the tree over those words that are `kept`, without the phrases that become empty.

    A dependency tree has no phrases, so they are derived from its subtrees.

    >>> sentence = DependencyTree(("owls", "hunt", "grey", "mice", "."), heads=(2, 0, 4, 2, 2))
    >>> pruned = prune(sentence, [word != "." for word in sentence.words])
    >>> pruned.words, pruned.spans
    (('owls', 'hunt', 'grey', 'mice'), [(2, 4)])
    """
    kept_before = list(accumulate(kept, initial=0))  # this turns an old position into a new one
    if isinstance(sentence, Tree):
        phrases = [
            Phrase(label, kept_before[start], kept_before[end])
            for label, start, end in sentence.phrases[1:]
        ]
    else:
        phrases = _subtree_phrases(sentence, kept_before)
    root = Phrase("ROOT", 0, kept_before[-1])
    not_empty = [phrase for phrase in phrases if phrase.start < phrase.end]
    words = tuple(compress(sentence.words, kept))
    tags = tuple(compress(sentence.tags or ["X"] * len(kept), kept))
    return Tree(words, tags, (root, *not_empty), sentence.origin)


def _subtree_phrases(tree: DependencyTree, kept_before: list[int]) -> list[Phrase]:
    """Make a phrase of each word and all below it, where those are two or more words in a row.

    The tag of the head word is the phrase's label.
    """
    length = len(tree.words)
    # The subtree of each word starts as that word alone, or as empty if the word is not kept.
    sizes, starts, ends = [0] * length, [length] * length, [0] * length
    for word in range(length):
        if kept_before[word + 1] > kept_before[word]:
            sizes[word], starts[word], ends[word] = 1, kept_before[word], kept_before[word + 1]

    labels: dict[Span, str] = {}
    deepest_first = sorted(range(length), key=tree.depths.__getitem__, reverse=True)
    for word in deepest_first:
        has_no_gap = ends[word] - starts[word] == sizes[word]
        if has_no_gap and sizes[word] > 1:
            labels.setdefault((starts[word], ends[word]), tree.tags[word] if tree.tags else "X")
        if tree.heads[word]:
            head = tree.heads[word] - 1
            sizes[head] += sizes[word]
            starts[head] = min(starts[head], starts[word])
            ends[head] = max(ends[head], ends[word])
    in_opening_order = sorted(labels, key=lambda span: (span[0], -span[1]))
    return [Phrase(labels[span], *span) for span in in_opening_order]
