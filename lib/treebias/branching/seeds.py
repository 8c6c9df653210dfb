"""Trained models over seeds: their gap, how many seeds it needs, and whether they learned."""

import math

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from treebias.core.brackets import Floats
from treebias.engine.study import gates
from treebias.engine.study.claims import Interval, crossed_interval

POWER, MARGIN = 0.8, 1.0  # "no bias" is a gap within this many points of zero
_MOST_SEEDS = 1000


def gap_over_seeds(rows: pd.DataFrame) -> Interval:
    """Of one method's rows in the table `extraction`."""
    mean, low, high = crossed_interval(_by_block(rows))
    gap = float(rows.gap.mean())  # which has more digits
    return Interval(gap, gap + low - mean, gap + high - mean)


def seeds_needed(rows: pd.DataFrame, effect: float) -> dict[str, float]:
    """For a verdict four times in five, if the true gap is `effect`. With 0, that of "no bias".

    More seeds do not shrink the error that comes from the sentences, so no number may be enough.
    """
    table = _by_block(rows)
    seeds, blocks = table.shape
    by_seed = table.mean(axis=1).var(ddof=1)
    rest = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
    noise = np.square(rest).sum() / (seeds - 1) / blocks**2
    by_sentence = max(0.0, table.mean(axis=0).var() / blocks - noise / seeds)

    n = np.arange(2, _MOST_SEEDS + 1)
    error = np.sqrt(by_seed / n + by_sentence) + 1e-9
    half = stdtrit(n - 1, 0.975) * np.sqrt((by_seed + 2 * noise) / n + by_sentence)  # as resampled
    power = stdtr(n - 1, ((abs(effect) or MARGIN) - half) / error)
    enough = n[(power if effect else 2 * power - 1) >= POWER]
    spreads = {"by seed": math.sqrt(by_seed), "by sentences": math.sqrt(by_sentence)}
    return spreads | {"seeds needed": float(enough[0]) if len(enough) else math.inf}


def gate(curves: pd.DataFrame, model: str, is_masked: bool) -> str:
    """Both twins must beat a bigram. A masked model sees two sides, so it must halve that."""
    if "bigram" not in curves or curves.bigram.isna().any():
        return gates.gate(gates.Requirement(False, f"{model} was not held to a bigram"))
    logs = np.log(curves.groupby(["direction", "seed"])[["perplexity", "bigram"]].min())
    worst = math.exp((logs.perplexity - logs.bigram).groupby("direction").mean().max())
    if is_masked:
        failure = f"{model} has not reached half of a bigram's perplexity"
        return gates.gate(gates.Requirement(worst <= 0.5, failure))
    return gates.gate(gates.beats_bigram(model, worst, bigram_perplexity=1))


def _by_block(rows: pd.DataFrame) -> Floats:
    """(seeds, blocks of sentences). A job that gives no `blocks` counts its sentences as one."""
    has_blocks = "blocks" in rows and rows.blocks.notna().all()
    return np.array([str(own).split() for own in (rows.blocks if has_blocks else rows.gap)], float)
