import doctest
from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plain_parsers
from support import reference
from treebias import branching
from treebias.branching import mirror
from treebias.branching.chance import favours_a_side_in_ties, find_asymmetry
from treebias.core import parsers
from treebias.core.errors import InputError
from treebias.core.features import random_values
from treebias.core.parsers import PARSERS
from treebias.core.scoring import SPAN_CHANCES

FAIR = ["dist", "attnspan", "symmetric-mart"]


def ours(name):
    return getattr(branching, name.replace("-", "_"))


def scores_for(name, words, seed):
    return random_values(PARSERS[name].takes, 1, words, np.random.default_rng(seed))[0]


def test_the_examples_in_the_docstrings():
    result = doctest.testmod(parsers)
    assert (result.failed, result.attempted) == (0, 5)


def test_mart_gives_the_released_decoders_spans():
    cases = reference("mart")["cases"]
    assert len(cases) == 40
    for case in cases:
        assert branching.mart(case["matrix"]) == set(map(tuple, case["spans"]))


@pytest.mark.parametrize("name", plain_parsers.BY_NAME)
@given(words=st.integers(2, 24), seed=st.integers(0, 10**6))
def test_it_agrees_with_the_plain_version(name, words, seed):
    scores = scores_for(name, words, seed)
    spans = ours(name)(scores)
    assert spans == plain_parsers.BY_NAME[name](scores.tolist())
    assert len(spans) == words - 1


@pytest.mark.parametrize("name", FAIR)
@given(words=st.integers(2, 24), seed=st.integers(0, 10**6))
def test_a_fair_parser_mirrors_its_tree(name, words, seed):
    scores = scores_for(name, words, seed)
    assert ours(name)(np.flip(scores)) == mirror(ours(name)(scores), words)


@pytest.mark.parametrize("name", FAIR)
@pytest.mark.parametrize("value", [0.0, 0.1, 1e9 / 3])
def test_ties_favour_neither_side_even_after_rounding(name, value):
    scores = np.full(scores_for(name, 7, 0).shape, value)
    counts = Counter(span for _ in range(1500) for span in ours(name)(scores))
    for (start, end), count in counts.items():
        assert abs(count - counts[7 - end, 7 - start]) < 130
    assert ours(name)(scores, seed=4) == ours(name)(scores, seed=4)


@pytest.mark.parametrize("name", PARSERS)
def test_the_mirror_check_convicts_the_biased_parsers_only(name):
    found = find_asymmetry(PARSERS[name])
    if name in [*FAIR, "random"]:
        assert found is None
        assert not favours_a_side_in_ties(PARSERS[name])
        return
    assert found.words == 3
    assert found.mirror_tree != mirror(found.tree, 3)
    if plain := plain_parsers.BY_NAME.get(name):  # the numbers as drawn are a proof too
        shown = found.scores.round(2)
        assert (plain(shown), plain(np.flip(shown))) == (found.tree, found.mirror_tree)


@pytest.mark.parametrize(("name", "words"), [("dist", 7), ("coo", 6)])
def test_the_exact_chances_are_those_of_every_ordering(name, words):
    orders = list(permutations(range(words - (name == "dist"))))
    counts = Counter(span for order in orders for span in plain_parsers.BY_NAME[name](order))
    start, end = np.triu_indices(words + 1, 2)
    chances = SPAN_CHANCES[name](start, end, np.full(len(start), words))
    assert chances == pytest.approx([counts[s] / len(orders) for s in zip(start, end, strict=True)])


def test_random_splits_uniformly():
    rng = np.random.default_rng(0)
    trees = Counter(frozenset(branching.random_splits(4, rng)) for _ in range(3000))
    assert sorted(trees.values()) == pytest.approx([500] * 4 + [1000], abs=80)


def test_short_sentences_and_very_long_ones():
    assert branching.dist([]) == branching.coo([1]) == branching.mart([[0]]) == set()
    assert branching.right_branching(1) == branching.random_splits(1) == set()
    assert branching.dist(-np.arange(9_999)) == branching.right_branching(10_000)
    assert branching.dist(np.arange(5)) == branching.left_branching(6)


@pytest.mark.parametrize(
    ("function", "scores", "message"),
    [
        (branching.dist, [1, float("nan")], "must be finite"),
        (branching.dist, [[1, 2], [3, 4]], "a list of distances"),
        (branching.coo, 3, "a list of scores"),
        (
            branching.mart,
            [[1, 2, 3], [4, 5, 6]],
            r"a square matrix, not an array of shape \(2, 3\)",
        ),
        (branching.attnspan, [[1], [1, 2]], "an array of numbers"),
    ],
)
def test_bad_scores_are_refused(function, scores, message):
    with pytest.raises(InputError, match=message):
        function(scores)
