"""A claim, its 95% interval over seeds, and the verdict that follows from that."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from treebias.core.sampling import random_for
from treebias.engine.jobs.origins import FRESH

OURS = "Open questions"  # in place of a paper
OPEN = "open"  # a gate, if the models had learned what the claim is about
CORRECTED = "95%, corrected for multiple comparisons"  # the two kinds of interval
UNCORRECTED = "95%, uncorrected"
Verdict = str  # "holds", "reversed", "undecided" or "not run", unless a rule has a further one


class Interval(NamedTuple):
    """From a single seed, the ends of an interval are NaN, and every comparison is then false."""

    mean: float
    low: float
    high: float


def t_interval(values: ArrayLike, risk: float = 0.05) -> Interval:
    """Give the mean with Student's t interval, which misses the true mean with that `risk`."""
    sample = np.asarray(values, dtype=float)
    n, mean = len(sample), float(sample.mean())
    if n < 2:
        return Interval(mean, math.nan, math.nan)
    half = float(stdtrit(n - 1, 1 - risk / 2) * sample.std(ddof=1) / math.sqrt(n))
    return Interval(mean, mean - half, mean + half)


def crossed_interval(values: ArrayLike) -> Interval:
    """Give the interval of a table with a row for each seed and a column for each part of the data.

    Both are resampled together. Percentiles would be too narrow on few seeds, so the resamples
    give only the spread of a t interval.
    """
    table, rng = np.asarray(values, dtype=float), random_for(0, "crossed")
    mean, seeds = float(table.mean()), len(table)
    if seeds < 2:
        return Interval(mean, math.nan, math.nan)
    # Each resample gives every row, and then every column, a share: (resamples, n).
    row_shares, column_shares = (
        rng.multinomial(n, np.full(n, 1 / n), 10_000) / n for n in table.shape
    )
    resampled_means = ((row_shares @ table) * column_shares).sum(axis=1)
    spread = resampled_means.std() * math.sqrt(seeds / (seeds - 1))
    half = float(stdtrit(seeds - 1, 0.975) * spread)
    return Interval(mean, mean - half, mean + half)


def screened(samples: Sequence[ArrayLike]) -> list[Interval]:
    """Give a t interval for each sample, corrected for multiple comparisons.

    Of the intervals that exclude zero, at most 5% are then expected to miss the true mean.
    This is Benjamini and Yekutieli's rule. Of m intervals, it finds the most, r, that exclude zero
    when each may miss with a risk of 5% times r / m. Those are Benjamini and Hochberg's findings.
    """
    intervals = []
    for findings in range(len(samples), 0, -1):
        intervals = [t_interval(sample, 0.05 * findings / len(samples)) for sample in samples]
        if sum(low > 0 or high < 0 for _, low, high in intervals) >= findings:
            break
    return intervals


def geometric_interval(values: ArrayLike) -> Interval:
    """Give the geometric mean with its interval, from the t interval of the logarithms."""
    return Interval(*map(math.exp, t_interval(np.log(np.asarray(values, dtype=float)))))


def percent_change(first: ArrayLike, second: ArrayLike) -> Interval:
    """Say by how many percent `first` lies above `second`, with their values paired in order."""
    return as_percent(t_interval(np.log(np.divide(first, second))))


def as_percent(log_ratio: Interval) -> Interval:
    return Interval(*(100 * math.expm1(value) for value in log_ratio))


def below_zero(interval: Interval) -> Verdict:
    if interval.high < 0:
        return "holds"
    return "reversed" if interval.low > 0 else "undecided"


def above_zero(interval: Interval) -> Verdict:
    if interval.low > 0:
        return "holds"
    return "reversed" if interval.high < 0 else "undecided"


def within(margin: float) -> Callable[[Interval], Verdict]:
    """Make the rule for a claim that two things are alike: the interval lies within ± `margin`.

    An interval that merely includes zero is not enough, since it may include large differences too.
    """

    def rule(interval: Interval) -> Verdict:
        if -margin <= interval.low and interval.high <= margin:
            return "holds"
        if interval.low > margin or interval.high < -margin:
            return "reversed"
        return "undecided"

    return rule


