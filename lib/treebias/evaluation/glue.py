"""BabyLM has seven (Super)GLUE tasks. This has their settings, and reads and scores their rows."""

from dataclasses import dataclass
from pathlib import Path
from string import Formatter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treebias.evaluation.rows import Line, read_jsonl

OFFICIAL_RATE, OFFICIAL_SEED = 3e-5, 42


@dataclass(frozen=True)
class GlueTask:
    """This says how a task's rows become examples, and how it is trained and scored."""

    first: str  # the two texts of an example, with a row's fields in braces
    second: str
    batch: int = 32
    epochs: int = 10
    labels: int = 2
    measure: str = "accuracy"  # chooses the epoch, and is the task's score


class Example(NamedTuple):
    first: str
    second: str
    label: int

    @property
    def content(self) -> object:
        return self

    @property
    def texts(self) -> list[str]:
        return [self.first, self.second]


GLUE_TASKS = {
    "boolq": GlueTask("{question}", "{passage}", batch=16),
    "multirc": GlueTask("Question: {question} Answer: {answer}", "{paragraph}", batch=16),
    "rte": GlueTask("{sentence1}", "{sentence2}"),
    "wsc": GlueTask(
        'Does "{span2_text}" refer to "{span1_text}" in this passage?', "{text}", epochs=30
    ),
    "mrpc": GlueTask("{sentence1}", "{sentence2}", measure="f1"),
    "qqp": GlueTask("{question1}", "{question2}", measure="f1"),
    "mnli": GlueTask("{premise}", "{hypothesis}", labels=3),
}


def read_examples(task: GlueTask, path: Path) -> list[Example]:
    """Read two texts and a label from each line of a file."""
    examples = []
    for line in read_jsonl(path):
        texts = _filled(task.first, line), _filled(task.second, line)
        if not "".join(texts).strip():
            raise line.fault("wrong_value", "both texts of this example are empty")
        examples.append(Example(*texts, line.whole("label", task.labels)))
    return examples


def measure(task: GlueTask, predicted: NDArray[Any], labels: NDArray[Any]) -> float:
    """Compute the task's score in percent, which is the accuracy or the F1 of label 1."""
    if task.measure == "accuracy":
        return float(100 * np.mean(predicted == labels))
    true_positives = np.sum(predicted * labels)
    return float(200 * true_positives / max(1, predicted.sum() + labels.sum()))


def _filled(template: str, line: Line) -> str:
    names = [name for _, name, _, _ in Formatter().parse(template) if name]
    return template.format(**{name: line.text(name) for name in names})
