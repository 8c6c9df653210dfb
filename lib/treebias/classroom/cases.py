"""The cases that students' functions are tested on, smallest first.

The library gives the answers wherever it has the same function.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations, permutations, product
from typing import Any

from treebias import branching
from treebias.core.brackets import Brackets, Span
from treebias.core.encodings import nested_shape
from treebias.core.errors import InputError
from treebias.core.sampling import random_for
from treebias.core.scoring import Scoring
from treebias.core.shapes import Shapes, distances
from treebias.core.trees import DependencyTree

Case = tuple[tuple[Any, ...], Any]  # a function's arguments, and what it should return


def depths() -> Iterator[Case]:
    """Every dependency tree of up to four words."""
    for words in range(1, 5):
        for heads in product(range(words + 1), repeat=words):
            with suppress(InputError):  # a cycle
                if heads.count(0) == 1:
                    yield (list(heads),), DependencyTree(("w",) * words, heads).depths


def still_open() -> Iterator[Case]:
    """Starts of nested shapes whose next token closes a pair, which is the answer."""
    rng, found = random_for(0, "still open"), {}
    for _ in range(20):
        shape = [int(symbol) for symbol in nested_shape(12, rng)]
        for place, distance in enumerate(distances(Shapes.of([shape]))):
            if distance:
                found[tuple(shape[:place])] = shape[place]
    return (((list(start),), found[start]) for start in sorted(found, key=len))


def perplexity() -> Iterator[Case]:
    for chances in ([0.5], [1.0, 1.0], [0.1, 0.1, 0.1], [0.5, 0.125], [0.9, 0.01, 0.3, 0.002]):
        yield (chances,), math.prod(chances) ** (-1 / len(chances))


def mirror() -> Iterator[Case]:
    for words in range(3, 6):
        for tree in _binary_trees(words):
            yield (tree, words), branching.mirror(tree, words)


def f1() -> Iterator[Case]:
    """A gold tree need not be binary, so it may have fewer spans."""
    scoring = Scoring()
    for words in (3, 4):
        trees = _binary_trees(words)
        flatter = [{(0, words), span} for span in combinations(range(words + 1), 2)]
        for predicted, gold in product(trees, trees + flatter):
            both = [Brackets.of([spans], [words]) for spans in (gold, predicted)]
            yield (predicted, gold), float(scoring.f1(scoring.counts(both[0], both[1:])))


def dist() -> Iterator[Case]:
    """Every order of up to five distances, with no ties."""
    for gaps in range(6):
        for order in permutations(range(1, gaps + 1)):
            yield (list(order), 0, gaps + 1), branching.dist(order)
    for outside in (9, 3):  # a larger or an equal distance, which is none of this span's business
        yield ([outside, 1, 3, 2], 1, 4), {(1, 4), (1, 3)}


CASES = {cases.__name__: cases for cases in (depths, still_open, perplexity, mirror, f1, dist)}


def _binary_trees(words: int) -> list[set[Span]]:
    trees = {tuple(sorted(branching.dist(order))) for order in permutations(range(words - 1))}
    return [set(tree) for tree in sorted(trees)]
