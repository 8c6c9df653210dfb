"""A claim, its 95% interval over seeds, and the verdict that follows from that."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from treebias.core.sampling import random_for

OURS = "Open questions"  # in place of a paper
OPEN = "open"  # a gate, if the models had learned what the claim is about
CORRECTED = "95%, corrected for multiple comparisons"  # the two kinds of interval
UNCORRECTED = "95%, uncorrected"
Verdict = Literal["holds", "reversed", "undecided", "depends on the recipe", "not run"]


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


def crossed_interval(values: ArrayLike) -> Interval:
    """Of a table with a row for each seed and a column for each part of the test set.

    Both are resampled together. Percentiles would be too narrow on few seeds, so the resamples
    give only the spread of a t interval.
    """
    table, rng = np.asarray(values, dtype=float), random_for(0, "crossed")
    mean, seeds = float(table.mean()), len(table)
    if seeds < 2:
        return Interval(mean, math.nan, math.nan)
    rows, columns = (rng.multinomial(n, np.full(n, 1 / n), 10_000) / n for n in table.shape)
    spread = ((rows @ table) * columns).sum(axis=1).std() * math.sqrt(seeds / (seeds - 1))
    half = float(stdtrit(seeds - 1, 0.975) * spread)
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


def below_zero(found: Interval) -> Verdict:
    return "holds" if found.high < 0 else "reversed" if found.low > 0 else "undecided"


def above_zero(found: Interval) -> Verdict:
    return "holds" if found.low > 0 else "reversed" if found.high < 0 else "undecided"


def within(margin: float) -> Callable[[Interval], Verdict]:
    """The rule for "alike" and "no bias", since to find no difference is not to find none."""

    def rule(found: Interval) -> Verdict:
        if -margin <= found.low and found.high <= margin:
            return "holds"
        return "reversed" if found.low > margin or found.high < -margin else "undecided"

    return rule


@dataclass(frozen=True, eq=False)
class Claim:
    """That the interval of a `contrast` lies where the `rule` wants it."""

    text: str
    contrast: Any = None  # a value for each seed, or an Interval; None if it was not run
    rule: Callable[[Interval], Verdict] = below_zero
    measure: str = ""  # the contrast's unit
    rows: Sequence[pd.DataFrame] = ()  # from `Study.table`: those that the contrast rests on
    is_log_ratio: bool = False  # then it is judged and shown as a change in percent
    family: str = ""  # the intervals of one family are widened together
    draws: int = 0  # the seeds behind an Interval
    paper: str = OURS
    section: str = ""
    published: str = ""  # what the paper shows for it
    note: str = ""
    decimals: int = 2
    gate: str = OPEN  # or else what the models had not learned
    blind: str = ""  # why the experiment might miss a gain; it shuts the gate unless this one holds


def judge(claims: Sequence[Claim], scale: str) -> pd.DataFrame:
    """A row of `claims.csv` for each, and last the `jobs` that it rests on."""
    corrected: dict[Claim, Interval] = {}
    for family in {claim.family for claim in claims} - {""}:
        members = [c for c in claims if c.family == family and c.contrast is not None]
        if len(members) > 1:
            corrected.update(zip(members, screened([c.contrast for c in members]), strict=True))
    return pd.DataFrame(_row(claim, corrected.get(claim), scale) for claim in claims)


def sources_of(rows: pd.DataFrame) -> str:
    """Such as `stored`, `fresh`, or `stored and fresh`."""
    return " and ".join(sorted(set(rows.source), reverse=True))


def _row(claim: Claim, found: Interval | None, scale: str) -> dict[str, Any]:
    row: dict[str, Any] = {"paper": claim.paper, "section": claim.section, "claim": claim.text}
    row |= {"published": claim.published, **dict.fromkeys(("ours", "low", "high"), math.nan)}
    row |= {"verdict": "not run", "measure": "", "source": "", "scale": "", "seeds": 0}
    row |= {"note": claim.note, "gate": "not run", "interval": "", "jobs": ""}
    if claim.contrast is None:
        return row
    row["interval"] = CORRECTED if found else UNCORRECTED
    is_given = isinstance(claim.contrast, Interval)
    found = found or (claim.contrast if is_given else t_interval(claim.contrast))
    found = as_percent(found) if claim.is_log_ratio else found
    ours, low, high = (round(value, claim.decimals) + 0.0 for value in found)
    rows = pd.concat(claim.rows) if claim.rows else pd.DataFrame({"source": ["fresh"], "job": ""})
    row |= {"ours": ours, "low": low, "high": high, "verdict": claim.rule(found)}
    row |= {"measure": claim.measure, "source": sources_of(rows), "scale": scale}
    reasons = [] if claim.gate == OPEN else [claim.gate]
    if claim.blind and row["verdict"] != "holds":
        reasons.append(claim.blind)
    row["gate"] = "; ".join(reasons) or OPEN
    seeds = claim.draws if is_given else len(claim.contrast)
    return row | {"seeds": seeds, "jobs": " ".join(rows.job.unique())}
