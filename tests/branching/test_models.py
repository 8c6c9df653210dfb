"""Weights and trees from language models: tiny ones built here, and the real BERT and GPT-2."""

import os
from functools import cache

import numpy as np
import pytest
import torch
from transformers import AutoModel

from branching.conftest import ARCHITECTURES
from support import english, reference
from treebias import branching
from treebias.api import InputError, extract_trees
from treebias.branching.extraction import Choice, best_choices, mirrored, scores_of
from treebias.branching.models import LanguageModel
from treebias.core import features
from treebias.core.scoring import Scoring

WORDS = ("the", "lefthander", "flew", "10 000", "ferries")


def read(model, sentences, pooling="mean"):
    return [weights for _, weights in sorted(model.read(sentences, pooling), key=lambda p: p[0])]


def by_hand(model, words):
    """The tokens, and each word's places among them, from tokenizing the words one by one."""
    pieces = [model.tokenizer(word, add_special_tokens=False).input_ids for word in words]
    ends = np.cumsum([len(own) for own in pieces])
    places = [list(range(end - len(own), end)) for own, end in zip(pieces, ends, strict=True)]
    return torch.tensor([[token for own in pieces for token in own]]), places


@pytest.mark.parametrize("kind", ARCHITECTURES)
@pytest.mark.parametrize("pooling", features.POOLINGS)
def test_pieces_are_pooled_into_words_whatever_else_is_in_the_batch(folders, kind, pooling):
    model = LanguageModel.load(folders[kind])
    tokens, places = by_hand(model, WORDS)
    assert max(map(len, places)) > 2
    with torch.no_grad():
        states, attention = model.network(tokens, torch.ones_like(tokens), True)
    chosen = [{"mean": own, "first": own[:1], "last": own[-1:]}[pooling] for own in places]

    weights = read(model, [(*WORDS, "at", "dawn"), WORDS, ("it", "left")], pooling)[1]
    assert len(weights.hidden) == ARCHITECTURES[kind].layers
    for ours, layer in zip(weights.hidden, states, strict=True):
        expected = np.array([layer[0, own].mean(0) for own in chosen])
        assert ours[:, : layer.shape[-1]] == pytest.approx(expected, abs=1e-4)
        assert not ours[:, layer.shape[-1] :].any()
    if kind == "lstm":
        assert weights.attention is None
        return
    head = attention[1][0, 1]
    expected = [[head[rows][:, keys].sum(1).mean() for keys in places] for rows in chosen]
    assert weights.attention[1, 1] == pytest.approx(np.array(expected), abs=1e-5)
    assert np.triu(weights.attention, 1).any() == ("bert" in kind) != model.is_causal


def test_impact_is_its_definition_in_one_pass_for_each_pair(folders):
    model = LanguageModel.load(folders["bert"])
    tokens, places = by_hand(model, WORDS)
    network, passes = model.network, []

    @torch.no_grad()
    def state(i, j):
        masked = tokens.clone()
        masked[0, places[i] + places[j]] = model.tokenizer.mask_token_id
        return network(masked, torch.ones_like(masked), False)[0][0][0, places[i]].mean(0)

    model.network = lambda batch, *rest: passes.append(len(batch)) or network(batch, *rest)
    expected = [[(state(i, i) - state(i, j)).norm() for j in range(5)] for i in range(5)]
    assert model.impact(WORDS, "mean")[0] == pytest.approx(np.array(expected), abs=1e-4)
    assert sum(passes) == 5 * 6 / 2


def test_a_word_that_spells_a_special_token_is_text(folders):
    model, seen = LanguageModel.load(folders["bert"]), []
    network = model.network
    model.network = lambda tokens, *rest: seen.append(tokens) or network(tokens, *rest)
    read(model, [("the", "[MASK]")])
    assert model.tokenizer.mask_token_id not in seen[0]


def test_the_sweep_gives_each_choice_its_own_parsers_tree(folders):
    model = LanguageModel.load(folders["gpt2"])
    sentences = [("at", "dawn", "it", "left"), (*WORDS, "at", "dawn")]
    trees, own = model.sweep(sentences, False, "mean", 0.5), read(model, sentences)[1]
    attention = own.attention.astype(float)

    def dist(distances):
        return branching.dist(features.with_right_bias(distances, 0.5))

    expected = {
        Choice("dist", "hidden", 2, "", "cosine"): dist(features.cosine(own.hidden[1])),
        Choice("dist", "attention", 2, 1, "hellinger"): dist(features.hellinger(attention[1, 0])),
        Choice("dist", "attention", 1, "all", "jensen-shannon"): dist(
            features.jensen_shannon(attention[0]).mean(0)
        ),
        Choice("attnspan", "attention", 2, "all"): branching.attnspan(attention[1].mean(0)),
        Choice("attnspan", "accumulated", 1, "all"): branching.attnspan(
            (np.eye(7) + attention[0].mean(0)) / 2
        ),
        Choice("mart", "attention", 1, 2): branching.mart((1 - attention[0, 1]) * (1 - np.eye(7))),
    }
    assert {choice: trees[choice].trees()[1] for choice in expected} == expected
    assert len(trees) == 2 * (3 + 2 * 3 + 2 + 3)


