"""Showing gaps as plots and tables.

The rows that these take have a `name`, the fields of a `Gap`, and perhaps the `published` figures.
"""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from treebias.branching.gold import CEILING
from treebias.branching.seeds import gap_over_seeds
from treebias.core.brackets import Floats, Span, mirror
from treebias.show.figures import DIRECTION_COLOURS, SIGNED, name_rows, new_figure
from treebias.show.layout import lay_out, unlabelled
from treebias.show.tables import interval_text

_INK = "#222222"
_WAY_COLOURS = ("#0072B2", "#56B4E9", "#009E73", "#D55E00", "#CC79A7")  # from Okabe and Ito
_BASELINES = {"random": "random trees", "right": "always branching right"}
_SIDES = {"original": "L", "reversed": "L′"}
_LEGEND = {"original": "original language, L", "reversed": "reversed, L′"}


def over_seeds(seeds: pd.DataFrame) -> pd.DataFrame:
    """Reduce the rows of each `name` to one, with the means over seeds and the gap's interval."""
    rows = []
    for _, of_name in seeds.groupby("name", sort=False):
        f1s = of_name.reindex(columns=[*_SIDES, "own"]).apply(pd.to_numeric, errors="coerce")
        gap, low, high = gap_over_seeds(of_name)
        row = dict(of_name.iloc[0]) | dict(f1s.mean())
        rows.append(row | {"gap": gap, "low": low, "high": high})
    return pd.DataFrame(rows)


def gap_table(rows: pd.DataFrame, first: str, *others: str) -> pd.DataFrame:
    """Tabulate the names under the heading `first`, then our gaps, the paper's, and `others`."""
    table = pd.DataFrame({first: rows.name, "L": rows.original, "L′": rows.reversed})
    table["gap (95% interval)"] = [_gap_text(row) for row in rows.itertuples()]
    if "published" in rows:
        table[["published L", "published L′"]] = rows[["published L", "published L′"]]
        table["published gap"] = ["" if pd.isna(gap) else f"{gap:+.2f}" for gap in rows.published]
    return table.assign(**{name: rows[name] for name in others}).round(2)


def plot_gaps(rows: pd.DataFrame, seeds: pd.DataFrame | None = None) -> Figure:
    """Plot F1 on L and on L′ beside each named gap, with a small dot for each row of `seeds`."""
    height = 1.35 + 0.36 * len(rows)
    figure, (f1_axes, gap_axes) = new_figure(2, height, sharey=True, width_ratios=[2, 3])
    places, marks = range(len(rows)), []
    f1_axes.hlines(places, rows.original, rows.reversed, color="#BBBBBB", lw=1.5, zorder=0.9)
    # The second dot is smaller, so that both can be seen where the two F1s are equal.
    for (side, colour), size in zip(DIRECTION_COLOURS.items(), (75, 28), strict=True):
        marks.append(f1_axes.scatter(rows[side], places, size, colour, label=_LEGEND[side]))
    f1_axes.set(xlabel="F1", xlim=(0, 1 + 1.08 * rows[list(_SIDES)].max(axis=None)))
    f1_axes.grid(axis="y", visible=False)
    if seeds is not None:
        just_below = seeds.name.map({name: place + 0.25 for place, name in enumerate(rows.name)})
        gap_axes.scatter(seeds.gap, just_below, s=12, color=_INK, alpha=0.45, lw=0)
    marks += _mark_gaps(gap_axes, rows, list(rows.name), "branching gap (points of F1)")
    figure.legend(handles=marks, loc="outside upper center", ncols=4, frameon=False)
    return figure


def plot_own_f1(rows: pd.DataFrame) -> Figure:
    """Plot each named method's F1 on L beside its own F1, with their intervals.

    The baselines are drawn as lines if all the rows scored the same sentences.
    """
    figure, panels = new_figure(2, 1.4 + 0.36 * len(rows), sharex=True, sharey=True)
    places = range(len(rows))
    labels = {"original": "F1", "own": "own F1: the part that\ndepends on the sentence"}
    for axes, (measure, label) in zip(panels, labels.items(), strict=True):
        axes.barh(places, rows[measure], height=0.6, color=DIRECTION_COLOURS["original"])
        axes.hlines(places, rows[f"{measure}_low"], rows[f"{measure}_high"], color=_INK, lw=2)
        axes.set(xlabel=label)
        name_rows(axes, list(rows.name))
    for parser, name in _BASELINES.items():
        if rows[parser].round(2).nunique() == 1:
            f1, style = rows[parser].max(), "--" if parser == "right" else ":"
            panels[0].axvline(f1, color=_INK, ls=style, lw=1.2, label=name)
    if panels[0].lines:
        figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def plot_by_length(rows: pd.DataFrame) -> Figure:
    """Plot F1 and own F1 against sentence length, with a line for each `way` to get trees."""
    figure, panels = new_figure(2, 3.8, sharex=True)
    bands = rows[(rows.way == CEILING) & rows.own_low.notna()].set_index("words")
    places = range(len(bands))
    colours = dict(zip(rows.way.unique(), cycle(_WAY_COLOURS))) | {CEILING: _INK}
    labels = {"original": "F1", "own": "own F1"}
    for axes, (measure, label) in zip(panels, labels.items(), strict=True):
        for way, of_way in rows.groupby("way", sort=False):
            of_way = of_way.set_index("words").reindex(bands.index)
            axes.plot(places, of_way[measure], "o-", ms=4, color=colours[way], label=way)
            ends = of_way[f"{measure}_low"], of_way[f"{measure}_high"]
            axes.fill_between(places, *ends, color=colours[way], alpha=0.15, lw=0)
        axes.set(xlabel="words in the sentence", ylabel=label)
        axes.set_xticks(
            places,
            [band.replace(" or more", "+").replace(" to ", "\N{EN DASH}") for band in bands.index],
        )
    panels[0].plot(places, bands.right, "--", color="#777777", label=_BASELINES["right"])
    panels[0].set_ylim(0, 100)
    handles, _ = panels[0].get_legend_handles_labels()
    figure.legend(handles=handles, loc="outside upper center", ncols=3, frameon=False)
    return figure


