"""Perplexity on text. It is comparable only between models with one tokenizer and one context."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from treebias.evaluation.predictions import total_loss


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
