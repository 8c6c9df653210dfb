import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import ttest_rel

from treebias.encoding import Shapes, Structure
from treebias.experiments.intervals import Interval, is_alike, is_lower, percent_change
from treebias.experiments.pretraining_claims import claims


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
    assert (is_lower(change), is_alike(change, 2)) == (lower, alike)


def judged(perplexities, seeds=3):
    noise = {arm: np.random.default_rng(len(arm)).normal(1, 1e-3, seeds) for arm in perplexities}
    comparison = SimpleNamespace(
        arms=list(perplexities),
        seeds=range(seeds),
        source="fresh",
        grid=SimpleNamespace(
            scale=SimpleNamespace(title="made up"),
            structure=lambda arm: Structure({"train": Shapes.of([[0, 1, 0, 1]])}, False),
        ),
        change=lambda a, b: percent_change(perplexities[a] * noise[a], perplexities[b] * noise[b]),
    )
    tables = [claims(comparison, section) for section in ("4.1", "4.2")]
    return {c: v for table in tables for c, v in zip(table.claim, table.verdict, strict=True)}


PAPER = {"random": 36, "nested": 27, "constituency": 25, "arc": 23.5, "depth": 23.5}


def test_the_papers_ordering_would_make_every_tested_claim_hold():
    for claim, verdict in judged(PAPER).items():
        assert verdict == ("holds" if claim.endswith("in perplexity") else "not run")


def test_other_results_give_other_verdicts():
    verdicts = judged(PAPER | {"arc": 30})
    assert verdicts["arc beats constituency in perplexity"] == "reversed"
    assert verdicts["arc and depth are alike in perplexity"] == "reversed"
    assert set(judged(PAPER, seeds=1).values()) == {"undecided", "not run"}
