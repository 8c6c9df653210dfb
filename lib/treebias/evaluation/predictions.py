"""A model's next-token predictions over blocks of tokens."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy

from treebias.evaluation.rows import evenly
from treebias.training.tokens import release


@torch.no_grad()
def predict(model: Any, blocks: NDArray[Any]) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """For a few blocks at a time: the loss of each token but the first, and its logits."""
    model.eval()
    # Bound the logits held at once; on a CPU, few enough to stay in its cache.
    room = 2**21 if model.device.type == "cpu" else 2**27
    rows = max(1, room // (blocks.shape[1] * max(model.config.vocab_size, 4 * model.config.n_embd)))
    for start in range(0, len(blocks), rows):
        block = torch.from_numpy(blocks[start : start + rows].astype(np.int64)).to(model.device)
        release(blocks)
        logits = model(input_ids=block[:, :-1], use_cache=False).logits.float()
        losses = cross_entropy(logits.flatten(0, 1), block[:, 1:].flatten(), reduction="none")
        yield losses.cpu().double(), logits


def total_loss(model: Any, blocks: NDArray[Any]) -> float:
    return sum(losses.sum().item() for losses, _ in predict(model, blocks))


def mean_loss(model: Any, blocks: NDArray[Any]) -> float:
    """Nats per predicted token."""
    return total_loss(model, blocks) / blocks[:, 1:].size


def spread(blocks: NDArray[Any], tokens: int) -> NDArray[Any]:
    """About `tokens` tokens' worth of the blocks, evenly spaced, or all if they are fewer."""
    return blocks[evenly(range(len(blocks)), max(1, tokens // blocks.shape[1]))]
