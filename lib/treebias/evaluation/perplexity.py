"""Perplexity on text. It is comparable only between models with one tokenizer and one context."""

import math
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy

from treebias.evaluation.predictions import total_loss

_TOKENS_AT_ONCE = 2048


def text_blocks(tokens: NDArray[np.int32], context: int) -> NDArray[np.int32]:
    """Whole blocks that overlap by one token, so that each block's first token is predicted too."""
    context = min(context, len(tokens))
    return sliding_window_view(tokens, context)[:: context - 1]


def perplexity(model: Any, tokens: NDArray[np.int32]) -> float:
    """Over every token but the first, each predicted once; the last, shorter block included."""
    blocks = text_blocks(tokens, model.config.n_positions)
    loss = total_loss(model, blocks)
    rest = tokens[blocks[:, 1:].size :]
    if len(rest) > 1:
        loss += total_loss(model, rest[None])
    return math.exp(loss / (len(tokens) - 1))


@torch.no_grad()
def masked_loss(bert: Any, tokens: NDArray[np.int32], context: int, mask: int) -> float:
    """Nats per token. Each is masked once, along with every seventh: about BERT's 15%."""
    bert.eval()
    text = torch.from_numpy(tokens.astype(np.int64)).to(next(bert.parameters()).device)
    whole, total = len(text) // context * context, 0.0
    blocks = text[:whole].view(-1, context).split(max(1, _TOKENS_AT_ONCE // context))
    for block in filter(torch.numel, (*blocks, text[None, whole:])):
        turns = torch.arange(block.shape[1], device=block.device).expand_as(block) % 7
        for chosen in (turns == turn for turn in range(7)):
            logits = bert(block.masked_fill(chosen, mask), chosen).float()
            total += cross_entropy(logits, block[chosen], reduction="sum").item()
    return total / len(text)


@torch.no_grad()
def carried_loss(lstm: Any, tokens: NDArray[np.int32]) -> float:
    """Nats per token, for an LSTM that reads the text in up to 16 stretches side by side."""
    lstm.eval()
    stretches = text_blocks(tokens, max(256, (len(tokens) - 1) // 16 + 1))
    rows = torch.from_numpy(stretches.astype(np.int64)).to(next(lstm.parameters()).device)
    state, total, context = None, 0.0, _TOKENS_AT_ONCE // 16
    for start in range(0, rows.shape[1] - 1, context):
        block = rows[:, start : start + context + 1]
        logits, state, *_ = lstm(block[:, :-1], state)
        targets = block[:, 1:].flatten()
        total += cross_entropy(logits.float().flatten(0, 1), targets, reduction="sum").item()
    return total / rows[:, 1:].numel()
