"""Each file in field/, of a kind that people really have, gives its right result or refusal."""

import json
import shlex

import pytest

from support import ROOT
from treebias.evaluation.scorer import load_scorer

FIELD = ROOT / "tests" / "field"
CASES = json.loads((FIELD / "expected.json").read_text(encoding="utf-8"))["cases"]
REFUSALS = {
    "discbracket_a.dbr": "discbracket_a.dbr:1: unknown_format: this is the discbracket format",
    "predicted_subset_a.trees": ":2: tree_count: sentence 2 (predicted_gold.mrg:2) is missing",
    "predicted_lists_a.jsonl": "this is JSON, which is not read; write each tree as brackets",
    "wrong_cause_a.export": "unknown_format: this is the NEGRA export format",
    "leaf_brackets_a.bracket": "the word 'Nelayan' has brackets of its own",
    "chat_a.cha": ":1: unknown_format: this is a CHAT transcript, which is not read; CLAN",
    "failed_parse_a.trees": ":2: empty_tree: sentence 2 has an empty tree, as a parser writes",
    "adapter_a": "it has an adapter (adapter_config.json), which would be left out. Merge it",
    "unused_weights_a": "has no place for some of its weights, such as transformer.h.1.",
    "seq2seq_a": "this is an encoder-decoder model, and not a causal one",
}


def named(word):
    return [n for n, own in CASES.items() if f" {word} " in own["command"] and n not in REFUSALS]


@pytest.fixture
def given(command, monkeypatch):
    monkeypatch.chdir(FIELD)

    def give(line, *more):
        words = shlex.split(line.replace("distilbert/distilgpt2", "./pairs_model"))[1:]
        return command(*words, *more)

    return give


def test_every_case_is_tested():
    assert {*REFUSALS, *named("read"), *named("audit"), *named("evaluate")} == set(CASES)


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_gives_the_true_cause(name, given, tmp_path):
    done = given(CASES[name]["command"], *["--out", tmp_path / "out"] * name.endswith(".cha"))
    assert done.returncode == 2
    assert REFUSALS[name] in done.stderr
    assert "-LRB-" not in done.stderr


@pytest.mark.parametrize("name", named("read"))
def test_reading(name, given):
    lines = given(CASES[name]["command"]).stdout.splitlines()
    assert list(map(json.loads, lines)) == CASES[name]["right"]["sentences"]


@pytest.mark.parametrize("name", named("audit"))
def test_auditing(name, given):
    right = CASES[name]["right"]
    found = json.loads(given(CASES[name]["command"], "--json").stdout)
    if "same_as" in right:
        right = right | json.loads(given(right["same_as"], "--json").stdout)
    if tags := right.get("punctuation_tags"):
        assert found["protocol"].endswith(f"(tags: {' '.join(tags)})")
    for field in {"sentences", "original", "reversed", "gap"} & right.keys():
        assert found[field] == pytest.approx(right[field], abs=0.005)


@pytest.mark.parametrize("name", named("evaluate"))
def test_evaluating(name, given):
    right = CASES[name]["right"]
    found = json.loads(given(CASES[name]["command"]).stdout)["blimp"]
    for field in {"score", "items", "too_long"} & right.keys():
        assert found[field] == pytest.approx(right[field], abs=0.005)
    assert list(found["groups"]) == right.get("groups", list(found["groups"]))
    assert found["unknown"] == (4 if name == "unknown_a" else 0)
    if tokens := right.get("tokens_of_first_sentence"):
        assert load_scorer(name).tokenizer.tokenize("The otters sleep here.") == tokens


def test_items_beyond_the_usable_positions_are_counted(given):
    done = given(CASES["context_a"]["command"].replace("bird_pairs", "long_pairs"))
    assert json.loads(done.stdout)["blimp"]["too_long"] == 4
