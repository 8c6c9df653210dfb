"""This gives the 95% interval of an accuracy, and the paired test of two accuracies.

A task's score is a mean over groups, such as BLiMP's paradigms. So we treat the items of each group
as a sample of that group, and the groups themselves as fixed. The variance is then that of
stratified sampling, which is what resampling the items within each group would estimate.

That variance is zero if a model gets a few items all right, although the accuracy is then far from
certain. So, as in Wilson's interval, about two imagined items are added at each end of the range.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr, stdtrit

from treebias.evaluation.items import Item, items_per_unit

_IMAGINED_ITEMS = 1.96**2


@dataclass(frozen=True)
class Estimate:
    """This is an accuracy or a difference of two, in percent. A single item gives no interval."""

    value: float
    interval: tuple[float, float] | None = None
    p: float | None = None  # two-sided, for the hypothesis that the true value is zero


def estimate_accuracy(task: str, items: Sequence[Item], credits: ArrayLike) -> Estimate:
    """Estimate an accuracy from each item's credit, which is between 0 and 100."""
    return _estimate(task, items, np.asarray(credits, float), lowest=0)


def estimate_difference(
    task: str, items: Sequence[Item], credits: ArrayLike, other_credits: ArrayLike
) -> Estimate:
    """Estimate by how much one model beats another, from their credits for the same items."""
    return _estimate(task, items, np.subtract(credits, other_credits, dtype=float), lowest=-100)


def holm(p_values: Sequence[float]) -> list[float]:
    """Correct p values for multiple comparisons, by Holm's method.

    >>> holm([0.04, 0.01, 0.03])
    [0.06, 0.03, 0.06]
    """
    order = np.argsort(p_values)
    multiplied = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    corrected = np.minimum(1.0, np.maximum.accumulate(multiplied))
    return [float(p) for p in corrected[np.argsort(order)]]


def _estimate(
    task: str, items: Sequence[Item], values: NDArray[np.float64], lowest: float
) -> Estimate:
    """Estimate the task's mean of `values`, which could lie anywhere from `lowest` to 100."""
    mean, variance, weights = _stratified_mean(task, items, values)
    if len(weights) < 2:
        return Estimate(mean)
    middle, half_range = (100 + lowest) / 2, (100 - lowest) / 2
    # An imagined item weighs as much as the heaviest real one, which is in the smallest group.
    size = 1 / float(weights.max())
    total = size + _IMAGINED_ITEMS
    centre = (size * mean + _IMAGINED_ITEMS * middle) / total
    error = math.sqrt(size**2 * variance + _IMAGINED_ITEMS * half_range**2) / total

    degrees_of_freedom = 1 / np.square(weights).sum() - 1  # from Kish's effective sample size
    margin = float(stdtrit(degrees_of_freedom, 0.975)) * error
    interval = (max(float(lowest), centre - margin), min(100.0, centre + margin))
    return Estimate(mean, interval, float(2 * stdtr(degrees_of_freedom, -abs(centre) / error)))


def _stratified_mean(
    task: str, items: Sequence[Item], values: NDArray[np.float64]
) -> tuple[float, float, NDArray[np.float64]]:
    """Give the mean as `ranking.accuracy` takes it, its variance, and each unit's weight in it.

    A unit is an item, or those items that belong together and so are not independent.
    """
    places_by_group: dict[tuple[str, str], list[int]] = {}
    for place, item in enumerate(items):
        places_by_group.setdefault((item.part, item.group), []).append(place)
    groups_in_part = Counter(part for part, _ in places_by_group)
    weights = np.empty(len(items))
    for (part, _), places in places_by_group.items():
        weights[places] = 1 / (len(groups_in_part) * groups_in_part[part] * len(places))
    mean = float(np.average(values, weights=weights))

    variance, unit_weights = 0.0, []
    for places in places_by_group.values():
        units = np.arange(len(places)) // items_per_unit(task)
        count = int(units[-1]) + 1
        if count > 1:
            deviations, correction = values[places] - values[places].mean(), count / (count - 1)
        else:  # one unit shows no spread within its group, so we take the larger one of the task
            deviations, correction = values[places] - mean, 1.0
        variance += correction * np.square(np.bincount(units, weights[places] * deviations)).sum()
        unit_weights.append(np.bincount(units, weights[places]))
    return mean, float(variance), np.concatenate(unit_weights).astype(np.float64)
