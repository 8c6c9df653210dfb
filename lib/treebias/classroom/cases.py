"""Each function here yields the test cases for the exercise of the same name, smallest first.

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
    """Yield every dependency tree of up to four words."""
    for words in range(1, 5):
        for heads in product(range(words + 1), repeat=words):
            with suppress(InputError):  # heads that form a cycle make no tree
                if heads.count(0) == 1:
                    yield (list(heads),), DependencyTree(("w",) * words, heads).depths


def still_open() -> Iterator[Case]:
    """Yield starts of nested shapes whose next token closes a pair. That token is the answer."""
    rng = random_for(0, "still open")
    closing_tokens = {}
    for _ in range(20):
        shape = [int(symbol) for symbol in nested_shape(12, rng)]
        for place, distance in enumerate(distances(Shapes.of([shape]))):
            if distance:
                closing_tokens[tuple(shape[:place])] = shape[place]
    for start in sorted(closing_tokens, key=len):
        yield (list(start),), closing_tokens[start]


def perplexity() -> Iterator[Case]:
    for chances in ([0.5], [1.0, 1.0], [0.1, 0.1, 0.1], [0.5, 0.125], [0.9, 0.01, 0.3, 0.002]):
        yield (chances,), math.prod(chances) ** (-1 / len(chances))


def mirror() -> Iterator[Case]:
    for words in range(3, 6):
        for tree in _binary_trees(words):
            yield (tree, words), branching.mirror(tree, words)


def f1() -> Iterator[Case]:
    """Yield pairs of small trees. Some gold trees are not binary, and so have fewer spans."""
    scoring = Scoring()
    for words in (3, 4):
        trees = _binary_trees(words)
        flatter = [{(0, words), span} for span in combinations(range(words + 1), 2)]
        for predicted, gold in product(trees, trees + flatter):
            counts = scoring.counts(
                Brackets.of([gold], [words]), [Brackets.of([predicted], [words])]
            )
            yield (predicted, gold), float(scoring.f1(counts))


def dist() -> Iterator[Case]:
    """Yield every order of up to five distances, with no ties."""
    for gaps in range(6):
        for order in permutations(range(1, gaps + 1)):
            yield (list(order), 0, gaps + 1), branching.dist(order)
    for outside in (9, 3):  # a larger or equal distance outside the span must not count
        yield ([outside, 1, 3, 2], 1, 4), {(1, 4), (1, 3)}


CASES = {cases.__name__: cases for cases in (depths, still_open, perplexity, mirror, f1, dist)}


def _binary_trees(words: int) -> list[set[Span]]:
    trees = {tuple(sorted(branching.dist(order))) for order in permutations(range(words - 1))}
    return [set(tree) for tree in sorted(trees)]
