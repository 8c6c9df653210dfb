"""Finetuning a model on one (Super)GLUE task, as BabyLM does."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treebias.evaluation.glue import GLUE_TASKS, Example, measure
from treebias.evaluation.ranking import Protocol, TaskScore
from treebias.evaluation.scorer import Scorer
from treebias.evaluation.tasks import TaskData
from treebias.jobs.seeds import random_for
from treebias.training.classifier import Classifier, Labels
from treebias.training.loop import train
from treebias.training.settings import CosineRecipe

LONGEST = 512  # tokens


def finetune(
    data: TaskData, scorer: Scorer, protocol: Protocol, epochs: int, rate: float, seed: int
) -> TaskScore:
    """The best epoch's score on the validation rows, which are also those that choose it."""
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

    def shortfall(_: object) -> float:
        return -measure(task, classifier.predict(valid), answers)

    recipe = CosineRecipe(epochs * per_epoch, batch, rate, evaluations=epochs)
    labels = Labels(rows, [example.label for example in data.train])
    curve = train(
        classifier, batches, recipe, shortfall, seed=seed, objective=labels, progress=scorer.report
    )
    score = -min(value for step, value in curve.items() if step) + 0.0
    note = f"{data.task}: {cut_train} train and {cut} valid rows were cut to fit."
    return TaskScore(
        score,
        {data.task: score},
        "F1, %" if task.measure == "f1" else "accuracy, %",
        len(answers),
        chance=max(measure(task, np.full_like(answers, k), answers) for k in range(task.labels)),
        too_long=cut,
        note=note if cut_train or cut else "",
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
