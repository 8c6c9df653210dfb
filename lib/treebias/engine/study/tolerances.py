"""How far a number may lie from the stored one, and still count as reproduced.

Processors round differently, and training magnifies that. `docs/storage.md` has the differences
that we measured, from which these tolerances come.
"""

import math
from typing import NamedTuple

from treebias.engine.jobs.job import Row


class Tolerance(NamedTuple):
    kind: str
    unit: str  # "%" is of the stored number
    smoke: float
    laptop: float
    short_context: float
    larger: float

    def at(self, scale: str, condition: object) -> float:
        """Long training magnifies rounding more, and so does pretraining on random ids."""
        if scale == "smoke":
            return self.smoke
        if scale == "laptop" and condition != "random":
            return self.laptop
        return self.short_context if scale in ("laptop", "short-context") else self.larger


_EXACT = Tolerance("counts, text, and F1 on random scores", "", 0, 0, 0, 0)
FREE = Tolerance("choices among near ties", "", *[math.inf] * 4)
_PERPLEXITY = Tolerance("perplexity after the last step", "%", 0.01, 0.5, 2, 12)
_CURVE = Tolerance("perplexity on the way", "%", 0.02, 1, 6, 20)
CLOSED = Tolerance("closing tokens right", "points", 0.5, 0.5, 10, 10)
_LOSS = Tolerance("structure loss", "nats", 1e-4, 1e-3, 0.3, 0.8)
_PROBE = Tolerance("loss in a probe of copying", "nats", 1e-3, 1e-2, 0.3, 0.8)
_BOUND = Tolerance("bounds and baselines", "", 2e-4, 2e-4, 2e-4, 2e-4)
_F1 = Tolerance("F1 from a model", "points", 1, 2, 2, 2)
_BLOCKS = Tolerance("the gaps in blocks of sentences", "points", 2, 3, 3, 3)
_MAP = Tolerance("a feature of the example sentence", "", 0.01, 0.01, 0.01, 0.01)
SCORE = Tolerance("a task's accuracy", "points", 0.1, 2, 5, 5)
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
    "relearning": ((), {"correct": CLOSED}),
    "closing": (("distance",), {"correct": CLOSED}),
    "tasks": (("column", "protocol"), {"score": SCORE, "ties": FREE, "note": FREE}),
    "first_token": (("first_tokens",), {"final": SCORE, "may": SCORE}),
    "ties": (("kept_as",), {"official": SCORE, "corrected": SCORE, "ties": FREE}),
    "corpus": ((), {}),
    "curves": ((), {"perplexity": _CURVE, "unigram": _BOUND, "bigram": _BOUND}),
    "chance": (("name", "draws"), {}),
    "extraction": (_METHOD, _TREES | {"blocks": _BLOCKS}),
    "pretrained": (_METHOD, _TREES),
    "own": ((*_METHOD, "sample"), _TREES),
    "example": (("method",), {"choice": FREE, "map": _MAP}),
    "layers": ((*_METHOD, "layer"), _TREES),
}


def tolerance_of(table: str, column: str, row: Row) -> Tolerance:
    _, tolerances = TABLES.get(table, ((), {}))
    tolerance = tolerances.get(column, _EXACT)
    if tolerance is _PERPLEXITY and row.get("split") == "validation":
        return _CURVE
    if (table, column) == ("tasks", "score"):
        is_correlation = str(row["column"]).startswith("wug") and row["protocol"] == "corrected"
        if is_correlation or row["column"] in ("eye_tracking", "self_paced"):
            return _FIT
    return tolerance
