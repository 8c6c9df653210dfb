"""The compiled core of all the parsers: split each span at its best place, from the top down."""

import numpy as np
from numpy.typing import NDArray

from treebias.branching.brackets import Floats
from treebias.jobs.compiled import compiled

DIST, COO, ATTNSPAN, MART, SYMMETRIC_MART = range(5)

# Sums are differences of running totals. Their rounding must not decide what is really a tie.
_ROUNDING = 1e-14


@compiled(nogil=True)
def decode(rule: int, scores: Floats, draws: Floats, n: int) -> NDArray[np.int32]:
    """The n - 1 spans of each sentence of n words, as rows of sentence, start and end.

    `scores` is (sentences, n, n) for a matrix, and else (sentences, 1, places). Among tied
    places, the one with the highest of the sentence's `draws` wins.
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
