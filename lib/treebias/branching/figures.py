"""The figures of the branching notebooks, and of an audit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from treebias.branching.grid import MODELS
from treebias.branching.model_tables import short_name
from treebias.show.figures import (
    DIRECTION_COLOURS,
    GREY,
    SIGNED,
    log_ticks,
    mark_interval,
    mark_level,
    name_rows,
    new_figure,
)

_INK, _GREEN = "#222222", "#009E73"
_METHOD_COLOURS = (_INK, _GREEN, "#CC79A7", "#E69F00")
_SIDES = {"original": "L", "reversed": "L′"}
_GAP = "branching gap (points of F1)"


def gaps(rows: pd.DataFrame, seeds: pd.DataFrame | None = None) -> Figure:
    """F1 on both sides beside the gap. `rows` has name, the fields of a `Gap`, and maybe published.

    `seeds` has a name and a gap for each training seed.
    """
    figure, (left, right) = new_figure(2, 1.35 + 0.36 * len(rows), sharey=True, width_ratios=[2, 3])
    marks = []
    for y, row in enumerate(rows.itertuples()):
        left.plot([row.original, row.reversed], [y, y], color="#BBBBBB", lw=1.5, zorder=1)
        mark_interval(right, y, (row.gap, row.low, row.high), _INK)
        if seeds is not None:
            own = seeds.gap[seeds.name == row.name]
            right.scatter(own, [y + 0.25] * len(own), s=12, color=_INK, alpha=0.45, lw=0)
    for (side, colour), size in zip(DIRECTION_COLOURS.items(), (75, 28), strict=True):
        marks.append(left.scatter(rows[side], range(len(rows)), size, colour, label=_SIDES[side]))
    marks.append(Line2D([], [], color=_INK, marker="o", lw=2.5, label="our gap"))
    if "published" in rows and rows.published.notna().any():
        marks.append(_published(right, rows.published))
    left.set(xlabel="F1", xlim=(0, 1 + 1.08 * rows[list(_SIDES)].max(axis=None)))
    _gap_axis(right, _GAP)
    name_rows(left, list(rows.name))
    right.grid(axis="y", visible=False)
    figure.legend(handles=marks, loc="outside upper center", ncols=4, frameon=False)
    return figure


def gaps_by_language(rows: pd.DataFrame) -> Figure:
    """A panel for each name, and a row for each language."""
    names, languages = (list(dict.fromkeys(rows[column])) for column in ("name", "language"))
    figure, panels = new_figure(len(names), 1.5 + 0.34 * len(languages), sharex=True, sharey=True)
    for axes, name in zip(panels, names, strict=True):
        own = rows[rows.name == name].set_index("language").loc[languages]
        for y, row in enumerate(own.itertuples()):
            mark_interval(axes, y, (row.gap, row.low, row.high), _INK)
        marks = [Line2D([], [], color=_INK, marker="o", lw=2.5, label="our gap")]
        marks.append(_published(axes, own.published))
        _gap_axis(axes, "gap")
        axes.set(title=name)
        name_rows(axes, languages)
    figure.legend(handles=marks, loc="outside lower center", ncols=2, frameon=False)
    return figure


def punctuation(rows: pd.DataFrame) -> Figure:
    """`rows` has language, punctuation (removed or kept), gap, low, high and published."""
    languages = list(dict.fromkeys(rows.language))
    figure, (axes,) = new_figure(1, 1.4 + 0.42 * len(languages))
    marks = []
    for kind, colour, shift in (("removed", _INK, -0.14), ("kept", _GREEN, 0.14)):
        for row in rows[rows.punctuation == kind].itertuples():
            y = languages.index(row.language) + shift
            mark_interval(axes, y, (row.gap, row.low, row.high), colour)
        marks.append(Line2D([], [], color=colour, marker="o", lw=2.5, label=f"punctuation {kind}"))
    marks.append(_published(axes, rows[rows.punctuation == "removed"].published))
    _gap_axis(axes, "RIGHT-B's gap (right of zero: the language looks right-branching)")
    name_rows(axes, languages)
    figure.legend(handles=marks, loc="outside upper center", ncols=3, frameon=False)
    return figure


def balance(lengths: Any, depths: Mapping[str, Any]) -> Figure:
    """Mean depth by sentence length for ATTNSPAN, RANDOM and a balanced tree, in that order."""
    figure, (axes,) = new_figure(1, 3.6)
    shown = lengths <= np.percentile(lengths, 99)  # longer ones are too few to average
    styles = [{"color": _GREEN}, {"color": _INK}, {"color": GREY, "ls": "--"}]
    for (name, own), style in zip(depths.items(), styles, strict=True):
        sns.lineplot(x=lengths[shown], y=own[shown], errorbar=None, label=name, ax=axes, **style)
    axes.set(xlabel="words in the sentence", ylabel="brackets around the average word")
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.legend(frameon=False, loc="lower right")
    return figure


def distance_by_position(distances: Mapping[str, pd.DataFrame]) -> Figure:
    figure, (axes,) = new_figure(1, 3.4)
    for (name, rows), colour in zip(distances.items(), (_GREEN, _INK), strict=True):
        rows = rows[rows.position <= np.percentile(rows.position, 98)]
        style = {"errorbar": ("pi", 80), "err_kws": {"alpha": 0.15, "lw": 0}, "color": colour}
        sns.lineplot(rows, x="position", y="distance", label=name, ax=axes, **style)
    axes.set(xlabel="words before the gap", ylabel="Hellinger distance", xlim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)
    return figure


def curves(rows: pd.DataFrame) -> Figure:
    """Validation perplexity: a panel for each model, and a line for each direction and seed."""
    figure, panels = new_figure(len(MODELS), 3.3, sharey=True)
    for axes, (model, name) in zip(panels, MODELS.items(), strict=True):
        own = rows[(rows.condition == model) & (rows.step > 0)]
        style = {"units": "seed", "estimator": None, "palette": DIRECTION_COLOURS, "lw": 1.2}
        sns.lineplot(own, x="step", y="perplexity", hue="direction", legend=False, ax=axes, **style)
        mark_level(axes, own.unigram.iloc[0], "ignoring context")
        axes.set(title=name + ", masked tokens" * (model == "bert"), yscale="log", xlim=(0, None))
        log_ticks(axes.yaxis, (1, 1.5, 2, 3, 5, 7))
    marks = [Line2D([], [], color=c, label=_SIDES[side]) for side, c in DIRECTION_COLOURS.items()]
    panels[0].legend(handles=marks, frameon=False, loc="lower left")
    return figure


def layers(rows: pd.DataFrame) -> Figure:
    """A panel for each model (`condition`): each method's best validation F1 by layer."""
    models = list(dict.fromkeys(rows.condition))
    figure, panels = new_figure(len(models), 3.4, sharey=True)
    colours = dict(zip(dict.fromkeys(rows.method), _METHOD_COLOURS, strict=False))
    for axes, model in zip(panels, models, strict=True):
        style = {"hue": "method", "palette": colours, "marker": "o", "legend": False}
        sns.lineplot(rows[rows.condition == model], x="layer", y="f1", ax=axes, **style)
        axes.set(title=short_name(model), ylabel="validation F1")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    marks = [Line2D([], [], color=c, marker="o", label=name) for name, c in colours.items()]
    figure.legend(handles=marks, loc="outside lower center", ncols=4, frameon=False)
    return figure


def _published(axes: Any, values: pd.Series) -> Any:
    style = {"marker": "D", "s": 34, "facecolor": "none", "edgecolor": "#CC79A7", "lw": 1.5}
    return axes.scatter(values, range(len(values)), label="published gap", zorder=3, **style)


def _gap_axis(axes: Any, label: str) -> None:
    axes.axvline(0, color="black", lw=1)
    axes.update_datalim([(-1, 0), (1, 0)])  # or noise would fill the panel
    axes.autoscale_view(scaley=False)
    axes.set(xlabel=label)
    axes.xaxis.set_major_formatter(SIGNED)
