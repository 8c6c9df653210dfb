"""Parsers and features on random numbers (Tables 2 and 3), and the choice of a layer."""

import pytest

from support import english
from treebias.core import features
from treebias.core.extraction import Chance, Choice, Feature, best_choices, chance_gaps
from treebias.core.parsers import PARSERS
from treebias.core.scoring import Scoring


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


@pytest.mark.parametrize(
    "chance",
    [
        *(Chance(PARSERS[name]) for name in ("dist", "random", "attnspan", "symmetric-mart")),
        Chance(PARSERS["dist"], Feature("hidden", features.cosine)),
        Chance(PARSERS["dist"], Feature("full-attention", features.jensen_shannon)),
    ],
)
def test_an_unbiased_method_has_no_gap_at_all_on_mirrored_draws(chance):
    gaps = chance_gaps(chance, english().gold.only(range(500)), Scoring(), 2)
    assert gaps["mirrored"][2:] == (0, 0, 0)
    assert gaps["independent"].gap != 0


def test_each_method_chooses_only_among_what_it_allows():
    hidden, head = Choice("dist", "hidden", 1, "", "l2"), Choice("dist", "attention", 1, 1, "l2")
    assert best_choices({hidden: 20, head: 30}) == {"dist": head, "hidden-dist": hidden}
