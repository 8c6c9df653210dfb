"""Finding each task's files in a folder that is laid out as BabyLM's `evaluation_data`."""

from pathlib import Path

from treebias.core.errors import InputError
from treebias.data.trees.strays import last_suffix, strays_among
from treebias.evaluation.glue import GLUE_TASKS
from treebias.evaluation.items import READERS, ZORRO

READING, GLUE = "reading", "glue_filtered"
TASKS = (*READERS, READING, GLUE)
FETCHED = ("blimp", ZORRO)  # from the catalogue, if no folder has them

_FAST = {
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


def task_files(data: Path, task: str, is_its_folder: bool = False) -> list[Path]:
    """`data` may be `evaluation_data`, its `full_eval` or `fast_eval`, or the task's own folder.

    The last must have the task's name, unless the user has said that it `is_its_folder`.
    """
    if not data.is_dir():
        raise InputError(f"{data}: no such folder")
    suffix = {READING: ".csv", ZORRO: ".txt"}.get(task, ".jsonl")
    for root in (data, data / "full_eval", data / "evaluation_data" / "full_eval", None):
        for name in (task, _FAST.get(task, task)):
            folder = root / name if root else data
            if folder.is_dir() and (root or is_its_folder or data.resolve().name == name):
                files = {
                    file
                    for file in (*folder.iterdir(), *folder.glob("data/*"))  # as in BLiMP's own
                    if last_suffix(file) == suffix
                    and file.name[0] != "."
                    and not file.is_dir()
                    and file.stem.upper() not in ("README", "LICENSE")
                }
                if files := files - strays_among(files):
                    return sorted(files)
    return []


def glue_files(files: list[Path]) -> dict[str, dict[str, Path]]:
    """For each task, its `train` and `valid` files, as far as they are there."""
    longest_first = sorted(files, key=lambda file: -len(file.name))  # rte.valid.v1.jsonl gives way
    named = {tuple(file.name.lower().split(".")[:2]): file for file in longest_first}
    return {
        task: {split: named[task, split] for split in ("train", "valid") if (task, split) in named}
        for task in GLUE_TASKS
    }


def how_to_get(task: str) -> str:
    return f"The files are not here. {_SOURCES.get(task, _OFFICIAL_SOURCE)}"
