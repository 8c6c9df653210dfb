"""The small, rounded tables of the pretraining notebooks."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from treebias.pretraining.comparison import Comparison
from treebias.pretraining.shapes import Shapes
from treebias.pretraining.statistics import crossings, depths, distances


def shape_statistics(shapes: Mapping[str, Shapes]) -> pd.DataFrame:
    rows = []
    for name, part in shapes.items():
        depth, distance, crossed = depths(part), distances(part), crossings(part)
        pairs = distance[distance > 0]
        rows.append(
            {
                "shapes": name,
                "tokens": part.tokens,
                "mean depth": round(depth.mean(), 1),
                "deepest": depth.max(),
                "mean distance": round(pairs.mean(), 1) if len(pairs) else math.nan,
                "adjacent pairs %": round(100 * np.mean(pairs == 1), 1) if len(pairs) else math.nan,
                "with a crossing %": round(100 * np.mean(crossed > 0), 1),
            }
        )
    return pd.DataFrame(rows)


def perplexity(comparison: Comparison) -> pd.DataFrame:
    """The summary, with every seed's own figure beside it."""
    table = comparison.summary()
    by_seed = [comparison.test_perplexity(arm) for arm in comparison.arms]
    table[[f"seed {seed}" for seed in comparison.seeds]] = by_seed
    return table.round(1)


def curves(comparison: Comparison) -> pd.DataFrame:
    """The geometric means behind Figure 4's curves."""
    rows = comparison.perplexity.query("split == 'validation'")
    logs = rows.assign(log=np.log(rows.perplexity)).groupby(["step", "condition"]).log.mean()
    table = logs.unstack()[comparison.arms].map(math.exp).round(1)
    return table.rename_axis(columns=None).reset_index()


def structure(comparison: Comparison) -> pd.DataFrame:
    """Per arm: passes over its shapes, and the test loss beside its bound, averaged over seeds."""
    test = comparison.structure.query("split == 'test'")
    table = test.groupby("condition", sort=False)[["loss", "bound"]].mean().round(2)
    epochs = [comparison.grid.epochs(arm) for arm in table.index]
    table.insert(0, "epochs", ["no repeats" if e is None else f"{e:.1f}" for e in epochs])
    return table.rename(columns={"bound": "lower bound"}).reset_index()


def closing(comparison: Comparison) -> pd.DataFrame:
    """Percent of closing tokens right by distance, pooled over seeds; last, all beyond 1."""
    rows = comparison.closing
    groups = {distance_bin(low): rows[rows.distance == low] for low in sorted(set(rows.distance))}
    groups["all beyond 1"] = rows[rows.distance > 1]
    table = []
    for arm in dict.fromkeys(rows.condition):
        own = {name: group[group.condition == arm] for name, group in groups.items()}
        for guess, column in (("model", "correct"), ("copying", "copied")):
            shares = {name: _percent(part, column) for name, part in own.items()}
            table.append({"condition": arm, "guess": guess, **shares})
    return pd.DataFrame(table)


def distance_bin(low: int) -> str:
    return "1" if low == 1 else f"{low}-{2 * low - 1}"


def _percent(rows: pd.DataFrame, column: str) -> float:
    return float(round(100 * rows[column].sum() / rows.tokens.sum(), 1)) if len(rows) else math.nan
