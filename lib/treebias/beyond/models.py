"""The models behind a question, as a figure and as a table."""

from collections.abc import Iterable

import pandas as pd
from matplotlib.figure import Figure

from treebias.pretraining.comparison import Comparison
from treebias.show.figures import ARM_COLOURS, plot_intervals
from treebias.study.study import Study

_CONTROL = "#7B5EA7"  # any language that is not one of the paper's


def plot_models(study: Study) -> Figure:
    """Each model's test perplexity and seeds, beside the level of no pretraining."""
    means, seeds = Comparison(study).summary(), study.table("perplexity", split="test")
    colours = {run: ARM_COLOURS.get(run.partition(",")[0], _CONTROL) for run in study.conditions}
    level = means.set_index("condition").perplexity.get("none")
    label = "test perplexity (lower is better)"
    return plot_intervals(
        means, "condition", "perplexity", label, seeds=seeds, level=level, colours=colours
    )


def models_table(studies: Iterable[Study]) -> pd.DataFrame:
    """Each model of these studies once: its test perplexity, and the far pairs that it closed."""
    tables = []
    for models in map(Comparison, studies):
        far = models.closed()["all beyond 1"].rename("far pairs closed %")
        tables.append(models.summary().join(far, on="condition"))
    table = pd.concat(tables).drop_duplicates("condition")
    return table.rename(columns={"condition": "model"}).round(1)
