"""The figures of the pretraining notebooks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from treebias.pretraining.comparison import Comparison
from treebias.pretraining.shapes import Shapes
from treebias.pretraining.statistics import depths, distances
from treebias.pretraining.tables import distance_bin
from treebias.show.figures import (
    GREY,
    PLAIN,
    log_ticks,
    mark_interval,
    mark_level,
    mark_seeds,
    name_rows,
    new_figure,
    palette,
)
from treebias.study.claims import geometric_interval, t_interval


def shape_statistics(shapes: Mapping[str, Shapes]) -> Figure:
    figure, (left, right) = new_figure(2)
    for name, colour in palette(shapes).items():
        depth, distance = depths(shapes[name]), distances(shapes[name])
        share = np.bincount(depth) / len(depth)
        sns.lineplot(x=np.arange(len(share)), y=share, color=colour, label=name, ax=left)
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
    """Validation curves beside test perplexity, with each seed as a dot."""
    figure, (left, right) = new_figure(2, height=4.0, width_ratios=[3, 2])
    rows, colours = comparison.perplexity, palette(comparison.arms)
    # Step 0 is left out: an untrained model's perplexity would flatten all the rest.
    curves = rows[(rows.split == "validation") & (rows.step > 0)]
    _curves(left, curves, "perplexity", colours, geometric=True, marker="o", markersize=4)
    left.set(title="Validation text", xlabel="finetuning step", ylabel="perplexity", yscale="log")
    log_ticks(left.yaxis, (1, 1.5, 2, 3, 4, 6, 8))

    summary = comparison.summary().set_index("condition")
    fresh = comparison.fresh("perplexity") if comparison.study.judged_on_stored else rows[:0]
    for y, arm in enumerate(comparison.arms):
        mark_seeds(right, y, comparison.test_perplexity(arm), list(summary.loc[arm]), colours[arm])
        twin = fresh.perplexity[(fresh.condition == arm) & (fresh.split == "test")]
        right.scatter(twin, [y + 0.22] * len(twin), marker="x", s=36, color="black", lw=1)
    right.set(title="Test text, after the last step", xlabel="perplexity")
    right.margins(x=0.1)
    name_rows(right, comparison.arms)

    marks = [Line2D([], [], color=colour, lw=2.5, label=arm) for arm, colour in colours.items()]
    left.legend(handles=marks, title="pretraining", frameon=False, ncols=2)
    if len(fresh):
        cross = Line2D([], [], marker="x", color="black", ls="", label="fresh seed")
        right.legend(handles=[cross], loc="center right")  # framed, or it would pass for a dot
    return figure


def differences(table: pd.DataFrame) -> Figure:
    """`Comparison.differences` as intervals around zero."""
    figure, (axes,) = new_figure(1, height=1.1 + 0.33 * len(table))
    colours = palette(table.condition)
    for y, (arm, _, *interval) in enumerate(table.itertuples(index=False)):
        mark_interval(axes, y, interval, colours[arm])
    axes.axvline(0, color="black", lw=1)
    axes.set(xlabel="change in test perplexity (left of zero: the first arm is better)")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda v, _: f"{v:+g}%" if v else "0"))
    name_rows(axes, list(table.condition + " against " + table.against))
    return figure


def structure_loss(comparison: Comparison) -> Figure:
    """A panel for each arm: held-out loss during pretraining, above its lower bound."""
    rows = comparison.structure.query("split == 'validation'")
    colours = palette(rows.condition)
    figure, panels = new_figure(len(colours), height=2.9, sharey=True)
    for axes, arm in zip(panels, colours, strict=True):
        own = rows[rows.condition == arm]
        _curves(axes, own, "loss", colours)
        mark_level(axes, own.bound.iloc[0], "lower bound")
        axes.set(title=arm, xlabel="pretraining step", ylabel="held-out loss (nats)")
    panels[0].set_ylim(0, None)
    return figure


def closing_accuracy(comparison: Comparison) -> Figure:
    """A panel for each arm that has pairs: the model beside copying the last token."""
    rows = comparison.closing
    bins = sorted(set(rows.distance))
    rows = rows.assign(
        step=rows.distance.map(bins.index),
        model=rows.correct / rows.tokens,
        copying=rows.copied / rows.tokens,
    )
    colours = palette(rows.condition)
    figure, panels = new_figure(len(colours), height=3.1, sharey=True)
    for axes, arm in zip(panels, colours, strict=True):
        own = rows[rows.condition == arm]
        _curves(axes, own, "model", colours, marker="o", markersize=5)
        style = {"color": GREY, "ls": "--", "lw": 1.2, "errorbar": None}
        sns.lineplot(own, x="step", y="copying", ax=axes, **style)
        axes.set(
            title=arm, xlabel="pair distance", ylabel="closing tokens right", ylim=(-0.04, 1.04)
        )
        axes.set_xticks(range(len(bins)), [distance_bin(low) for low in bins], rotation=90)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    copying = Line2D([], [], color=GREY, ls="--", lw=1.2, label="copying the\nlast token")
    panels[-1].legend(handles=[copying], frameon=False, loc="best", fontsize="small")
    return figure


def one_model(
    arm: str,
    structure: Mapping[int, float],
    bound: float,
    text: Mapping[int, float],
    unigram: float,
) -> Figure:
    """The two validation curves of one model, each beside a loss to measure it by."""
    figure, (left, right) = new_figure(2, height=3.2)
    for axes, curve, title in (
        (left, structure, f"Pretraining on {arm}"),
        (right, text, "Finetuning on English"),
    ):
        sns.lineplot(
            x=list(curve), y=list(curve.values()), color=palette([arm])[arm], marker="o", ax=axes
        )
        axes.set(title=title, xlabel="step", ylabel="held-out loss (nats)")
        axes.margins(y=0.15)
    mark_level(left, bound, "lower bound")
    mark_level(right, unigram, "knowing only how common each piece is")
    return figure


def _curves(
    axes: Any,
    rows: pd.DataFrame,
    y: str,
    colours: dict[str, str],
    geometric: bool = False,
    **style: Any,
) -> None:
    """Means over seeds by step, in bands of their 95% t intervals."""
    interval = geometric_interval if geometric else t_interval
    sns.lineplot(
        rows,
        x="step",
        y=y,
        hue="condition",
        palette=colours,
        estimator=lambda values: interval(values).mean,
        errorbar=lambda values: interval(values)[1:],
        err_kws={"alpha": 0.15, "lw": 0},
        legend=False,
        ax=axes,
        **style,
    )
