"""The look that all plots share, and the marks that several use."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import cycle
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

PLAIN = FuncFormatter(lambda value, _: f"{value:g}")
GREY = "#6B6B6B"
SIGNED = FuncFormatter(lambda value, _: f"{value:+g}" if value else "0")


# From Okabe and Ito's palette, which the colour-blind can tell apart.
ARM_COLOURS = {
    "none": "#3B3B3B",
    "random": "#E69F00",
    "nested": "#CC79A7",
    "constituency": "#0072B2",
    "arc": "#009E73",
    "depth": "#D55E00",
    "copying": "#56B4E9",
}
DIRECTION_COLOURS = {"original": "#0072B2", "reversed": "#D55E00"}
_EAST_ASIAN = re.compile("Sans CJK|WenQuanYi|Hiragino Sans|AppleGothic|YaHei|Yu Gothic|Malgun")
_SPARE = ("#7B5EA7", "#56B4E9", "#8C510A", "#999999", "#B2182B", "#BCBD22")


@cache
def _fonts() -> list[str]:
    """matplotlib's own has no Chinese, Japanese or Korean, so the machine's follow it."""
    here = {font.name for font in fontManager.ttflist}
    return ["DejaVu Sans", *sorted(filter(_EAST_ASIAN.search, here))]


class Plot(Figure):
    def savefig(self, *arguments: Any, **options: Any) -> None:
        """With TrueType fonts, since publishers refuse matplotlib's usual Type 3."""
        with rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            Figure.savefig(self, *arguments, **options)


def palette(arms: Iterable[str]) -> dict[str, str]:
    spare = cycle(_SPARE)
    return {arm: ARM_COLOURS.get(arm) or next(spare) for arm in dict.fromkeys(arms)}


def new_figure(
    count: int = 1, height: float = 3.4, rows: int = 1, **options: Any
) -> tuple[Figure, list[Any]]:
    """`count` panels in each of the `rows`, in the look that all figures share."""
    # A name such as $x$ is text, not mathematics.
    as_text = {"text.parse_math": False, "text.usetex": False}
    rc = as_text | {"font.family": _fonts(), "grid.color": "#E6E6E6"}
    sns.set_theme("notebook", "whitegrid", font_scale=0.88, rc=rc)
    figure = Plot(figsize=(9, height), layout="constrained")
    return figure, list(figure.subplots(rows, count, squeeze=False, **options).flat)


def plot_intervals(
    table: pd.DataFrame,
    name: str,
    value: str,
    label: str,
    *,
    seeds: pd.DataFrame | None = None,
    panel: str | None = None,
    level: float | None = 0.0,
    colours: Mapping[str, str] | None = None,
    on: Any = None,
) -> Figure:
    """A row for each `name`: its `value` on a bar from `low` to `high`, and its `seeds` below.

    There is a `panel` for each entry of that column, with a line at `level`.
    A single one may be drawn `on` the axes of a figure that is there already.
    """
    names = list(table[name].unique())
    titles = list(table[panel].unique()) if panel else [""]
    height = 1.1 + (0.33 if seeds is None else 0.42) * len(names)
    figure, panels = (
        (on.figure, [on]) if on else new_figure(len(titles), height, sharex=True, sharey=True)
    )
    for axes, title in zip(panels, titles, strict=True):
        for y, own in enumerate(names):
            colour = (colours or ARM_COLOURS).get(own, DIRECTION_COLOURS["original"])
            where = {name: own} | ({panel: title} if panel else {})
            for mean, low, high in _rows(table, where)[[value, "low", "high"]].to_numpy():
                axes.plot([low, high], [y, y], color=colour, lw=2.5)
                axes.plot(mean, y, "o", color=colour, markersize=7)
            if seeds is not None:
                dots = _rows(seeds, where)[value]
                axes.scatter(dots, [y + 0.25] * len(dots), s=16, color=colour, alpha=0.5, lw=0)
        if level is not None:
            axes.axvline(level, color=GREY if level else "black", ls="--" if level else "-", lw=1)
        if level == 0:
            axes.xaxis.set_major_formatter(SIGNED)
        axes.set(title=title, xlabel=label)
        name_rows(axes, names)
    return figure


def _rows(table: pd.DataFrame, where: Mapping[str, object]) -> pd.DataFrame:
    return table[(table[list(where)] == pd.Series(where)).all(axis=1)]


def log_ticks(axis: Any, steps: Sequence[float]) -> None:
    """Plain numbers on a log axis, at these `steps` of each power of ten."""
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(PLAIN)
    axis.set_minor_formatter(NullFormatter())


def name_rows(axes: Any, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(axis="y", visible=False)
