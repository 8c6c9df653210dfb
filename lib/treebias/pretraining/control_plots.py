"""The figures of the controls."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from treebias.pretraining.controls import Controls
from treebias.pretraining.questions import NONE, Run
from treebias.pretraining.statistics import crossings
from treebias.show.figures import (
    ARM_COLOURS,
    GREY,
    log_ticks,
    mark_level,
    mark_seeds,
    name_rows,
    new_figure,
)
from treebias.study.claims import geometric_interval

_CONTROL = "#7B5EA7"  # any language that is not one of the paper's


def models(controls: Controls, name: str) -> Figure:
    """A row for each model of a question, beside the level of no pretraining."""
    runs = controls.questions[name].models
    figure, (axes,) = new_figure(1, height=0.9 + 0.44 * len(runs))
    for y, run in enumerate(runs):
        values = controls.test_perplexity(run)
        mark_seeds(axes, y, values, geometric_interval(values), _colour(run))
    if NONE in runs:
        axes.axvline(_mean(controls, NONE), color=GREY, ls="--", lw=1.2, zorder=1)
        for number in axes.texts:
            number.set_bbox({"color": "white", "pad": 0})
    axes.set(xlabel="test perplexity (lower is better)")
    axes.margins(x=0.06)
    name_rows(axes, list(map(str, runs)))
    return figure


def tokens(controls: Controls, name: str) -> Figure:
    """Whole runs without pretraining, and how far along them each pretrained arm would stand."""
    figure, (axes,) = new_figure(1, height=4.0)
    runs = controls.questions[name].runs
    plain = [run for run in runs if run.arm == NONE.arm]
    xs = [controls.text_tokens(run) for run in plain]
    _line(axes, controls, plain, xs, _colour(NONE), label="no pretraining")
    # Hollow and of unlike shapes, since some arms end on top of each other.
    for run, marker in zip((run for run in runs if run not in plain), cycle("osxD^")):
        x, y = controls.text_tokens(run), _mean(controls, run)
        axes.plot(x, y, marker, color=_colour(run), markersize=8, mfc="none", label=run.arm)
        if not np.isnan(saved := controls.saved_tokens(run.arm).mean()):
            axes.plot([x, x + saved], [y, y], color=_colour(run), lw=1.2)
    axes.set(xscale="log", yscale="log", xlabel="text tokens read", ylabel="test perplexity")
    axes.set_xticks(xs, [f"{x:,}" for x in xs])
    axes.set_xticks([], minor=True)
    log_ticks(axes.yaxis, (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8))
    axes.legend(frameon=False, ncols=2)
    return figure


def dial(controls: Controls, name: str) -> Figure:
    """Perplexity against the number of crossings."""
    figure, (axes,) = new_figure(1)
    runs = [run for run in controls.questions[name].runs if run != NONE]
    counts = [crossings(controls.grid.shapes(run.arm)).mean() for run in runs]
    xs = range(len(runs))
    _line(axes, controls, runs, xs, ARM_COLOURS["arc"])
    mark_level(axes, _mean(controls, NONE), "no pretraining")
    axes.set_xticks(xs, [f"{run}\n{count:.1f}" for count, run in zip(counts, runs, strict=True)])
    axes.set(
        xlabel="the arm, and its mean number of crossings in a sentence", ylabel="test perplexity"
    )
    axes.margins(x=0.08, y=0.12)
    return figure


def _line(
    axes: Any, controls: Controls, runs: list[Run], xs: Sequence[float], colour: str, **style: Any
) -> None:
    values = [controls.test_perplexity(run) for run in runs]
    mean, low, high = np.transpose([geometric_interval(own) for own in values])
    axes.plot(xs, mean, "o-", color=colour, **style)
    axes.fill_between(xs, low, high, color=colour, alpha=0.15, lw=0)
    axes.plot(xs, values, ".", color=colour, alpha=0.5, markersize=5)


def _mean(controls: Controls, run: Run) -> float:
    return geometric_interval(controls.test_perplexity(run)).mean


def _colour(run: Run) -> str:
    return ARM_COLOURS.get(run.arm, _CONTROL)
