"""What an audit found, as text, tables and figures."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from treebias.branching.audit.intervals import FEWEST
from treebias.branching.audit.scores import MEASURES, Scores
from treebias.core.errors import InputError
from treebias.core.scoring import Gap, ratio
from treebias.engine.values import whole_number

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_LENGTHS = (2, 6, 11, 16, 21, 31, 41, math.inf)  # where each band starts


@dataclass(frozen=True, repr=False)
class Audit:
    """F1 on L and on L′, their gap with its 95% interval, and what it comes from."""

    original: float
    reversed: float
    gap: float
    interval: tuple[float, float] | None  # None if the sentences are too few
    by_construction: bool  # whether the gap had to be zero, and so is no finding
    own: float | None  # F1 on L that is lost on another sentence's features; None without words
    own_interval: tuple[float, float] | None  # None too if few sentences share their length
    sentences: int
    part: str  # of the treebank, in words
    protocol: str  # how brackets were counted, in words
    factors: tuple[str, ...] | None  # those that are biased; None if that cannot be told
    choices: tuple[str, ...] | None  # a named model's layer and head, for L and for L′
    explanation: str
    _name: str
    _scores: Scores = field(compare=False)
    _alone: dict[str, Gap]  # of each factor that was measured
    _example: Callable[[int], tuple[Any, ...]] | None = field(compare=False)

    def __repr__(self) -> str:
        numbers = f"L {self.original:.2f}, L′ {self.reversed:.2f}, gap {self.gap:+z.2f}"
        if self.interval:
            numbers += " (95% interval {:+z.2f} to {:+z.2f})".format(*self.interval)
        elif math.isnan(self.gap):
            numbers = "There is no F1, as this protocol counts no bracket here."
        if self.own is not None:
            real, borrowed, *_ = self._scores.own
            interval = "too few sentences share their length for an interval"
            if self.own_interval:
                interval = "95% interval {:+z.2f} to {:+z.2f}".format(*self.own_interval)
            numbers += (
                f"\nOwn F1 {self.own:+z.2f} ({interval}): from another sentence of the same "
                f"length, {real:.2f} on L becomes {borrowed:.2f}"
            )
            if lone := int(np.isnan(self._scores.terms("borrowed")[0]).sum()):
                numbers += f" (without the {lone:,} whose length no other has)"
        elif self._scores.reads and self.interval:
            numbers += "\nIts own F1 cannot be told, as too few sentences share their length."
        title = f"{self._name}, on {self.sentences:,} sentences ({self.part}); {self.protocol}"
        return f"{title}\n{numbers}\n{self.explanation}"

    def as_dict(self) -> dict[str, Any]:
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return {name: None if value != value else value for name, value in public.items()}  # NaN

    def recall(self) -> "pd.DataFrame":
        """label, brackets, original, reversed: the percentage of each label's spans found."""
        import pandas as pd

        table = pd.DataFrame(self._scores.found, columns=["brackets", "original", "reversed"])
        table[["original", "reversed"]] = 100 * table.iloc[:, 1:].div(table.brackets, axis=0)
        table = table.sort_index().sort_values("brackets", ascending=False, kind="stable")
        return table.reset_index(names="label")

    def by_sentence(self) -> "pd.DataFrame":
        """Each sentence's F1. Their mean under `weight` is the whole's."""
        import pandas as pd

        terms = {side: self._scores.terms(side) for side in ("original", "reversed", "borrowed")}
        rows = [
            (n, PurePath(own[0]).name, own[1]) for n, own in enumerate(self._scores.sentences, 1)
        ]
        table = pd.DataFrame(rows, columns=["sentence", "origin", "words"])
        table = table.assign(**{side: ratio(*own) + 0 * own[0] for side, own in terms.items()})
        table.insert(5, "gap", table.original - table.reversed)
        return table.assign(weight=terms["original"][1], reversed_weight=terms["reversed"][1])

    def by_length(self) -> "pd.DataFrame":
        """The gap in each band of lengths, with an interval where there are enough sentences."""
        import pandas as pd

        lengths, rows = self._scores.lengths, []
        for least, beyond in pairwise(_LENGTHS):
            if (chosen := (least <= lengths) & (lengths < beyond)).any():
                gap = self._scores.summary("gap", np.flatnonzero(chosen))
                gap = gap if self.interval else gap.unjudged()
                words = f"{least} to {beyond - 1}" if beyond < math.inf else f"{least} or more"
                rows.append({"words": words, "sentences": int(chosen.sum()), **gap._asdict()})
        return pd.DataFrame(rows)

    def against(self, other: "Audit") -> "pd.DataFrame":
        """This one less the other, on the sentences that both scored: a paired t test."""
        import pandas as pd

        if self._scores.scoring != other._scores.scoring:
            raise InputError(f"these count brackets differently: {self.protocol}; {other.protocol}")
        mine, theirs = (dict(_places(own._scores)) for own in (self, other))
        if len(shared := [name for name in mine if name in theirs]) < FEWEST:
            raise InputError(
                f"a paired test takes {FEWEST} sentences that both scored, not {len(shared)}"
            )
        my_places, their_places = np.array([(mine[name], theirs[name]) for name in shared]).T
        rows = []
        for measure in MEASURES:
            counts = self._scores.has(measure)[my_places] & other._scores.has(measure)[their_places]
            if (groups := self._scores.groups(measure, my_places[counts])) is None:
                continue
            first = self._scores.estimate(measure, my_places[counts], groups)
            difference = first - other._scores.estimate(measure, their_places[counts], groups)
            rows.append(
                (measure, difference.value, *difference.interval, difference.p, len(groups))
            )
        return pd.DataFrame(
            rows, columns=["measure", "difference", "low", "high", "p", "sentences"]
        )

    def plot(self, column: bool = False) -> "Figure":
        """The gap of the whole, below that of each factor alone; maybe for a paper's `column`."""
        if math.isnan(self.gap):
            raise InputError("there is no F1 to plot, as this protocol counts no bracket here")
        import pandas as pd

        from treebias.branching.figures import plot_gaps
        from treebias.show.manuscript import drawn

        stages = {f"{name} alone": gap for name, gap in self._alone.items()}
        gaps = stages if len(stages) > 1 else {}
        gaps[self._name] = self._scores.gap
        rows = pd.DataFrame(list(gaps.values())).assign(name=list(gaps))
        return drawn(
            lambda: plot_gaps(rows), column, f"{self.sentences:,} sentences; {self.protocol}"
        )

    def plot_sentence(self, sentence: int) -> "Figure":
        """The map that the parser's scores come from, the gold tree, and the trees on L and L′."""
        if not self._example:
            raise InputError("a sentence is drawn only for a model that is given by name or folder")
        number = whole_number("sentence", sentence, most=self.sentences)
        from treebias.branching.figures import plot_example
        from treebias.show.manuscript import drawn

        parts = self._example(number - 1)
        return drawn(lambda: plot_example(*parts), footer=f"{self._name}, sentence {number}")


def _places(scores: Scores) -> Iterator[tuple[object, int]]:
    """A name for each sentence that is the same in any sample of the treebank, and its place."""
    seen: Counter[object] = Counter()
    for place, sentence in enumerate(scores.sentences):
        seen[sentence] += 1
        yield (sentence, seen[sentence]), place