def plot_languages(rows: pd.DataFrame) -> Figure:
    """Plot the gaps in a panel for each `name`, with a row for each `language`."""
    names, languages = list(rows.name.unique()), list(rows.language.unique())
    figure, panels = new_figure(len(names), 1.5 + 0.34 * len(languages), sharex=True, sharey=True)
    legends = []
    for axes, name in zip(panels, names, strict=True):
        of_name = rows[rows.name == name].set_index("language").loc[languages]
        legends.append(_mark_gaps(axes, of_name, languages, "gap"))
        axes.set(title=name)
    figure.legend(handles=max(legends, key=len), loc="outside lower center", ncols=2, frameon=False)
    return figure


def plot_example(
    words: Sequence[str],
    values: Floats,
    title: str,
    gold: Iterable[Span],
    trees: Sequence[Iterable[Span]],
) -> Figure:
    """Plot a map of what a model computed, beside the gold tree and its `trees` on L and on L′.

    The tree of L′ is turned back, so that all three stand over the same words.
    """
    length, gold = len(words), set(gold)
    figure, _ = new_figure(1, 3.6 + 0.06 * length)
    figure.clear()
    figure.set_figwidth(max(9, 0.45 * length))
    grid = figure.add_gridspec(1 + len(trees), 2, width_ratios=[4, 5], wspace=0.08)
    _plot_map(figure, figure.add_subplot(grid[:, 0]), words, values, title)

    panels = [("gold", gold, _INK)]
    for side, tree in zip(_SIDES, trees, strict=False):
        spans = {(start, end) for start, end in tree}
        name = "on L"
        if side == "reversed":
            name, spans = "on L′, turned back", mirror(spans, length)
        matches = sum(1 < end - start < length for start, end in spans & gold)
        panels.append((f"{name}: {matches} of the gold phrases", spans, DIRECTION_COLOURS[side]))
    for row, (heading, spans, colour) in enumerate(panels):
        axes = figure.add_subplot(grid[row, 1])
        _plot_tree(axes, length, spans, colour)
        axes.set_title(heading, loc="left", fontsize="medium", color=colour)
    axes.set_xticks(range(length), words, fontsize=8, rotation=90 if length > 8 else 0)
    return figure


def _gap_text(row: Any) -> str:
    if getattr(row, "is_zero", False) is True:  # it is NaN in rows that were joined from elsewhere
        return "0 by construction"
    return interval_text(row.gap, row.low, row.high)


def _plot_map(figure: Figure, axes: Any, words: Sequence[str], values: Floats, title: str) -> None:
    # A few words take most of the attention, so its colours follow the square root.
    is_attention = title.startswith(("attention", "accumulated"))
    norm = PowerNorm(0.5 if is_attention else 1)
    image = axes.imshow(values, cmap="Blues", aspect="auto", norm=norm)
    figure.colorbar(image, ax=axes, shrink=0.6)
    axes.set_yticks(range(len(words)), words, fontsize=8)
    axes.set_xticks(range(len(words)), words, fontsize=8, rotation=90)
    axes.set_title(title, fontsize="medium")
    axes.grid(False)


def _plot_tree(axes: Any, words: int, spans: set[Span], colour: str) -> None:
    phrases = unlabelled((start, end) for start, end in spans if end - start > 1)
    for node in lay_out(phrases, range(words)):
        for child in node.children:
            xs, ys = [child.x, child.x, node.x], [child.height, node.height, node.height]
            axes.plot(xs, ys, color=colour, lw=1.3)
    axes.set(xlim=(-0.6, words - 0.4), xticks=[], yticks=[], frame_on=False)
    axes.grid(False)


def _mark_gaps(axes: Any, rows: pd.DataFrame, names: list[str], label: str) -> list[Any]:
    """Draw each gap with its interval and the published one, and return the marks for a legend."""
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
