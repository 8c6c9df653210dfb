import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel
from treebias.pretraining.claims import claims

from treebias.pretraining.table_1 import Table1, as_published
from treebias.study.claims import Interval, is_alike, is_lower, percent_change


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


def judged(perplexities, seeds=3, table=None, whole=False):
    noise = {arm: np.random.default_rng(len(arm)).normal(1, 1e-3, seeds) for arm in perplexities}
    comparison = SimpleNamespace(
        arms=list(perplexities),
        seeds=range(seeds),
        source="fresh",
        grid=SimpleNamespace(scale=SimpleNamespace(title="made up"), arcs_cross=True),
        change=lambda a, b: percent_change(perplexities[a] * noise[a], perplexities[b] * noise[b]),
    )
    rows = pd.concat(claims(comparison, part, table) for part in ("4.1", "4.2")).set_index("claim")
    return rows if whole else dict(rows.verdict)


PAPER = {"random": 36, "nested": 27, "constituency": 25, "arc": 23.5, "depth": 23.5}


def test_the_papers_ordering_would_make_every_tested_claim_hold():
    for claim, verdict in judged(PAPER).items():
        assert verdict == ("holds" if claim.endswith("in perplexity") else "not run")


def test_other_results_give_other_verdicts():
    verdicts = judged(PAPER | {"arc": 30})
    assert verdicts["arc beats constituency in perplexity"] == "reversed"
    assert verdicts["arc and depth are alike in perplexity"] == "reversed"
    assert set(judged(PAPER, seeds=1).values()) == {"undecided", "not run"}


@pytest.mark.parametrize(("sign", "verdict"), [(1, "holds"), (-1, "reversed")])
def test_table_1_claims_average_the_accuracies_that_were_run(sign, verdict):
    noise = np.random.default_rng(0).normal
    rows = [
        {"condition": arm, "seed": seed, "task": column, "column": column}
        | {"protocol": "corrected", "score": sign * score + noise(0, 0.01), "source": "fresh"}
        for (arm, column), score in as_published().drop(columns="ewok_filtered").stack().items()
        for seed in range(3)
    ]
    scores = pd.DataFrame(rows).assign(chance=50.0)
    table = Table1(SimpleNamespace(scores=scores, scale=SimpleNamespace(title="")), list(PAPER))
    claim = judged(PAPER, table=table, whole=True).loc["arc beats random in Table 1"]
    assert (claim.verdict, claim.seeds) == (verdict, 3)
    assert claim.ours == pytest.approx(sign * (4.19 + 6.39 + 12.68) / 3, abs=0.05)
    assert "BLiMP, supplement, entities." in claim.note
