"""The figures that several pretraining notebooks share."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike

from treebias.pretraining.comparison import Comparison
from treebias.pretraining.shapes import Shapes
from treebias.pretraining.statistics import crossings, depths, distance_bin, distances, in_blocks
from treebias.show.figures import GREY, PLAIN, log_ticks, name_rows, new_figure, palette
from treebias.study.claims import geometric_interval, t_interval


class ShapeStatistics:
    """Depth, pair distance and crossings of named lists of shapes, as a `table` or a `plot`.

    With a `context`, only pairs that open and close within one block of that length count.
    """

    def __init__(
        self, shapes: Mapping[str, Shapes | Iterable[ArrayLike]], context: int | None = None
    ) -> None:
        whole = {n: own if isinstance(own, Shapes) else Shapes.of(own) for n, own in shapes.items()}
        self.shapes = {n: in_blocks(own, context) if context else own for n, own in whole.items()}

    def table(self) -> pd.DataFrame:
        rows = []
        for name, shapes in self.shapes.items():
            depth, distance = depths(shapes), distances(shapes)
            pairs = distance[distance > 0]
            rows.append(
                {
                    "shapes": name,
                    "tokens": shapes.tokens,
                    "mean depth": depth.mean(),
                    "deepest": depth.max(),
                    "mean distance": pairs.mean() if len(pairs) else math.nan,
                    "adjacent pairs %": 100 * np.mean(pairs == 1) if len(pairs) else math.nan,
                    "with a crossing %": 100 * np.mean(crossings(shapes) > 0),
                }
            )
        return pd.DataFrame(rows).round(1)

    def plot(self) -> Figure:
        figure, (left, right) = new_figure(2)
        for name, colour in palette(self.shapes).items():
            depth, distance = depths(self.shapes[name]), distances(self.shapes[name])
            left.plot(np.bincount(depth) / len(depth), color=colour, label=name)
            if distance.any():
                sns.ecdfplot(x=distance[distance > 0], color=colour, ax=right)
        left.set(title="How deep is a token?", xlabel="pairs around it", ylabel="share of tokens")
        left.set(xlim=(0, None), ylim=(0, None))
        left.xaxis.set_major_locator(MaxNLocator(integer=True))
        right.set(title="How long is a pair?", xlabel="distance in tokens")
        right.set_xscale("log", base=2)
        right.set(ylabel="share of pairs up to that length", xlim=(0.9, None), ylim=(0, 1.02))
        right.xaxis.set_major_formatter(PLAIN)
        for axes in (left, right):
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        left.legend(handles=left.lines, frameon=False)  # or a name such as _mine would be left out
        return figure


def figure_4(comparison: Comparison) -> Figure:
    """Ju et al.'s Figure 4: validation curves beside test perplexity, with each seed as a dot."""
    figure, (left, right) = new_figure(2, height=4.0, width_ratios=[3, 2])
    rows, colours = comparison.perplexity, palette(comparison.arms)
    # Step 0 is left out: an untrained model's perplexity would flatten all the rest.
    curves = rows[(rows.split == "validation") & (rows.step > 0)]
    _curves(left, curves, "step", "perplexity", colours, geometric_interval)
    left.set(title="Validation text", xlabel="finetuning step", ylabel="perplexity", yscale="log")
    log_ticks(left.yaxis, (1, 1.5, 2, 3, 4, 6, 8))
    marks = [Line2D([], [], color=colour, lw=2.5, label=arm) for arm, colour in colours.items()]
    left.legend(handles=marks, title="pretraining", frameon=False, ncols=2)

    for y, (arm, mean, low, high) in enumerate(comparison.summary().itertuples(index=False)):
        mark_seeds(right, y, comparison.test_perplexity(arm), (mean, low, high), colours[arm])
    if comparison.study.judged_on_stored:
        fresh = comparison.study.rerun("perplexity").query("split == 'test'")
        places = fresh.condition.map(comparison.arms.index) + 0.25
        right.scatter(fresh.perplexity, places, 36, "black", marker="x", lw=1, label="fresh seed")
        right.legend(loc="center right")  # framed, or its mark would pass for a result
    right.set(title="Test text, after the last step", xlabel="perplexity")
    right.margins(x=0.1)
    name_rows(right, comparison.arms)
    return figure


def plot_closing(comparison: Comparison) -> Figure:
    """Closing tokens right by distance, for each arm with pairs, beside copying the last token."""
    rows = comparison.closing
    bins = sorted(set(rows.distance))
    rows = rows.assign(
        place=rows.distance.map(bins.index),
        model=rows.correct / rows.tokens,
        copying=rows.copied / rows.tokens,
    )
    colours = palette(rows.condition)
    dashed: dict[str, Any] = {"color": GREY, "ls": "--", "lw": 1.2}
    figure, panels = new_figure(len(colours), height=3.1, sharey=True)
    for axes, arm in zip(panels, colours, strict=True):
        own = rows[rows.condition == arm]
        _curves(axes, own, "place", "model", colours, t_interval)
        axes.plot(own.groupby("place").copying.mean(), **dashed)
        axes.set(title=arm, xlabel="pair distance", ylabel="closing tokens right")
        axes.set_ylim(-0.04, 1.04)
        axes.set_xticks(range(len(bins)), map(distance_bin, bins), rotation=90)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    copying = Line2D([], [], label="copying the\nlast token", **dashed)
    panels[-1].legend(handles=[copying], frameon=False, loc="best", fontsize="small")
    return figure


def mark_seeds(axes: Any, y: int, seeds: Any, interval: Iterable[float], colour: str) -> None:
    """A mean on the bar of its interval, above a small dot for each seed."""
    mean, low, high = interval
    axes.plot([low, high], [y, y], color=colour, lw=2.5)
    axes.plot(mean, y, "o", color=colour, markersize=7)
    axes.scatter(seeds, [y + 0.25] * len(seeds), s=16, color=colour, alpha=0.5, lw=0)


def _curves(
    axes: Any, rows: pd.DataFrame, x: str, y: str, colours: dict[str, str], interval: Any
) -> None:
    """Means over seeds, in bands of their 95% intervals."""
    sns.lineplot(
        rows,
        x=x,
        y=y,
        hue="condition",
        palette=colours,
        estimator=lambda values: interval(values).mean,
        errorbar=lambda values: interval(values)[1:],
        err_kws={"alpha": 0.15, "lw": 0},
        legend=False,
        marker="o",
        markersize=4,
        ax=axes,
    )
