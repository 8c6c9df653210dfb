"""This finetunes a model on one (Super)GLUE task, as BabyLM does."""

import math
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from treebias.core.errors import finite
from treebias.core.loop import Objective
from treebias.core.sampling import in_batches, random_for
from treebias.core.settings import CosineRecipe
from treebias.engine.training import train_here
from treebias.evaluation.glue import GLUE_TASKS, Example, measure
from treebias.evaluation.protocols import Protocol
from treebias.evaluation.ranking import TaskScore
from treebias.evaluation.scorer import Scorer
from treebias.evaluation.tasks import TaskData

_LONGEST = 512  # tokens in an example
_TOKENS_PER_GROUP, _MOST_GROUPS = 512, 4  # into which a batch is divided by length


class Classifier(nn.Module):
    """This puts BabyLM's head on a copy of a model, to read the last token's state or the first."""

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
        """Give the (rows, labels) logits for these lists of tokens."""
        # Rows of like length are read together, since half of a padded batch would be padding.
        order = np.argsort([len(row) for row in rows], kind="stable")
        tokens = sum(len(row) for row in rows)
        groups = np.array_split(
            order, min(_MOST_GROUPS, len(rows), 1 + tokens // _TOKENS_PER_GROUP)
        )
        states = [self._pooled([rows[i] for i in group]) for group in groups]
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
    def predict(self, rows: Sequence[Sequence[int]], batch: int = 32) -> Tensor:
        """Give the logits of any number of rows, without dropout or gradients."""
        self.eval()
        order = np.argsort([len(row) for row in rows])
        logits = [self([rows[i] for i in chosen]) for chosen in in_batches(order, batch)]
        return torch.cat(logits).float().cpu()[np.argsort(order)]


class Labels(Objective):
    """This objective is to predict each example's label. A batch holds the examples' numbers."""

    def __init__(self, rows: Sequence[Sequence[int]], labels: Sequence[int]) -> None:
        self.rows, self.labels = rows, torch.tensor(labels)

    def loss(self, model: nn.Module, batch: Tensor, rows: slice) -> Tensor:
        numbers = batch[rows]
        logits = model([self.rows[number] for number in numbers.tolist()])
        return cross_entropy(logits, self.labels.to(batch.device)[numbers])


def finetune(
    data: TaskData, scorer: Scorer, protocol: Protocol, epochs: int, rate: float, seed: int
) -> TaskScore:
    """Finetune a copy of the model, and score it on the validation rows.

    The official protocols report the best epoch, and so let those same rows choose it.
    """
    task = GLUE_TASKS[data.task]
    train_rows, train_cut = _encode(scorer.tokenizer, data.train, scorer.context)
    valid_rows, valid_cut = _encode(scorer.tokenizer, data.items, scorer.context)
    if not protocol.pools_last:  # the first token's state depends on no other
        train_rows = [row[:1] for row in train_rows]
        valid_rows = [row[:1] for row in valid_rows]
    answers = np.array([example.label for example in data.items])
    classifier = Classifier(scorer.model, task.labels, protocol.pools_last, seed)
    batch = min(task.batch, len(train_rows))
    steps_per_epoch = len(train_rows) // batch  # a last, smaller batch is dropped

    def batches(step: int) -> NDArray[np.int64]:
        epoch, place = divmod(step, steps_per_epoch)
        order = random_for(seed, "glue", epoch).permutation(len(train_rows))
        return order[place * batch : (place + 1) * batch]

    scores: list[float] = []  # before training, and after each epoch

    def validate(_: object) -> float:
        logits = classifier.predict(valid_rows)
        if not scores:  # before training, the learning rate cannot be to blame
            finite(logits, "the model's states")
        scores.append(measure(task, logits.argmax(dim=1).numpy(), answers))
        # The loop would take a rising loss for divergence, but here it is only overfitting.
        return 0.0 if logits.isfinite().all() else math.nan

    recipe = CosineRecipe(epochs * steps_per_epoch, batch, rate, evaluations=epochs)
    labels = Labels(train_rows, [example.label for example in data.train])
    train_here(
        classifier,
        batches,
        recipe,
        validate,
        seed=seed,
        objective=labels,
        report=lambda share, _: scorer.report(share),
    )

    score = scores[-1] if protocol.last_epoch else max(scores[1:])
    constant_answers = [np.full_like(answers, label) for label in range(task.labels)]
    note = ""
    if train_cut or valid_cut:
        note = f"{data.task}: {train_cut} train and {valid_cut} valid rows were cut to fit."
    return TaskScore(
        score=score,
        groups={data.task: score},
        measure="F1, %" if task.measure == "f1" else "accuracy, %",
        items=len(answers),
        chance=max(measure(task, constant, answers) for constant in constant_answers),
        too_long=valid_cut,
        note=note,
    )


def _encode(
    tokenizer: Any, examples: Sequence[Example], context: int
) -> tuple[list[list[int]], int]:
    """Give each example's tokens, and count those whose longer text had to be cut to fit."""
    encoded = tokenizer(
        [example.first for example in examples],
        [example.second for example in examples],
        truncation=True,
        max_length=min(_LONGEST, context),
        split_special_tokens=True,
        verbose=False,
    )
    return encoded.input_ids, sum(bool(row.overflowing) for row in encoded.encodings)
