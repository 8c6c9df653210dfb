"""Whether a pretrained model has learned the brackets, from the rows of its table `closing`."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

LEARNED_PERCENT = 80  # of closing tokens beyond distance 1


def far_accuracy(closing: Iterable[Mapping[Any, Any]]) -> float:
    """The percentage right beyond distance 1, pooled over the rows; NaN without any."""
    far = [row for row in closing if row["distance"] > 1]
    tokens = sum(row["tokens"] for row in far)
    return float(100 * sum(row["correct"] for row in far) / tokens) if tokens else math.nan
