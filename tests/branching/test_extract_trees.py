"""A parser, feature or distance works by name or as a function, wherever one is asked for."""

import numpy as np
import pytest

import plain_parsers
from branching.loaded_models import loading_once
from support import english
from treebias import branching
from treebias.api import InputError, extract_trees
from treebias.branching.languages import Language
from treebias.core import features

SENTENCES = [
    ["the", "old", "ferry", "left", "at", "dawn"],
    ["owls"],
    ["owls", "flew", "über", "it"],
]


@pytest.fixture(scope="module", autouse=True)
def shared_models(folders):
    with loading_once(folders.values()):
        yield


@pytest.mark.parametrize("how", [{}, {"parser": "mart"}, {"parser": plain_parsers.dist}])
@pytest.mark.parametrize("sentences", [[], [[]], [["owls"]], [["owls"], []]])
def test_sentences_too_short_for_a_span_have_none(folders, sentences, how):
    assert extract_trees(folders["bert"], sentences, layer=1, **how) == [set()] * len(sentences)


@pytest.mark.parametrize(
    ("model", "name", "feature"),
    [
        ("bert", "dist", "hidden"),
        ("bert", "dist", "attention"),
        ("bert", "attnspan", "attention"),
        ("bert", "attnspan", "accumulated"),
        ("bert", "mart", "impact"),
        ("gpt2", "mart", "attention"),
        ("gpt2", "symmetric-mart", "attention"),
    ],
)
def test_a_users_copy_of_a_parser_gives_the_trees_of_ours(folders, model, name, feature):
    def trees(parser):
        return extract_trees(folders[model], SENTENCES, layer=2, parser=parser, feature=feature)

    ours = trees(name)
    assert list(map(len, ours)) == [5, 0, 3]
    assert trees(plain_parsers.BY_NAME[name]) == ours


def test_a_parser_may_be_named_in_every_way_and_finds_its_default_feature(folders):
    def trees(parser, **how):
        return extract_trees(folders["bert"], SENTENCES, layer=2, parser=parser, **how)

    expected = trees("mart", feature="impact")
    for parser in ("MART", branching.mart, "treebias.branching:mart"):
        assert trees(parser) == expected
    for parser in ("right", branching.right_branching):
        assert trees(parser) == [branching.right_branching(len(words)) for words in SENTENCES]


@pytest.mark.parametrize(
    ("as_function", "by_name"),
    [
        ({"distance": features.l1, "right_bias": 2}, {"distance": "l1", "right_bias": 2}),
        ({"feature": features.cosine}, {"distance": "cosine"}),
        ({"feature": "hellinger"}, {"feature": "attention"}),
        (
            {"feature": "attention", "distance": features.hellinger, "head": 2},
            {"feature": "attention", "head": 2},
        ),
        (
            {"feature": features.unlikeness, "weights": "impact", "parser": "mart"},
            {"feature": "impact", "parser": "mart"},
        ),
    ],
)
def test_a_users_copy_of_a_feature_or_distance_gives_the_trees_of_ours(
    folders, as_function, by_name
):
    first, second = (
        extract_trees(folders["bert"], SENTENCES, layer=2, **how) for how in (as_function, by_name)
    )
    assert first == second


def test_coo_takes_a_users_score_for_each_word(folders):
    def rising(states):
        return np.arange(len(states))

    trees = extract_trees(folders["lstm"], SENTENCES[:1], layer=1, parser="coo", feature=rising)
    assert trees == [branching.left_branching(6)]


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"parser": "marte"}, "Did you mean 'mart'"),
        ({"feature": "hiden"}, "Did you mean 'hidden'"),
        ({"distance": "cosin"}, "Did you mean 'cosine'"),
        ({"parser": "coo"}, "a score for each word"),
        ({"parser": "mart", "feature": "hidden"}, "no built-in feature .*from hidden"),
        ({"feature": features.l1, "distance": "l2"}, "only one of the two"),
        ({"parser": lambda scores: 1 / 0, "takes": "distances"}, "ZeroDivisionError"),
    ],
)
def test_mistakes_get_their_cause_even_without_sentences(folders, how, message):
    with pytest.raises(InputError, match=message):
        extract_trees(folders["bert"], [], layer=1, **how)


def test_a_language_gives_the_gap_and_the_trees_of_any_parser():
    language = Language.of("short", english().gold.trees[:45])
    how = ("evalb", "corpus")
    assert language.gap(branching.right_branching, *how) == language.gap("right", *how)
    assert language.gap("mart", *how).low > 0
    assert language.gap(plain_parsers.dist, *how).gap == 0
    plain = language.random_trees(plain_parsers.dist, 1, False)
    assert list(plain) == list(language.random_trees("dist", 1, False))
