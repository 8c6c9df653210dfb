"""Choosing the learning rate of finetuning: which rates are tried, and which of them wins.

Both the setting `text_rate_trials` and the search behind the presets choose in this way.
"""

from collections.abc import Container, Mapping

from treebias.engine.jobs.job import Tables


def rates_to_try(middle: float, count: int) -> list[float]:
    """List `count` learning rates around a `middle` one, each twice as large as the one before.

    >>> rates_to_try(0.01, 4)
    [0.005, 0.01, 0.02, 0.04]
    """
    lowest_power = -((count - 1) // 2)
    return [middle * 2.0**power for power in range(lowest_power, lowest_power + count)]


def final_perplexities(
    trials: Mapping[float, Tables], splits: Container[str]
) -> dict[float, float]:
    """Give, for each learning rate, the last perplexity that its trial had on one of these splits.

    A trial that diverged has no rows, and so it is left out.
    """
    perplexities = {}
    for rate, tables in trials.items():
        rows = [row for row in tables.get("perplexity", []) if row["split"] in splits]
        if rows:
            perplexities[rate] = float(rows[-1]["perplexity"])
    return perplexities


def best_rate(perplexities: Mapping[float, float]) -> float | None:
    """Give the learning rate with the lowest perplexity, or None if no trial has finished."""
    return min(perplexities, key=perplexities.__getitem__, default=None)
