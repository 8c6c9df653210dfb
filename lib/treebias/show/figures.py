"""All plots take their style and their colours from here, and several share these marks."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

PLAIN = FuncFormatter(lambda value, _: f"{value:g}")
GREY = "#6B6B6B"
SIGNED = FuncFormatter(lambda value, _: f"{value:+g}" if value else "0")
TRUETYPE: Any = {"pdf.fonttype": 42, "ps.fonttype": 42}  # publishers refuse the usual Type 3 fonts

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
_SPARE_COLOURS = ("#7B5EA7", "#56B4E9", "#8C510A", "#999999", "#B2182B", "#BCBD22")


@cache
def _fonts() -> list[str]:
    """List matplotlib's font, and then this machine's fonts for Chinese, Japanese and Korean."""
    installed = {font.name for font in fontManager.ttflist}
    return ["DejaVu Sans", *sorted(filter(_EAST_ASIAN.search, installed))]


class Plot(Figure):
    """A plot is a figure that is saved with TrueType fonts, whoever saves it."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with rc_context(TRUETYPE):
            super().savefig(*arguments, **options)


def palette(arms: Iterable[str]) -> dict[str, str]:
    """Give each of our arms its usual colour, and each other arm one of the spare colours."""
    spare = cycle(_SPARE_COLOURS)
    return {arm: ARM_COLOURS.get(arm) or next(spare) for arm in dict.fromkeys(arms)}


def new_figure(
    count: int = 1, height: float = 3.4, rows: int = 1, **options: Any
) -> tuple[Figure, list[Any]]:
    """Make a figure in our style with `count` panels in each row, and give it with its panels."""
    import seaborn as sns  # it takes a second, which planning a run should not wait for

    style = {
        "text.parse_math": False,  # a name such as $x$ is text, and not mathematics
        "text.usetex": False,
        "font.family": _fonts(),
        "grid.color": "#E6E6E6",
    }
    sns.set_theme("notebook", "whitegrid", font_scale=0.88, rc=style)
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
    """Plot a dot at each `value` of a table, on a bar from its column `low` to its column `high`.

    `name`, `value` and `panel` are columns of the table. The plot has a row for each name, and a
    panel for each entry of `panel`. The values in `seeds` become small dots below the bars, and
    a vertical line marks `level`. A single panel can be drawn `on` axes that exist already.
    """
    row_names = list(table[name].unique())
    titles = list(table[panel].unique()) if panel else [""]
    figure: Figure
    if on:
        figure, panels = on.figure, [on]
    else:
        inches_per_row = 0.33 if seeds is None else 0.42
        height = 1.1 + inches_per_row * len(row_names)
        figure, panels = new_figure(len(titles), height, sharex=True, sharey=True)

    for axes, title in zip(panels, titles, strict=True):
        for y, row_name in enumerate(row_names):
            colour = (colours or ARM_COLOURS).get(row_name, DIRECTION_COLOURS["original"])
            wanted = {name: row_name}
            if panel:
                wanted[panel] = title
            for mean, low, high in _matching(table, wanted)[[value, "low", "high"]].to_numpy():
                axes.plot([low, high], [y, y], color=colour, lw=2.5)
                axes.plot(mean, y, "o", color=colour, markersize=7)
            if seeds is not None:
                dots = _matching(seeds, wanted)[value]
                axes.scatter(dots, [y + 0.25] * len(dots), s=16, color=colour, alpha=0.5, lw=0)
        if level == 0:
            axes.axvline(0, color="black", ls="-", lw=1)
            axes.xaxis.set_major_formatter(SIGNED)
        elif level is not None:
            axes.axvline(level, color=GREY, ls="--", lw=1)
        axes.set(title=title, xlabel=label)
        name_rows(axes, row_names)
    return figure


def _matching(table: pd.DataFrame, wanted: Mapping[str, object]) -> pd.DataFrame:
    """Select the rows that have the wanted value in each of the given columns."""
    return table[(table[list(wanted)] == pd.Series(wanted)).all(axis=1)]


def log_ticks(axis: Any, steps: Sequence[float]) -> None:
    """Label a logarithmic axis with plain numbers, at these multiples of each power of ten."""
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(PLAIN)
    axis.set_minor_formatter(NullFormatter())


def name_rows(axes: Any, names: list[str]) -> None:
    """Write the names down the y axis, with the first at the top."""
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(axis="y", visible=False)
