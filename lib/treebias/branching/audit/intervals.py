"""The audit's intervals and tests: the jackknife's standard error, with Student's t.

An audit may have very few sentences, and on those the percentiles of a bootstrap are too narrow.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from treebias.core.brackets import Floats, Ints
from treebias.core.scoring import ratio

FEWEST = 6  # different sentences: five lean all to one side by chance more than one time in twenty
FEWEST_GROUPS = 4
_ROUNDING = 1e-9  # points of F1


@dataclass(frozen=True)
class Estimate:
    """An F1 or a difference of them, and what it becomes without each group of sentences in turn.

    The groups must be independent. Subtracting an estimate from the same groups pairs the two.
    """

    value: float
    left_out: Floats

    @classmethod
    def of_f1(cls, terms: Floats, groups: Ints) -> "Estimate":
        """`terms` is (2, sentences), as `Scoring.terms` gives it. `groups` numbers them from 0."""
        totals = terms.sum(axis=1)
        by_group = np.array([np.bincount(groups, row) for row in terms])
        return cls(float(ratio(*totals)), ratio(*(totals[:, None] - by_group)))

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.left_out - other.left_out)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval."""
        margin = float(stdtrit(self._freedom, 0.975)) * self._error
        return self.value - margin, self.value + margin

    @property
    def p(self) -> float:
        """The two-sided p value of a true value of zero."""
        if abs(self.value) < _ROUNDING:
            return 1.0
        if self._error == 0:
            return 0.0
        return float(2 * stdtr(self._freedom, -abs(self.value) / self._error))

    @property
    def _freedom(self) -> int:
        return len(self.left_out) - 1

    @property
    def _error(self) -> float:
        return math.sqrt(self._freedom * self.left_out.var())
