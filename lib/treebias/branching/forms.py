"""A tree as a researcher's function may return it: spans, brackets, nested lists or a `Tree`."""

import operator
from collections.abc import Sequence
from numbers import Integral
from typing import Any

from treebias.branching.predictions import difference, spans_in_text
from treebias.branching.reversal import Span
from treebias.errors import InputError
from treebias.trees import Tree


def spans_in(tree: Any, words: Sequence[str] = ()) -> set[Span]:
    """Its spans as given. If it has words, they must be these."""
    if isinstance(tree, str) and words:
        return set(spans_in_text(tree, words))
    leaves, spans = _nested(tree) if isinstance(tree, list | tuple) else ([], set())
    if isinstance(tree, Tree):
        leaves, spans = list(tree.words), {(start, end) for _, start, end in tree.phrases}
    if leaves and all(isinstance(w, Integral) and w == i for i, w in enumerate(leaves)):
        return spans  # the words' numbers stand for them
    if leaves and all(isinstance(leaf, str) for leaf in leaves):
        if words and (problem := difference(leaves, words)):
            raise InputError(problem)
        return spans
    try:
        pairs = ([end for end in span if not isinstance(end, str)] for span in tree)  # no labels
        return {(operator.index(start), operator.index(end)) for start, end in pairs}
    except (TypeError, ValueError):
        raise InputError(f"it must give (start, end) spans, not {tree!r:.60}") from None


def check_tree(spans: set[Span], words: int) -> set[Span]:
    """The spans, if they lie within the sentence and none crosses another."""
    ends = [words]
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if not 0 <= start < end <= words:
            raise InputError(f"({start}, {end}) is not a half-open span of {words} words")
        while ends[-1] <= start:
            ends.pop()
        if end > ends[-1]:
            raise InputError(f"({start}, {end}) crosses another span, so these are not a tree")
        ends.append(end)
    return spans


def scored_spans(spans: set[Span], words: int) -> set[Span]:
    """Those of two words or more, and the whole sentence, whether it was given or not."""
    return {(start, end) for start, end in spans if end - start > 1} | {(0, words)}


def check_half_open(trees: Sequence[set[Span]], lengths: Sequence[int]) -> None:
    """Refuse spans that include their last word. One tree cannot show that, but many can.

    Read as half-open, such spans give one-word phrases, and a lean that is not theirs.
    """
    spans = [(*span, n) for tree, n in zip(trees, lengths, strict=True) for span in tree]
    from_first, to_last = [i == 0 for i, _, _ in spans], [j == n for _, j, n in spans]
    if not any(j - i == 1 for i, j, _ in spans) or all(from_first) or all(to_last):
        return  # a plain chain means the same either way
    if not any(from_first) or not any(to_last) or all(map(_is_binary_if_inclusive, trees)):
        raise InputError("its spans seem to include their ends; words 0 and 1 are (0, 2)")


def _is_binary_if_inclusive(tree: set[Span]) -> bool:
    spans = {(start, end + 1) for start, end in tree if start < end}
    if not spans:
        return True
    whole = (min(start for start, _ in spans), max(end for _, end in spans))
    try:
        return len(check_tree(spans | {whole}, whole[1])) == whole[1] - whole[0] - 1
    except InputError:
        return False


def _nested(tree: Any) -> tuple[list[Any], set[Span]]:
    """The leaves and spans of lists within lists, as NLTK's trees are."""
    leaves: list[Any] = []
    spans, stack = set(), [(tree, -1)]
    while stack:
        node, start = stack.pop()
        if start >= 0:  # the end of a list that began there
            spans.add((start, len(leaves)))
        elif isinstance(node, list | tuple):
            stack += [(None, len(leaves)), *((child, -1) for child in reversed(node))]
        else:
            leaves.append(node)
    return leaves, spans
