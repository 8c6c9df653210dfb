"""Dividing a user's own corpus into training, validation and test parts."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, TypeVar

from treebias.errors import InputError
from treebias.jobs.messages import note

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")

T = TypeVar("T")

SPLIT_NAMES: dict[str, Split] = {
    "train": "train", "training": "train", "test": "test",
    "dev": "validation", "val": "validation", "valid": "validation", "validation": "validation",
}  # fmt: skip


def split_by_name(name: str) -> Split | None:
    """The split that a name like `en_ewt-ud-dev.conllu` or `train/a.mrg` announces."""
    words = re.findall(r"[a-z]+", name.lower())
    return next((SPLIT_NAMES[word] for word in reversed(words) if word in SPLIT_NAMES), None)


def group_by_name(root: Path, files: Sequence[Path]) -> dict[Split | None, list[Path]]:
    named: dict[Split | None, list[Path]] = defaultdict(list)
    for path in files:
        named[split_by_name(path.relative_to(root).as_posix())].append(path)
    return named


def split_own(
    root: Path, files: Sequence[Path], read: Callable[[Sequence[Path]], list[T]]
) -> dict[Split, list[T]]:
    """Split by the files' names if they tell; else hold out the last twentieths. Says which.

    Those are whole files where there are twenty or more, and otherwise runs of consecutive
    items, so that at most two documents are divided.
    """
    named = group_by_name(root, files)
    if named["train"] and named["test"]:
        rule = "by the names of its files"
        parts = {split: read(named[split]) if named[split] else [] for split in SPLITS}
        if not parts["validation"]:
            rule += ", with the end of the training part for validation"
            cut = -max(1, len(parts["train"]) // 20)
            parts["train"], parts["validation"] = parts["train"][:cut], parts["train"][cut:]
        if others := named[None]:  # often the very sources of the named files
            rule += f"; left out, as named for no split: {len(others)}, such as {others[0].name}"
    elif len(files) >= 20:
        rule = "with its last files held out"
        parts = {split: read(group) for split, group in hold_out(list(files)).items()}
    else:
        rule, parts = "with its last tenth held out", hold_out(read(files))
    if not all(parts.values()):
        raise InputError(f"{root}: too small to split into training, validation and test parts")
    note(f"{root}: split {rule}")
    return parts


def hold_out(items: list[T]) -> dict[Split, list[T]]:
    n = max(1, len(items) // 20)
    return {"train": items[: -2 * n], "validation": items[-2 * n : -n], "test": items[-n:]}
