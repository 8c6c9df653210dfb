"""The intervals cover the true accuracy, and the paired test keeps its error rate."""

from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest

from treebias.evaluation.intervals import estimate_accuracy, estimate_difference
from treebias.evaluation.items import Item
from treebias.evaluation.ranking import accuracy
from treebias.evaluation.rows import Line

TRIALS = 400  # a true coverage of 95% then shows as 92.5% or more, 99 times in 100

# Each design has the sizes of its groups, and their true accuracies.
DESIGNS = {
    "a sample of BLiMP": ([5] * 30, np.linspace(0.3, 0.99, 30)),
    "one item of each paradigm": ([1] * 30, np.linspace(0.3, 0.99, 30)),
    "an easy phenomenon": ([5, 5], [0.9, 0.99]),
    "a small group beside a large one": ([6, 300], [0.7, 0.6]),
}


def items_in(sizes, parts=None):
    line = Line(Path("a.jsonl"), 1, {})
    return [
        Item((), f"group {number}", line, part=parts[number] if parts else "")
        for number, size in enumerate(sizes)
        for _ in range(size)
    ]


def covers(estimate, truth):
    low, high = estimate.interval
    return low <= truth <= high


@pytest.mark.parametrize("design", DESIGNS)
def test_intervals_cover_the_truth_and_equal_models_are_seldom_told_apart(design):
    sizes, accuracies = DESIGNS[design]
    items, chances = items_in(sizes), np.repeat(accuracies, sizes)
    truth, rng = 100 * np.mean(accuracies), np.random.default_rng(0)
    covered, difference_covered, false_alarms = [], [], []
    for _ in range(TRIALS):
        first, equal = 100 * (rng.random((2, len(items))) < chances)
        worse = first * (rng.random(len(items)) < 0.8)  # it fails on whatever the first fails on
        covered.append(covers(estimate_accuracy("blimp", items, first), truth))
        difference = estimate_difference("blimp", items, first, worse)
        difference_covered.append(covers(difference, 0.2 * truth))
        assert (difference.p < 0.05) != covers(difference, 0)
        false_alarms.append(estimate_difference("blimp", items, first, equal).p < 0.05)
    assert min(np.mean(covered), np.mean(difference_covered)) >= 0.925
    assert np.mean(false_alarms) <= 0.075


def test_one_large_group_gets_wilsons_interval_and_mcnemars_test():
    items, first = items_in([1000]), np.repeat([100, 0], [800, 200])
    wilson = binomtest(800, 1000).proportion_ci(method="wilson")
    interval = estimate_accuracy("blimp", items, first).interval
    assert interval == pytest.approx((100 * wilson.low, 100 * wilson.high), abs=0.01)
    second = np.repeat([0, 100, 0], [60, 780, 160])  # it loses 60 items, and wins 40
    p = estimate_difference("blimp", items, first, second).p
    assert p == pytest.approx(binomtest(60, 100).pvalue, abs=0.01)


def test_the_estimate_is_averaged_as_the_score_is():
    items = items_in([3, 20, 7], parts=["regular", "regular", "ambiref"])
    is_right = np.random.default_rng(0).random(len(items)) < 0.5
    score, _ = accuracy(items, [np.array([right, 0.5]) for right in is_right], True)
    assert estimate_accuracy("entity_tracking", items, 100 * is_right).value == pytest.approx(score)


def test_differences_between_paradigms_do_not_widen_the_interval():
    credits = np.repeat([100, 0], 200)
    apart = np.ptp(estimate_accuracy("blimp", items_in([200, 200]), credits).interval)
    pooled = np.ptp(estimate_accuracy("blimp", items_in([400]), credits).interval)
    assert 0 < apart < pooled / 5


def test_an_ewok_item_and_its_swap_count_as_one():
    credits = np.repeat([100, 0], [30, 10])
    doubled = estimate_accuracy("ewok_filtered", items_in([80]), np.repeat(credits, 2))
    assert doubled.interval == pytest.approx(
        estimate_accuracy("blimp", items_in([40]), credits).interval
    )


def test_few_items_prove_little_and_one_gives_no_interval():
    assert estimate_difference("blimp", items_in([4]), [100] * 4, [0] * 4).p > 0.05
    assert estimate_difference("blimp", items_in([4]), [100] * 4, [100] * 4).p == 1
    assert estimate_accuracy("blimp", items_in([1]), [100]).interval is None
