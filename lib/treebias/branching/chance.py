"""Parsers and features on random weights, which know nothing of the sentence (Tables 2 and 3)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from treebias.branching.brackets import Brackets, Ints
from treebias.branching.features import RANDOM_WIDTH, Distance, random_values
from treebias.branching.parsers import Parser
from treebias.jobs.seeds import random_for

_ENTRIES_AT_ONCE = 2**17  # few enough to stay in the processor's cache


@dataclass(frozen=True)
class Feature:
    """`scores` turns the weights of many sentences of one length into a parser's input."""

    weights: str  # one of `features.WEIGHTS`
    scores: Distance
    width: int = RANDOM_WIDTH  # of a hidden state


@dataclass(frozen=True)
class Chance:
    """A parser on random scores, or behind a feature on random weights."""

    parser: Parser
    feature: Feature | None = None

    def original(self, lengths: Ints, seeds: int) -> list[Brackets]:
        return [self._trees(lengths, random_for(seed, "L"), False) for seed in range(seeds)]

    def reversed(self, lengths: Ints, seeds: int, mirrored: bool) -> list[Brackets]:
        """L′ gets draws of its own, as in the paper, or the mirror image of L's."""
        purpose = "L" if mirrored else "L reversed"
        return [self._trees(lengths, random_for(seed, purpose), mirrored) for seed in range(seeds)]

    def _trees(self, lengths: Ints, rng: np.random.Generator, mirrored: bool) -> Brackets:
        feature, parts = self.feature or Feature(self.parser.takes, np.asarray), []
        for words, numbers in by_length(lengths):
            values = random_values(
                feature.weights, len(numbers), words, rng, mirrored, feature.width
            )
            draws = self.parser.draws(len(numbers), words, rng)
            rows = self.parser.decode(feature.scores(values), draws[:, ::-1] if mirrored else draws)
            rows[:, 0] = numbers[rows[:, 0]]
            parts.append(rows)
        return Brackets(lengths, np.concatenate(parts))


def by_length(lengths: Ints) -> Iterator[tuple[int, Ints]]:
    """The numbers of the sentences of each length, a bounded amount at a time."""
    for words in np.unique(lengths).tolist():
        numbers, size = np.flatnonzero(lengths == words), max(1, _ENTRIES_AT_ONCE // words**2)
        for start in range(0, len(numbers), size):
            yield words, numbers[start : start + size]
