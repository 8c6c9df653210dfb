"""Loading language models for their trees: tiny ones built here, and real BERT and GPT-2."""

import os
from functools import cache

import numpy as np
import pytest

from branching.conftest import ARCHITECTURES
from support import english, reference
from treebias import branching
from treebias.api import InputError, extract_trees
from treebias.branching.models import LanguageModel
from treebias.core import features
from treebias.core.extraction import Choice, scores_of
from treebias.core.scoring import Scoring

WORDS = ("the", "lefthander", "flew", "10 000", "ferries")


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_an_untrained_model_has_other_weights_and_always_the_same(folders, kind):
    def states(untrained):
        [(_, activations)] = LanguageModel.load(folders[kind], untrained=untrained).read([WORDS])
        return activations.hidden

    first, second, trained = states(True), states(True), states(False)
    assert (first == second).all()
    assert first != pytest.approx(trained, abs=0.01)


def test_extract_trees(folders):
    sentences = [["it"], list(WORDS), []]
    trees = extract_trees(folders["bert"], sentences, parser="mart", feature="impact", layer=2)
    impact = LanguageModel.load(folders["bert"]).impact(WORDS, "mean")[1]
    assert trees == [set(), branching.mart(features.unlikeness(impact)), set()]
    assert len(extract_trees(folders["lstm"], [WORDS], layer=3)[0]) == 4


@pytest.mark.parametrize("kind", ["gpt2", "lstm"])
def test_a_models_folder_may_be_named_from_the_home_folder(folders, kind, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folders[kind].parent))
    trees = extract_trees(f"~/{folders[kind].name}", [WORDS], layer=1)
    assert trees == extract_trees(folders[kind], [WORDS], layer=1)


@pytest.mark.parametrize(
    ("sentence", "options", "message"),
    [
        (WORDS, {"layer": 3}, "no layer 3. Choose from: 1, 2"),
        (WORDS, {"layer": -1}, r"-1\. Choose from: 1, 2$"),  # and not "did you mean 1?"
        (WORDS, {"layer": 1, "parser": "mart", "feature": "impact"}, "Choose from: attention"),
        (WORDS, {"layer": 1, "feature": "attention", "head": 0}, "no head 0. .*1, 2, all"),
        ("a string", {"layer": 1}, "must be a list of words"),
        (WORDS * 9, {"layer": 1}, "sentence 1 is longer than the model's context"),
    ],
)
def test_extract_trees_says_what_is_wrong(folders, sentence, options, message):
    with pytest.raises(InputError, match=message):
        extract_trees(folders["gpt2"], [sentence], **options)


def test_a_folder_without_a_model_or_a_tokenizer_is_refused(folders, tmp_path):
    with pytest.raises(InputError, match="cannot load this model"):
        LanguageModel.load(tmp_path)
    for name in ("config.json", "model.safetensors"):
        (tmp_path / name).write_bytes((folders["gpt2"] / name).read_bytes())
    with pytest.raises(InputError, match=r"tokenizer"):
        LanguageModel.load(tmp_path)


@cache
def hub_model(name):
    if not os.environ.get("TREEBIAS_TEST_MODELS"):
        pytest.skip("TREEBIAS_TEST_MODELS is not set, so no model is downloaded")
    return LanguageModel.load(name)


@pytest.mark.slow
@pytest.mark.parametrize("name", reference("dist_by_layer")["f1"])
def test_dist_gives_the_released_codes_f1_in_every_layer(name):
    gold, model = english().gold.only(range(60)), hub_model(name)
    trees = model.sweep([tree.words for tree in gold.trees], False, "mean", 0)
    scores = scores_of(trees, gold.brackets, Scoring("standard"))
    attention = {"avg_hellinger": "hellinger", "avg_jsd": "jensen-shannon"}
    for measure, released in reference("dist_by_layer")["f1"][name].items():
        feature, head = ("attention", "all") if measure in attention else ("hidden", "")
        distance = attention.get(measure, measure)
        f1s = [scores[Choice("dist", feature, layer, head, distance)] for layer in range(1, 13)]
        assert f1s == pytest.approx(released, abs=0.3)
    assert len(model.revision) == 40


@pytest.mark.slow
def test_impact_in_the_real_bert():
    expected = reference("impact")
    impact = hub_model(expected["model"]).impact(expected["words"], "mean")[expected["layer"] - 1]
    assert impact == pytest.approx(np.array(expected["impact"]), abs=0.002)
