"""A model small enough to learn its nearer brackets while a class waits."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from treebias.presets.scales import get_scale
from treebias.pretraining.grid import Grid
from treebias.show.figures import new_figure

_SMALL = {"layers": 4, "width": 48, "mlp": 2, "context": 24, "structure_vocabulary": 12}
_ARM = "constituency"


def learn_brackets(steps: int, seed: int = 0) -> pd.DataFrame:
    """Pretrain it now. Gives the percent of closing tokens right, by step and by distance."""
    from treebias.core.decoder import new_model
    from treebias.engine.training import train_with_bar

    scale = get_scale("laptop").changed(**_SMALL, structure_steps=steps, evaluations=20)
    grid, sizes = Grid(scale, [_ARM]), (scale.context, scale.structure_vocabulary)
    held_out, shares = grid.structure(_ARM).held_out("validation", *sizes, tokens=8000), []

    def validate(model: Any) -> float:
        rows = held_out.closing(model)
        shares.append({own["distance"]: 100 * own["correct"] / own["tokens"] for own in rows})
        return held_out.loss(model)

    model = new_model(grid.architecture, sizes[1], seed, initialisation="mimetic")
    batches = grid.structure(_ARM).batches(scale.structure_batch, *sizes, seed)
    curve = train_with_bar(model, batches, grid.pretraining, validate, seed=seed)
    return pd.DataFrame(shares, list(curve))


def plot_learning(shares: pd.DataFrame) -> Figure:
    """A panel for each of the four nearest distances."""
    figure, panels = new_figure(4, 2.6, sharey=True)
    for axes, low in zip(panels, (1, 2, 4, 8), strict=True):
        axes.plot(shares[low])
        axes.set(title=f"distance {low}" + f"-{2 * low - 1}" * (low > 1), xlabel="step")
    panels[0].set(ylabel="closing tokens right, %", ylim=(0, 103))
    return figure
