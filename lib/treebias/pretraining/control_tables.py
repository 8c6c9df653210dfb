"""The tables of the controls."""

from collections.abc import Sequence

import pandas as pd

from treebias.pretraining.controls import Controls
from treebias.pretraining.grid import NO_PRETRAINING, Grid
from treebias.pretraining.questions import models_of
from treebias.pretraining.tables import shape_statistics
from treebias.study.claims import geometric_interval, t_interval


def languages(grid: Grid, arms: Sequence[str]) -> pd.DataFrame:
    """What each arm's shapes are like. A generator has no end of distinct ones."""
    table = shape_statistics({arm: grid.shapes(arm) for arm in arms}).drop(columns="tokens")
    table["distinct shapes"] = [
        len({shape.tobytes() for shape in grid.shapes(arm)}) if grid.epochs(arm) else "all"
        for arm in arms
    ]
    return table


def models(controls: Controls) -> pd.DataFrame:
    """Every model of every question, once."""
    rows = [
        (str(run), *geometric_interval(controls.test_perplexity(run)), controls.far_accuracy(run))
        for run in models_of(controls.questions.values())
    ]
    columns = ["model", "perplexity", "low", "high", "far pairs closed %"]
    return pd.DataFrame(rows, columns=columns).round(1)


def saved_tokens(controls: Controls) -> pd.DataFrame:
    """In thousands, beside the tokens of structure that bought them."""
    spent = controls.grid.structure_tokens
    rows = [
        (run.arm, spent, *t_interval(controls.saved_tokens(run.arm)))
        for run in controls.questions["tokens"].runs
        if run.arm != NO_PRETRAINING
    ]
    table = pd.DataFrame(rows, columns=["arm", "structure spent", "text saved", "low", "high"])
    return (table.set_index("arm") / 1000).round().astype("Int64").reset_index()
