"""The mirror check uses random scores to find out whether a parser treats left and right alike.

Such a parser turns the mirror image of any input into the mirror image of that input's tree.
"""

from dataclasses import dataclass

import numpy as np

from treebias.core.brackets import Floats, Span, mirror
from treebias.core.features import mirror_values, random_values, shape_of
from treebias.core.parsers import PARSERS, Parser
from treebias.core.sampling import random_for

LONGEST = 12  # words in an input that the check tries
TRIES = 200  # inputs of each length


@dataclass(frozen=True, eq=False)
class Asymmetry:
    """These `scores` give a `tree`, and their mirror image gives a tree that does not mirror it."""

    words: int
    scores: Floats
    tree: set[Span]
    mirror_tree: set[Span]


def find_asymmetry(parser: Parser) -> Asymmetry | None:
    """Search random inputs without ties, shortest first, for one that fails the mirror check.

    Finding one proves a bias, unless the parser `is_random`. Finding none is only evidence.
    """
    rng = random_for(0, "mirror check")
    for words in range(3, LONGEST + 1):  # two words have only one tree
        # Two decimals are enough to print, and the rest keeps sums from tying.
        inputs = random_values(parser.takes, TRIES, words, rng).round(2)
        inputs *= rng.uniform(1, 1 + 1e-6, inputs.shape)
        draws = parser.draws(TRIES, words, rng)
        trees = parser.trees(inputs, draws)
        mirror_trees = parser.trees(mirror_values(parser.takes, inputs), draws[:, ::-1])
        for scores, tree, mirror_tree in zip(inputs, trees, mirror_trees, strict=True):
            if mirror_tree != mirror(tree, words):
                return Asymmetry(words, scores, tree, mirror_tree)
    return None


def mirror_check() -> dict[str, Asymmetry | None]:
    """Give for each parser the shortest input found whose mirror image gets no mirrored tree."""
    return {parser.name: find_asymmetry(parser) for parser in PARSERS.values()}


def favours_a_side_in_ties(parser: Parser) -> bool:
    """Tell whether three words whose scores are all equal always get the same, lopsided tree."""
    tries, words = 40, 3
    scores = np.full((tries, *shape_of(parser.takes, words)), 1 / words)
    if parser.takes == "matrix":
        scores *= 1 - np.eye(words)
    first, *others = parser.trees(scores, parser.draws(tries, words, random_for(0, "tie check")))
    return first != mirror(first, words) and all(tree == first for tree in others)


def is_random(parser: Parser) -> bool:
    """Tell whether a parser draws random numbers by itself, which no check can mirror."""
    tries, words = 20, 8
    rng = random_for(0, "repeat check")
    scores = random_values(parser.takes, tries, words, rng)
    draws = parser.draws(tries, words, rng)
    return parser.trees(scores, draws) != parser.trees(scores, draws)
