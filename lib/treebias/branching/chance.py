"""Parsers and features on random numbers: their trees (Tables 2 and 3), and the mirror check."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from treebias.core.brackets import Brackets, Floats, Ints, Span, mirror
from treebias.core.features import RANDOM_WIDTH, mirror_values, random_values, shape_of
from treebias.core.parsers import PARSERS, Parser
from treebias.core.sampling import random_for

_ENTRIES_AT_ONCE = 2**17  # few enough to stay in the processor's cache
LONGEST, TRIES = 12, 200  # the mirror check's words, and its inputs of each length


@dataclass(frozen=True)
class Feature:
    """`scores` turns the weights of many sentences of one length into a parser's input."""

    weights: str  # one of `features.WEIGHTS`
    scores: Callable[[Floats], Floats]
    width: int = RANDOM_WIDTH  # of a hidden state


@dataclass(frozen=True)
class Chance:
    """A parser on random scores, or behind a feature on random weights."""

    parser: Parser
    feature: Feature | None = None

    def original(self, lengths: Ints, seeds: int, part: int = 0) -> Iterator[Brackets]:
        """Each seed's trees. Each `part` of a large treebank has draws of its own."""
        return (self._trees(lengths, random_for(seed, "L", part), False) for seed in range(seeds))

    def reversed(
        self, lengths: Ints, seeds: int, mirrored: bool, part: int = 0
    ) -> Iterator[Brackets]:
        """L′ gets draws of its own, as in the paper, or the mirror image of L's."""
        draws = (random_for(seed, "L" if mirrored else "L reversed", part) for seed in range(seeds))
        return (self._trees(lengths, rng, mirrored) for rng in draws)

    def _trees(self, lengths: Ints, rng: np.random.Generator, mirrored: bool) -> Brackets:
        feature, parts = self.feature or Feature(self.parser.takes, np.asarray), []
        for words, numbers in by_length(lengths, feature.width):
            values = random_values(
                feature.weights, len(numbers), words, rng, mirrored, feature.width
            )
            draws = self.parser.draws(len(numbers), words, rng)
            rows = self.parser.decode(feature.scores(values), draws[:, ::-1] if mirrored else draws)
            rows[:, 0] = numbers[rows[:, 0]]
            parts.append(rows)
        return Brackets(lengths, np.concatenate(parts))


def by_length(lengths: Ints, width: int = RANDOM_WIDTH) -> Iterator[tuple[int, Ints]]:
    """The numbers of the sentences of each length, a bounded amount at a time."""
    for words in np.unique(lengths).tolist():
        numbers = np.flatnonzero(lengths == words)
        size = max(1, _ENTRIES_AT_ONCE // (words * max(words, width // RANDOM_WIDTH)))
        for start in range(0, len(numbers), size):
            yield words, numbers[start : start + size]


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
        draws = parser.draws(TRIES, words, rng)
        trees = parser.trees(scores, draws)
        others = parser.trees(mirror_values(parser.takes, scores), draws[:, ::-1])
        for own, tree, other in zip(scores, trees, others, strict=True):
            if other != mirror(tree, words):
                return Asymmetry(words, own, tree, other)
    return None


def mirror_check() -> dict[str, Asymmetry | None]:
    """For each parser, the shortest input found whose mirror image gets no mirrored tree."""
    return {parser.name: find_asymmetry(parser) for parser in PARSERS.values()}


def favours_a_side_in_ties(parser: Parser) -> bool:
    """Whether three words whose scores are all alike always get the same, lopsided tree."""
    rng = random_for(0, "tie check")
    scores = np.full((40, *shape_of(parser.takes, 3)), 1 / 3)
    if parser.takes == "matrix":
        scores *= 1 - np.eye(3)
    first, *others = parser.trees(scores, parser.draws(40, 3, rng))
    return first != mirror(first, 3) and all(tree == first for tree in others)


def is_random(parser: Parser) -> bool:
    """Whether it draws numbers of its own, which no check can mirror."""
    rng = random_for(0, "repeat check")
    scores, draws = random_values(parser.takes, 20, 8, rng), parser.draws(20, 8, rng)
    return parser.trees(scores, draws) != parser.trees(scores, draws)
