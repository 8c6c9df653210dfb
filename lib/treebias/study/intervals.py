"""95% intervals over seeds, and the verdicts that follow from them."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtrc, stdtrit

Verdict = Literal["holds", "reversed", "undecided", "not run"]


class Interval(NamedTuple):
    """From a single seed, `low` and `high` are NaN, and so every comparison with them is false."""

    mean: float
    low: float
    high: float


def t_interval(values: ArrayLike, risk: float = 0.05) -> Interval:
    sample = np.asarray(values, dtype=float)
    n, mean = len(sample), float(sample.mean())
    if n < 2:
        return Interval(mean, math.nan, math.nan)
    half = float(stdtrit(n - 1, 1 - risk / 2) * sample.std(ddof=1) / math.sqrt(n))
    return Interval(mean, mean - half, mean + half)


def screened(samples: Sequence[ArrayLike]) -> list[Interval]:
    """t intervals, widened so that of those that exclude zero, at most 5% are expected to miss.

    This is Benjamini and Yekutieli's rule. Of m intervals, it finds the most, r, that exclude zero
    when each may miss with a risk of 5% times r / m. Those are Benjamini and Hochberg's findings.
    """
    intervals = []
    for found in range(len(samples), 0, -1):
        intervals = [t_interval(sample, 0.05 * found / len(samples)) for sample in samples]
        if sum(low > 0 or high < 0 for _, low, high in intervals) >= found:
            break
    return intervals


def geometric_interval(values: ArrayLike) -> Interval:
    """The t interval of the logarithms, turned back: right for perplexities and their ratios."""
    return Interval(*map(math.exp, t_interval(np.log(np.asarray(values, dtype=float)))))


def percent_change(first: ArrayLike, second: ArrayLike) -> Interval:
    """How far `first` lies above `second`, paired in order."""
    return as_percent(t_interval(np.log(np.divide(first, second))))


def as_percent(log_ratio: Interval) -> Interval:
    return Interval(*(100 * math.expm1(value) for value in log_ratio))


def arms_differ(scores: ArrayLike) -> float:
    """The p-value of the F test that all arms are alike. Rows are seeds, and columns are arms."""
    table = np.asarray(scores, dtype=float)
    seeds, arms = table.shape
    if min(seeds, arms) < 2:
        return math.nan
    table = table - table.mean(axis=1, keepdims=True)  # what a seed does to all its arms
    between = seeds * np.square(table.mean(axis=0)).sum()
    within = np.square(table - table.mean(axis=0)).sum()
    if within < 1e-18:
        return float(between < 1e-18)
    return float(fdtrc(arms - 1, (arms - 1) * (seeds - 1), (seeds - 1) * between / within))


def is_lower(change: Interval) -> Verdict:
    return "holds" if change.high < 0 else "reversed" if change.low > 0 else "undecided"


def is_alike(change: Interval, margin: float) -> Verdict:
    if -margin <= change.low and change.high <= margin:
        return "holds"
    return "reversed" if change.low > margin or change.high < -margin else "undecided"


def has_sign(change: Interval, sign: float) -> Verdict:
    """Whether the interval lies on the side of zero that `sign` does."""
    return is_lower(change if sign < 0 else Interval(-change.mean, -change.high, -change.low))