@pytest.mark.parametrize("kind", ["bert", "modernbert"])
def test_a_real_mirror_twin_gives_the_mirrored_features(folders, kind):
    """It reads the words from last to first, and each piece has the position that it had before."""
    model, twin = (LanguageModel.load(folders[kind]) for _ in range(2))
    encoder = AutoModel.from_pretrained(folders[kind], attn_implementation="eager").eval()
    places = torch.tensor([[place for own in by_hand(model, WORDS)[1][::-1] for place in own]])

    def network(tokens, mask, attention):
        output = encoder(
            tokens,
            attention_mask=mask,
            position_ids=places.expand_as(tokens),
            output_hidden_states=True,
            output_attentions=True,
        )
        return output.hidden_states[1:], output.attentions

    twin.network = network
    for masks in (False, True):
        ((_, own),) = model.features([WORDS], masks, "mean")
        ((_, of_twin),) = twin.features([WORDS[::-1]], masks, "mean")
        ((_, untaught),) = model.features([WORDS[::-1]], masks, "mean")
        for name, expected in mirrored(own).items():
            assert of_twin[name] == pytest.approx(expected, abs=2e-4), name
            assert untaught[name] != pytest.approx(expected, abs=2e-4), name


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_an_untrained_model_has_other_weights_and_always_the_same(folders, kind):
    first, second, trained = (
        read(LanguageModel.load(folders[kind], untrained=own), [WORDS])[0].hidden
        for own in (True, True, False)
    )
    assert (first == second).all()
    assert first != pytest.approx(trained, abs=0.01)


def test_each_method_chooses_among_its_own():
    hidden, head = Choice("dist", "hidden", 1, "", "l2"), Choice("dist", "attention", 1, 1, "l2")
    assert best_choices({hidden: 20, head: 30}) == {"dist": head, "hidden-dist": hidden}


def test_extract_trees(folders):
    sentences = [["it"], list(WORDS), []]
    found = extract_trees(folders["bert"], sentences, parser="mart", feature="impact", layer=2)
    impact = LanguageModel.load(folders["bert"]).impact(WORDS, "mean")[1]
    assert found == [set(), branching.mart(features.unlikeness(impact)), set()]
    assert len(extract_trees(folders["lstm"], [WORDS], layer=3)[0]) == 4


@pytest.mark.parametrize("kind", ["gpt2", "lstm"])
def test_a_models_folder_may_be_named_from_the_home_folder(folders, kind, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folders[kind].parent))
    found = extract_trees(f"~/{folders[kind].name}", [WORDS], layer=1)
    assert found == extract_trees(folders[kind], [WORDS], layer=1)


@pytest.mark.parametrize(
    ("sentence", "options", "message"),
    [
        (WORDS, {"layer": 3}, "layer here: 3. Choose from: 1, 2"),
        (WORDS, {"layer": -1}, r"-1\. Choose from: 1, 2$"),  # and not "did you mean 1?"
        (WORDS, {"layer": 1, "parser": "mart", "feature": "impact"}, "Choose from: attention"),
        (WORDS, {"layer": 1, "feature": "attention", "head": 0}, "head here: 0. .*1, 2, all"),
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
    for measure, theirs in reference("dist_by_layer")["f1"][name].items():
        feature, head = ("attention", "all") if measure in attention else ("hidden", "")
        distance = attention.get(measure, measure)
        ours = [scores[Choice("dist", feature, layer, head, distance)] for layer in range(1, 13)]
        assert ours == pytest.approx(theirs, abs=0.3)
    assert len(model.revision) == 40


@pytest.mark.slow
def test_impact_in_the_real_bert():
    expected = reference("impact")
    impact = hub_model(expected["model"]).impact(expected["words"], "mean")[expected["layer"] - 1]
    assert impact == pytest.approx(np.array(expected["impact"]), abs=0.002)
