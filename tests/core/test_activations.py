"""Activations and trees from tiny language models."""

import numpy as np
import pytest
import torch
from transformers import AutoModel, PreTrainedTokenizerFast

from branching.conftest import ARCHITECTURES, save_tiny_models
from treebias.api import parse_tree
from treebias.branching.models import LanguageModel
from treebias.core import features, parsers
from treebias.core.activations import WordReader, model_gap
from treebias.core.brackets import GoldTrees
from treebias.core.errors import InputError
from treebias.core.extraction import Choice, mirrored

WORDS = ("the", "lefthander", "flew", "10 000", "ferries")


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return save_tiny_models(tmp_path_factory)


def read(model, sentences, pooling="mean"):
    by_number = dict(model.read(sentences, pooling))
    return [by_number[number] for number in range(len(sentences))]


def by_hand(model, words):
    """The tokens, and each word's places among them, from tokenizing the words one by one."""
    pieces = [model.tokenizer(word, add_special_tokens=False).input_ids for word in words]
    ends = np.cumsum([len(word) for word in pieces])
    places = [list(range(end - len(word), end)) for word, end in zip(pieces, ends, strict=True)]
    return torch.tensor([[token for word in pieces for token in word]]), places


@pytest.mark.parametrize("kind", ARCHITECTURES)
@pytest.mark.parametrize("pooling", features.POOLINGS)
def test_pieces_are_pooled_into_words_whatever_else_is_in_the_batch(folders, kind, pooling):
    model = LanguageModel.load(folders[kind])
    tokens, places = by_hand(model, WORDS)
    assert max(map(len, places)) > 2
    with torch.no_grad():
        states, attention = model.network(tokens, torch.ones_like(tokens), True)
    chosen = [{"mean": word, "first": word[:1], "last": word[-1:]}[pooling] for word in places]

    activations = read(model, [(*WORDS, "at", "dawn"), WORDS, ("it", "left")], pooling)[1]
    assert len(activations.hidden) == ARCHITECTURES[kind].layers
    for pooled, layer in zip(activations.hidden, states, strict=True):
        expected = np.array([layer[0, word].mean(0) for word in chosen])
        assert pooled[:, : layer.shape[-1]] == pytest.approx(expected, abs=1e-4)
        assert not pooled[:, layer.shape[-1] :].any()
    if kind == "lstm":
        assert activations.attention is None
        return
    head = attention[1][0, 1]
    expected = [[head[rows][:, keys].sum(1).mean() for keys in places] for rows in chosen]
    assert activations.attention[1, 1] == pytest.approx(np.array(expected), abs=1e-5)
    assert np.triu(activations.attention, 1).any() == ("bert" in kind) != model.is_causal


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


def test_the_sweep_gives_each_choice_the_tree_of_its_parser(folders):
    model = LanguageModel.load(folders["gpt2"])
    sentences = [("at", "dawn", "it", "left"), (*WORDS, "at", "dawn")]
    trees, activations = model.sweep(sentences, False, "mean", 0.5), read(model, sentences)[1]
    attention = activations.attention.astype(float)

    def dist(distances):
        return parsers.dist(features.with_right_bias(distances, 0.5))

    expected = {
        Choice("dist", "hidden", 2, "", "cosine"): dist(features.cosine(activations.hidden[1])),
        Choice("dist", "attention", 2, 1, "hellinger"): dist(features.hellinger(attention[1, 0])),
        Choice("dist", "attention", 1, "all", "jensen-shannon"): dist(
            features.jensen_shannon(attention[0]).mean(0)
        ),
        Choice("attnspan", "attention", 2, "all"): parsers.attnspan(attention[1].mean(0)),
        Choice("attnspan", "accumulated", 1, "all"): parsers.attnspan(
            (np.eye(7) + attention[0].mean(0)) / 2
        ),
        Choice("mart", "attention", 1, 2): parsers.mart((1 - attention[0, 1]) * (1 - np.eye(7))),
    }
    assert {choice: trees[choice].trees()[1] for choice in expected} == expected
    assert len(trees) == 2 * (3 + 2 * 3 + 2 + 3)


@pytest.mark.parametrize("kind", ["bert", "modernbert"])
def test_a_real_mirror_twin_gives_the_mirrored_features(folders, kind):
    """It reads the words from last to first, and each piece has the position that it had before."""
    model, twin = (LanguageModel.load(folders[kind]) for _ in range(2))
    encoder = AutoModel.from_pretrained(folders[kind], attn_implementation="eager").eval()
    places = torch.tensor([[place for word in by_hand(model, WORDS)[1][::-1] for place in word]])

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
        ((_, of_model),) = model.features([WORDS], masks, "mean")
        ((_, of_twin),) = twin.features([WORDS[::-1]], masks, "mean")
        ((_, untaught),) = model.features([WORDS[::-1]], masks, "mean")
        for name, expected in mirrored(of_model).items():
            assert of_twin[name] == pytest.approx(expected, abs=2e-4), name
            assert untaught[name] != pytest.approx(expected, abs=2e-4), name


def test_a_model_that_its_user_has_loaded_gives_the_same_activations(folders):
    model = AutoModel.from_pretrained(folders["gpt2"], attn_implementation="eager").eval()
    reader = WordReader(model, PreTrainedTokenizerFast.from_pretrained(folders["gpt2"]))
    [activations], [expected] = (
        read(reader, [WORDS]),
        read(LanguageModel.load(folders["gpt2"]), [WORDS]),
    )
    assert activations.hidden == pytest.approx(expected.hidden, abs=1e-5)
    assert activations.attention == pytest.approx(expected.attention, abs=1e-5)
    with pytest.raises(InputError, match="pooling 'max'"):
        read(reader, [WORDS], "max")


def test_a_gap_needs_a_method_that_the_model_allows_and_sentences_that_it_can_read(folders):
    lstm = LanguageModel.load(folders["lstm"])
    gold = GoldTrees([parse_tree("(S (N it) (VP (V left) (N dawn)))")])
    with pytest.raises(InputError, match=r"'attnspan'.*dist, hidden-dist"):
        model_gap(lstm, lstm, gold, gold, "attnspan")
    lstm.context = 2
    with pytest.raises(InputError, match="context of 2"):
        model_gap(lstm, lstm, gold, gold)
