"""Gaps as plots and tables. Rows have a `name`, the fields of a `Gap`, and maybe `published`."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from treebias.show.figures import DIRECTION_COLOURS, SIGNED, name_rows, new_figure
from treebias.show.tables import interval_text
from treebias.study.claims import t_interval

_INK = "#222222"
_SIDES = {"original": "L", "reversed": "L′"}


def over_seeds(seeds: pd.DataFrame) -> pd.DataFrame:
    """From a row for each `name` and seed, a row for each name: means, and the gap's t interval."""
    rows = [
        dict(own.iloc[0])
        | dict(own[list(_SIDES)].mean())
        | dict(zip(("gap", "low", "high"), t_interval(own.gap), strict=True))
        for _, own in seeds.groupby("name", sort=False)
    ]
    return pd.DataFrame(rows)


def gap_table(rows: pd.DataFrame, first: str, *others: str) -> pd.DataFrame:
    """Named gaps under the heading `first`, then any published figures, then `others` columns."""
    table = pd.DataFrame({first: rows.name, "L": rows.original, "L′": rows.reversed})
    table["gap (95% interval)"] = [interval_text(r.gap, r.low, r.high) for r in rows.itertuples()]
    if "published" in rows:
        table[["published L", "published L′"]] = rows[["published L", "published L′"]]
        table["published gap"] = ["" if pd.isna(gap) else f"{gap:+.2f}" for gap in rows.published]
    return table.assign(**{name: rows[name] for name in others}).round(2)


def plot_gaps(rows: pd.DataFrame, seeds: pd.DataFrame | None = None) -> Figure:
    """F1 on L and on L′ beside each named gap, with a small dot for each row of `seeds`."""
    figure, (left, right) = new_figure(2, 1.35 + 0.36 * len(rows), sharey=True, width_ratios=[2, 3])
    places, marks = range(len(rows)), []
    left.hlines(places, rows.original, rows.reversed, color="#BBBBBB", lw=1.5, zorder=0.9)
    for (side, colour), size in zip(DIRECTION_COLOURS.items(), (75, 28), strict=True):
        marks.append(left.scatter(rows[side], places, size, colour, label=_SIDES[side]))
    left.set(xlabel="F1", xlim=(0, 1 + 1.08 * rows[list(_SIDES)].max(axis=None)))
    left.grid(axis="y", visible=False)
    if seeds is not None:
        below = seeds.name.map({name: y + 0.25 for y, name in enumerate(rows.name)})
        right.scatter(seeds.gap, below, s=12, color=_INK, alpha=0.45, lw=0)
    marks += _mark_gaps(right, rows, list(rows.name), "branching gap (points of F1)")
    figure.legend(handles=marks, loc="outside upper center", ncols=4, frameon=False)
    return figure


def plot_languages(rows: pd.DataFrame) -> Figure:
    """Gaps in a panel for each `name`, with a row for each `language`."""
    names, languages = (list(rows[column].unique()) for column in ("name", "language"))
    figure, panels = new_figure(len(names), 1.5 + 0.34 * len(languages), sharex=True, sharey=True)
    marks = []
    for axes, name in zip(panels, names, strict=True):
        own = rows[rows.name == name].set_index("language").loc[languages]
        marks.append(_mark_gaps(axes, own, languages, "gap"))
        axes.set(title=name)
    figure.legend(handles=max(marks, key=len), loc="outside lower center", ncols=2, frameon=False)
    return figure


def _mark_gaps(axes: Any, rows: pd.DataFrame, names: list[str], label: str) -> list[Any]:
    """Returns the marks for a legend."""
    places = range(len(rows))
    axes.hlines(places, rows.low, rows.high, color=_INK, lw=2.5)
    axes.plot(rows.gap, places, "o", color=_INK, markersize=7)
    marks = [Line2D([], [], color=_INK, marker="o", lw=2.5, label="our gap")]
    if "published" in rows and rows.published.notna().any():
        style = {"marker": "D", "s": 34, "facecolor": "none", "edgecolor": "#CC79A7", "lw": 1.5}
        marks.append(axes.scatter(rows.published, places, label="published gap", zorder=3, **style))
    axes.axvline(0, color="black", lw=1)
    axes.update_datalim([(-1, 0), (1, 0)])  # or noise would fill the panel
    axes.autoscale_view(scaley=False)
    axes.set(xlabel=label)
    axes.xaxis.set_major_formatter(SIGNED)
    name_rows(axes, names)
    return marks
