"""The first lesson trains this model, which learns to close near brackets while a class waits."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from treebias.presets.scales import get_scale
from treebias.pretraining.grid import Grid
from treebias.show.figures import new_figure

_SMALL = {"layers": 4, "width": 48, "mlp": 2, "context": 24, "structure_vocabulary": 12}
_ARM = "constituency"


def learn_brackets(steps: int, seed: int = 0) -> pd.DataFrame:
    """Pretrain a tiny model, and give the percentage of closing tokens that it predicts rightly.

    The table has a row for each evaluated step, and a column for each range of distances.
    """
    from treebias.core.decoder import new_model
    from treebias.engine.training import train_with_bar

    scale = get_scale("laptop").changed(**_SMALL, structure_steps=steps, evaluations=20)
    context, vocabulary = scale.context, scale.structure_vocabulary
    grid = Grid(scale, [_ARM])
    structure = grid.structure(_ARM)
    held_out = structure.held_out("validation", context, vocabulary, tokens=8000)
    shares = []

    def validate(model: Any) -> float:
        rows = held_out.closing(model)
        shares.append({row["distance"]: 100 * row["correct"] / row["tokens"] for row in rows})
        return held_out.loss(model)

    model = new_model(grid.architecture, vocabulary, seed, initialisation="mimetic")
    batches = structure.batches(scale.structure_batch, context, vocabulary, seed)
    curve = train_with_bar(model, batches, grid.pretraining, validate, seed=seed)
    return pd.DataFrame(shares, index=list(curve))


def plot_learning(shares: pd.DataFrame) -> Figure:
    """Plot the table of `learn_brackets`, with a panel for each of the four nearest ranges."""
    ranges = {1: "1", 2: "2-3", 4: "4-7", 8: "8-15"}  # by the shortest distance in each
    figure, panels = new_figure(len(ranges), 2.6, sharey=True)
    for axes, (shortest, name) in zip(panels, ranges.items(), strict=True):
        axes.plot(shares[shortest])
        axes.set(title=f"distance {name}", xlabel="step")
    panels[0].set(ylabel="closing tokens right, %", ylim=(0, 103))
    return figure
