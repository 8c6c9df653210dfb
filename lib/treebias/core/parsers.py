"""The parsers: from scores to a binary tree, one sentence at a time or many at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from treebias.core.brackets import Brackets, Floats, Span
from treebias.core.compiled import compiled
from treebias.core.errors import InputError, finite
from treebias.core.sampling import random_for

Rows = NDArray[np.integer[Any]]  # sentence, start, end
Seed = int | np.random.Generator | None

DIST, COO, ATTNSPAN, MART, SYMMETRIC_MART = range(5)

# Sums are differences of running totals. Their rounding must not decide what is really a tie.
_ROUNDING = 1e-14

# Calls without a seed draw from one stream, so that they repeat in a rerun and not in a loop.
_TIES = random_for(0, "ties")


@dataclass(frozen=True)
class Parser:
    """`decode(scores, draws)` parses sentences of one length; the draws break its ties."""

    name: str
    takes: str  # one of `features.INPUTS`
    decode: Callable[[Floats, Floats], Rows]
    at_word: bool = False  # whether it needs a draw for each word, and not for each gap

    def draws(self, sentences: int, words: int, rng: np.random.Generator) -> Floats:
        return rng.random((sentences, words - (not self.at_word)))

    def trees(self, scores: Floats, draws: Floats) -> list[set[Span]]:
        words = draws.shape[1] + (not self.at_word)
        return Brackets(np.full(len(scores), words), self.decode(scores, draws)).trees()


def _by_rule(rule: int, scores: Floats, draws: Floats) -> Rows:
    words = scores.shape[-1] + (rule == DIST)
    reach = float(np.abs(scores).max(initial=0))
    if rule >= ATTNSPAN:  # the most that its sums, or their products, can come to
        reach *= 8 * words**2 * (reach * words**2 if rule == ATTNSPAN else 1)
    finite(reach, "a parser's scores and their sums")
    scores = scores if scores.ndim == 3 else scores[:, None]
    arrays = (np.require(array, float, ["C", "W"]) for array in (scores, draws))
    rows: Rows = _split(rule, *arrays, words)
    return rows


def _by_position(slope: int, scores: Floats, draws: Floats) -> Rows:
    """DIST on distances that fall, rise or are all tied, whatever the scores."""
    return _by_rule(DIST, np.zeros_like(draws) + slope * np.arange(draws.shape[1]), draws)


PARSERS = {
    "dist": Parser("DIST", "distances", partial(_by_rule, DIST)),
    "coo": Parser("COO", "scores", partial(_by_rule, COO), at_word=True),
    "attnspan": Parser("ATTNSPAN", "full-attention", partial(_by_rule, ATTNSPAN)),
    "mart": Parser("MART", "matrix", partial(_by_rule, MART), at_word=True),
    "symmetric-mart": Parser("symmetric MART", "matrix", partial(_by_rule, SYMMETRIC_MART)),
    "random": Parser("RANDOM", "distances", partial(_by_position, 0)),
    "right": Parser("RIGHT-B", "distances", partial(_by_position, -1)),
    "left": Parser("LEFT-B", "distances", partial(_by_position, 1)),
}


def is_blind(parser: Parser) -> bool:
    """Whether it is one of the baselines, which never look at their scores."""
    return getattr(parser.decode, "func", None) is _by_position


def dist(distances: ArrayLike, seed: Seed = None) -> set[Span]:
    """Split at the largest of the n - 1 distances between neighbours (Kim et al. 2020).

    >>> sorted(dist([1, 3, 2]))
    [(0, 2), (0, 4), (2, 4)]
    """
    return _parse("dist", distances, seed)


def coo(scores: ArrayLike, seed: Seed = None) -> set[Span]:
    """With k the word of highest score: (before k, (k, after k)) (Shen et al. 2019).

    >>> sorted(coo([1, 3, 2]))
    [(0, 3), (1, 3)]
    """
    return _parse("coo", scores, seed)


def attnspan(attention: ArrayLike, seed: Seed = None) -> set[Span]:
    """Split where both parts attend most to themselves (Mareček and Rosa 2018). Rows sum to 1.

    >>> sorted(attnspan([[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]]))
    [(0, 2), (0, 3)]
    """
    return _parse("attnspan", attention, seed)


def mart(matrix: ArrayLike, seed: Seed = None) -> set[Span]:
    """Find the word k that best parts unlike words: (before k, (k, after k)) (Wu et al. 2020).

    High entries mean unlike words. Here the first two belong together, and MART misses it:

    >>> sorted(mart([[0, 0, 1], [0, 0, 1], [1, 1, 0]]))
    [(0, 3), (1, 3)]
    """
    return _parse("mart", matrix, seed)


def symmetric_mart(matrix: ArrayLike, seed: Seed = None) -> set[Span]:
    """Cut between two words, where the mean across the cut most exceeds the means beside it.

    >>> sorted(symmetric_mart([[0, 0, 1], [0, 0, 1], [1, 1, 0]]))
    [(0, 2), (0, 3)]
    """
    return _parse("symmetric-mart", matrix, seed)


def random_splits(length: int, seed: Seed = None) -> set[Span]:
    """The paper's RANDOM: split each span at a uniformly chosen place."""
    return dist(np.zeros(max(0, length - 1)), seed)


