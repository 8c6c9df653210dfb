"""Features, and parsers and features on random weights (Tables 2 and 3)."""

import numpy as np
import pytest
from scipy.spatial import distance

from support import english
from treebias.branching.chance import Chance, Feature
from treebias.branching.chance_work import chance_gaps
from treebias.branching.languages import Language
from treebias.core import features
from treebias.core.parsers import PARSERS
from treebias.core.scoring import Scoring, expected_gap

RNG = np.random.default_rng(0)
STATES = RNG.normal(size=(2, 6, 5))
ATTENTION = features.random_values("prefix-attention", 2, 6, RNG)


@pytest.mark.parametrize(
    ("name", "values", "theirs"),
    [
        ("l1", STATES, distance.cityblock),
        ("l2", STATES, distance.euclidean),
        ("cosine", STATES, distance.cosine),
        ("hellinger", ATTENTION, lambda p, q: np.sqrt(1 - np.sqrt(p * q).sum())),
        ("jensen-shannon", ATTENTION, distance.jensenshannon),
    ],
)
def test_each_distance(name, values, theirs):
    expected = [[theirs(own[i], own[i + 1]) for i in range(5)] for own in values]
    assert features.DISTANCES[name](values) == pytest.approx(np.array(expected))


def test_the_right_bias_falls_from_the_mean_to_nothing():
    assert features.with_right_bias(np.array([1.0, 2, 3]), 1.5) == pytest.approx([4, 3.5, 3])


def test_prefix_attention_is_masked_before_the_softmax():
    assert not np.triu(ATTENTION, 1).any()
    assert ATTENTION.sum(axis=-1) == pytest.approx(1)


def test_unlikeness_takes_the_softmax_down_each_column():
    matrix = features.unlikeness(np.log([[1, 1], [3, 1]]))
    assert matrix == pytest.approx(np.array([[0, 0.5], [0.25, 0]]))


def test_attention_accumulates_from_the_identity():
    swap = np.array([[0.0, 1], [1, 0]])
    assert features.accumulated(np.array([swap, swap]))[:, 0].tolist() == [[0.5, 0.5], [0.25, 0.75]]


@pytest.mark.parametrize(
    ("parser", "feature", "trial"),
    [
        ("dist", None, (18.27, 18.27)),
        ("random", None, (18.27, 18.27)),
        ("attnspan", None, (20.9, 20.9)),
        ("mart", None, (26.1, 15.5)),
        ("dist", Feature("prefix-attention", features.hellinger), (20.6, 14.6)),
    ],
)
def test_english_lands_near_an_independent_trial(parser, feature, trial):
    gaps = chance_gaps(Chance(PARSERS[parser], feature), english().gold, Scoring(), 5)
    assert gaps["independent"][:2] == pytest.approx(trial, abs=0.4)
    assert gaps["mirrored"].excludes_zero == (trial[0] != trial[1])


@pytest.mark.parametrize("scoring", [Scoring(), Scoring("standard", "sentence")])
@pytest.mark.parametrize("parser", ["coo", "dist", "left"])
def test_draws_average_to_the_exact_expectation(parser, scoring):
    drawn = chance_gaps(Chance(PARSERS[parser]), english().gold, scoring, 10)["independent"]
    assert drawn[:3] == pytest.approx(expected_gap(parser, english().gold, scoring)[:3], abs=0.25)


@pytest.mark.parametrize(
    "chance",
    [
        *(Chance(PARSERS[name]) for name in ("dist", "random", "attnspan", "symmetric-mart")),
        Chance(PARSERS["dist"], Feature("hidden", features.cosine)),
        Chance(PARSERS["dist"], Feature("full-attention", features.jensen_shannon)),
    ],
)
def test_a_fair_pipeline_has_no_gap_at_all_on_mirrored_draws(chance):
    gaps = chance_gaps(chance, english().gold.only(range(500)), Scoring(), 2)
    assert gaps["mirrored"][2:] == (0, 0, 0)
    assert gaps["independent"].gap != 0


@pytest.mark.parametrize(
    ("treebank", "gap"),
    [
        ("sinica", 3.9),
        ("smultron", 6.6),
        ("german-dependencies", 7.0),
        ("japanese-dependencies", -27),
        ("korean-dependencies", -28),
    ],
)
def test_other_languages_lean_as_in_the_trial(treebank, gap):
    language = Language.load("Other", treebank)
    assert expected_gap("right", language.gold, Scoring()).gap == pytest.approx(gap, abs=0.6)
    assert language.name == ("Other, derived" if "dependencies" in treebank else "Other")
