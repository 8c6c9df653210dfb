"""Dividing a corpus into training, validation and test parts, without holding it in memory."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from pathlib import Path
from typing import Generic, Literal, TypeVar

from treebias.core.errors import InputError
from treebias.data.trees.strays import note_skipped
from treebias.engine.jobs.messages import note

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")

FilesBySplit = dict[Split, list[Path]]

T = TypeVar("T")
Reader = Callable[[Sequence[Path]], Iterable[T]]
Items = TypeVar("Items", Sequence[Path], range)

# The keys of named splits.
SPLIT_NAMES: dict[str, Split] = {
    "train": "train", "training": "train", "test": "test",
    "dev": "validation", "val": "validation", "valid": "validation", "validation": "validation",
}  # fmt: skip
# The words that name a split in the path of a file.
_SPLIT_WORDS: dict[str, Split] = {
    name + ending: split for name, split in SPLIT_NAMES.items() for ending in ("", "set", "data")
} | {"testing": "test", "heldout": "test", "holdout": "test", "eval": "validation"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")  # wikiTest has two

MANY_FILES = 20  # from here on, a twentieth of a corpus is one whole file or more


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


def splits_in(name: str | Path) -> set[Split]:
    """Give the splits that a path such as `en_ewt-ud-dev.conllu` or `train/a.mrg` names."""
    words = (word.lower() for word in _WORD.findall(str(name)))
    return {_SPLIT_WORDS[word] for word in words if word in _SPLIT_WORDS}


def has_train_and_test(root: Path, files: Sequence[Path]) -> bool:
    """Tell whether some of the files are named for training, and others for test."""
    names = [splits_in(file.relative_to(root)) for file in files]
    return {"train"} in names and {"test"} in names


def sort_by_name(root: Path, files: Sequence[Path]) -> FilesBySplit:
    """Sort the files below `root` into the splits that their paths name, or refuse them.

    If the names do not divide the files, they are all given as training files.
    """
    names = {file: splits_in(file.relative_to(root)) for file in files}
    named = set().union(*names.values())
    unnamed = [file for file in files if not names[file]]
    if named <= {"train"} or (len(named) == 1 and not unnamed):
        return {"train": list(files)}

    for file in files:
        if len(names[file]) > 1:
            both = " and ".join(sorted(names[file]))
            raise unclear_splits(root, f"{file.relative_to(root)} is named for both {both}")
    groups = {split: [file for file in files if names[file] == {split}] for split in SPLITS}
    held_out: Split = "test" if groups["test"] else "validation"
    cause = f"{groups[held_out][0].relative_to(root)} is named as {held_out} data, but"
    if not groups["train"]:
        raise unclear_splits(root, f"{cause} no file is named as training data")

    # A release may keep the sources of its splits in a folder beside them, as UD's do.
    homes = {_folder_of_split(root, file) for file in files if names[file]}
    for file in unnamed:
        if not groups["test"] or file.parent in homes or homes.isdisjoint(file.parents):
            raise unclear_splits(root, f"{cause} {file.relative_to(root)} is named for no split")
    note_skipped(root, "named for no split", unnamed)
    return {split: group for split, group in groups.items() if group}


def unclear_splits(source: Path, cause: str) -> InputError:
    """Make the refusal for a corpus whose names do not tell how to split it."""
    return InputError(
        f"{source}: {cause}. Say which files are which, as in "
        """{"train": "a", "validation": "b", "test": "c"}. If the name is not meant as a split, """
        'rename the file, or give all of the corpus as "train" to have its last tenth held out.'
    )


def _folder_of_split(root: Path, file: Path) -> Path:
    """Give the folder that holds the outermost part of the path that names a split."""
    return root.joinpath(*takewhile(lambda part: not splits_in(part), file.relative_to(root).parts))


def divide(
    corpus: object, files: Mapping[Split, Sequence[Path]], read: Reader[T], unit: str
) -> dict[Split, Part[T]]:
    """Make the three parts. A split without files takes a twentieth from the end of training.

    Where both are taken from many files, they are whole files, so that no document is divided.
    Messages name the `corpus`, and count in its `unit`, such as "sentences".
    """
    parts = {split: Part(read, files[split]) for split in files}
    training = parts["train"]
    missing = [split for split in SPLITS if split not in files]
    if len(missing) == 2 and len(training.files) >= MANY_FILES:
        parts = {split: Part(read, group) for split, group in hold_out(training.files).items()}
    elif len(missing) == 2:
        parts = training.held_out()
    elif missing:
        end = training.held_out()["test"]
        parts |= {"train": replace(training, stop=end.start), missing[0]: end}

    if missing and parts["train"].is_empty():
        raise _too_few(corpus, training.count(), unit)
    for split, part in parts.items():
        if part.is_empty():
            raise InputError(f"{corpus}: its {split} part has no {unit}")
    if missing:
        note(f"{corpus}: its end is held out for {' and '.join(missing)}")
    return {split: parts[split] for split in SPLITS}


def _too_few(corpus: object, count: int, unit: str) -> InputError:
    """Make the refusal for a corpus whose end cannot be held out."""
    return InputError(
        f"{corpus}: has too few {unit} to split into training, validation and test parts (there "
        f"{'is' if count == 1 else 'are'} {count}). Whole {unit} are held out from its end, so "
        "divide it into more of them, or add some."
    )


def hold_out(items: Items) -> dict[Split, Items]:
    n = max(1, len(items) // 20)
    return {"train": items[: -2 * n], "validation": items[-2 * n : -n], "test": items[-n:]}
