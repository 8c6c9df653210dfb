"""Intervals over seeds and sentences together, the seeds that a claim needs, and its gate."""

import numpy as np
import pandas as pd
import pytest

from treebias.branching.seeds import gap_by_block, gap_over_seeds, gate, seeds_needed
from treebias.core.scoring import gap_of_terms
from treebias.engine.study.claims import crossed_interval, t_interval


def gaps(rng, seeds, by_seed, by_sentences, mean=0.0):
    """(seeds, blocks), whose mean has an error of `by_sentences` however many the seeds are."""
    blocks = rng.normal(0, by_sentences * 40**0.5, 40)
    return mean + rng.normal(0, by_seed, (seeds, 1)) + blocks + rng.normal(0, 2, (seeds, 40))


def as_rows(table):
    return pd.DataFrame(
        {"gap": table.mean(axis=1), "blocks": [" ".join(map(str, seed)) for seed in table]}
    )


@pytest.mark.parametrize("seeds", [3, 20])
def test_the_interval_covers_the_truth_where_one_over_seeds_does_not(seeds):
    rng = np.random.default_rng(0)
    tables = [gaps(rng, seeds, 0.5, 1) for _ in range(80)]
    both = np.mean([low < 0 < high for _, low, high in map(crossed_interval, tables)])
    seeds_only = np.mean([low < 0 < high for _, low, high in map(t_interval, np.mean(tables, 2))])
    assert (both >= 0.9, seeds_only < 0.85) == (True, True)


def test_without_blocks_it_is_the_t_interval():
    rows = pd.DataFrame({"gap": [1.0, 2, 4, 3.5]})
    assert gap_over_seeds(rows) == pytest.approx(t_interval(rows.gap), abs=0.05)


@pytest.mark.parametrize("sentences", [7, 412])
def test_the_blocks_have_the_gap_as_their_mean_and_its_error_as_their_spread(sentences):
    rng = np.random.default_rng(0)
    bottom = rng.integers(5, 60, sentences)
    first, second = (np.array([100 * rng.binomial(bottom, p), bottom], float) for p in (0.3, 0.25))
    blocks, gap = gap_by_block(first, second), gap_of_terms(first, second)
    assert (len(blocks), blocks.mean()) == (min(40, sentences), pytest.approx(gap.gap))
    assert blocks.std() / len(blocks) ** 0.5 == pytest.approx((gap.high - gap.low) / 3.92, rel=0.25)


@pytest.mark.parametrize("effect", [2.0, 0.0])
def test_so_many_seeds_give_a_verdict_about_four_times_in_five(effect):
    rng = np.random.default_rng(1)
    needed = int(seeds_needed(as_rows(gaps(rng, 300, 1.5, 0.1)), effect)["seeds needed"])
    intervals = [crossed_interval(gaps(rng, needed, 1.5, 0.1, effect)) for _ in range(100)]
    power = np.mean([low > 0 if effect else low > -1 and high < 1 for _, low, high in intervals])
    assert 0.68 < power < 0.95


def test_no_number_of_seeds_makes_up_for_few_sentences():
    assert (
        seeds_needed(as_rows(gaps(np.random.default_rng(0), 20, 1, 2)), 0.3)["seeds needed"]
        == np.inf
    )


@pytest.mark.parametrize(
    ("worse_twin", "is_masked", "expected"),
    [(99, False, "open"), (101, False, "not learned"), (49, True, "open"), (51, True, "half")],
)
def test_the_gate_is_on_the_worse_twins_best_checkpoint(worse_twin, is_masked, expected):
    curves = pd.DataFrame(
        {"direction": ["original", "reversed", "reversed"], "seed": 0, "bigram": 100}
    )
    curves["perplexity"] = [10, worse_twin, 900]
    assert expected in gate(curves, "M", is_masked)
    assert gate(curves.drop(columns="bigram"), "M", is_masked) == "M was not held to a bigram"
