"""Our best evidence on Ju et al.'s question, which a page can show whatever its own scale."""

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.figure import Figure

from treebias.engine.study.study import Experiment, Study
from treebias.presets.scales import get_scale
from treebias.pretraining.answer import both_experiments, both_tables, opening_rows
from treebias.pretraining.arms import ARMS, NO_PRETRAINING, PRETRAINED_ON, arm_of
from treebias.pretraining.comparison import Comparison
from treebias.pretraining.grid import Grid
from treebias.pretraining.main_experiment import MAIN_ARMS, main_experiment
from treebias.show.figures import GREY, palette, plot_intervals


def stored_comparison(scale: str, arms: Sequence[str] = ARMS) -> Comparison | None:
    """Compare arms on all their stored seeds. If any is missing, give None and train nothing."""
    return _if_stored(both_experiments(Grid(get_scale(scale), arms)))


def stored_main_comparison() -> Comparison | None:
    """Compare the arms of the main experiment and its two baselines."""
    return _if_stored(main_experiment(Grid(get_scale("workstation"), MAIN_ARMS)))


def _if_stored(experiment: Experiment) -> Comparison | None:
    study = Study(experiment)
    if len(study.stored_seeds) < experiment.stored_seeds:
        return None
    return Comparison(study)


def stored_scores(comparison: Comparison) -> Study:
    """Give the stored scores of a comparison's models on the tasks of Table 1."""
    grid = Grid(get_scale(comparison.study.scale.name), comparison.arms)
    return Study(both_tables(comparison.study, grid), comparison.study)


def plot_gains(comparisons: Mapping[str, Comparison]) -> Figure:
    """Plot each arm against no pretraining, with a panel for each comparison under its title."""
    table = pd.concat(
        _gains(comparison).assign(title=title) for title, comparison in comparisons.items()
    )
    table["language"] = table.condition.map(PRETRAINED_ON)
    colours = dict(zip(table.language, table.condition.map(palette(table.condition)), strict=True))
    label = "change in perplexity, %\n(below zero: better than no pretraining)"
    figure = plot_intervals(table, "language", "ours", label, panel="title", colours=colours)
    figure.set_figheight(figure.get_figheight() + 0.5)

    figure.axes[0].set_ylabel("pretrained on")
    for axes, title in zip(figure.axes, comparisons, strict=True):
        shown = set(table.language[table.title == title])
        for row, language in enumerate(table.language.unique()):
            if language not in shown:
                axes.text(0, row, "  not run", color=GREY, va="center", size="small")
    return figure


def _gains(comparison: Comparison) -> pd.DataFrame:
    """Compare each arm with the best model without pretraining, just as the report does."""
    best_first = comparison.summary().sort_values("perplexity").condition
    baseline = next(arm for arm in best_first if arm_of(arm) == NO_PRETRAINING)
    pretrained = [arm for arm in comparison.arms if arm in PRETRAINED_ON]
    grid = Grid(get_scale(comparison.study.scale.name), [NO_PRETRAINING, *pretrained])
    rows = opening_rows(comparison.study, grid, baseline=baseline)
    return rows[rows.against == baseline]
