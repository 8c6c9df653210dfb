"""How far a number may lie from the stored one, and still count as reproduced.

Processors round differently, and training magnifies that. `docs/storage.md` has the differences
that we measured, from which these tolerances come.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from treebias.engine.jobs.job import Row
from treebias.engine.study.scale import Allowance


class Tolerance(NamedTuple):
    """This says how far one kind of number may move, at each scale."""

    kind: str
    unit: str  # "%" is of the stored number
    smoke: float
    laptop: float
    short_context: float
    larger: float

    def at(self, scale: str, condition: object) -> float:
        """Give the tolerance for one scale and condition.

        Long training magnifies rounding more, and so does pretraining on random ids.
        """
        if scale == "smoke":
            return self.smoke
        if scale == "laptop":
            return self.short_context if condition == "random" else self.laptop
        if scale == "short-context":
            return self.short_context
        return self.larger


_EXACT = Tolerance("counts, text, and F1 on random scores", "", 0, 0, 0, 0)
FREE = Tolerance("choices among near ties", "", *[math.inf] * 4)
_PERPLEXITY = Tolerance("perplexity after the last step", "%", 0.01, 0.5, 2, 12)
_CURVE = Tolerance("perplexity on the way", "%", 0.02, 1, 6, 20)
_CLOSED = Tolerance("closing tokens right", "points", 0.5, 0.5, 10, 10)
_LOSS = Tolerance("structure loss", "nats", 1e-4, 1e-3, 0.3, 0.8)
_PROBE = Tolerance("loss in a probe of copying", "nats", 1e-3, 1e-2, 0.3, 0.8)
_BOUND = Tolerance("bounds and baselines", "", 2e-4, 2e-4, 2e-4, 2e-4)
_F1 = Tolerance("F1 from a model", "points", 1, 2, 2, 2)
_BLOCKS = Tolerance("the gaps in blocks of sentences", "points", 2, 3, 3, 3)
_MAP = Tolerance("a feature of the example sentence", "", 0.01, 0.01, 0.01, 0.01)
_SCORE = Tolerance("a task's accuracy", "points", 0.1, 2, 5, 5)
_FIT = Tolerance("a task's correlation, or share of variance", "", 0.001, 0.1, 1, 1)

# These say which layer, head or distance did best on the validation sentences.
CHOICES = ("original_choice", "reversed_choice", "choice", "feature", "layer", "head", "distance")

_METHOD = ("method", "protocol", "level")
_TREES = (
    dict.fromkeys(("original", "reversed", "f1", "low", "high"), _F1)
    | dict.fromkeys(("gap", "gap_low", "gap_high", "own", "own_low", "own_high"), _F1)
    | dict.fromkeys(("random", "right"), _BOUND)
    | dict.fromkeys(CHOICES, FREE)
)

# For each table: the columns that name a row, and the tolerances. Other cells must be equal.
TABLES: dict[str, tuple[tuple[str, ...], dict[str, Tolerance]]] = {
    "text": ((), {}),
    "perplexity": ((), {"perplexity": _PERPLEXITY}),
    "yardsticks": (("model", "tokens"), {"perplexity": _BOUND}),
    "trigram": (("column",), {"score": _BOUND}),
    "rates": (("rate",), {"perplexity": _PERPLEXITY, "chosen": FREE}),
    "structure": ((), {"loss": _LOSS, "bound": _BOUND}),
    "shape_rules": ((), {"easy": _BOUND, "best": _BOUND}),
    "copying": ((), {"unseen": _PROBE, "seen": _PROBE}),
    "repeats": (("kind",), {"loss": _PROBE}),
    "relearning": ((), {"correct": _CLOSED}),
    "closing": (("distance",), {"correct": _CLOSED}),
    "tasks": (("column", "protocol"), {"score": _SCORE, "ties": FREE, "note": FREE}),
    "first_token": (("first_tokens",), {"final": _SCORE, "may": _SCORE}),
    "ties": (("kept_as",), {"official": _SCORE, "corrected": _SCORE, "ties": FREE}),
    "corpus": ((), {}),
    "curves": ((), {"perplexity": _CURVE, "unigram": _BOUND, "bigram": _BOUND}),
    "chance": (("name", "draws"), {}),
    "extraction": (_METHOD, _TREES | {"blocks": _BLOCKS}),
    "pretrained": (_METHOD, _TREES),
    "own": ((*_METHOD, "sample"), _TREES),
    "example": (("method",), {"choice": FREE, "map": _MAP}),
    "layers": ((*_METHOD, "layer"), _TREES),
    "lengths": (
        (*_METHOD, "words"),
        _TREES | dict.fromkeys(("original_low", "original_high"), _F1),
    ),
    "paired": ((*_METHOD, "against", "measure"), _TREES | {"difference": _F1, "p": FREE}),
}


@dataclass(frozen=True)
class ScaleTolerances:
    """This answers the engine's questions about the tolerances of one scale."""

    scale: str
    choices = CHOICES
    main_measures = ("perplexity", "extraction gap", "pretrained gap", "chance gap", "tasks score")

    def row_names(self, table: str) -> tuple[str, ...]:
        names, _ = TABLES.get(table, ((), {}))
        return names

    def allowance(self, table: str, column: str, row: Row, condition: object) -> Allowance | None:
        tolerance = _tolerance_of(table, column, row)
        if tolerance is FREE:
            return None

        def in_units(distance: float) -> float:
            if tolerance is _CLOSED:  # among few tokens, one or two may turn on a near tie
                return 100 * distance / max(float(row["tokens"]), 1000)
            if tolerance is _SCORE:  # the mean of few items moves further
                return distance * math.sqrt(min(float(row["items"]), 1000) / 1000)
            return distance

        most = tolerance.at(self.scale, condition)
        return Allowance(tolerance.kind, tolerance.unit, most, in_units)


def _tolerance_of(table: str, column: str, row: Row) -> Tolerance:
    _, tolerances = TABLES.get(table, ((), {}))
    tolerance = tolerances.get(column, _EXACT)
    if tolerance is _PERPLEXITY and row.get("split") == "validation":
        return _CURVE
    if (table, column) == ("tasks", "score"):
        is_correlation = str(row["column"]).startswith("wug") and row["protocol"] == "corrected"
        if is_correlation or row["column"] in ("eye_tracking", "self_paced"):
            return _FIT
    return tolerance
