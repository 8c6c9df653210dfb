"""A task's items, sampled from a folder that the user names, or else from what we fetch."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from treebias.core.errors import InputError
from treebias.core.sampling import evenly, random_for
from treebias.data.corpora.catalogue import CATALOGUE
from treebias.data.corpora.locate import corpus_files
from treebias.data.corpora.releases import RELEASES
from treebias.engine.jobs.files import digest
from treebias.evaluation.glue import GLUE_TASKS, read_examples
from treebias.evaluation.items import ZORRO, read_items
from treebias.evaluation.layout import FETCHED, GLUE, READING, glue_files, how_to_get, task_files
from treebias.evaluation.reading import read_words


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


def load_task(
    task: str, folder: Path | None, sample: int | None, fetches: bool = True, alone: bool = False
) -> TaskData | str:
    """Its items, or else why there are none and how to get them. Only BLiMP and Zorro are fetched.

    If it is named `alone`, the files that lie straight in the folder are its own.
    """
    name = GLUE if task in GLUE_TASKS else task
    folder = folder or RELEASES["babylm-eval"].here()
    files = task_files(folder, name, alone) if folder else []
    if task in FETCHED and not files and fetches:
        try:
            files = corpus_files(CATALOGUE[task])
        except InputError as error:
            return str(error)
    if not files:
        return how_to_get(name)
    data = read_task(task, files, sample)
    splits = {"train": data.train, "valid": data.items} if task in GLUE_TASKS else {}
    if missing := [f"{task}.{split}.jsonl" for split, rows in splits.items() if not rows]:
        return f"{task} was not run, for want of {' and '.join(missing)}."
    return data


def can_sample(task: str) -> bool:
    """The reading and WUG tasks are always scored whole, since a fit needs all their few rows."""
    return task != READING and not task.startswith("wug")


def read_task(task: str, files: list[Path], sample: int | None) -> TaskData:
    """At most `sample` items of each file. A (Super)GLUE task may come back with a split empty."""
    if task in GLUE_TASKS:
        own = glue_files(files)[task]
        train, valid = (
            read_examples(GLUE_TASKS[task], own[split]) if split in own else []
            for split in ("train", "valid")
        )
        return TaskData(task, evenly(valid, sample), len(valid), len(own), evenly(train, sample))
    if not can_sample(task):
        sample = None
    parts: list[list[Any]] = [
        read_words([file]) if task == READING else read_items(task, [file]) for file in files
    ]
    # Zorro's files go round their templates, so evenly spaced items might all be of one.
    for part in parts if task == ZORRO and sample else ():
        random_for(0, ZORRO).shuffle(part)
    size = 2 if task == "ewok_filtered" else 1  # each of its items is followed by a swapped twin
    items = [
        item
        for part in parts
        for start in evenly(range(0, len(part), size), sample and max(1, sample // size))
        for item in part[start : start + size]
    ]
    return TaskData(task, items, sum(map(len, parts)), len(files))
