"""An `Audit` holds what was found, and shows it as text, tables and figures."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from treebias.branching.intervals import FEWEST_SENTENCES
from treebias.branching.scores import Scores
from treebias.core.errors import InputError
from treebias.core.scoring import Gap, ratio
from treebias.engine.values import whole_number

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

NOTHING_TO_PLOT = (
    "There is no F1 to plot, because this protocol counts no bracket in these sentences. "
    "Use longer sentences, or the evalb protocol."
)


@dataclass(frozen=True, repr=False)
class Audit:
    """This holds the F1 on L and on L′, their gap with its 95% interval, and the gap's cause.

    A causal model without a twin has no L′. Then `reversed` and `gap` are NaN.
    """

    original: float
    original_interval: tuple[float, float] | None
    reversed: float
    gap: float
    interval: tuple[float, float] | None  # of the gap; None if the sentences are too few
    by_construction: bool  # whether the gap had to be zero, and so is no finding
    own: float | None  # own F1: what L loses on another sentence's features; None without words
    own_interval: tuple[float, float] | None  # None too if few sentences share their length
    random: float | None  # the F1 that random trees expect on these sentences; None without words
    right: float | None  # the same for trees that always branch to the right
    sentences: int
    left_out: dict[str, int] = field(hash=False)  # the other sentences of that part, by the reason
    part: str  # of the treebank, in words
    protocol: str  # how brackets were counted, in words
    factors: tuple[str, ...] | None  # those that are biased; None if that cannot be told
    model: str | None  # the name of a model that was given by name or folder
    choices: tuple[str, ...] | None  # a named model's layer and head, for L and for L′
    explanation: str
    _name: str
    _method: str  # the same without a named model
    _scores: Scores = field(compare=False)
    _factor_gaps: dict[str, Gap]
    _examples: Callable[[int], tuple[Any, ...]] | None = field(compare=False)

    def __repr__(self) -> str:
        title = f"{self._name}, on {self.sentences:,} sentences ({self.part}); {self.protocol}"
        lines = [title]
        if math.isnan(self.original):
            lines.append("There is no F1, as this protocol counts no bracket here.")
        else:
            if self._scores.has_twin:
                lines.append(self._gap_text())
            if self._scores.reads_words:
                lines.append(self._f1_text())
        if self.own is not None:
            lines.append(self._own_f1_text())
        elif self._scores.reads_words and self.original_interval:
            lines.append("We cannot measure its own F1, as too few sentences share their length.")
        return "\n".join([*lines, self.explanation])

    def as_dict(self) -> dict[str, Any]:
        """Give the public fields by name. NaN becomes None, since JSON cannot hold it."""
        fields = {}
        for name, value in vars(self).items():
            if not name.startswith("_"):
                is_nan = isinstance(value, float) and math.isnan(value)
                fields[name] = None if is_nan else value
        return fields

    def recall(self) -> "pd.DataFrame":
        """Count each label's gold `brackets`, and give the percentage found on L and on L′."""
        import pandas as pd

        sides = ["original", "reversed"]
        table = pd.DataFrame(self._scores.by_label, columns=["brackets", *sides])
        table[sides] = 100 * table[sides].div(table.brackets, axis=0)
        table = table.sort_index().sort_values("brackets", ascending=False, kind="stable")
        return table.reset_index(names="label")

    def by_sentence(self) -> "pd.DataFrame":
        """Give each sentence's F1. Their mean, weighted by `weight`, is the F1 of the whole."""
        import pandas as pd

        f1, weight = {}, {}
        for side in ("original", "reversed", "borrowed"):
            numerators, weight[side] = self._scores.terms(side)
            f1[side] = np.where(np.isnan(numerators), np.nan, ratio(numerators, weight[side]))
        sentences = self._scores.sentences
        columns = {
            "sentence": list(range(1, len(sentences) + 1)),
            "origin": [PurePath(sentence.origin).name for sentence in sentences],
            "words": [sentence.length for sentence in sentences],
            "original": f1["original"],
            "reversed": f1["reversed"],
            "gap": f1["original"] - f1["reversed"],
            "borrowed": f1["borrowed"],
            "weight": weight["original"],
            "reversed_weight": weight["reversed"],
        }
        return pd.DataFrame(columns)

    def by_length(self) -> "pd.DataFrame":
        """Give the scores in each band of lengths, with intervals if it has enough sentences."""
        import pandas as pd

        return pd.DataFrame(self._scores.by_length())

    def against(self, other: "Audit") -> "pd.DataFrame":
        """Subtract another audit's measures, with a paired t test on the sentences in both."""
        import pandas as pd

        first, second = self._scores, other._scores
        if first.scoring != second.scoring:
            raise InputError(
                f"The two audits count brackets differently. One has: {self.protocol}. The other "
                f"has: {other.protocol}. Give both the same `protocol` and `level`."
            )
        shared, _ = first.shared_with(second)
        if len(shared) < FEWEST_SENTENCES:
            raise InputError(
                f"A paired test needs at least {FEWEST_SENTENCES} sentences that both audits "
                f"scored, and these share {len(shared)}. Run both on the same sentences."
            )
        columns = ["measure", "difference", "low", "high", "p", "sentences"]
        return pd.DataFrame(first.against(second), columns=columns)

    def plot(self, column: bool = False) -> "Figure":
        """Draw the gap of each factor above that of the whole. `column` fits a paper's column.

        A model that has no gap gets a figure of its F1 and its own F1 instead.
        """
        if math.isnan(self.original):
            raise InputError(NOTHING_TO_PLOT)
        import pandas as pd

        from treebias.branching.figures import plot_gaps, plot_own_f1
        from treebias.show.manuscript import drawn

        footer = f"{self.sentences:,} sentences; {self.protocol}"
        if not self._scores.has_twin:
            return drawn(lambda: plot_own_f1(row_of(self).assign(name=self._name)), column, footer)
        gaps = {}
        if len(self._factor_gaps) > 1:  # a single factor is the whole
            gaps = {f"{factor} alone": gap for factor, gap in self._factor_gaps.items()}
        gaps[self._name] = self._scores.gap
        rows = pd.DataFrame(list(gaps.values())).assign(name=list(gaps))
        return drawn(lambda: plot_gaps(rows), column, footer)

    def plot_sentence(self, sentence: int) -> "Figure":
        """Draw one sentence's activations, its gold tree, and the trees found on L and on L′."""
        if not self._examples:
            raise InputError(
                "A sentence can only be drawn with a real model's activations. Audit a `model` "
                "that is given by name or folder."
            )
        number = whole_number("sentence", sentence, most=self.sentences)
        from treebias.branching.figures import plot_example
        from treebias.show.manuscript import drawn

        example = self._examples(number - 1)
        return drawn(lambda: plot_example(*example), footer=f"{self._name}, sentence {number}")

    def _gap_text(self) -> str:
        text = f"L {self.original:.2f}, L′ {self.reversed:.2f}, gap {self.gap:+z.2f}"
        if self.interval:
            text += f" ({_interval_text(self.interval)})"
        return text

    def _f1_text(self) -> str:
        text = f"F1 on L {self.original:.2f}"
        if self.original_interval:
            text += f" ({_interval_text(self.original_interval, sign='')})"
        return (
            f"{text}: on these sentences, RANDOM has {self.random:.2f} and RIGHT-B {self.right:.2f}"
        )

    def _own_f1_text(self) -> str:
        real, borrowed, loss, _, _ = self._scores.own_f1
        interval = "too few sentences share their length for an interval"
        if self.own_interval:
            interval = _interval_text(self.own_interval)
        text = (
            f"Own F1 {loss:+z.2f} ({interval}): F1 goes from {real:.2f} to {borrowed:.2f} when "
            "each sentence gets the tree of another of the same length."
        )
        if left_out := int(np.sum(~self._scores.counts_toward("own F1"))):
            text += f" This leaves out sentences with a unique length ({left_out:,})."
        return text


def row_of(result: Audit) -> "pd.DataFrame":
    """Give an audit's numbers as a table of one row."""
    import pandas as pd

    numbers: dict[str, float | None] = {
        "original": result.original,
        "reversed": result.reversed,
        "gap": result.gap,
    }
    numbers["low"], numbers["high"] = result.interval or (None, None)
    numbers["own"] = result.own
    numbers["own_low"], numbers["own_high"] = result.own_interval or (None, None)
    numbers["original_low"], numbers["original_high"] = result.original_interval or (None, None)
    numbers["random"], numbers["right"] = result.random, result.right
    return pd.DataFrame([numbers], dtype=float).assign(
        by_construction=result.by_construction,
        sentences=result.sentences,
        left_out=sum(result.left_out.values()),
        factors=", ".join(result.factors or ()),
        choices="; ".join(dict.fromkeys(result.choices or ())),
    )


def _interval_text(interval: tuple[float, float], sign: str = "+") -> str:
    low, high = interval
    return f"95% interval {low:{sign}z.2f} to {high:{sign}z.2f}"
