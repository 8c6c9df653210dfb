"""Each file in field/, of a kind that people really have, gives its right result or refusal."""

import json
import re
import shlex

import pytest

from support import ROOT
from treebias.evaluation.scorer import load_scorer

FIELD = ROOT / "tests" / "field"
CASES = json.loads((FIELD / "expected.json").read_text(encoding="utf-8"))["cases"]
REFUSALS = {
    "discbracket_a.dbr": r"discbracket_a\.dbr:1: unknown_format: .*discbracket",
    "predicted_subset_a.trees": r":2: tree_count: sentence 2 .*predicted_gold\.mrg:2",
    "predicted_lists_a.jsonl": "unknown_format: .*JSON.* brackets",
    "wrong_cause_a.export": "unknown_format: .*NEGRA",
    "leaf_brackets_a.bracket": r"'Nelayan' .*\(NN Nelayan\)",
    "chat_a.cha": ":1: unknown_format: .*CHAT.*CLAN",
    "failed_parse_a.trees": ":2: empty_tree: .*sentence 2",
    "adapter_a": r"adapter_config\.json.*merge_and_unload",
    "unused_weights_a": r"no place for .*transformer\.h\.1\.",
    "seq2seq_a": "encoder-decoder",
}


def named(subcommand):
    """List the cases that run this subcommand and are not refused."""
    return [
        name
        for name, case in CASES.items()
        if f" {subcommand} " in case["command"] and name not in REFUSALS
    ]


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
    options = ["--out", tmp_path / "out"] if name.endswith(".cha") else []
    done = given(CASES[name]["command"], *options)
    assert done.returncode == 2
    assert re.search(REFUSALS[name], done.stderr)
    assert "-LRB-" not in done.stderr


@pytest.mark.parametrize("name", named("read"))
def test_reading(name, given):
    lines = given(CASES[name]["command"]).stdout.splitlines()
    assert list(map(json.loads, lines)) == CASES[name]["right"]["sentences"]


@pytest.mark.parametrize("name", named("audit"))
def test_auditing(name, given):
    right = CASES[name]["right"]
    result = json.loads(given(CASES[name]["command"], "--json").stdout)
    if "same_as" in right:
        right = right | json.loads(given(right["same_as"], "--json").stdout)
    if tags := right.get("punctuation_tags"):
        assert result["protocol"].endswith(f"(tags: {' '.join(tags)})")
    for field in {"sentences", "original", "reversed", "gap"} & right.keys():
        assert result[field] == pytest.approx(right[field], abs=0.005)


@pytest.mark.parametrize("name", named("evaluate"))
def test_evaluating(name, given):
    right = CASES[name]["right"]
    result = json.loads(given(CASES[name]["command"]).stdout)["blimp"]
    for field in {"score", "items", "too_long"} & right.keys():
        assert result[field] == pytest.approx(right[field], abs=0.005)
    if "groups" in right:
        assert list(result["groups"]) == right["groups"]
    assert result["unknown"] == (4 if name == "unknown_a" else 0)
    if tokens := right.get("tokens_of_first_sentence"):
        assert load_scorer(name).tokenizer.tokenize("The otters sleep here.") == tokens


def test_items_beyond_the_usable_positions_are_counted(given):
    done = given(CASES["context_a"]["command"].replace("bird_pairs", "long_pairs"))
    assert json.loads(done.stdout)["blimp"]["too_long"] == 4