def right_branching(length: int) -> set[Span]:
    """The paper's RIGHT-B."""
    return {(start, length) for start in range(length - 1)}


def left_branching(length: int) -> set[Span]:
    return {(0, end) for end in range(2, length + 1)}


# Each of those functions stands for its parser, wherever a parser is asked for.
NAMES_OF_FUNCTIONS: dict[Callable[..., Any], str] = {
    dist: "dist",
    coo: "coo",
    attnspan: "attnspan",
    mart: "mart",
    symmetric_mart: "symmetric-mart",
    random_splits: "random",
    right_branching: "right",
    left_branching: "left",
}


def as_numbers(values: Any, owner: str) -> Floats:
    """An array of finite numbers, from lists, an array or a tensor."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().double()
    elif isinstance(values, list | tuple) and any(hasattr(row, "detach") for row in values):
        values = [as_numbers(row, owner) for row in values]
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{owner} must be an array of numbers, not {values!r:.60}") from None
    return finite(array, owner)


def _parse(name: str, values: ArrayLike, seed: Seed) -> set[Span]:
    parser = PARSERS[name]
    scores = as_numbers(values, f"the input of {parser.name}")
    is_flat = parser.takes in ("distances", "scores")
    if scores.ndim == 0 or scores.shape != (len(scores),) * (1 if is_flat else 2):
        wanted = f"a list of {parser.takes}" if is_flat else "a square matrix"
        raise InputError(f"{parser.name} takes {wanted}, not an array of shape {scores.shape}")
    words = len(scores) + (parser.takes == "distances")
    if words < 2:
        return set()
    draws = parser.draws(1, words, _TIES if seed is None else np.random.default_rng(seed))
    return parser.trees(scores[None], draws)[0]


@compiled(nogil=True)
def _split(rule: int, scores: Floats, draws: Floats, n: int) -> NDArray[np.int32]:
    """The core of all the parsers: split each span at its best place, from the top down.

    `scores` is (sentences, n, n) for a matrix, and else (sentences, 1, places). Among tied
    places, the one with the highest of the sentence's `draws` wins. A sentence gets n - 1 rows.
    """
    at_word = rule in (COO, MART)  # these choose a word, and the others a gap between two
    rows = np.empty((len(scores) * (n - 1), 3), np.int32)
    totals, merits, stack = np.zeros((n + 1, n + 1)), np.empty(n), np.empty((n, 2), np.int64)
    row = 0
    for sentence in range(len(scores)):
        slack = _add_up(scores[sentence], totals, rule) if rule >= ATTNSPAN else 0.0
        stack[0, 0], stack[0, 1], waiting = 0, n, 1
        while waiting:
            waiting -= 1
            i, j = stack[waiting, 0], stack[waiting, 1]
            if j - i < 2:
                continue
            rows[row, 0], rows[row, 1], rows[row, 2] = sentence, i, j
            row += 1

            first, best = i if rule == COO else i + 1, -np.inf
            for k in range(first, j):
                if rule >= ATTNSPAN:
                    merits[k] = _merit(rule, totals, i, k, j)
                else:
                    merits[k] = scores[sentence, 0, k if at_word else k - 1]
                best = max(best, merits[k])
            cut, luck = first, -1.0
            for k in range(first, j):
                draw = draws[sentence, k if at_word else k - 1]
                if merits[k] >= best - slack and draw > luck:
                    cut, luck = k, draw

            if at_word and i < cut < j - 1:  # the chosen word joins what follows it
                rows[row, 0], rows[row, 1], rows[row, 2] = sentence, cut, j
                row += 1
            stack[waiting, 0], stack[waiting, 1] = i, cut
            stack[waiting + 1, 0], stack[waiting + 1, 1] = cut + at_word, j
            waiting += 2
    return rows


@compiled()
def _add_up(matrix: Floats, totals: Floats, rule: int) -> float:
    """Fill `totals[i, j]` with the sum of `matrix[:i, :j]`. Returns a bound on a merit's error."""
    size = 0.0
    for i in range(len(matrix)):
        in_row = 0.0
        for j in range(len(matrix)):
            in_row += matrix[i, j]
            size += abs(matrix[i, j])
            totals[i + 1, j + 1] = totals[i, j + 1] + in_row
    return _ROUNDING * (size * size if rule == ATTNSPAN else size)


@compiled(inline="always")
def _merit(rule: int, totals: Floats, i: int, k: int, j: int) -> float:
    """How good it is to split (i, j) at k."""
    left, right = k - i, j - k
    after = k + 1 if rule == MART else k  # MART leaves word k out of every block
    within_left: float = _sum(totals, i, k, i, k)
    within_right: float = _sum(totals, after, j, after, j)
    if rule == ATTNSPAN:
        return within_left / left * (within_right / right)
    across: float = _sum(totals, i, k, after, j) + _sum(totals, after, j, i, k)
    between = across / (left * right)
    if rule == MART:
        return between - within_left / (2 * left) - within_right / (2 * right)
    return between - within_left / left**2 - within_right / right**2


@compiled(inline="always")
def _sum(totals: Floats, top: int, bottom: int, start: int, end: int) -> float:
    return float(
        totals[bottom, end] - totals[top, end] - totals[bottom, start] + totals[top, start]
    )
