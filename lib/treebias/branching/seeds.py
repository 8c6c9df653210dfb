"""Judging trained models over seeds: their gap, the seeds that it needs, and what they learned."""

import math

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from treebias.core.brackets import Floats
from treebias.core.scoring import ratio
from treebias.engine.study import gates
from treebias.engine.study.claims import Interval, crossed_interval

BLOCKS = 40  # of neighbouring test sentences, which are resampled together with the seeds
POWER = 0.8  # the chance of a verdict that an experiment should have
MARGIN = 1.0  # "no bias" is a gap within this many points of zero
_MOST_SEEDS = 1000


def gap_by_block(original: Floats, reversed_: Floats) -> Floats:
    """Give the gap of each block of sentences, scaled so that their mean is the whole gap.

    The inputs are F1's (2, sentences) terms on L and on L′.
    """
    sentences = original.shape[1]
    blocks = min(BLOCKS, sentences)
    block_starts = np.arange(blocks) * sentences // blocks

    def f1_by_block(numerators: Floats, denominators: Floats) -> Floats:
        f1 = ratio(numerators.sum(), denominators.sum())
        # F1 is a ratio, and this is how far each sentence moves it, to the first order.
        influence = (numerators - f1 * denominators) / max(1, denominators.sum())
        influence_by_block: Floats = np.add.reduceat(influence, block_starts)
        return f1 + blocks * influence_by_block

    return f1_by_block(*original) - f1_by_block(*reversed_)


def gap_over_seeds(rows: pd.DataFrame) -> Interval:
    """Give the mean gap and its interval, from one method's rows in the table `extraction`."""
    mean, low, high = crossed_interval(_by_block(rows))
    gap = float(rows.gap.mean())  # this has more digits than the mean of the blocks
    return Interval(gap, gap + low - mean, gap + high - mean)


def seeds_needed(rows: pd.DataFrame, effect: float) -> dict[str, float]:
    """Estimate how many seeds give a verdict four times in five, if the true gap is `effect`.

    With an effect of 0, the verdict is that of "no bias". More seeds do not shrink the error that
    comes from the sentences, so it may be that no number is enough.
    """
    gaps = _by_block(rows)
    seeds, blocks = gaps.shape
    seed_variance = gaps.mean(axis=1).var(ddof=1)
    residuals = gaps - gaps.mean(axis=0) - gaps.mean(axis=1, keepdims=True) + gaps.mean()
    noise = np.square(residuals).sum() / (seeds - 1) / blocks**2
    sentence_variance = max(0.0, gaps.mean(axis=0).var() / blocks - noise / seeds)

    counts = np.arange(2, _MOST_SEEDS + 1)
    true_error = np.sqrt(seed_variance / counts + sentence_variance) + 1e-9
    resampled_error = np.sqrt((seed_variance + 2 * noise) / counts + sentence_variance)
    half_width = stdtrit(counts - 1, 0.975) * resampled_error
    if effect:
        power = stdtr(counts - 1, (abs(effect) - half_width) / true_error)
    else:  # both ends of the interval must lie within the margin
        power = 2 * stdtr(counts - 1, (MARGIN - half_width) / true_error) - 1
    enough = counts[power >= POWER]
    return {
        "by seed": math.sqrt(seed_variance),
        "by sentences": math.sqrt(sentence_variance),
        "seeds needed": float(enough[0]) if len(enough) else math.inf,
    }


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
    """Give the gaps as (seeds, blocks of sentences). Rows without `blocks` have a single block."""
    has_blocks = "blocks" in rows and rows.blocks.notna().all()
    cells = rows.blocks if has_blocks else rows.gap
    return np.array([str(cell).split() for cell in cells], float)
