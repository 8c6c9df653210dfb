"""The mirror check: a fair parser turns the mirror image of its input into the mirrored tree."""

from dataclasses import dataclass

import numpy as np

from treebias.branching.brackets import Brackets, Floats
from treebias.branching.features import mirror_values, random_values
from treebias.branching.parsers import Parser
from treebias.branching.reversal import Span, mirror
from treebias.jobs.seeds import random_for

LONGEST, TRIES = 12, 200  # words, and inputs of each length


@dataclass(frozen=True, eq=False)
class Asymmetry:
    """An input, its tree, and the tree of its mirror image, which is not that tree's mirror."""

    words: int
    scores: Floats
    tree: set[Span]
    mirror_tree: set[Span]


def find_asymmetry(parser: Parser) -> Asymmetry | None:
    """The shortest such input among random ones without ties. Two words have only one tree.

    One is a proof, unless the parser `is_random`. Finding none is evidence only.
    """
    rng = random_for(0, "mirror check")
    for words in range(3, LONGEST + 1):
        # Two decimals are enough to print, and the rest keeps sums from tying.
        scores = random_values(parser.takes, TRIES, words, rng).round(2)
        scores *= rng.uniform(1, 1 + 1e-6, scores.shape)
        if found := _first_asymmetry(parser, scores, words, rng):
            return found
    return None


def favours_a_side_in_ties(parser: Parser) -> bool:
    """Whether three words whose scores are all alike always get the same, lopsided tree."""
    rng = random_for(0, "tie check")
    scores = np.full(random_values(parser.takes, 40, 3, rng).shape, 1 / 3)
    if parser.takes == "matrix":
        scores *= 1 - np.eye(3)
    first, *others = _trees(parser, scores, parser.draws(40, 3, rng), 3)
    return first != mirror(first, 3) and all(tree == first for tree in others)


def is_random(parser: Parser) -> bool:
    """Whether it draws numbers of its own, which no check can mirror."""
    rng = random_for(0, "repeat check")
    scores, draws = random_values(parser.takes, 20, 8, rng), parser.draws(20, 8, rng)
    return _trees(parser, scores, draws, 8) != _trees(parser, scores, draws, 8)


def _first_asymmetry(
    parser: Parser, scores: Floats, words: int, rng: np.random.Generator
) -> Asymmetry | None:
    draws = parser.draws(len(scores), words, rng)
    trees = _trees(parser, scores, draws, words)
    others = _trees(parser, mirror_values(parser.takes, scores), draws[:, ::-1], words)
    for own, tree, other in zip(scores, trees, others, strict=True):
        if other != mirror(tree, words):
            return Asymmetry(words, own, tree, other)
    return None


def _trees(parser: Parser, scores: Floats, draws: Floats, words: int) -> list[set[Span]]:
    brackets = Brackets(np.full(len(scores), words), parser.decode(scores, draws))
    return [brackets.spans(number) for number in range(len(scores))]
