"""Measuring how well a model predicts a sentence, with the head that `LanguageModel` leaves off."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn.functional import cross_entropy

from treebias.branching.models import LanguageModel
from treebias.core.activations import Words
from treebias.data.models.saving import load_lstm
from treebias.data.models.source import LSTM_FILE

# Every sentence follows this word, so that its first word is spelt and predicted like any other.
START = "."
_TURNS = 3  # A masked model predicts every third token at once.


def load_loss(model: LanguageModel) -> Callable[[Words], float] | None:
    """Return a function from words to nats per token, or None if the model has no head."""
    network = _with_head(model)
    if network is None:
        return None
    loss = _next_token_loss if model.is_causal else _masked_loss
    return partial(loss, network.to(model.device).eval(), model)


def _with_head(model: LanguageModel) -> Any:
    """Load the model again with its head, or give None if it was saved without one."""
    if (Path(model.source) / LSTM_FILE).exists():
        return load_lstm(Path(model.source))
    if model.is_causal:
        loader = transformers.AutoModelForCausalLM
    elif model.can_mask:
        loader = transformers.AutoModelForMaskedLM
    else:
        return None
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # it would list the weights that are not needed
    try:
        network, loading = loader.from_pretrained(
            model.source,
            revision=model.revision or None,
            dtype=torch.float32,
            trust_remote_code=False,
            output_loading_info=True,
        )
    except ValueError:  # transformers has no such head for this architecture
        return None
    finally:
        transformers.logging.set_verbosity(verbosity)
    return None if loading["missing_keys"] else network


@torch.inference_mode()
def _next_token_loss(network: Any, model: LanguageModel, words: Words) -> float:
    tokens, is_text = _encoded(model, words)
    logits = network(tokens[None]).logits[0, :-1]
    return float(cross_entropy(logits[is_text[1:]], tokens[1:][is_text[1:]]))


@torch.inference_mode()
def _masked_loss(network: Any, model: LanguageModel, words: Words) -> float:
    tokens, is_text = _encoded(model, words)
    turns = torch.arange(_TURNS, device=model.device)[:, None]
    is_masked = is_text & (is_text.cumsum(0) % _TURNS == turns)  # (turns, tokens)
    copies = tokens.expand_as(is_masked)
    logits = network(copies.masked_fill(is_masked, model.tokenizer.mask_token_id)).logits
    return float(cross_entropy(logits[is_masked], copies[is_masked]))


def _encoded(model: LanguageModel, words: Words) -> tuple[Tensor, Tensor]:
    """Return the tokens, and whether each is part of one of the words."""
    tokens, word_of_token = model.encode([START, *words], special_tokens=True)
    is_text = word_of_token > 0  # word 0 is START
    return torch.tensor(tokens, device=model.device), torch.tensor(is_text, device=model.device)
