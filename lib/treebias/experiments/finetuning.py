"""Finetuning a model on one (Super)GLUE task, as BabyLM does."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treebias.evaluation.glue import Example, GlueTask, measure
from treebias.jobs.seeds import random_for
from treebias.training.classifier import Classifier, Labels
from treebias.training.loop import train
from treebias.training.settings import CosineRecipe

LONGEST = 512  # tokens


def encode(
    tokenizer: Any, examples: Sequence[Example], context: float
) -> tuple[list[list[int]], int]:
    """Each pair's tokens, cut by shortening its longer text; and how many were cut."""
    firsts, seconds, _ = map(list, zip(*examples, strict=True))
    limit, options = int(min(LONGEST, context)), {"split_special_tokens": True, "verbose": False}
    rows = tokenizer(firsts, seconds, truncation=True, max_length=limit + 1, **options).input_ids
    cut = sum(len(row) > limit for row in rows)
    return tokenizer(firsts, seconds, truncation=True, max_length=limit, **options).input_ids, cut


def finetune(
    classifier: Classifier,
    task: GlueTask,
    rows: dict[str, list[list[int]]],
    labels: dict[str, list[int]],
    rate: float,
    seed: int,
) -> float:
    """The best epoch's score on the `valid` rows, which are also those that choose it."""
    size = len(rows["train"])
    batch = min(task.batch, size)
    per_epoch = size // batch  # a last, smaller batch is dropped

    def batches(step: int) -> NDArray[np.int64]:
        epoch, place = divmod(step, per_epoch)
        return random_for(seed, "glue", epoch).permutation(size)[
            place * batch : (place + 1) * batch
        ]

    def shortfall(_: object) -> float:
        return -measure(task, classifier.predict(rows["valid"]), np.array(labels["valid"]))

    recipe = CosineRecipe(task.epochs * per_epoch, batch, rate, evaluations=task.epochs)
    objective = Labels(rows["train"], labels["train"])
    curve = train(classifier, batches, recipe, shortfall, seed=seed, objective=objective)
    return -min(value for step, value in curve.items() if step) + 0.0
