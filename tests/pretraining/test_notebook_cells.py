"""The statistics that the pretraining notebooks define, and what a changed parameter does there."""

from unittest.mock import patch

import numpy as np
import pytest

from treebias.notebook.methods import compared
from treebias.notebook.pretraining import Table1


def test_what_only_a_readers_model_would_use_has_no_effect_without_one(says):
    usual = says("3.3", scale="laptop")
    assert says("3.3", scale="laptop", sample=3, glue=True) == usual
    assert "distilgpt2. Stored results" in usual
    assert says.names["study"].wanted == []


def test_the_range_by_luck_is_what_simulated_models_give(says):
    says("3.3")
    rng, luck = np.random.default_rng(0), says.names["ranges"].set_index("column")
    sizes, share = np.array([842, 64, 165, 3867, 280]), Table1.published().mean() / 100
    supplement = (rng.binomial(sizes, share.supplement, (4000, 5, 5)) / sizes).mean(axis=2)
    times, noise = rng.normal(size=(1696, 1)), rng.normal(size=(1696, 5000))
    surprisals = np.sqrt(share["eye tracking"]) * times + noise
    gains = np.square((times * surprisals).mean(axis=0) / times.std() / surprisals.std(axis=0))
    for column, scores in (("supplement", supplement), ("eye tracking", gains)):
        spans = np.ptp(100 * scores.reshape(-1, 5), axis=1)
        assert luck["range by luck"][column] == pytest.approx(np.quantile(spans, 0.95), rel=0.1)


@pytest.mark.parametrize("name", ["4.1", "4.2"])
def test_the_larger_models_are_shown_only_beside_our_own_small_ones(says, name):
    assert "scale short-context" in says(name, scale="laptop")
    assert "scale short-context" not in says(name, scale="smoke")


def test_the_pages_models_differ_from_the_librarys_if_one_step_is_wrong(says):
    shown = says("3.1b")
    assert "Kneser-Ney: equal" in shown
    assert "transformer: equal" in shown

    def without_mask(queries, keys):
        return (queries @ keys.T / keys.shape[-1] ** 0.5).softmax(dim=-1)

    page = says.names
    for wrong_step in ({"rotate": lambda vectors: vectors}, {"attention_weights": without_mask}):
        with patch.dict(page, wrong_step):
            cases = [page["line"]]
            said = compared("transformer", page["transformer"], cases, "lines", model=page["model"])
        assert "differs" in said

    page["discounted"] = lambda counts, shares: (counts + 1) / (counts + 1).sum()
    cases = [(page["tokens"], len(page["words"]))]
    assert "differs" in compared("Kneser-Ney", page["kneser_ney"], cases, "texts")
