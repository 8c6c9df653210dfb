"""Parsers turn the scores of a sentence into a binary tree, by splitting it from the top down.

Start with `dist`, `attnspan` and `mart`, which are the three that Li et al. examine. They parse
one sentence. `PARSERS` has the same parsers for many sentences at once.

The published code of these parsers takes the first of several tied places, which favours trees
that branch to the right. Here a random draw breaks each tie, and a `seed` fixes those draws.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from treebias.core.brackets import Brackets, Floats, Rows, Span
from treebias.core.compiled import compiled
from treebias.core.errors import InputError, finite
from treebias.core.sampling import random_for

Seed = int | np.random.Generator | None

# These number the rules for choosing a split, because compiled code is slow to compare names.
DIST, COO, ATTNSPAN, MART, SYMMETRIC_MART = range(5)
_MATRIX_RULES = (ATTNSPAN, MART, SYMMETRIC_MART)

# Sums are differences of running totals. Their rounding must not decide what is really a tie.
_ROUNDING = 1e-14

# Calls without a seed draw from one stream, so that they repeat in a rerun and not in a loop.
_TIES = random_for(0, "ties")


def dist(distances: ArrayLike, seed: Seed = None) -> set[Span]:
    """Split at the largest of the (words - 1,) distances between neighbours (Kim et al. 2020).

    >>> sorted(dist([1, 3, 2]))
    [(0, 2), (0, 4), (2, 4)]
    """
    return _parse("dist", distances, seed)


def coo(scores: ArrayLike, seed: Seed = None) -> set[Span]:
    """Split before the word with the highest of the (words,) scores (Shen et al. 2019).

    That word k then joins all that follows it, so the tree is (before k, (k, after k)).

    >>> sorted(coo([1, 3, 2]))
    [(0, 3), (1, 3)]
    """
    return _parse("coo", scores, seed)


def attnspan(attention: ArrayLike, seed: Seed = None) -> set[Span]:
    """Split where both parts attend most to themselves (Mareček and Rosa 2018).

    The attention is (words, words), and each of its rows adds up to 1.

    >>> sorted(attnspan([[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]]))
    [(0, 2), (0, 3)]
    """
    return _parse("attnspan", attention, seed)


def mart(matrix: ArrayLike, seed: Seed = None) -> set[Span]:
    """Split before the word that best separates unlike words (Wu et al. 2020).

    The matrix is (words, words), and its high entries mark unlike words. The chosen word k joins
    all that follows it, so the tree is (before k, (k, after k)). That is the source of MART's bias.
    Here the first two words belong together, and MART misses it:

    >>> sorted(mart([[0, 0, 1], [0, 0, 1], [1, 1, 0]]))
    [(0, 3), (1, 3)]
    """
    return _parse("mart", matrix, seed)


def symmetric_mart(matrix: ArrayLike, seed: Seed = None) -> set[Span]:
    """Split between two words, where the mean across the cut most exceeds the means beside it.

    This is our variant of MART, which treats left and right alike.

    >>> sorted(symmetric_mart([[0, 0, 1], [0, 0, 1], [1, 1, 0]]))
    [(0, 2), (0, 3)]
    """
    return _parse("symmetric-mart", matrix, seed)


def random_splits(length: int, seed: Seed = None) -> set[Span]:
    """Split each span at a uniformly chosen place, as Li et al.'s baseline RANDOM does."""
    return dist(np.zeros(max(0, length - 1)), seed)


def right_branching(length: int) -> set[Span]:
    """Give the tree that always branches to the right, which is Li et al.'s baseline RIGHT-B.

    >>> sorted(right_branching(4))
    [(0, 4), (1, 4), (2, 4)]
    """
    return {(start, length) for start in range(length - 1)}


def left_branching(length: int) -> set[Span]:
    """Give the tree that always branches to the left, which is the mirror image of RIGHT-B's."""
    return {(0, end) for end in range(2, length + 1)}


