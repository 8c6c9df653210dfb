import math

import numpy as np
import pytest
from scipy.stats import ttest_rel

from treebias.engine.study.claims import Interval, below_zero, percent_change, within


def test_the_interval_is_scipys_paired_one_on_log_perplexity():
    first, second = [100, 120, 110, 97], [104, 126, 108, 103]
    expected = ttest_rel(np.log(first), np.log(second)).confidence_interval(0.95)
    assert percent_change(first, second)[1:] == pytest.approx(100 * np.expm1(expected))


@pytest.mark.parametrize(
    ("low", "high", "lower", "alike"),
    [
        (-9, -3, "holds", "reversed"),
        (-3, -1, "holds", "undecided"),
        (-1, 1, "undecided", "holds"),
        (-5, 5, "undecided", "undecided"),
        (0.5, 2, "reversed", "holds"),
        (3, 9, "reversed", "reversed"),
        (math.nan, math.nan, "undecided", "undecided"),
    ],
)
def test_verdicts(low, high, lower, alike):
    change = Interval((low + high) / 2, low, high)
    assert (below_zero(change), within(2)(change)) == (lower, alike)
