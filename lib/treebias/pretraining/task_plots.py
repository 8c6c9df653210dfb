"""The figures of BabyLM scores."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from treebias.pretraining.table_1 import PAPER_COLUMNS, Table1, as_published, published_ranges
from treebias.show.figures import GREY, mark_interval, name_rows, new_figure, palette
from treebias.study.claims import t_interval

_CHANCE = {"color": GREY, "ls": "--", "lw": 1.2}
_SHORTEST = {"color": GREY, "ls": ":", "lw": 1.6}
_BAND = {"color": "#DDDDDD", "lw": 0}


def table_1(table: Table1) -> Figure:
    """A panel for each column under `corrected`, with each seed as a small dot."""
    figure, panels = _panels(len(table.arms))
    colours = palette(table.arms)
    for axes, column in zip(panels, PAPER_COLUMNS, strict=True):
        name_rows(axes, list(table.arms))
        if not table.has(column):
            axes.text(0.5, 0.5, "not run", ha="center", color=GREY, transform=axes.transAxes)
            axes.set_xticks([])
            continue
        for y, (arm, scores) in enumerate(table.by_seed(column, "corrected").items()):
            axes.scatter(scores, [y + 0.28] * len(scores), s=9, color=colours[arm], alpha=0.5, lw=0)
            mark_interval(axes, y, t_interval(scores), colours[arm])
        levels = table.rows(column, "corrected")[["chance", "shortest"]].mean().dropna()
        for name, level in levels.items():
            axes.axvline(level, **(_CHANCE if name == "chance" else _SHORTEST))
    marks = [
        Line2D([], [], label=label, **style)  # type: ignore[arg-type]
        for label, style in (("chance", _CHANCE), ("always the shortest candidate", _SHORTEST))
    ]
    figure.legend(handles=marks, loc="outside lower center", ncols=2, frameon=False)
    return figure


def published() -> Figure:
    """The paper's five models in each column, over a band as wide as the range by luck."""
    scores, ranges = as_published(), published_ranges().set_index("column")
    figure, panels = _panels(len(scores))
    for axes, column in zip(panels, PAPER_COLUMNS, strict=True):
        own = ranges.loc[column]
        middle = (own.lowest + own.highest) / 2
        axes.axvspan(middle - own.luck / 2, middle + own.luck / 2, **_BAND)
        axes.axvline(own.chance, **_CHANCE)
        colours = list(palette(scores.index).values())
        axes.scatter(scores[column], range(len(scores)), color=colours, s=45, zorder=3)
        axes.margins(x=0.1)
        name_rows(axes, list(scores.index))
    marks = [
        Line2D([], [], label="chance", **_CHANCE),  # type: ignore[arg-type]
        Patch(label="as wide as the range that luck gives", **_BAND),  # type: ignore[arg-type]
    ]
    figure.legend(handles=marks, loc="outside lower center", ncols=2, frameon=False)
    return figure


def _panels(arms: int) -> tuple[Figure, list[Any]]:
    figure, panels = new_figure(4, height=1.9 + 0.55 * arms, rows=2, sharey=True)
    for axes, title in zip(panels, PAPER_COLUMNS.values(), strict=True):
        axes.set_title(title)
        axes.xaxis.set_major_locator(MaxNLocator(4))
    return figure, panels
