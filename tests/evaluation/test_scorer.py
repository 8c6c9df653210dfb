"""Shared prefixes and sliding windows give the scores of one plain pass for each text."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from treebias.core.errors import InputError, TreebiasError
from treebias.data.models.hub import check_causal
from treebias.evaluation.packing import Request, in_windows, pack
from treebias.evaluation.scorer import Scorer

SIZES = {"vocab_size": 9, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
NO_IDS = {"bos_token_id": None, "eos_token_id": None, "pad_token_id": None}
LLAMA = {"intermediate_size": 16, "num_key_value_heads": 2, "head_dim": 8}
FAMILIES = {
    "gpt2": ({}, True),
    "llama": (LLAMA, True),
    "gemma2": (LLAMA | {"final_logit_softcapping": 2.0}, True),  # rescales its logits
    "mistral": (LLAMA | {"sliding_window": 6}, False),
    "bloom": ({}, False),  # a penalty by distance, and no positions
    "mamba": ({}, False),  # recurrent
}


def tiny(family, **options):
    torch.manual_seed(0)
    options = SIZES | NO_IDS | {"initializer_range": 0.3} | options
    return transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(family, **options)
    ).eval()


@torch.no_grad()
def plainly(model, tokens, first):
    logs = model(torch.tensor([tokens[:-1]])).logits[0].log_softmax(-1)
    return sum(logs[i - 1, tokens[i]].item() for i in range(first, len(tokens)))


GPT2 = Scorer(tiny("gpt2"), None, 1024)
requests = st.lists(st.integers(0, 2), min_size=2, max_size=40).flatmap(
    lambda tokens: st.builds(Request, st.just(tuple(tokens)), st.integers(1, len(tokens) - 1))
)


@settings(max_examples=30)
@given(st.lists(requests, min_size=1, max_size=20))
def test_sharing_prefixes_changes_no_score(candidates):
    (scores,) = GPT2.score([candidates], 1)
    assert scores == pytest.approx(
        [plainly(GPT2.model, *request) for request in candidates], abs=1e-3
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_any_family_is_scored_right_and_shares_only_if_it_can(family):
    options, shares = FAMILIES[family]
    scorer, rng = Scorer(tiny(family, **options), None, 64), np.random.default_rng(0)
    stem = tuple(rng.integers(9, size=20).tolist())
    candidates = [Request((*stem, *rng.integers(9, size=n).tolist()), 20) for n in (1, 9, 4, 12)]
    (scores,) = scorer.score([candidates], 1)
    assert scores == pytest.approx(
        [plainly(scorer.model, *request) for request in candidates], abs=1e-3
    )
    assert scorer._can_share == shares


@pytest.mark.parametrize(
    ("family", "options", "stem"),
    [
        ("mistral", LLAMA | {"sliding_window": 400}, 500),
        ("gpt_neo", {"attention_types": [[["global", "local"], 1]], "window_size": 512}, 480),
        ("gpt_neo", {"attention_types": [[["global"], 2]], "max_position_embeddings": 512}, 480),
    ],
)
def test_a_limit_beyond_the_first_probe_is_noticed(family, options, stem):
    scorer, rng = Scorer(tiny(family, **options), None, 512), np.random.default_rng(0)
    start = tuple(rng.integers(9, size=stem).tolist())
    candidates = [Request((*start, n, *rng.integers(9, size=11).tolist()), stem) for n in range(5)]
    assert scorer._can_share
    (scores,) = scorer.score([candidates], 1)
    assert scores == pytest.approx(
        [plainly(scorer.model, *request) for request in candidates], abs=1e-3
    )


def test_a_shared_prefix_is_read_once_and_only_scored_places_get_logits():
    stem, seen = (1,) * 200, []
    candidates = [Request((*stem, option, 3), 200) for option in range(5)]
    assert [len(row.tokens) for row in pack(candidates)] == [205]
    list(GPT2.score([candidates], 1))
    with GPT2.model.lm_head.register_forward_hook(lambda _, __, out: seen.append(out.shape[1])):
        list(GPT2.score([candidates], 1))
    assert seen == [6]


@given(requests, st.integers(1, 12), st.integers(0, 5))
def test_windows_score_each_token_once_with_half_a_context_or_all_there_is(request, context, extra):
    numbered = Request(tuple(range(len(request.tokens))), request.first)
    windows = in_windows(numbered, context, len(request.tokens) + extra)
    scored = [token for tokens, first in windows for token in tokens[first:]]
    assert scored == list(numbered.tokens[request.first :])
    for tokens, first in windows:
        assert len(tokens) <= context + 1
        assert first >= min(max(1, context // 2), tokens[first])
    if len(request.tokens) + extra <= context + 1:
        assert windows == [numbered]


def test_a_text_longer_than_the_context_is_the_sum_of_its_windows():
    scorer = Scorer(tiny("gpt2", max_position_embeddings=8), None, 8)
    request = Request(tuple(np.random.default_rng(0).integers(9, size=30).tolist()), 1)
    expected = sum(plainly(scorer.model, *window) for window in in_windows(request, 8, 30))
    assert not scorer.fits([request])
    assert next(scorer.score([[request]], 1)) == pytest.approx([expected], abs=1e-3)


def test_scores_that_are_not_numbers_are_refused():
    model = tiny("gpt2")
    model.lm_head.weight.data[3] = float("nan")
    with pytest.raises(TreebiasError, match="must be finite"):
        list(Scorer(model, None, 64).score([[Request((1, 2), 1)]], 1))


def test_a_model_that_sees_ahead_is_refused():
    check_causal(GPT2.model)
    with pytest.raises(InputError, match="this is not a causal model"):
        check_causal(tiny("bert", intermediate_size=16))
