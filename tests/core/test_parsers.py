"""The parsers, held to plain versions, to the released code and to laws."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plain_parsers
from support import reference
from treebias.core import parsers
from treebias.core.brackets import mirror
from treebias.core.errors import InputError
from treebias.core.features import random_values
from treebias.core.parsers import PARSERS

UNBIASED = ["dist", "attnspan", "symmetric-mart"]


def parser_named(name):
    return getattr(parsers, name.replace("-", "_"))


def scores_for(name, words, seed):
    return random_values(PARSERS[name].takes, 1, words, np.random.default_rng(seed))[0]


def test_mart_gives_the_released_decoders_spans():
    cases = reference("mart")["cases"]
    assert len(cases) == 40
    for case in cases:
        assert parsers.mart(case["matrix"]) == set(map(tuple, case["spans"]))


@pytest.mark.parametrize("name", plain_parsers.BY_NAME)
@given(words=st.integers(2, 24), seed=st.integers(0, 10**6))
def test_it_agrees_with_the_plain_version(name, words, seed):
    scores = scores_for(name, words, seed)
    spans = parser_named(name)(scores)
    assert spans == plain_parsers.BY_NAME[name](scores.tolist())
    assert len(spans) == words - 1


@pytest.mark.parametrize("name", UNBIASED)
@given(words=st.integers(2, 24), seed=st.integers(0, 10**6))
def test_an_unbiased_parser_mirrors_its_tree(name, words, seed):
    scores = scores_for(name, words, seed)
    assert parser_named(name)(np.flip(scores)) == mirror(parser_named(name)(scores), words)


@pytest.mark.parametrize("name", UNBIASED)
@pytest.mark.parametrize("value", [0.0, 0.1, 1e9 / 3])
def test_ties_favour_neither_side_even_after_rounding(name, value):
    scores = np.full(scores_for(name, 7, 0).shape, value)
    counts = Counter(span for _ in range(1500) for span in parser_named(name)(scores))
    for (start, end), count in counts.items():
        assert abs(count - counts[7 - end, 7 - start]) < 130
    assert parser_named(name)(scores, seed=4) == parser_named(name)(scores, seed=4)


def test_random_splits_uniformly():
    rng = np.random.default_rng(0)
    trees = Counter(frozenset(parsers.random_splits(4, rng)) for _ in range(3000))
    assert sorted(trees.values()) == pytest.approx([500] * 4 + [1000], abs=80)


def test_short_sentences_and_very_long_ones():
    assert parsers.dist([]) == parsers.coo([1]) == parsers.mart([[0]]) == set()
    assert parsers.right_branching(1) == parsers.random_splits(1) == set()
    assert parsers.dist(-np.arange(9_999)) == parsers.right_branching(10_000)
    assert parsers.dist(np.arange(5)) == parsers.left_branching(6)


@pytest.mark.parametrize(
    ("function", "scores", "message"),
    [
        (parsers.dist, [1, float("nan")], "must be finite"),
        (parsers.dist, [[1, 2], [3, 4]], "a list of distances"),
        (parsers.coo, 3, "a list of scores"),
        (
            parsers.mart,
            [[1, 2, 3], [4, 5, 6]],
            r"a square matrix, not an array of shape \(2, 3\)",
        ),
        (parsers.attnspan, [[1], [1, 2]], "an array of numbers"),
    ],
)
def test_bad_scores_are_refused(function, scores, message):
    with pytest.raises(InputError, match=message):
        function(scores)
