"""A task's items, read from its files and sampled."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from treebias.corpora.splits import evenly
from treebias.evaluation.glue import GLUE_TASKS, read_examples
from treebias.evaluation.items import read_items
from treebias.evaluation.layout import READING, glue_files
from treebias.evaluation.reading import read_words
from treebias.jobs.files import digest


@dataclass(frozen=True)
class TaskData:
    """It counts by what is scored, and not by how the files were saved."""

    task: str
    items: list[Any]
    total: int  # items before sampling
    files: int
    train: list[Any] = field(default_factory=list)  # for (Super)GLUE

    @cached_property
    def digest(self) -> str:
        return digest([self.total, self.files, [i.content for i in (*self.items, *self.train)]])

    @cached_property
    def characters(self) -> int:
        """Roughly, for estimates of time."""
        return sum(len(str(item.content)) for item in self.train or self.items) // 2


def read_task(task: str, files: list[Path], sample: int | None) -> TaskData:
    """At most `sample` items of each file. A (Super)GLUE task may come back with a split empty."""
    if task in GLUE_TASKS:
        own = glue_files(files)[task]
        train, valid = (
            read_examples(GLUE_TASKS[task], own[split]) if split in own else []
            for split in ("train", "valid")
        )
        return TaskData(task, evenly(valid, sample), len(valid), len(own), evenly(train, sample))
    if task == READING or task.startswith("wug"):  # a fit needs all its rows, and they are few
        sample = None
    parts: list[list[Any]] = [
        read_words([file]) if task == READING else read_items(task, [file]) for file in files
    ]
    size = 2 if task == "ewok_filtered" else 1  # each of its items is followed by a swapped twin
    items = [
        item
        for part in parts
        for start in evenly(range(0, len(part), size), sample and max(1, sample // size))
        for item in part[start : start + size]
    ]
    return TaskData(task, items, sum(map(len, parts)), len(files))
