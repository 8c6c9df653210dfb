"""Reading the trees that a user's function returns, in any usual form, and checking them."""

import operator
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from treebias.branching.spelling import difference, tree_in_text
from treebias.core.brackets import Brackets, Span
from treebias.core.errors import InputError
from treebias.core.trees import Tree

LOOK_LIKE_HEADS = (
    "it returns flat lists of numbers, which look like heads, but it must return (start, end) spans"
)


def spans_in(tree: Any, words: Sequence[str] = ()) -> set[Span]:
    """Give the spans of a tree that comes as spans, bracketed text, nested lists or a `Tree`.

    If the tree has words, and `words` are given, they must be the same.
    """
    if isinstance(tree, str) and words:
        tree = tree_in_text(tree, words)
    leaves: list[Any] = []
    spans: set[Span] = set()
    if isinstance(tree, Tree):
        leaves = list(tree.words)
        spans = {(start, end) for _, start, end in tree.phrases}
    elif isinstance(tree, list | tuple):
        spans = _nested_spans(tree, leaves)

    if leaves and all(isinstance(leaf, Integral) and leaf == i for i, leaf in enumerate(leaves)):
        return spans  # the words' numbers stand for them
    if leaves and all(isinstance(leaf, str) for leaf in leaves):
        if words and (problem := difference(leaves, words)):
            raise InputError(problem)
        return spans
    if is_flat_numbers(tree):
        raise InputError(f"{LOOK_LIKE_HEADS}: {tree!r:.60}")
    try:
        without_labels = ([part for part in span if not isinstance(part, str)] for span in tree)
        return {(operator.index(start), operator.index(end)) for start, end in without_labels}
    except (TypeError, ValueError):
        raise InputError(f"it must return (start, end) spans, not {tree!r:.60}") from None


def is_flat_numbers(tree: Any) -> bool:
    """Tell whether this is a plain list of whole numbers, as a dependency parser's heads are."""
    is_list = isinstance(tree, list | tuple | np.ndarray) and len(tree) > 0
    return is_list and all(isinstance(item, Integral) for item in tree)


def check_tree(spans: set[Span], words: int) -> set[Span]:
    """Return the spans as they are, but refuse any that leaves the sentence or crosses another."""
    open_ends = [words]  # of the spans that contain the current one, from the outside in
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if not 0 <= start < end <= words:
            raise InputError(
                f"({start}, {end}) is not a half-open span of {words} words. "
                f"A span needs 0 <= start < end <= {words}."
            )
        while open_ends[-1] <= start:
            open_ends.pop()
        if end > open_ends[-1]:
            raise InputError(
                f"({start}, {end}) crosses another span. In a tree, two spans that overlap must "
                "lie one inside the other."
            )
        open_ends.append(end)
    return spans


def as_brackets(trees: Sequence[set[Span]], lengths: Sequence[int]) -> Brackets:
    """Keep the spans of two words or more, and add the whole sentence if it was not given."""
    scored = []
    for tree, length in zip(trees, lengths, strict=True):
        scored.append({(start, end) for start, end in tree if end - start > 1} | {(0, length)})
    return Brackets.of(scored, lengths)


def seem_inclusive(trees: Sequence[set[Span]], lengths: Sequence[int]) -> bool:
    """Tell whether these spans seem to include their ends. One tree cannot show that, but many can.

    Read as half-open, such spans would give one-word phrases, and a bias that is not theirs.
    """
    starts_sentence, ends_sentence, is_one_word = [], [], []
    for tree, length in zip(trees, lengths, strict=True):
        for start, end in tree:
            starts_sentence.append(start == 0)
            ends_sentence.append(end == length)
            is_one_word.append(end - start == 1)
    if not any(is_one_word) or all(starts_sentence) or all(ends_sentence):
        return False  # a plain chain means the same either way
    if not any(starts_sentence) or not any(ends_sentence):
        return True
    return all(_is_binary_if_inclusive(tree) for tree in trees)


def _is_binary_if_inclusive(tree: set[Span]) -> bool:
    spans = {(start, end + 1) for start, end in tree if start < end}
    if not spans:
        return True
    first = min(start for start, _ in spans)
    last = max(end for _, end in spans)
    try:
        return len(check_tree(spans | {(first, last)}, last)) == last - first - 1
    except InputError:
        return False


def _nested_spans(node: Any, leaves: list[Any]) -> set[Span]:
    """Give the spans of lists within lists, as NLTK's trees are, and add to the `leaves`."""
    start, spans = len(leaves), set()
    for child in node:
        if isinstance(child, list | tuple):
            spans |= _nested_spans(child, leaves)
        else:
            leaves.append(child)
    return spans | {(start, len(leaves))}
