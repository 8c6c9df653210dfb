"""The figures of a `Comparison`, and the table of shapes that several notebooks share."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from treebias.core.shapes import Shapes, distances
from treebias.engine.study.claims import geometric_interval, percent_change
from treebias.pretraining.statistics import crossings, depths, in_blocks
from treebias.show.figures import (
    ARM_COLOURS,
    GREY,
    SIGNED,
    log_ticks,
    new_figure,
    palette,
    plot_intervals,
)

_CONTROL = "#7B5EA7"  # any language that is not one of the paper's


def shape_statistics(named: Mapping[str, Shapes], context: int | None = None) -> pd.DataFrame:
    """Depth, pair distance and crossings. With a `context`, of the pairs within one block."""
    rows = []
    for name, whole in named.items():
        shapes = in_blocks(whole, context) if context else whole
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


def figure_4(comparison: Any) -> Figure:
    """Ju et al.'s Figure 4: each arm's validation curve beside the first's; then the test."""
    rows, colours = comparison.perplexity, palette(comparison.arms)
    first, others = comparison.arms[0], comparison.arms[1:] or comparison.arms
    across = math.ceil(len(others) / (down := math.ceil(len(others) / 6)))
    heights = [2.1] * down + [0.8 + 0.3 * len(comparison.arms)]
    figure, _ = new_figure(height=sum(heights))
    figure.clear()
    grid, panels = figure.add_gridspec(down + 1, across, height_ratios=heights), list[Any]()
    curves = rows.query("split == 'validation' and step > 0")  # step 0 would flatten all the rest
    means = curves.groupby(["condition", "step"]).perplexity.agg(
        lambda own: geometric_interval(own).mean
    )
    ngrams = comparison.yardsticks("validation")
    for place, arm in enumerate(others):
        axes = figure.add_subplot(grid[divmod(place, across)], sharey=next(iter(panels), None))
        panels.append(axes)
        axes.plot(means[arm], color=colours[arm], lw=2)
        (baseline,) = axes.plot(means[first], color=colours[first], lw=1)
        for own in ngrams[ngrams.tokens == ngrams.tokens.min()].itertuples():
            axes.axhline(own.perplexity, color=GREY, ls=":", lw=1)
            at = axes.get_yaxis_transform()
            axes.text(
                0.03,
                own.perplexity,
                own.model * (not place),
                transform=at,
                va="top" if own.model == "bigram" else "bottom",  # clear of the falling curves
                color=GREY,
                size="small",
            )
        axes.set(title=textwrap.fill(arm, 96 // across), xlabel="finetuning step", yscale="log")
        axes.set_ylabel("validation perplexity" * (not place % across))
        axes.tick_params(labelleft=not place % across)
        log_ticks(axes.yaxis, (1, 1.5, 2, 3, 4, 5, 7))
    panels[-1].legend([baseline], [first], frameon=False, handlelength=1)

    right = figure.add_subplot(grid[-1, :])
    means, seeds = comparison.summary(), rows.query("split == 'test'")
    names = "condition", "perplexity", "perplexity"
    plot_intervals(means, *names, seeds=seeds, level=None, colours=colours, on=right)
    if comparison.study.judged_on_stored:
        fresh = comparison.study.rerun("perplexity").query("split == 'test'")
        places = fresh.condition.map(comparison.arms.index) + 0.25
        right.scatter(fresh.perplexity, places, 36, "black", marker="x", lw=1, label="fresh seed")
        right.legend(loc="best")  # framed, or its mark would pass for a result
    right.set(xlabel=f"test {_beside_ngrams(comparison)}", xmargin=0.1)
    return figure


def plot_models(comparison: Any) -> Figure:
    """Each model's test perplexity and seeds, with a line at that of no pretraining."""
    means, seeds = comparison.summary(), comparison.study.table("perplexity", split="test")
    colours = {run: _colour(run) for run in comparison.arms}
    names = "condition", "perplexity", f"test {_beside_ngrams(comparison)}"
    level = means.set_index("condition").perplexity.get("none")
    return plot_intervals(means, *names, seeds=seeds, level=level, colours=colours)


def plot_leads(comparison: Any, pairs: Sequence[tuple[str, str]]) -> Figure:
    """A panel for each pair: how far the first run lies above the second, as finetuning goes on."""
    rows = comparison.perplexity.query("split == 'validation' and step > 0")
    curves = rows.pivot(index=["step", "seed"], columns="condition", values="perplexity")
    figure, panels = new_figure(len(pairs), height=3, sharey=True)
    for axes, (run, baseline) in zip(panels, pairs, strict=True):
        by_step = curves[[run, baseline]].dropna().groupby("step")
        steps, arm = list(by_step.groups), run.partition(",")[0]
        mean, low, high = np.transpose([percent_change(s[run], s[baseline]) for _, s in by_step])
        axes.fill_between(steps, low, high, color=_colour(run), alpha=0.2, lw=0)
        axes.plot(steps, mean, color=_colour(run), lw=2)
        axes.axhline(0, color="black", lw=1)
        axes.set(title=arm, xlabel="finetuning step")
    panels[0].set_ylabel("change in perplexity, %")
    panels[0].yaxis.set_major_formatter(SIGNED)
    return figure


def plot_differences(differences: pd.DataFrame) -> Figure:
    """The rows of `Comparison.differences`, each in its first arm's colour."""
    pairs, arms = differences.condition + " against " + differences.against, differences.condition
    colours = dict(zip(pairs, arms.map(palette(arms)), strict=True))
    label = "change in test perplexity, % (left of zero: the first arm is better)"
    table = differences.assign(pair=pairs)
    return plot_intervals(table, "pair", "change %", label, colours=colours)


def _colour(run: str) -> str:
    return ARM_COLOURS.get(run.partition(",")[0], _CONTROL)


def _beside_ngrams(comparison: Any) -> str:
    """They lie far off, and on the axis they would crowd the arms together."""
    ngrams = comparison.yardsticks()
    read = ngrams[ngrams.tokens == ngrams.tokens.min()]
    named = ", ".join(f"{own.model} {own.perplexity:.1f}" for own in read.itertuples())
    return f"perplexity ({named})"
