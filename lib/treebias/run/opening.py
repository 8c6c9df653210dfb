"""An answer is what a report opens on: a question, a plain reply, and the intervals behind it."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from treebias.engine.jobs.messages import aligned
from treebias.engine.study.claims import CORRECTED, Interval
from treebias.run.notebooks import Notebook
from treebias.show.tables import interval_text

Row = Mapping[str, Any]

_CORRECTED_MARK = "°"
_TERMINAL_WIDTH = 100


class Bar(NamedTuple):
    """A bar is one row of an answer's figure, with one confidence interval."""

    label: str
    about: str  # a few words that explain the label
    interval: Interval
    value: str  # the interval as text
    reading: str  # what the interval means, such as "worse"


class Panel(NamedTuple):
    """A panel holds bars of one measure, all from one notebook."""

    title: str
    notebook: Notebook
    measure: str  # panels with the same measure share an axis
    bars: Sequence[Bar]
    sides: tuple[str, str] | None = None  # what it means to lie left and right of zero


@dataclass(frozen=True)
class Answer:
    """The words of an answer are derived from the rows that its panels show."""

    question: str
    headline: str
    reasons: Sequence[str]  # the paragraphs that follow the headline
    panels: Sequence[Panel]
    limits: Sequence[str] = ()  # paragraphs on how far the answer can be trusted
    basis: str = ""  # the models and seeds behind it
    is_users: bool = False

    @property
    def key(self) -> str:
        """Say what the numbers in brackets are, and which of them are corrected."""
        bars = [bar for panel in self.panels for bar in panel.bars]
        if all(math.isnan(bar.interval.low) for bar in bars):
            return ""
        text = "The ranges in brackets are 95% confidence intervals."
        if any(bar.value.endswith(_CORRECTED_MARK) for bar in bars):
            return f"{text} Only those marked ° are corrected for multiple comparisons."
        return f"{text} They are not corrected for multiple comparisons."

    def place(self, panel: Panel, value: float) -> str:
        """Give the place of a value on a panel's axis, as a percentage of the axis's length."""
        alike = [other for other in self.panels if other.measure == panel.measure]
        ends = [end for other in alike for bar in other.bars for end in bar.interval]
        drawn = [0.0, *filter(math.isfinite, ends)]
        # The axis has some room on either side of zero, even if all bars lie on one side.
        room = 0.08 * (max(drawn) - min(drawn)) or 1.0
        start, end = min(drawn) - room, max(drawn) + room
        return f"{100 * (value - start) / (end - start):.1f}%"

    def as_text(self) -> str:
        """Lay the answer out for a terminal."""
        parts = [self.question, _wrapped(self.headline, *self.reasons)]
        for panel in self.panels:
            rows = [(f"  {bar.label}", bar.value, bar.reading, bar.about) for bar in panel.bars]
            parts.append(f"{_wrapped(panel.title)}:\n{aligned(rows)}")
        parts += [*map(_wrapped, self.limits), _wrapped(self.basis, self.key)]
        return "\n\n".join(filter(None, parts))


def bar_of(row: Row, label: str, reading: str, about: str = "", unit: str = "") -> Bar:
    """Make a bar of a row that has the columns `ours`, `low`, `high` and `interval`."""
    interval = Interval(row["ours"], row["low"], row["high"])
    return Bar(label, about, interval, value_text(row, unit), reading)


def value_text(row: Row, unit: str = "") -> str:
    """Write a row's mean and interval, with a mark if that is corrected."""
    text = interval_text(row["ours"], row["low"], row["high"], unit, 1 if unit else 2)
    if row["interval"] == CORRECTED and not math.isnan(row["low"]):
        return text + _CORRECTED_MARK
    return text


def seeds_text(seeds: int, source: str) -> str:
    """Count seeds in words.

    >>> seeds_text(5, "stored")
    '5 stored seeds'
    """
    if not seeds:
        return ""
    return f"{seeds} {source} seeds" if seeds > 1 else f"{seeds} {source} seed"


def listed(names: Iterable[str]) -> str:
    """Join names as a sentence does.

    >>> listed(["arc", "depth", "nested"])
    'arc, depth and nested'
    """
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def _wrapped(*sentences: str) -> str:
    text = " ".join(filter(None, sentences))
    return textwrap.fill(text, _TERMINAL_WIDTH, break_on_hyphens=False, break_long_words=False)
