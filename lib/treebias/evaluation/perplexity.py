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
def masked_loss(bert: Any, blocks: NDArray[np.int32], mask: int) -> float:
    """Nats per masked token, with every seventh masked: about BERT's 15%, and always the same."""
    bert.eval()
    tokens = torch.from_numpy(blocks.astype(np.int64)).to(next(bert.parameters()).device)
    chosen = torch.arange(tokens.numel(), device=tokens.device).view_as(tokens) % 7 == 0
    rows, total = max(1, _TOKENS_AT_ONCE // tokens.shape[1]), 0.0
    for block, here in zip(tokens.split(rows), chosen.split(rows), strict=True):
        logits = bert(block.masked_fill(here, mask), here).float()
        total += cross_entropy(logits, block[here], reduction="sum").item()
    return total / int(chosen.sum())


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
