"""A model small enough to learn its nearer brackets while a class waits."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from treebias.pretraining.grid import Grid
from treebias.show.figures import new_figure
from treebias.study.scales import get_scale

_SMALL = {"layers": 4, "width": 48, "mlp": 2, "context": 24, "structure_vocabulary": 12}
_ARM = "constituency"


def learn_brackets(steps: int, seed: int = 0) -> pd.DataFrame:
    """Pretrain it now. Gives the percent of closing tokens right, by step and by distance."""
    from treebias.pretraining.structure import TokenStream
    from treebias.pretraining.work import HeldOut
    from treebias.training.decoder import new_model
    from treebias.training.loop import train

    scale = get_scale("laptop").changed(**_SMALL, structure_steps=steps, evaluations=20)
    grid, sizes = Grid(scale, [_ARM]), (scale.context, scale.structure_vocabulary)
    held_out, shares = HeldOut(grid.structure(_ARM), "validation", *sizes, tokens=8000), []

    def validate(model: Any) -> float:
        rows = held_out.closing(model)
        shares.append({own["distance"]: 100 * own["correct"] / own["tokens"] for own in rows})  # type: ignore[operator]
        return held_out.loss(model)

    model = new_model(grid.architecture, sizes[1], seed, initialisation="mimetic")
    batches = TokenStream(grid.structure(_ARM), scale.structure_batch, *sizes, seed)
    curve = train(model, batches, grid.pretraining, validate, seed=seed)
    return pd.DataFrame(shares, list(curve))


def plot_learning(shares: pd.DataFrame) -> Figure:
    """A panel for each of the four nearest distances."""
    figure, panels = new_figure(4, 2.6, sharey=True)
    for axes, low in zip(panels, (1, 2, 4, 8), strict=True):
        axes.plot(shares[low])
        axes.set(title=f"distance {low}" + f"-{2 * low - 1}" * (low > 1), xlabel="step")
    panels[0].set(ylabel="closing tokens right, %", ylim=(0, 103))
    return figure