@dataclass(frozen=True)
class Parser:
    """Calling `decode(scores, draws)` parses many sentences of one length, and gives their `Rows`.

    The `scores` are (sentences, *shape_of(takes)). The `draws` have a random number for each place
    at which a sentence could be split, and among tied places the highest draw wins.

    >>> parser = PARSERS["dist"]
    >>> draws = parser.draws(sentences=2, words=3, rng=np.random.default_rng(0))
    >>> parser.decode(np.array([[1.0, 2], [2, 1]]), draws).tolist()
    [[0, 0, 3], [0, 0, 2], [1, 0, 3], [1, 1, 3]]
    """

    name: str
    takes: str  # one of `features.INPUTS`
    decode: Callable[[Floats, Floats], Rows]
    at_word: bool = False  # whether it chooses a word, and not a gap between two words

    def draws(self, sentences: int, words: int, rng: np.random.Generator) -> Floats:
        """Draw the (sentences, places) numbers that break ties."""
        places = words if self.at_word else words - 1
        return rng.random((sentences, places))

    def trees(self, scores: Floats, draws: Floats) -> list[set[Span]]:
        """Parse as `decode` does, and give a set of spans for each sentence."""
        places = draws.shape[1]
        words = places if self.at_word else places + 1
        return Brackets(np.full(len(scores), words), self.decode(scores, draws)).trees()


def _by_rule(rule: int, scores: Floats, draws: Floats) -> Rows:
    """Check that nothing can overflow, and hand the scores to the compiled parser."""
    words = scores.shape[-1] + 1 if rule == DIST else scores.shape[-1]
    largest = float(np.abs(scores).max(initial=0))
    if rule in _MATRIX_RULES:
        largest_sum = largest * words**2
        largest = 8 * largest_sum
        if rule == ATTNSPAN:  # it multiplies two sums
            largest *= largest_sum
    finite(largest, "a parser's scores and their sums")
    if scores.ndim == 2:
        scores = scores[:, None]  # so that one compiled function serves lists and matrices
    scores, draws = (np.require(array, float, ["C", "W"]) for array in (scores, draws))
    rows: Rows = _split(rule, scores, draws, words)
    return rows


def _by_position(slope: int, scores: Floats, draws: Floats) -> Rows:
    """Ignore the scores, and run DIST on distances that fall, rise or are all tied."""
    distances = np.zeros_like(draws) + slope * np.arange(draws.shape[1])
    return _by_rule(DIST, distances, draws)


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
    """Tell whether a parser is one of the three baselines, which never look at their scores."""
    return getattr(parser.decode, "func", None) is _by_position


