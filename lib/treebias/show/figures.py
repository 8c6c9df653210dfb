"""The look that all plots share, and the marks that several use."""

from collections.abc import Sequence
from typing import Any

import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

PLAIN = FuncFormatter(lambda value, _: f"{value:g}")
GREY = "#6B6B6B"
SIGNED = FuncFormatter(lambda value, _: f"{value:+g}" if value else "0")


def new_figure(
    count: int, height: float = 3.4, rows: int = 1, **options: Any
) -> tuple[Figure, list[Any]]:
    # A name such as $x$ is text, not mathematics.
    as_text = {"text.parse_math": False, "text.usetex": False}
    rc = as_text | {"font.family": "DejaVu Sans", "grid.color": "#E6E6E6"}
    sns.set_theme("notebook", "whitegrid", font_scale=0.88, rc=rc)
    figure = Figure(figsize=(9, height), layout="constrained")
    return figure, list(figure.subplots(rows, count, squeeze=False, **options).flat)


def mark_interval(axes: Any, y: float, interval: Sequence[float], colour: str) -> None:
    mean, low, high = interval
    axes.plot([low, high], [y, y], color=colour, lw=2.5)
    axes.plot(mean, y, "o", color=colour, markersize=7)


def mark_seeds(axes: Any, y: float, values: Any, interval: Sequence[float], colour: str) -> None:
    """An interval, with its middle written above it and each seed's value as a dot below."""
    axes.scatter(values, [y + 0.22] * len(values), s=16, color=colour, alpha=0.5, lw=0)
    mark_interval(axes, y, interval, colour)
    axes.text(interval[0], y - 0.14, f"{interval[0]:.1f}", ha="center", va="bottom", size="small")


def log_ticks(axis: Any, steps: Sequence[float]) -> None:
    """Plain numbers on a log axis, at these `steps` of each power of ten."""
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(PLAIN)
    axis.set_minor_formatter(NullFormatter())


def name_rows(axes: Any, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(axis="y", visible=False)


def mark_level(axes: Any, value: float, name: str) -> None:
    axes.axhline(value, color=GREY, ls="--", lw=1.2)
    place = {
        "xycoords": axes.get_yaxis_transform(),
        "xytext": (0, -5),
        "textcoords": "offset points",
    }
    axes.annotate(name, (0.04, value), ha="left", va="top", color=GREY, **place)
