"""Dividing a user's own corpus into training, validation and test parts."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, TypeVar

from treebias.errors import InputError

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")

T = TypeVar("T")

_NAMES: dict[str, Split] = {
    "train": "train", "training": "train", "test": "test",
    "dev": "validation", "val": "validation", "valid": "validation", "validation": "validation",
}  # fmt: skip


def split_by_name(name: str) -> Split | None:
    """The split that a name like `en_ewt-ud-dev.conllu` or `train/a.mrg` announces."""
    words = re.findall(r"[a-z]+", name.lower())
    return next((_NAMES[word] for word in reversed(words) if word in _NAMES), None)


def split_own(
    root: Path, files: Sequence[Path], read: Callable[[Sequence[Path]], list[T]]
) -> dict[Split, list[T]]:
    """Split by the files' names if they tell; else hold out the last twentieths.

    Those are whole files where there are twenty or more, and otherwise runs of consecutive
    items, so that at most two documents are divided.
    """
    named = [split_by_name(path.relative_to(root).as_posix()) for path in files]
    if set(named) == set(SPLITS):
        groups = {s: [f for f, n in zip(files, named, strict=True) if n == s] for s in SPLITS}
        return {split: read(group) for split, group in groups.items()}
    if len(files) >= 20:
        return {split: read(group) for split, group in _hold_out(list(files)).items()}
    items = read(files)
    if len(items) < len(SPLITS):
        raise InputError(f"{root}: too small to split into training, validation and test parts")
    return _hold_out(items)


def _hold_out(items: list[T]) -> dict[Split, list[T]]:
    n = max(1, len(items) // 20)
    return {"train": items[: -2 * n], "validation": items[-2 * n : -n], "test": items[-n:]}
