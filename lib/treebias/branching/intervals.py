"""Intervals and tests on one set of trees use Student's t, with the jackknife's standard error.

An audit may have very few sentences, and on those the percentiles of a bootstrap are too narrow.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from treebias.core.brackets import Floats, Ints
from treebias.core.scoring import ratio

# Five sentences would all favour the same side by chance more than one time in twenty.
FEWEST_SENTENCES = 6
FEWEST_GROUPS = 4
_ROUNDING = 1e-9  # points of F1


@dataclass(frozen=True)
class Estimate:
    """This is an F1 or a difference of two, with its value when each group in turn is left out.

    The groups of sentences must be independent. Subtracting two estimates that have the same
    groups gives a paired comparison.
    """

    value: float
    left_out: Floats

    @classmethod
    def of_f1(cls, terms: Floats, groups: Ints) -> "Estimate":
        """Estimate F1 from (2, sentences) `Scoring.terms`, whose `groups` are numbered from 0."""
        totals = terms.sum(axis=1)
        by_group = np.array([np.bincount(groups, row) for row in terms])
        without_group = totals[:, None] - by_group
        return cls(float(ratio(*totals)), ratio(*without_group))

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.left_out - other.left_out)

    @property
    def interval(self) -> tuple[float, float]:
        """These are the two ends of the 95% confidence interval."""
        margin = float(stdtrit(self._degrees_of_freedom, 0.975)) * self._standard_error
        return self.value - margin, self.value + margin

    @property
    def p(self) -> float:
        """This is the two-sided p value for the hypothesis that the true value is zero."""
        if abs(self.value) < _ROUNDING:
            return 1.0
        if self._standard_error == 0:
            return 0.0
        return float(2 * stdtr(self._degrees_of_freedom, -abs(self.value) / self._standard_error))

    @property
    def _degrees_of_freedom(self) -> int:
        return len(self.left_out) - 1

    @property
    def _standard_error(self) -> float:
        return math.sqrt(self._degrees_of_freedom * self.left_out.var())