@dataclass(frozen=True, eq=False)
class Claim:
    """A claim says that the interval of its `contrast` lies where its `rule` wants it."""

    text: str
    contrast: Any = None  # a value for each seed, or an Interval; None if it was not run
    rule: Callable[[Interval], Verdict] = below_zero
    measure: str = ""  # the contrast's unit
    rows: Sequence[pd.DataFrame] = ()  # from `Study.table`: those that the contrast rests on
    is_log_ratio: bool = False  # then it is judged and shown as a change in percent
    family: str = ""  # the intervals of one family are corrected together for multiple comparisons
    draws: int = 0  # the seeds behind an Interval
    paper: str = OURS
    section: str = ""
    published: str = ""  # what the paper shows for it
    note: str = ""
    decimals: int = 2
    gate: str = OPEN  # or else what the models had not learned
    blind: str = ""  # why the experiment might miss a gain; it shuts the gate unless this one holds


def judge(claims: Sequence[Claim], scale: str) -> pd.DataFrame:
    """Give each claim's row of `claims.csv`, with a last column for the `jobs` that it rests on."""
    corrected: dict[Claim, Interval] = {}
    were_run = [claim for claim in claims if claim.contrast is not None]
    for family in {claim.family for claim in were_run} - {""}:
        members = [claim for claim in were_run if claim.family == family]
        if len(members) > 1:
            intervals = screened([claim.contrast for claim in members])
            corrected.update(zip(members, intervals, strict=True))
    rows = [_row(claim, corrected.get(claim), scale) for claim in claims]
    return pd.DataFrame(rows, columns=list(_row(Claim(""), None, scale)))  # there may be no rows


def sources_of(rows: pd.DataFrame) -> str:
    """Name the sources of some rows, as in `stored`, `fresh`, or `stored and fresh`."""
    return " and ".join(sorted(set(rows.source), reverse=True))


def _row(claim: Claim, corrected: Interval | None, scale: str) -> dict[str, Any]:
    not_run = {
        "paper": claim.paper,
        "section": claim.section,
        "claim": claim.text,
        "published": claim.published,
        "ours": math.nan,
        "low": math.nan,
        "high": math.nan,
        "verdict": "not run",
        "measure": "",
        "source": "",
        "scale": "",
        "seeds": 0,
        "note": claim.note,
        "gate": "not run",
        "interval": "",
        "jobs": "",
    }
    if claim.contrast is None:
        return not_run

    if isinstance(claim.contrast, Interval):
        interval, seeds = corrected or claim.contrast, claim.draws
    else:
        interval, seeds = corrected or t_interval(claim.contrast), len(claim.contrast)
    if claim.is_log_ratio:
        interval = as_percent(interval)
    verdict = claim.rule(interval)
    ours, low, high = (round(value, claim.decimals) + 0.0 for value in interval)  # and never -0.0
    source, jobs = FRESH, ""  # a claim without rows was computed on its page
    if claim.rows:
        rows = pd.concat(claim.rows)
        source, jobs = sources_of(rows), " ".join(rows.job.unique())
    return not_run | {
        "ours": ours,
        "low": low,
        "high": high,
        "verdict": verdict,
        "measure": claim.measure,
        "source": source,
        "scale": scale,
        "seeds": seeds,
        "gate": _gate(claim, verdict),
        "interval": CORRECTED if corrected else UNCORRECTED,
        "jobs": jobs,
    }


def _gate(claim: Claim, verdict: Verdict) -> str:
    """Give the reasons why the experiment may not have tested the claim, or `open` for none."""
    reasons = []
    if claim.gate != OPEN:
        reasons.append(claim.gate)
    if claim.blind and verdict != "holds":
        reasons.append(claim.blind)
    return "; ".join(reasons) or OPEN
