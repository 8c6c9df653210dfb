"""The audit's 95% intervals and its tests are wrong about one time in twenty, at every size."""

import numpy as np
import pytest
from scipy import stats

from support import english
from treebias.api import audit
from treebias.branching import random_splits, right_branching
from treebias.branching.intervals import Estimate
from treebias.branching.languages import Language
from treebias.branching.scores import Scores
from treebias.core.brackets import Brackets
from treebias.core.scoring import Scoring
from treebias.data.trees.brackets import parse_tree

TRIALS = 400


@pytest.fixture(scope="module")
def short():
    gold = english().gold
    return gold.only(np.flatnonzero((gold.brackets.lengths > 3) & (gold.brackets.lengths <= 15)))


def scored(gold, trees_of, reads_words=True):
    scores = Scores(Scoring(), reads_words)
    sides = (gold, gold.reversed)
    scores.add(gold, *([Brackets.of(trees_of(side), side.brackets.lengths)] for side in sides))
    return scores


def in_pairs(gold, sentences, rng):
    """Draw sentences two of a length, as the audit of a named model does."""
    lengths = gold.brackets.lengths
    drawn = rng.choice(lengths, sentences // 2)
    pairs = [rng.choice(np.flatnonzero(lengths == length), 2, replace=False) for length in drawn]
    return gold.only(np.concatenate(pairs))


def share_missing(truth, intervals):
    low, high = np.array([ends for ends in intervals if not np.isnan(ends[0])]).T
    assert len(low) > TRIALS / 3
    return np.mean((low > truth + 1e-9) | (high < truth - 1e-9))


@pytest.mark.parametrize(
    ("sentences", "measures"), [(6, ["gap"]), (12, ["gap", "own_f1"]), (30, ["gap", "own_f1"])]
)
def test_random_trees_show_a_gap_or_an_own_f1_one_time_in_twenty(short, sentences, measures):
    rng = np.random.default_rng(0)

    def at_random(gold):
        return [random_splits(length, rng) for length in gold.brackets.lengths]

    samples = (in_pairs(short, sentences, rng) for _ in range(TRIALS))
    audits = [scored(gold, at_random, reads_words="own_f1" in measures) for gold in samples]
    for measure in measures:
        assert 0.02 < share_missing(0, [getattr(one, measure)[3:] for one in audits]) < 0.08


def test_the_interval_covers_a_large_own_f1_though_two_sentences_share_their_loss(short):
    rng = np.random.default_rng(0)
    audits = [
        scored(in_pairs(short, 20, rng), lambda gold: gold.brackets.trees()) for _ in range(TRIALS)
    ]
    truth = np.mean([scores.own_f1.gap for scores in audits])
    assert 0.02 < share_missing(truth, [scores.own_f1[3:] for scores in audits]) < 0.08


def test_with_equal_weights_it_is_the_paired_t_test():
    first, second = np.random.default_rng(0).uniform(0, 100, (2, 7))
    one, other = (
        Estimate.of_f1(np.array([f1, np.ones(7)]), np.arange(7)) for f1 in (first, second)
    )
    expected = stats.ttest_rel(first, second)
    assert (one - other).interval == pytest.approx(tuple(expected.confidence_interval()))
    assert (one - other).p == pytest.approx(expected.pvalue)


def bracketed(words, rng):
    if len(words) == 1:
        return f"(W {words[0]})"
    cut = rng.integers(1, len(words))
    return f"(P {bracketed(words[:cut], rng)} {bracketed(words[cut:], rng)})"


@pytest.fixture
def treebank(tmp_path):
    def write(lengths, copies=1):
        rng = np.random.default_rng(0)
        trees = [bracketed([f"w{number}"] * n, rng) for number, n in enumerate(lengths)]
        (tmp_path / "gold.mrg").write_text("\n".join(trees * copies))
        return tmp_path / "gold.mrg"

    return write


def right(words):
    return right_branching(len(words))


def test_bands_and_paired_tests_have_the_same_interval_as_the_whole(treebank):
    gold = treebank([6, 7, 8, 9, 10, 10, 10])
    result = audit(gold, parser="right", seeds=1, level="sentence")
    gaps = result.by_sentence().gap
    expected = tuple(stats.ttest_1samp(gaps, 0).confidence_interval())
    assert result.interval == pytest.approx(expected)
    assert result.by_length()[["low", "high"]].to_numpy()[0] == pytest.approx(expected)
    test = result.against(audit(gold, parser="left", seeds=1, level="sentence"))
    assert test[["low", "high"]].to_numpy()[0] == pytest.approx(expected)
    assert test.p[0] == pytest.approx(stats.ttest_1samp(gaps, 0).pvalue)


def test_copies_of_the_sentences_do_not_narrow_the_interval(treebank):
    once, often = (audit(treebank(range(5, 13), copies), extractor=right) for copies in (1, 9))
    assert often.interval == pytest.approx(once.interval)


def test_a_band_of_two_word_sentences_has_no_interval(treebank):
    bands = audit(treebank([2] * 9 + [4] + [8] * 6), parser="right", seeds=1).by_length()
    assert bands.low.isna().tolist() == [True, False]


def test_own_f1_from_three_pairs_has_no_interval(treebank):
    result = audit(treebank([5, 5, 6, 6, 7, 7]), extractor=right)
    assert (result.own, result.own_interval) == (pytest.approx(0), None)
    assert "too few sentences" in repr(result)


@pytest.mark.parametrize(("sentences", "has_interval"), [(39, False), (40, True)])
def test_the_notebooks_give_no_bootstrap_interval_on_few_sentences(
    treebank, sentences, has_interval
):
    trees = map(parse_tree, treebank([7] * sentences).read_text().splitlines())
    gap = Language.of("made up", list(trees)).gap("right", "evalb", "corpus")
    assert np.isfinite(gap.low) == has_interval
