"""Dividing a corpus into training, validation and test parts, without holding it in memory."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Generic, Literal, TypeVar

from treebias.errors import InputError
from treebias.jobs.messages import note

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")

T = TypeVar("T")
Items = TypeVar("Items", Sequence[Path], range)

SPLIT_NAMES: dict[str, Split] = {
    "train": "train", "training": "train", "test": "test",
    "dev": "validation", "val": "validation", "valid": "validation", "validation": "validation",
}  # fmt: skip
_IN_TITLES = {"a", "an", "and", "of", "on", "to", "in", "for", "my"}


@dataclass(frozen=True)
class Part(Generic[T]):
    """The sentences or paragraphs `start` to `stop` of some files, read anew at each pass."""

    read: Callable[[Sequence[Path]], Iterable[T]]
    files: Sequence[Path]
    start: int = 0
    stop: int | None = None

    def __iter__(self) -> Iterator[T]:
        return islice(self.read(self.files) if self.files else (), self.start, self.stop)

    def count(self) -> int:
        return sum(1 for _ in self)

    def is_empty(self) -> bool:
        if self.stop is not None:
            return self.stop <= self.start
        return next(iter(self), None) is None

    def held_out(self) -> dict[Split, "Part[T]"]:
        """As `hold_out` would divide it."""
        ranges = hold_out(range(self.count()))
        return {split: replace(self, start=r.start, stop=r.stop) for split, r in ranges.items()}


def in_batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def split_by_name(name: str) -> Split | None:
    """The split that a name like `en_ewt-ud-dev.conllu` or `train/a.mrg` announces.

    A title such as `the_night_train.txt` announces none.
    """
    parts = (re.findall(r"[a-z]+", part) for part in name.lower().split("/"))
    words = [w for own in parts if "the" not in own and len(_IN_TITLES & {*own}) < 2 for w in own]
    return next((SPLIT_NAMES[word] for word in reversed(words) if word in SPLIT_NAMES), None)


def group_by_name(root: Path, files: Sequence[Path]) -> dict[Split | None, list[Path]]:
    named: dict[Split | None, list[Path]] = defaultdict(list)
    for path in files:
        named[split_by_name(path.relative_to(root).as_posix())].append(path)
    return named


def refuse_doubtful(root: Path, named: Mapping[Split | None, Sequence[Path]]) -> None:
    """Files that name no split are left out only where the names of the others are no accident."""
    if not (others := named.get(None)):
        return

    def but_for_the_split(paths: Sequence[Path]) -> set[tuple[str, ...]]:
        names = {name for path in paths for name in path.relative_to(root).parts}
        bare = (re.sub(r"\d+[km]?", " ", name.lower()) for name in filter(split_by_name, names))
        return {tuple(w for w in re.findall("[a-z]+", own) if w not in SPLIT_NAMES) for own in bare}

    chosen = [path for split in SPLITS for path in named[split]]
    folders = {path.parent for path in chosen}
    are_alike = but_for_the_split(named["train"]) & but_for_the_split(named["test"])
    if not are_alike or sum(path.parent in folders for path in others) > len(chosen):
        raise InputError(
            f"{root}: {named['train'][0].name} and {named['test'][0].name} look like a training "
            f"and a test part, but {len(others)} files, such as {others[0].name}, name no split. "
            "Move those out, or if these two are no splits, rename them."
        )


def named_splits(root: Path, files: Sequence[Path]) -> dict[Split | None, list[Path]]:
    """The files of each split, and under None the rest; or nothing, if the names do not tell."""
    named = group_by_name(root, files)
    return named if named["train"] and named["test"] else {}


def split_own(
    root: Path, files: Sequence[Path], read: Callable[[Sequence[Path]], Iterable[T]]
) -> dict[Split, Part[T]]:
    """Split by the files' names if they tell; else hold out the last twentieths. Says which.

    Those are whole files where there are twenty or more, and otherwise runs of consecutive
    items, so that at most two documents are divided.
    """
    if named := named_splits(root, files):
        refuse_doubtful(root, named)
        rule = "by the names of its files"
        parts = {split: Part(read, named[split]) for split in SPLITS}
        if not named["validation"]:
            rule += ", with the end of the training part for validation"
            end = parts["train"].held_out()["test"]
            parts["train"], parts["validation"] = replace(end, start=0, stop=end.start), end
        if others := named[None]:  # often the very sources of the named files
            rule += f"; left out, as named for no split: {len(others)}, such as {others[0].name}"
    elif len(files) >= 20:
        rule = "with its last files held out"
        parts = {split: Part(read, group) for split, group in hold_out(files).items()}
    else:
        rule, parts = "with its last tenth held out", Part(read, files).held_out()
    if any(part.is_empty() for part in parts.values()):
        raise InputError(f"{root}: too small to split into training, validation and test parts")
    note(f"{root}: split {rule}")
    return parts


def hold_out(items: Items) -> dict[Split, Items]:
    n = max(1, len(items) // 20)
    return {"train": items[: -2 * n], "validation": items[-2 * n : -n], "test": items[-n:]}


def evenly(items: Sequence[T], most: int | None) -> list[T]:
    """At most so many, evenly spaced from the first."""
    size = min(len(items), most or len(items))
    return [items[i * len(items) // size] for i in range(size)]
