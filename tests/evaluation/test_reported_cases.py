"""Each file in reports/evaluation/ gives its right result, or a refusal with the true cause."""

import json
import re
import shlex

import pytest

from support import ROOT
from treebias.evaluation.protocols import PROTOCOLS
from treebias.evaluation.scorer import load_scorer

FOLDER = ROOT / "tests" / "reports" / "evaluation"
CASES = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))["cases"]
REFUSED = [name for name, case in CASES.items() if "result" in case["right"]] + ["workbook_a.xlsx"]


@pytest.fixture
def run_case(command, monkeypatch):
    monkeypatch.chdir(FOLDER)
    return lambda name: command(*shlex.split(CASES[name]["command"])[1:])


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_gives_the_true_cause(name, run_case):
    done = run_case(name)
    assert (done.returncode, done.stdout) == (2, "")
    assert re.search(CASES[name]["right"]["refusal_says"], done.stderr, re.IGNORECASE)


@pytest.mark.parametrize("name", [name for name in CASES if name not in REFUSED])
def test_a_result_is_right(name, run_case):
    right = CASES[name]["right"]
    result = json.loads(run_case(name).stdout)[right.get("task", "blimp")]
    result |= {"score": round(result["score"], 2), "groups": list(result["groups"])}
    expected = {field: right[field] for field in ("score", "items", "groups") if field in right}
    assert {field: result[field] for field in expected} == expected
    assert result["note"] == ""


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_second_start_token_stands_before_the_tokenizers(protocol):
    right, scorer = CASES["own_start_a"]["right"], load_scorer(FOLDER / "own_start_a")
    start = scorer.start_for(PROTOCOLS[protocol])
    requests = scorer.requests([("", "The baker rests today.")], start)
    tokens = scorer.tokenizer.convert_ids_to_tokens(list(requests[0].tokens))
    assert tokens == right["tokens_of_first_sentence"]
    (scores,) = scorer.score([requests], 1)
    assert scores[0] == pytest.approx(right["log_probability_of_first_sentence"], abs=0.005)
