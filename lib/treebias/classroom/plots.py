"""What a probed model says. The numbers stand in the plot, since they vary between machines."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from treebias.show.figures import (
    ARM_COLOURS,
    DIRECTION_COLOURS,
    GREY,
    name_rows,
    new_figure,
    palette,
)


def next_id(ids: Sequence[int], chances: Mapping[int, float]) -> Figure:
    """The chance of each id that was seen, and of the average other one."""
    rows = {str(i): 100 * chances[i] for i in ids}
    others = [chance for i, chance in chances.items() if i not in ids]
    if others:
        rows["any one other id"] = 100 * sum(others) / len(others)
    figure, (axes,) = new_figure(1, height=0.9 + 0.36 * len(rows))
    colours = [ARM_COLOURS["constituency"]] * len(set(ids)) + [GREY]
    axes.bar_label(axes.barh(range(len(rows)), [*rows.values()], color=colours), fmt=" %.2f%%")
    name_rows(axes, list(rows))
    axes.set(xlabel="chance of coming next, %")
    axes.margins(x=0.12)
    return figure


def by_model(values: Mapping[str, Mapping[str, float]], measure: str) -> Figure:
    """A panel for each model, with a bar for each text."""
    texts = list(next(iter(values.values())))
    figure, panels = new_figure(len(values), 1.2 + 0.36 * len(texts), sharex=True, sharey=True)
    colours = palette(values) | DIRECTION_COLOURS
    for axes, (model, own) in zip(panels, values.items(), strict=True):
        bars = axes.barh(range(len(texts)), [own[text] for text in texts], color=colours[model])
        axes.bar_label(bars, fmt=" %.1f")
        name_rows(axes, texts)
        axes.set(title=model, xlabel=measure)
        axes.margins(x=0.2)
    return figure
