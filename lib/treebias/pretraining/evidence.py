"""Our best evidence on Ju et al.'s question, which a page can show whatever its own scale."""

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.figure import Figure

from treebias.engine.study.study import Study
from treebias.presets.scales import get_scale
from treebias.pretraining.answer import both_tables
from treebias.pretraining.arms import ARMS, NO_PRETRAINING, PRETRAINED_ON, Run, arm_of
from treebias.pretraining.comparison import Comparison, compare
from treebias.pretraining.grid import Grid
from treebias.pretraining.main_experiment import FINISHED_ARMS, shorter_baseline
from treebias.show.figures import GREY, palette, plot_intervals


def stored_comparison(scale: str, arms: Sequence[str] = ARMS) -> Comparison | None:
    """Compare arms on all their stored seeds. If any is missing, give None and train nothing."""
    return _if_stored(Grid(get_scale(scale), arms), arms)


def stored_main_comparison() -> Comparison | None:
    """Compare the main experiment's finished arms with the better of its two baselines."""
    grid = Grid(get_scale("workstation"), FINISHED_ARMS)
    pretrained = [arm for arm in grid.arms if arm != NO_PRETRAINING]
    return _if_stored(grid, [shorter_baseline(grid), *pretrained])


def _if_stored(grid: Grid, runs: Sequence[Run | str]) -> Comparison | None:
    study = Study(compare(grid, runs))
    if len(study.stored_seeds) < grid.scale.stored_seeds:
        return None
    return Comparison(study)


def stored_scores(comparison: Comparison) -> Study:
    """Give the stored scores of a comparison's models on the tasks of Table 1."""
    grid = Grid(get_scale(comparison.study.scale.name), comparison.arms)
    return Study(both_tables(comparison.study, grid), comparison.study)


def plot_gains(comparisons: Mapping[str, Comparison]) -> Figure:
    """Plot each arm against no pretraining, with a panel for each comparison under its title."""
    panels = []
    for title, comparison in comparisons.items():
        baseline = next(arm for arm in comparison.arms if arm_of(arm) == NO_PRETRAINING)
        pairs = [(arm, baseline) for arm in comparison.arms if arm in PRETRAINED_ON]
        panels.append(comparison.differences(pairs).assign(title=title))
    table = pd.concat(panels)
    table["language"] = table.condition.map(PRETRAINED_ON)
    colours = dict(zip(table.language, table.condition.map(palette(table.condition)), strict=True))
    label = "change in perplexity, %\n(below zero: better than no pretraining)"
    figure = plot_intervals(table, "language", "change %", label, panel="title", colours=colours)
    figure.set_figheight(figure.get_figheight() + 0.5)

    figure.axes[0].set_ylabel("pretrained on")
    for axes, title in zip(figure.axes, comparisons, strict=True):
        shown = set(table.language[table.title == title])
        for row, language in enumerate(table.language.unique()):
            if language not in shown:
                axes.text(0, row, "  not run", color=GREY, va="center", size="small")
    return figure
