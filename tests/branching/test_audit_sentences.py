"""An audit scores the right sentences, and matches other programs' trees to them."""

import json
import re
import tracemalloc

import numpy as np
import pytest

from support import conllu
from treebias.api import FormatError, InputError, audit, read_treebank
from treebias.branching import left_branching, right_branching
from treebias.branching.audit import sample

SENTENCES = ["The barge carried 1,040 crates", "Ulm lay beyond the 3-mile lock", "Herons saw it"]


def chain(words, tag="T"):
    leaf = f"({tag} {words[0]})"
    return f"(X {leaf} {chain(words[1:])})" if words[1:] else leaf


@pytest.fixture
def save(tmp_path):
    def write(name, sentences, step=1):
        trees = (text if "(" in text else chain(text.split()[::step]) for text in sentences)
        (tmp_path / name).write_text("\n".join(trees), encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def score(save):
    gold = save("gold", SENTENCES)
    return lambda trees: audit(gold, predicted=[save("a", trees), save("b", SENTENCES, -1)])


@pytest.mark.parametrize(
    "spelt",
    [
        ["the barge carried N crates", "ulm lay beyond the N-mile lock", "herons saw it"],
        [
            "The <unk> carried 0,000 crates",
            "UNK-CAPS lay beyond [UNK] 0-mile lock",
            "unk @@UNKNOWN@@ _UNK_",
        ],
    ],
)
def test_words_may_be_spelt_as_parsers_spell_them(score, spelt):
    assert score(spelt).original == 100


@pytest.mark.parametrize(
    ("trees", "line", "said"),
    [
        (SENTENCES[1:], 1, r"tree_count: sentence 1 \(.*gold:1\) is missing"),
        (SENTENCES[::-1], 1, "tree_order: .*this is sentence 3"),
        (SENTENCES[:1] * 3, 2, "tree_order: .*this is sentence 1 .*where sentence 2"),
        *(
            ([*SENTENCES[:2], empty], 3, "empty_tree: sentence 3 has an empty tree")
            for empty in ("(())", "()", "(ROOT)", "(TOP ( ))", "(NOPARSE)")
        ),
        ([SENTENCES[0].replace("1,040", "7")], 1, "word 4 .*'7'.*'1,040'"),
        ([chain(SENTENCES[0].split()).replace(" ", "\xa0")], 1, "a no-break space"),
        (["(X The\xa0barge (X carried 1,040 crates))"], 1, "a no-break space"),
    ],
)
def test_trees_that_do_not_fit_get_the_true_cause(score, trees, line, said):
    with pytest.raises(FormatError, match=f"a:{line}: .*{said}"):
        score(trees)


@pytest.mark.parametrize(
    "sentences", [SENTENCES[:1], SENTENCES[:1] * 200, [f"owl {n}" for n in range(50)]]
)
def test_too_few_sentences_get_numbers_and_no_verdict(save, sentences):
    result = audit(save("gold", sentences), parser="right")
    assert (result.original, result.interval, result.factors) == (100, None, None)
    assert "too few to judge" in str(result)
    assert "95% interval" not in str(result)
    assert result.plot().axes


def test_where_no_bracket_counts_there_is_no_f1(save, command):
    gold = save("gold", ["owls hunt", "mice hide"])
    done = command("audit", gold, "--parser", "right", "--protocol", "standard", "--json")
    assert [json.loads(done.stdout)[name] for name in ("original", "gap")] == [None, None]


def test_what_may_be_trained_is_scored_on_the_test_part(save):
    splits = {"train": save("a", SENTENCES[:2]), "test": save("b", SENTENCES[2:])}
    lengths = {"model": lambda words: [len(word) for word in words]}
    for subject in (lengths, {"extractor": lambda words: left_branching(len(words))}):
        result = audit(splits, **subject)
        assert (result.sentences, result.part) == (1, "the test part")
        assert audit(splits, **subject, split="all").sentences == 3
        assert audit(splits["train"], **subject).part == "the whole treebank"
    assert audit(splits, parser="right").sentences == 3
    assert audit("ptb-sample", **lengths, seeds=1).sentences == 412


def test_a_model_is_never_given_withheld_words(tmp_path):
    blank = re.sub(r"\tw\d", "\t_", conllu(2, 0, 2))
    path = tmp_path / "a.conllu"
    path.write_text(blank)
    subject = {"extractor": lambda words: right_branching(len(words))}
    with pytest.raises(FormatError, match=r"a\.conllu:1: missing_word: .*withheld"):
        audit(path, **subject)
    path.write_text(blank + conllu(0, 1, 2))
    assert audit(path, **subject).left_out == {sample.WITHHELD: 1}
    trees = tmp_path / "a.trees", tmp_path / "b.trees"
    trees[0].write_text("(_ (_ _))\n(w1 (w2 w3))")
    trees[1].write_text("(w3 (w2 w1))")
    assert audit(path, predicted=trees).sentences == 1
    assert (audit(path, **subject).sentences, audit(path, parser="right").sentences) == (1, 2)


@pytest.mark.parametrize("parser", ["mart", "symmetric-mart", "attnspan"])
def test_scores_whose_sums_overflow_are_refused(save, parser):
    with pytest.raises(InputError, match="sums must be finite"):
        huge = {
            "feature": lambda attention: np.ones_like(attention) * 1e308,
            "weights": "full-attention",
        }
        audit(save("gold", SENTENCES), parser=parser, **huge)


def test_parts_give_the_scores_of_the_whole_in_memory_that_does_not_grow(tmp_path, monkeypatch):
    text = "".join(file.read_text() for file in read_treebank("ptb-sample").files[:10])

    def scored(copies):
        (tmp_path / "gold").write_text(text * copies)
        tracemalloc.start()
        result = audit(tmp_path / "gold", parser="right", seeds=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return result, peak

    (tmp_path / "whole").write_text(text * 2)
    whole = audit(tmp_path / "whole", parser="right", seeds=1)
    monkeypatch.setattr(sample, "PART_SIZE", 20)
    monkeypatch.setattr(sample, "_SENTENCES_AT_ONCE", 20)
    monkeypatch.setattr("treebias.branching.chance.TRIES", 1)
    scored(8)  # the first call at this size also fills caches, which later calls reuse
    (parts, little), (_, much) = scored(2), scored(8)
    assert (parts.gap, *parts.interval) == pytest.approx((whole.gap, *whole.interval))
    assert np.allclose(parts.recall().iloc[:, 1:], whole.recall().iloc[:, 1:])
    assert (much - little) / (3 * whole.sentences) < 1500  # bytes for each further sentence
