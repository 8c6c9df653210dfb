"""From a language L to its reversed language L′ (Li et al.'s Figure 1)."""

from collections.abc import Iterable

from treebias.trees import Phrase, Tree

Span = tuple[int, int]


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
