"""This reads and samples a task's items, from the user's folder or from what we fetch."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from treebias.core.errors import InputError
from treebias.core.sampling import evenly, random_for
from treebias.data.corpora.catalogue import CATALOGUE
from treebias.data.corpora.locate import corpus_files
from treebias.data.corpora.releases import RELEASES
from treebias.data.readings import remembered
from treebias.engine.jobs.deferred import StandIn
from treebias.engine.jobs.files import digest
from treebias.evaluation.glue import GLUE_TASKS, read_examples
from treebias.evaluation.items import ZORRO, is_wug, items_per_unit, read_items
from treebias.evaluation.layout import (
    FETCHED,
    READING,
    folder_name,
    glue_files,
    how_to_get,
    task_files,
)
from treebias.evaluation.reading import read_words


@dataclass(frozen=True)
class TaskData:
    """This holds a task's items. Their `digest` does not depend on how the files were saved."""

    task: str
    items: list[Any]
    total: int  # items before sampling
    files: int
    train: list[Any] = field(default_factory=list)  # for (Super)GLUE
    paths: tuple[Path, ...] = ()  # of the files

    @cached_property
    def digest(self) -> str:
        contents = [item.content for item in (*self.items, *self.train)]
        return digest([self.total, self.files, contents])


def load_task(
    task: str,
    folder: Path | None,
    sample: int | None,
    fetches: bool = True,
    is_its_folder: bool = False,
) -> TaskData | str:
    """Give a task's items, or else a text that says why there are none and how to get them.

    Only BLiMP and Zorro are ever fetched. `task_files` explains `is_its_folder`.
    """
    files = _find_files(task, folder, fetches, is_its_folder)
    if isinstance(files, str):
        return files

    data = read_task(task, files, sample)
    if task in GLUE_TASKS:
        splits = {"train": data.train, "valid": data.items}
        missing = [f"{task}.{split}.jsonl" for split, rows in splits.items() if not rows]
        if missing:
            return f"{task} was not run, because the folder lacks {' and '.join(missing)}."
    return data


def stand_in_for_task(task: str, folder: Path | None, sample: int, fetches: bool) -> StandIn | str:
    """Do as `load_task` does, but give only the items' digest, which is remembered on disk."""
    files = _find_files(task, folder, fetches)
    if isinstance(files, str):
        return files
    return StandIn(remembered(_digest_of_task, task, files, sample))


def _digest_of_task(task: str, files: list[Path], sample: int) -> str:
    return read_task(task, files, sample).digest


def _find_files(
    task: str, folder: Path | None, fetches: bool, is_its_folder: bool = False
) -> list[Path] | str:
    """List a task's files, or else say why there are none and how to get them."""
    folder = folder or RELEASES["babylm-eval"].here()
    files = task_files(folder, folder_name(task), is_its_folder) if folder else []
    if task in FETCHED and not files and fetches:
        try:
            files = corpus_files(CATALOGUE[task])
        except InputError as error:
            return str(error)
    return files or how_to_get(folder_name(task))


def can_sample(task: str) -> bool:
    """Tell whether a task may be sampled. Reading and WUG need all their few rows for a fit."""
    return task != READING and not is_wug(task)


def read_task(task: str, files: list[Path], sample: int | None) -> TaskData:
    """Read at most `sample` items of each file. A (Super)GLUE task may have an empty split."""
    if task in GLUE_TASKS:
        return _read_glue(task, files, sample)
    items: list[Any] = []
    total = 0
    for file in files:
        in_file: list[Any] = read_words([file]) if task == READING else read_items(task, [file])
        total += len(in_file)
        if sample and can_sample(task):
            in_file = _sampled(task, in_file, sample)
        items += in_file
    return TaskData(task, items, total, len(files), paths=tuple(files))


def _read_glue(task: str, files: list[Path], sample: int | None) -> TaskData:
    paths = glue_files(files, task)
    examples = {split: read_examples(GLUE_TASKS[task], path) for split, path in paths.items()}
    train, valid = examples.get("train", []), examples.get("valid", [])
    items, train = evenly(valid, sample), evenly(train, sample)
    return TaskData(task, items, len(valid), len(paths), train, tuple(paths.values()))


def _sampled(task: str, items: list[Any], sample: int) -> list[Any]:
    if task == ZORRO:
        # Its files go round their templates, so evenly spaced items might all be of one.
        random_for(0, ZORRO).shuffle(items)
    together = items_per_unit(task)
    chosen = []
    for start in evenly(range(0, len(items), together), max(1, sample // together)):
        chosen += items[start : start + together]
    return chosen
