"""Gaps as plots and tables. Rows have a `name`, the fields of a `Gap`, and maybe `published`."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from treebias.branching.seeds import gap_over_seeds
from treebias.core.brackets import Floats, Span, mirror
from treebias.show.figures import DIRECTION_COLOURS, SIGNED, name_rows, new_figure
from treebias.show.layout import lay_out, unlabelled
from treebias.show.tables import interval_text

_INK = "#222222"
_SIDES = {"original": "L", "reversed": "L′"}


def over_seeds(seeds: pd.DataFrame) -> pd.DataFrame:
    """From a row for each `name` and seed, a row for each name: means, and the gap's interval."""
    rows = [
        dict(own.iloc[0])
        | dict(own.reindex(columns=[*_SIDES, "own"]).apply(pd.to_numeric, errors="coerce").mean())
        | dict(zip(("gap", "low", "high"), gap_over_seeds(own), strict=True))
        for _, own in seeds.groupby("name", sort=False)
    ]
    return pd.DataFrame(rows)


def gap_table(rows: pd.DataFrame, first: str, *others: str) -> pd.DataFrame:
    """Named gaps under the heading `first`, then any published figures, then `others` columns."""
    table = pd.DataFrame({first: rows.name, "L": rows.original, "L′": rows.reversed})
    table["gap (95% interval)"] = [
        "0 by construction"
        if getattr(r, "is_zero", False) is True
        else interval_text(r.gap, r.low, r.high)
        for r in rows.itertuples()
    ]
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


def plot_example(
    words: Sequence[str],
    values: Floats,
    title: str,
    gold: Iterable[Span],
    trees: Sequence[Iterable[Span]],
) -> Figure:
    """A map of what a model computed, beside the gold tree and its `trees` on L and on L′.

    The tree of L′ is turned back, so that all three stand over the same words.
    """
    n, gold = len(words), set(gold)
    figure, _ = new_figure(1, 3.6 + 0.06 * n)
    figure.clear()
    figure.set_figwidth(max(9, 0.45 * n))
    grid = figure.add_gridspec(1 + len(trees), 2, width_ratios=[4, 5], wspace=0.08)
    left = figure.add_subplot(grid[:, 0])
    norm = PowerNorm(
        0.5 if title.startswith(("attention", "accumulated")) else 1
    )  # a few take most
    figure.colorbar(
        left.imshow(values, cmap="Blues", aspect="auto", norm=norm), ax=left, shrink=0.6
    )
    left.set_yticks(range(n), words, fontsize=8)
    left.set_xticks(range(n), words, fontsize=8, rotation=90)
    left.set_title(title, fontsize="medium")
    left.grid(False)
    names = {
        "gold": _INK,
        "on L": DIRECTION_COLOURS["original"],
        "on L′, turned back": DIRECTION_COLOURS["reversed"],
    }
    shown = [gold, *({(i, j) for i, j in own} for own in trees)]
    shown[2:] = [mirror(own, n) for own in shown[2:]]
    for row, (spans, (name, colour)) in enumerate(zip(shown, names.items(), strict=False)):
        _plot_tree(axes := figure.add_subplot(grid[row, 1]), n, spans, colour)
        found = len({(i, j) for i, j in spans & gold if 1 < j - i < n})
        axes.set_title(
            f"{name}: {found} in common with gold" if row else name,
            loc="left",
            fontsize="medium",
            color=colour,
        )
    axes.set_xticks(range(n), words, fontsize=8, rotation=90 * (n > 8))
    return figure


def _plot_tree(axes: Any, words: int, spans: set[Span], colour: str) -> None:
    phrases = unlabelled((start, end) for start, end in spans if end - start > 1)
    for node in lay_out(phrases, range(words)):
        for child in node.children:
            xs, ys = [child.x, child.x, node.x], [child.height, node.height, node.height]
            axes.plot(xs, ys, color=colour, lw=1.3)
    axes.set(xlim=(-0.6, words - 0.4), xticks=[], yticks=[], frame_on=False)
    axes.grid(False)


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
