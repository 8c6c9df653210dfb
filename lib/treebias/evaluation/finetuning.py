"""Finetuning a model on one (Super)GLUE task, as BabyLM does."""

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

LONGEST = 512  # tokens


class Classifier(nn.Module):
    """A copy of `model` under BabyLM's head, which reads the last token's state or the first's."""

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
    def predict(self, rows: Sequence[Sequence[int]], batch: int = 32) -> Tensor:
        """Each row's logits."""
        self.eval()
        order = np.argsort([len(row) for row in rows])
        logits = [self([rows[i] for i in chosen]) for chosen in in_batches(order, batch)]
        return torch.cat(logits).float().cpu()[np.argsort(order)]


class Labels(Objective):
    """A batch holds the numbers of examples."""

    def __init__(self, rows: Sequence[Sequence[int]], labels: Sequence[int]) -> None:
        self.rows, self.labels = rows, torch.tensor(labels)

    def loss(self, model: nn.Module, block: Tensor, rows: slice) -> Tensor:
        logits = model([self.rows[number] for number in block[rows].tolist()])
        return cross_entropy(logits, self.labels.to(block.device)[block[rows]])


def finetune(
    data: TaskData, scorer: Scorer, protocol: Protocol, epochs: int, rate: float, seed: int
) -> TaskScore:
    """The score on the validation rows. The official protocols let those choose the epoch too."""
    task = GLUE_TASKS[data.task]
    (rows, cut_train), (valid, cut) = (
        _encode(scorer.tokenizer, own, scorer.context) for own in (data.train, data.items)
    )
    if not protocol.pools_last:  # the first token's state depends on no other
        rows, valid = ([row[:1] for row in own] for own in (rows, valid))
    answers = np.array([example.label for example in data.items])
    classifier = Classifier(scorer.model, task.labels, protocol.pools_last, seed)
    batch = min(task.batch, len(rows))
    per_epoch = len(rows) // batch  # a last, smaller batch is dropped

    def batches(step: int) -> NDArray[np.int64]:
        epoch, place = divmod(step, per_epoch)
        order = random_for(seed, "glue", epoch).permutation(len(rows))
        return order[place * batch : (place + 1) * batch]

    scores: list[float] = []  # before training, and after each epoch

    def validate(_: object) -> float:
        logits = classifier.predict(valid)
        if not scores:  # no rate is to blame yet
            finite(logits, "the model's states")
        scores.append(measure(task, logits.argmax(dim=1).numpy(), answers))
        return 0.0 if logits.isfinite().all() else math.nan  # overfitting is no divergence

    recipe = CosineRecipe(epochs * per_epoch, batch, rate, evaluations=epochs)
    labels = Labels(rows, [example.label for example in data.train])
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
    note = ""
    if cut_train or cut:
        note = f"{data.task}: {cut_train} train and {cut} valid rows were cut to fit."
    return TaskScore(
        score,
        {data.task: score},
        "F1, %" if task.measure == "f1" else "accuracy, %",
        len(answers),
        chance=max(measure(task, np.full_like(answers, k), answers) for k in range(task.labels)),
        too_long=cut,
        note=note,
    )


def _encode(
    tokenizer: Any, examples: Sequence[Example], context: int
) -> tuple[list[list[int]], int]:
    """Each pair's tokens, cut by shortening its longer text; and how many were cut."""
    firsts, seconds, _ = map(list, zip(*examples, strict=True))
    encoded = tokenizer(
        firsts,
        seconds,
        truncation=True,
        max_length=min(LONGEST, context),
        split_special_tokens=True,
        verbose=False,
    )
    return encoded.input_ids, sum(bool(row.overflowing) for row in encoded.encodings)
