"""The mirror check, the exact expectation of a gap, and the gaps of other languages."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest

import plain_parsers
from support import english
from treebias.branching import mirror
from treebias.branching.chance import favours_a_side_in_ties, find_asymmetry
from treebias.branching.exact import SPAN_CHANCES, expected_gap
from treebias.branching.languages import Language
from treebias.core.extraction import Chance, chance_gaps
from treebias.core.parsers import PARSERS
from treebias.core.scoring import Scoring

UNBIASED = ["dist", "attnspan", "symmetric-mart"]


@pytest.mark.parametrize("name", PARSERS)
def test_the_mirror_check_convicts_the_biased_parsers_only(name):
    asymmetry = find_asymmetry(PARSERS[name])
    if name in [*UNBIASED, "random"]:
        assert asymmetry is None
        assert not favours_a_side_in_ties(PARSERS[name])
        return
    assert asymmetry.words == 3
    assert asymmetry.mirror_tree != mirror(asymmetry.tree, 3)
    if plain := plain_parsers.BY_NAME.get(name):  # the numbers as drawn are a proof too
        shown = asymmetry.scores.round(2)
        assert (plain(shown), plain(np.flip(shown))) == (asymmetry.tree, asymmetry.mirror_tree)


@pytest.mark.parametrize(("name", "words"), [("dist", 7), ("coo", 6)])
def test_the_exact_chances_are_those_of_every_ordering(name, words):
    orders = list(permutations(range(words - (name == "dist"))))
    counts = Counter(span for order in orders for span in plain_parsers.BY_NAME[name](order))
    start, end = np.triu_indices(words + 1, 2)
    chances = SPAN_CHANCES[name](start, end, np.full(len(start), words))
    assert chances == pytest.approx([counts[s] / len(orders) for s in zip(start, end, strict=True)])


@pytest.mark.parametrize("scoring", [Scoring(), Scoring("standard", "sentence")])
@pytest.mark.parametrize("parser", ["coo", "dist", "left"])
def test_draws_average_to_the_exact_expectation(parser, scoring):
    drawn = chance_gaps(Chance(PARSERS[parser]), english().gold, scoring, 10)["independent"]
    assert drawn[:3] == pytest.approx(expected_gap(parser, english().gold, scoring)[:3], abs=0.25)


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
