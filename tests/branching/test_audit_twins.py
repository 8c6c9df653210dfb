"""Only twins have a gap: two models that are built alike, one for each word order."""

import json
import shutil

import pytest
import torch
from torch.nn.functional import cross_entropy
from transformers import AutoModel

from branching.conftest import ARCHITECTURES
from branching.loaded_models import loading_once
from support import ROOT
from treebias.api import InputError, audit, extract_trees
from treebias.branching.training import new_model
from treebias.core.settings import Architecture, LstmArchitecture
from treebias.core.text import train_tokenizer, train_wordpiece
from treebias.data.models.saving import save_model
from treebias.data.models.tokenizers import load_tokenizer

WORDS = list("abcdefghijkl")  # The language is the alphabet, over and over.


def run_of(start, length):
    return (WORDS * 3)[start : start + length]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def gold(tmp_path):
    sentences = [run_of(start, 6 + start % 3) for start in range(12)]
    trees = ("(S " + " ".join(f"(W {word})" for word in words) + ")" for words in sentences)
    (tmp_path / "gold.mrg").write_text("\n".join(trees))
    return tmp_path / "gold.mrg"


def taught(kind, step, folder, updates):
    """Save a tiny model that has read the alphabet forwards, or backwards if `step` is -1."""
    text = [" ".join([".", *run_of(start, 8)[::step]]) for start in range(12)]
    if kind == "modernbert":
        tokenizer = train_wordpiece(text, 40)
    else:
        tokenizer = train_tokenizer(text, 280, True)
    size = LstmArchitecture(1, 16, 16, 9, 1, 0.0) if kind == "lstm" else ARCHITECTURES[kind]
    model = new_model(kind.removeprefix("modern"), size, tokenizer, seed=0).eval()
    tokens = torch.tensor([tokenizer.encode(line, add_special_tokens=False).ids for line in text])
    if kind == "lstm" and updates:
        model.embedding.weight.data *= 10  # or it takes long to tell the words apart
    optimizer = torch.optim.Adam(model.parameters(), 0.03 if kind == "lstm" else 0.01)
    for _ in range(updates):
        if kind == "modernbert":
            chosen = torch.rand(tokens.shape) < 0.3
            logits = model(tokens.masked_fill(chosen, tokenizer.token_to_id("[MASK]")), chosen)
            loss = cross_entropy(logits, tokens[chosen])
        else:
            loss = cross_entropy(model(tokens[:, :-1]).logits.transpose(1, 2), tokens[:, 1:])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    folder.mkdir()
    save_model(model, tokenizer, folder)
    return folder


@pytest.mark.parametrize(("kind", "updates"), [("gpt2", 40), ("lstm", 60), ("modernbert", 150)])
def test_a_pair_must_have_learned_the_two_word_orders_in_turn(
    command, gold, tmp_path, kind, updates
):
    forward = taught(kind, 1, tmp_path / "forward", updates)
    backward = taught(kind, -1, tmp_path / "backward", updates)
    untrained = taught(kind, 1, tmp_path / "untrained", 0)
    how = {"layer": 1, "feature": "l2", "seeds": 1}
    refusals = [
        ([forward, forward], "not twins.*both predict these sentences"),
        ([backward, backward], "not twins.*both predict the reversed"),
        ([forward, untrained], "not twins.*untrained has hardly learned"),
        ([backward, forward], "the other order"),
    ]
    with loading_once([forward, backward, untrained]):
        assert audit(gold, model=[forward, backward], **how).interval
        assert audit(gold, model=[untrained, untrained], **how).interval
        options = ["--model", forward, "--model", backward, "--layer", 1, "--seeds", 1, "--json"]
        assert json.loads(command("audit", gold, *options).stdout)["gap"] is not None
        for pair, cause in refusals:
            with pytest.raises(InputError, match=cause):
                audit(gold, model=pair, **how)


def test_models_without_heads_are_twins_only_if_they_are_given_as_a_pair(command, gold, tmp_path):
    folder = taught("modernbert", 1, tmp_path / "whole", 0)
    headless = shutil.copytree(folder, tmp_path / "headless")
    AutoModel.from_pretrained(folder).save_pretrained(headless)
    result = audit(gold, model=[headless, headless], layer=1, feature="l2", seeds=1)
    assert "must have been trained on reversed text" in result.explanation
    options = ["--model", folder, "--model", headless, "--layer", 1, "--seeds", 1, "--json"]
    rows = json.loads(command("audit", gold, *options).stdout)
    assert [row["model"] for row in rows] == ["whole", "headless"]


@pytest.mark.parametrize("difference", ["kind", "layers", "heads", "vocabulary"])
def test_models_that_are_built_differently_are_audited_apart_and_have_no_gap(
    command, gold, folders, tmp_path, difference
):
    other = shutil.copytree(folders["lstm" if difference == "kind" else "gpt2"], tmp_path / "other")
    if difference in ("layers", "heads"):
        sizes = (1, 16, 2) if difference == "layers" else (2, 16, 4)
        tokenizer = load_tokenizer(other)
        save_model(new_model("gpt2", Architecture(*sizes, 40, 0.1), tokenizer, 0), tokenizer, other)
    elif difference == "vocabulary":
        saved = json.loads((other / "tokenizer.json").read_text("utf-8"))
        tokens = saved["model"]["vocab"].items()
        renamed = {f"{token}x" if number > 100 else token: number for token, number in tokens}
        saved["model"] |= {"vocab": renamed, "merges": []}
        (other / "tokenizer.json").write_text(json.dumps(saved), "utf-8")
    options = ["--layer", 1, "--table", "t.tex", "--json"]
    done = command("audit", gold, "--model", folders["gpt2"], "--model", other, *options)
    assert [row["gap"] for row in json.loads(done.stdout)] == [None, None]
    assert "& gap" not in (tmp_path / "t.tex").read_text("utf-8")
    assert "are not twins" in done.stderr


@pytest.mark.parametrize("name", ["dropped_text_a", "unnamed_unk_a"])
def test_a_model_whose_tokenizer_loses_the_text_gives_no_trees(name):
    model = ROOT / "tests" / "reports" / "evaluation" / name
    with pytest.raises(InputError, match=r"unknown to this model's tokenizer|its tokenizer drops"):
        extract_trees(model, [["Οι", "γάτες", "κοιμούνται"]], layer=1)  # noqa: RUF001
