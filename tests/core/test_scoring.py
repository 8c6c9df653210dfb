"""Reversal, gold brackets, F1 and the gap's interval."""

import re

import numpy as np
import pytest
from hypothesis import given
from PYEVALB import parser as evalb_parser
from PYEVALB.scorer import Scorer

from support import bare_trees, bracketed, dependency_trees, english
from treebias.branching.exact import expected_gap
from treebias.core.brackets import Brackets, GoldTrees, mirror, prune, reverse
from treebias.core.extraction import Chance, chance_gaps
from treebias.core.parsers import PARSERS
from treebias.core.scoring import Counts, Scoring, gap_of
from treebias.data.corpora.treebanks import read_treebank
from treebias.data.trees.brackets import parse_tree

SENTENCE = "(S (NP (D the) (N owl)) (VP (VP (V ate) (NP (N mice)))) (. .))"


def gold_of(*texts):
    trees = map(parse_tree, texts)
    return GoldTrees([prune(tree, [tag != "." for tag in tree.tags]) for tree in trees])


def backwards(bare):
    return [backwards(child) for child in reversed(bare)]


@given(bare_trees)
def test_reversing_a_tree_reverses_the_children_of_every_phrase(bare):
    tree = parse_tree(bracketed([bare]))
    assert reverse(tree) == parse_tree(bracketed([backwards(bare)]))
    assert set(reverse(tree).spans) == mirror(tree.spans, len(tree.words))


def test_a_chain_keeps_its_order_and_words_their_tags():
    assert reverse(parse_tree("(S (VP (V eat) (N mice)))")) == parse_tree(
        "(S (VP (N mice) (V eat)))"
    )


@pytest.mark.parametrize(("protocol", "counts"), [("evalb", (2, 3, 5)), ("standard", (1, 2, 2))])
def test_each_protocol_counts_by_its_rules(protocol, counts):
    predicted = Brackets.of([[(0, 4), (1, 4), (2, 4)]], [4])
    counted = Scoring(protocol).counts(gold_of(SENTENCE).brackets, [predicted])
    assert tuple(part.item() for part in counted) == counts


def test_corpus_and_sentence_level_differ():
    gold = gold_of(SENTENCE, "(S (N owls) (V hunt))").brackets
    predicted = Brackets.of([[(0, 4), (1, 4), (2, 4)], [(0, 2)]], [4, 2])

    def f1(*way):
        return Scoring(*way).f1(Scoring(*way).counts(gold, [predicted]))

    assert f1("evalb", "corpus") == pytest.approx(200 * 3 / 10)
    assert f1("evalb", "sentence") == pytest.approx((50 + 100) / 2)
    assert f1("standard", "corpus") == pytest.approx(50)
    assert f1("standard", "sentence") == pytest.approx((50 + 100) / 2)


def test_the_whole_sentence_counts_once_under_a_root_with_several_children():
    assert len(gold_of("( (NP (D a) (N b)) (V c))").brackets.rows) == 2
    assert len(gold_of("( (S (N a) (V c)) (. .))").brackets.rows) == 1
    assert repr(gold_of(SENTENCE.replace("(D the)", "")).trees[0].spans) == "[(1, 3)]"


@given(dependency_trees())
def test_derived_phrases_are_the_contiguous_subtrees(tree):
    kept = [word % 3 != 1 for word in range(len(tree.words))]
    below = [{word} for word in range(len(kept))]
    for word in range(len(kept)):
        head = tree.heads[word]
        while head:
            below[head - 1].add(word)
            head = tree.heads[head - 1]
    places = [{sum(kept[:word]) for word in words if kept[word]} for words in below]
    expected = {(min(p), max(p) + 1) for p in places if len(p) > 1 and max(p) - min(p) < len(p)}
    assert sorted((i, j) for _, i, j in prune(tree, kept).phrases[1:]) == sorted(expected)


@pytest.mark.parametrize(
    ("protocol", "scores"), [("evalb", (35.56, 10.55)), ("standard", (35.75, 6.36))]
)
def test_right_branching_on_the_penn_sample(protocol, scores):
    gold = english().gold
    assert (len(gold), len(gold.brackets.rows)) == (3901, 73443)
    gap, left = (
        chance_gaps(Chance(PARSERS[name]), gold, Scoring(protocol), 1)["independent"]
        for name in ("right", "left")
    )
    assert gap[:2] == pytest.approx(scores, abs=0.005)
    assert left[:2] == (gap.reversed, gap.original)
    assert expected_gap("right", gold, Scoring(protocol)) == pytest.approx(gap)


def test_evalb_counts_are_an_independent_scorers_on_real_trees():
    """The gold trees go to PYEVALB from the treebank's own text, not through our reader."""
    dropped = {"-NONE-", ".", ",", ":", "-LRB-", "-RRB-", "''", "``", "#", "$"}

    def written(node):
        if node.isPos():
            return "" if node.value in dropped else "(T w)"
        inside = "".join(map(written, node.children))
        return inside and f"(X {inside})"

    files = read_treebank("ptb-sample").files[:40]
    texts = [
        t for file in files for t in re.split(r"^\( ?(?=\()", file.read_text(), flags=re.M)[1:]
    ]
    trees = [written(evalb_parser.create_from_bracket_string(t.strip()[:-1]).root) for t in texts]
    trees = [tree for tree in trees if tree.count("w") > 1]
    gold = english().gold.only(range(len(trees))).brackets
    (predicted,) = Chance(PARSERS["mart"]).original(gold.lengths, 1)

    evalb_counts = []
    for number, (text, spans) in enumerate(zip(trees, predicted.trees(), strict=True)):
        predicted_text = "".join(
            "(X " * sum(i == w for i, _ in spans)
            + "(T w)"
            + ")" * sum(j == w + 1 for _, j in spans)
            for w in range(gold.lengths[number])
        )
        result = Scorer().score_trees(
            *map(evalb_parser.create_from_bracket_string, (text, predicted_text))
        )
        evalb_counts.append([result.matched_brackets, result.test_brackets, result.gold_brackets])
    assert len(evalb_counts) > 500
    assert np.concatenate(Scoring().counts(gold, [predicted])).T.tolist() == evalb_counts


def test_the_interval_covers_the_true_gap_95_times_in_100_and_is_paired():
    rng, brackets, covered, widths = np.random.default_rng(0), np.full((1, 200), 40.0), 0, []
    for _ in range(400):
        shared = rng.integers(0, 30, (1, 200))  # some sentences are easy on both sides
        sides = (
            Counts(shared + rng.binomial(10, p, (1, 200)), brackets, brackets) for p in (0.6, 0.4)
        )
        gap = gap_of(*sides, Scoring())
        covered += gap.low < 5 < gap.high
        widths.append(gap.high - gap.low)
    assert 365 < covered < 392
    assert np.mean(widths) == pytest.approx(2 * 1.96 * 2.5 * (4.8 / 200) ** 0.5, rel=0.05)