def as_numbers(values: Any, description: str) -> Floats:
    """Turn lists, an array or a tensor into an array of finite numbers, or else refuse them."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().double()
    elif isinstance(values, list | tuple) and any(hasattr(row, "detach") for row in values):
        values = [as_numbers(row, description) for row in values]
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{description} must be an array of numbers, not {values!r:.60}") from None
    return finite(array, description)


def _parse(name: str, values: ArrayLike, seed: Seed) -> set[Span]:
    """Check the scores of one sentence, and parse it."""
    parser = PARSERS[name]
    scores = as_numbers(values, f"the input of {parser.name}")
    if parser.takes in ("distances", "scores"):
        wanted, fits = f"a list of {parser.takes}", scores.ndim == 1
    else:
        wanted, fits = "a square matrix", scores.ndim == 2 and scores.shape[0] == scores.shape[1]
    if not fits:
        raise InputError(f"{parser.name} takes {wanted}, not an array of shape {scores.shape}")
    words = len(scores) + 1 if parser.takes == "distances" else len(scores)
    if words < 2:
        return set()
    rng = _TIES if seed is None else np.random.default_rng(seed)
    return parser.trees(scores[None], parser.draws(1, words, rng))[0]


@compiled(nogil=True)
def _split(rule: int, scores: Floats, draws: Floats, words: int) -> NDArray[np.int32]:
    """Split each span at its best place, starting from the whole sentence, for every parser.

    `scores` is (sentences, words, words) for a matrix, and else (sentences, 1, places). A split at
    k comes before word k. Each sentence gets words - 1 rows.
    """
    at_word = rule in (COO, MART)
    reads_matrix = rule in _MATRIX_RULES
    shift = 0 if at_word else 1  # the gap before word k is place k - 1 in the scores and draws
    rows = np.empty((len(scores) * (words - 1), 3), np.int32)
    totals, merits = np.zeros((words + 1, words + 1)), np.empty(words)
    stack = np.empty((words, 2), np.int64)  # the spans that are waiting to be split
    row = 0
    for sentence in range(len(scores)):
        slack = _add_up(scores[sentence], totals, rule) if reads_matrix else 0.0
        stack[0, 0], stack[0, 1] = 0, words
        waiting = 1
        while waiting:
            waiting -= 1
            start, end = stack[waiting, 0], stack[waiting, 1]
            if end - start < 2:
                continue
            rows[row, 0], rows[row, 1], rows[row, 2] = sentence, start, end
            row += 1

            first = start if rule == COO else start + 1  # only COO may choose the first word
            best = -np.inf
            for k in range(first, end):
                if reads_matrix:
                    merits[k] = _merit(rule, totals, start, k, end)
                else:
                    merits[k] = scores[sentence, 0, k - shift]
                best = max(best, merits[k])
            cut, highest_draw = first, -1.0
            for k in range(first, end):
                draw = draws[sentence, k - shift]
                if merits[k] >= best - slack and draw > highest_draw:
                    cut, highest_draw = k, draw

            if at_word and start < cut < end - 1:  # the chosen word joins what follows it
                rows[row, 0], rows[row, 1], rows[row, 2] = sentence, cut, end
                row += 1
            right_start = cut + 1 if at_word else cut
            stack[waiting, 0], stack[waiting, 1] = start, cut
            stack[waiting + 1, 0], stack[waiting + 1, 1] = right_start, end
            waiting += 2
    return rows


@compiled(inline="always")
def _merit(rule: int, totals: Floats, start: int, k: int, end: int) -> float:
    """Say how good it is to split a span at k, from the sums of the matrix's blocks."""
    left, right = k - start, end - k
    after = k + 1 if rule == MART else k  # MART leaves word k out of every block
    within_left: float = _block(totals, start, k, start, k)
    within_right: float = _block(totals, after, end, after, end)
    if rule == ATTNSPAN:
        return within_left / left * (within_right / right)
    across: float = _block(totals, start, k, after, end) + _block(totals, after, end, start, k)
    between = across / (left * right)  # `across` has the pairs of words in both orders
    if rule == MART:  # its divisors are not the sizes of the blocks, so these are no means
        return between - within_left / (2 * left) - within_right / (2 * right)
    return between - within_left / left**2 - within_right / right**2


@compiled()
def _add_up(matrix: Floats, totals: Floats, rule: int) -> float:
    """Fill `totals[i, j]` with the sum of `matrix[:i, :j]`, and give a bound on a merit's error."""
    size = 0.0
    for i in range(len(matrix)):
        in_row = 0.0
        for j in range(len(matrix)):
            in_row += matrix[i, j]
            size += abs(matrix[i, j])
            totals[i + 1, j + 1] = totals[i, j + 1] + in_row
    return _ROUNDING * (size * size if rule == ATTNSPAN else size)


@compiled(inline="always")
def _block(totals: Floats, top: int, bottom: int, start: int, end: int) -> float:
    """Give the sum of `matrix[top:bottom, start:end]` from four of the running totals."""
    return float(
        totals[bottom, end] - totals[top, end] - totals[bottom, start] + totals[top, start]
    )
