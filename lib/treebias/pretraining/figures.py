"""The figures of a `Comparison`, and the table of shapes that several notebooks share."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from treebias.core.shapes import Shapes, distances
from treebias.engine.study.claims import geometric_interval, percent_change
from treebias.pretraining.arms import arm_of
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

_CONTROL_COLOUR = "#7B5EA7"  # of any language that is not one of the paper's
_PANELS_ACROSS = 6  # at most
_CURVES = "split == 'validation' and step > 0"  # step 0 would flatten all the rest


def shape_statistics(named: Mapping[str, Shapes], context: int | None = None) -> pd.DataFrame:
    """Measure depth, pair distance and crossings. With a `context`, blocks cut the pairs."""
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
    """Draw Ju et al.'s Figure 4, with a panel for each arm's validation curve beside the first's.

    Below those panels, one more shows the test perplexities.
    """
    colours, first_arm = palette(comparison.arms), comparison.arms[0]
    other_arms = comparison.arms[1:] or [first_arm]
    down = math.ceil(len(other_arms) / _PANELS_ACROSS)
    across = math.ceil(len(other_arms) / down)
    heights = [2.1] * down + [0.8 + 0.3 * len(comparison.arms)]
    figure, _ = new_figure(height=sum(heights))
    figure.clear()
    layout = figure.add_gridspec(down + 1, across, height_ratios=heights)

    by_step = comparison.perplexity.query(_CURVES).groupby(["condition", "step"]).perplexity
    curves = by_step.agg(lambda perplexities: geometric_interval(perplexities).mean)
    ngrams = _ngrams_on_same_tokens(comparison, "validation")
    panels: list[Axes] = []
    for place, arm in enumerate(other_arms):
        row, column = divmod(place, across)
        axes = figure.add_subplot(layout[row, column], sharey=panels[0] if panels else None)
        panels.append(axes)
        axes.plot(curves[arm], color=colours[arm], lw=2)
        (baseline,) = axes.plot(curves[first_arm], color=colours[first_arm], lw=1)
        _draw_ngrams(axes, ngrams, with_names=place == 0)
        axes.set(title=textwrap.fill(arm, 96 // across), xlabel="finetuning step", yscale="log")
        if column == 0:
            axes.set_ylabel("validation perplexity")
        axes.tick_params(labelleft=column == 0)
        log_ticks(axes.yaxis, (1, 1.5, 2, 3, 4, 5, 7))
    panels[-1].legend([baseline], [first_arm], frameon=False, handlelength=1)

    _draw_test_perplexities(figure.add_subplot(layout[-1, :]), comparison, colours)
    return figure


def _draw_ngrams(axes: Axes, ngrams: pd.DataFrame, with_names: bool) -> None:
    for ngram in ngrams.itertuples():
        axes.axhline(ngram.perplexity, color=GREY, ls=":", lw=1)
        if with_names:
            axes.text(
                0.03,
                ngram.perplexity,
                ngram.model,
                transform=axes.get_yaxis_transform(),
                va="top" if ngram.model == "bigram" else "bottom",  # clear of the falling curves
                color=GREY,
                size="small",
            )


def _draw_test_perplexities(axes: Axes, comparison: Any, colours: Any) -> None:
    means, seeds = comparison.summary(), comparison.perplexity.query("split == 'test'")
    names = "condition", "perplexity", "perplexity"
    plot_intervals(means, *names, seeds=seeds, level=None, colours=colours, on=axes)
    if comparison.study.judged_on_stored:
        fresh = comparison.study.rerun("perplexity").query("split == 'test'")
        places = fresh.condition.map(comparison.arms.index) + 0.25
        axes.scatter(fresh.perplexity, places, 36, "black", marker="x", lw=1, label="fresh seed")
        axes.legend(loc="best")  # framed, or its mark would pass for a result
    axes.set(xlabel=_test_label(comparison), xmargin=0.1)


def plot_models(comparison: Any) -> Figure:
    """Plot each model's test perplexity and seeds, with a line at that of no pretraining."""
    means, seeds = comparison.summary(), comparison.study.table("perplexity", split="test")
    colours = {run: _colour(run) for run in comparison.arms}
    names = "condition", "perplexity", _test_label(comparison)
    level = means.set_index("condition").perplexity.get("none")
    return plot_intervals(means, *names, seeds=seeds, level=level, colours=colours)


def plot_leads(comparison: Any, pairs: Sequence[tuple[str, str]]) -> Figure:
    """Plot, for each pair, how far the first run lies above the second as finetuning goes on."""
    rows = comparison.perplexity.query(_CURVES)
    curves = rows.pivot(index=["step", "seed"], columns="condition", values="perplexity")
    figure, panels = new_figure(len(pairs), height=3, sharey=True)
    for axes, (run, baseline) in zip(panels, pairs, strict=True):
        by_step = curves[[run, baseline]].dropna().groupby("step")
        steps = list(by_step.groups)
        changes = [percent_change(seeds[run], seeds[baseline]) for _, seeds in by_step]
        mean, low, high = np.transpose(changes)
        axes.fill_between(steps, low, high, color=_colour(run), alpha=0.2, lw=0)
        axes.plot(steps, mean, color=_colour(run), lw=2)
        axes.axhline(0, color="black", lw=1)
        axes.set(title=arm_of(run), xlabel="finetuning step")
    panels[0].set_ylabel("change in perplexity, %")
    panels[0].yaxis.set_major_formatter(SIGNED)
    return figure


def plot_differences(differences: pd.DataFrame) -> Figure:
    """Plot the rows of `Comparison.differences`, each in the colour of its first arm."""
    arms = differences.condition
    pairs = arms + " against " + differences.against
    colours = dict(zip(pairs, arms.map(palette(arms)), strict=True))
    label = "change in test perplexity, % (left of zero: the first arm is better)"
    table = differences.assign(pair=pairs)
    return plot_intervals(table, "pair", "change %", label, colours=colours)


def _colour(run: str) -> str:
    return ARM_COLOURS.get(arm_of(run), _CONTROL_COLOUR)


def _ngrams_on_same_tokens(comparison: Any, split: str) -> pd.DataFrame:
    """Give the n-gram baselines that were fitted on just the tokens that the models read."""
    ngrams = comparison.yardsticks(split)
    return ngrams[ngrams.tokens == ngrams.tokens.min()]


def _test_label(comparison: Any) -> str:
    """Name the n-gram baselines in the axis label, since on the axis they would crowd the arms."""
    ngrams = _ngrams_on_same_tokens(comparison, "test").itertuples()
    baselines = ", ".join(f"{ngram.model} {ngram.perplexity:.1f}" for ngram in ngrams)
    return f"test perplexity ({baselines})"
