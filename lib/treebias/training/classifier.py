"""A language model with BabyLM's classification head, for the (Super)GLUE tasks."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from treebias.training.loop import Objective


class Classifier(nn.Module):
    """Trains a copy of `model`. It reads the state of the last token, or else of the first."""

    def __init__(self, model: Any, labels: int, pools_last: bool, seed: int) -> None:
        super().__init__()
        self.body, self.pools_last = deepcopy(model.base_model), pools_last
        width = model.get_output_embeddings().in_features
        torch.manual_seed(seed)
        self.head = nn.Sequential(
            nn.LayerNorm(width, elementwise_affine=False),
            nn.Linear(width, width),
            nn.GELU(),
            nn.LayerNorm(width, elementwise_affine=False),
            nn.Dropout(0.1),
            nn.Linear(width, labels),
        )

    def forward(self, rows: Sequence[Sequence[int]]) -> Tensor:
        # In a few groups of like length, since half of a padded batch would be padding.
        order = np.argsort([len(row) for row in rows], kind="stable")
        count = min(4, len(rows), 1 + sum(map(len, rows)) // 512)
        states = [self._pooled([rows[i] for i in own]) for own in np.array_split(order, count)]
        logits: Tensor = self.head(torch.cat(states)[np.argsort(order).tolist()])
        return logits

    def _pooled(self, rows: Sequence[Sequence[int]]) -> Tensor:
        # Padding is on the right, where no real token of a causal model can see it.
        tokens = pad_sequence([torch.tensor(row) for row in rows], batch_first=True)
        states = self.body(input_ids=tokens.to(self.body.device), use_cache=False).last_hidden_state
        places = [len(row) - 1 if self.pools_last else 0 for row in rows]
        pooled: Tensor = states[list(range(len(rows))), places]
        return pooled

    @torch.no_grad()
    def predict(self, rows: Sequence[Sequence[int]], batch: int = 32) -> NDArray[np.int64]:
        self.eval()
        order, labels = np.argsort([len(row) for row in rows]), np.empty(len(rows), np.int64)
        for start in range(0, len(rows), batch):
            chosen = order[start : start + batch]
            labels[chosen] = self([rows[i] for i in chosen]).argmax(dim=1).cpu().numpy()
        return labels


class Labels(Objective):
    """A batch holds the numbers of examples."""

    def __init__(self, rows: Sequence[Sequence[int]], labels: Sequence[int]) -> None:
        self.rows, self.labels = rows, torch.tensor(labels)

    def loss(self, model: nn.Module, block: Tensor, rows: slice) -> Tensor:
        logits = model([self.rows[number] for number in block[rows].tolist()])
        return cross_entropy(logits, self.labels.to(block.device)[block[rows]])
