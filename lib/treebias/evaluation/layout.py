"""This finds each task's files in a folder that is laid out as BabyLM's `evaluation_data`."""

from pathlib import Path

from treebias.core.errors import InputError
from treebias.data.trees.strays import last_suffix, strays_among
from treebias.evaluation.glue import GLUE_TASKS
from treebias.evaluation.items import READERS, ZORRO

READING, GLUE = "reading", "glue_filtered"
TASKS = (*READERS, READING, GLUE)
FETCHED = ("blimp", ZORRO)  # from the catalogue, if no folder has them

_FAST_NAMES = {
    "blimp_filtered": "blimp_fast",
    "supplement_filtered": "supplement_fast",
    "ewok_filtered": "ewok_fast",
    "entity_tracking": "entity_tracking_fast",
}
_OFFICIAL_SOURCE = (
    "`treebias data babylm-eval` fetches the files; or name your copy of evaluation_data from "
    "https://osf.io/ryjfm/."
)
_SOURCES = {
    "blimp": "Where no data folder is named, it is fetched from https://github.com/alexwarstadt/blimp.",
    ZORRO: "Where no data folder is named, it is fetched from https://github.com/phueb/Zorro.",
    "ewok_filtered": "BabyLM's pipeline makes the files from the gated ewok-core/ewok-core-1.0.",
}


def folder_name(task: str) -> str:
    """Name the folder of a task's files. The seven (Super)GLUE tasks share one."""
    return GLUE if task in GLUE_TASKS else task


def task_files(data: Path, task: str, is_its_folder: bool = False) -> list[Path]:
    """List a task's files in `evaluation_data`, its `full_eval` or `fast_eval`, or its folder.

    A task's folder must have the task's name, unless the user has said that it `is_its_folder`.
    """
    if not data.is_dir():
        raise InputError(f"{data}: no such folder. Check the path of the tasks' data.")
    names = (task, _FAST_NAMES.get(task, task))
    roots = (data, data / "full_eval", data / "evaluation_data" / "full_eval")
    folders = [root / name for root in roots for name in names]
    if is_its_folder or data.resolve().name in names:
        folders.append(data)

    suffix = {READING: ".csv", ZORRO: ".txt"}.get(task, ".jsonl")
    for folder in folders:
        if folder.is_dir() and (files := _data_files(folder, suffix)):
            return files
    return []


def glue_files(files: list[Path], task: str) -> dict[str, Path]:
    """Pick a (Super)GLUE task's `train` and `valid` files, as far as they are there."""
    by_split = {}
    for split in ("train", "valid"):
        fitting = [file for file in files if file.name.lower().split(".")[:2] == [task, split]]
        if fitting:  # rte.valid.v1.jsonl gives way to rte.valid.jsonl
            by_split[split] = min(reversed(fitting), key=lambda file: len(file.name))
    return by_split


def how_to_get(task: str) -> str:
    """Say that a task's files are missing, and where they come from."""
    return f"The files are not here. {_SOURCES.get(task, _OFFICIAL_SOURCE)}"


def _data_files(folder: Path, suffix: str) -> list[Path]:
    files = set()
    for file in (*folder.iterdir(), *folder.glob("data/*")):  # BLiMP keeps them in data/
        is_data = not file.name.startswith(".") and file.stem.upper() not in ("README", "LICENSE")
        if is_data and last_suffix(file) == suffix and not file.is_dir():
            files.add(file)
    return sorted(files - strays_among(files))
