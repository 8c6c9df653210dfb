"""An author takes own F1, each sentence's scores, paired tests and one table from audits."""

import json

import numpy as np
import pandas as pd
import pytest

from support import english
from treebias import branching
from treebias.api import InputError, audit, audit_all, read_treebank
from treebias.branching.borrowing import draw_borrowers, lend
from treebias.core.brackets import Brackets, counted


@pytest.fixture(scope="module")
def few():
    return {"test": read_treebank("ptb-sample").files[:15]}


@pytest.fixture(scope="module")
def right(few):
    return audit(few, extractor=lambda words: branching.right_branching(len(words)))


@pytest.fixture(scope="module")
def oracle(few):
    trees = {
        tree.surface: {phrase[1:] for phrase in counted(tree)} for tree in english().gold.trees
    }
    return audit(
        few,
        extractor=lambda w: trees.get(tuple(w)) or branching.mirror(trees[tuple(w[::-1])], len(w)),
    )


def test_a_borrowed_tree_is_another_sentences_of_the_same_length():
    lengths = [5, 7, 5, 9, 7, 5]
    trees = Brackets.of(
        [{(0, n), (0, 2 + i % 3), (i % 2, 4)} | {(9, 10 + i)} for i, n in enumerate(lengths)],
        lengths,
    )
    for seed in range(5):
        borrowed = lend(trees, draw_borrowers(trees.lengths, np.random.default_rng(seed)))
        lenders = [trees.trees().index(tree) for tree in borrowed.trees()]
        assert [lengths[n] for n in lenders] == lengths
        assert [n for n, lender in enumerate(lenders) if n == lender] == [3]
        assert sorted(lenders) == list(range(6))


def test_own_f1_counts_knowledge_of_the_sentence_and_not_branching_bias(few, right, oracle):
    assert right.original > 30
    assert (right.own, *right.own_interval) == pytest.approx((0, 0, 0), abs=1e-9)
    assert oracle.own_interval[0] > 50
    rng = np.random.default_rng(0)
    noise = audit(few, model=lambda words: rng.random(len(words)), parser="coo", seeds=1)
    assert noise.own_interval[0] < 0 < noise.own_interval[1]
    assert audit(few, parser="mart", seeds=1).own is None
    assert "Own F1 +0.00" in repr(right)


def test_no_own_f1_is_claimed_where_no_two_sentences_have_one_length(tmp_path):
    (tmp_path / "a.mrg").write_text("\n".join(f"(S {'(W a) ' * n})" for n in range(3, 12)))
    result = audit(
        tmp_path / "a.mrg", extractor=lambda words: branching.right_branching(len(words))
    )
    assert (result.own, "cannot measure its own F1" in repr(result)) == (None, True)


@pytest.mark.parametrize("level", ["corpus", "sentence"])
def test_the_sentences_and_the_lengths_add_up_to_the_whole(few, level):
    result = audit(few, parser="coo", seeds=3, level=level)
    rows, bands = result.by_sentence(), result.by_length()
    assert np.average(rows.original, weights=rows.weight) == pytest.approx(result.original)
    assert np.average(rows.reversed, weights=rows.reversed_weight) == pytest.approx(result.reversed)
    assert (rows.origin[0], rows.words[0]) == ("wsj_0001.mrg:2", 15)
    band = bands.set_index("words").loc["11 to 15"]
    in_band = rows[rows.words.between(11, 15)]
    assert (band.sentences, bands.sentences.sum()) == (len(in_band), result.sentences)
    assert band.gap == pytest.approx(np.average(in_band.gap, weights=in_band.weight))


def test_a_paired_test_finds_a_difference_and_none_with_itself(few, right, oracle):
    test = oracle.against(right).set_index("measure")
    expected = [oracle.original - right.original, oracle.gap - right.gap, oracle.own - right.own]
    assert test.difference.tolist() == pytest.approx(expected)
    assert (test.p < 0.002).all()
    assert ((test.low < test.difference) & (test.difference < test.high)).all()
    same = right.against(audit(few, parser="right", seeds=1))
    assert same[["measure", "difference", "p"]].to_numpy().tolist() == [
        ["F1 on L", 0, 1],
        ["gap", 0, 1],
    ]


def test_a_paired_test_takes_only_the_same_sentences_scored_alike(few, right):
    files = read_treebank("ptb-sample").files
    part = audit({"test": files[2:30]}, parser="right", seeds=1)
    shared = part.against(right)
    assert (shared.difference[0], shared.sentences[0]) == (0, right.sentences - 3)
    with pytest.raises(InputError, match="share 0"):
        audit({"test": files[20:35]}, parser="right", seeds=1).against(right)
    with pytest.raises(InputError, match="count brackets differently"):
        audit(few, parser="right", protocol="standard", seeds=1).against(right)


def test_several_treebanks_and_methods_give_one_table_and_one_figure(few):
    methods = {"$ours$": {"parser": "left"}, "COO": {"parser": "coo", "seeds": 2}}
    every = audit_all({"English": few, "German": "smultron"}, methods, seeds=1)
    table = every.table().set_index(["treebank", "method"])
    assert table.gap["German", "COO"] == audit("smultron", parser="coo", seeds=2).gap
    names = [label.get_text() for label in every.plot().axes[0].get_yticklabels()]
    assert names == [f"{treebank}: {method}" for treebank, method in table.index]
    assert list(every.differences().treebank) == ["English"] * 2 + ["German"] * 2
    assert len(every.by_sentence()) == table.sentences.sum()
    assert list(audit_all(few, ["left"], seeds=1).audits) == [("your treebank", "LEFT-B")]


@pytest.mark.parametrize(
    ("treebanks", "methods", "message"),
    [
        (["smultron", "nowhere"], [lambda s: 1 / 0], "nowhere"),
        ("smultron", [lambda s: 1 / 0, "marte"], "Did you mean 'mart'"),
        ("smultron", {"a": {"parse": "mart"}}, "Did you mean 'parser'"),
        ("smultron", [], "no method"),
    ],
)
def test_a_wrong_name_is_refused_before_the_first_audit(treebanks, methods, message):
    with pytest.raises(InputError, match=message):
        audit_all(treebanks, methods)


def test_the_command_compares_and_saves(command, tmp_path):
    arguments = ["audit", "smultron", "--parser", "right", "--parser", "dist", "--seeds", 1]
    done = command(*arguments, "--table", "t.tex", "--scores", "s.csv", "--by-length")
    assert all(text in done.stdout for text in ("RIGHT-B", "Paired tests", "6 to 10"))
    assert "L$'$" in (tmp_path / "t.tex").read_text()
    assert set(pd.read_csv(tmp_path / "s.csv").method) == {"RIGHT-B", "DIST"}
    done = command(*arguments, "--json")
    assert [row["method"] for row in json.loads(done.stdout)] == ["RIGHT-B", "DIST"]
