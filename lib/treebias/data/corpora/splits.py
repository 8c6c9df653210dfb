"""A corpus is divided into training, validation and test parts, without being held in memory."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from pathlib import Path
from typing import Generic, Literal, TypeVar

from treebias.core.errors import InputError
from treebias.data.readings import remembered
from treebias.data.trees.strays import note_skipped
from treebias.engine.jobs.messages import note
from treebias.engine.lines import walk

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")

FilesBySplit = dict[Split, list[Path]]

T = TypeVar("T")
Reader = Callable[[Sequence[Path]], Iterable[T]]
Items = TypeVar("Items", Sequence[Path], range)

# These may be the keys of named splits.
SPLIT_NAMES: dict[str, Split] = {
    "train": "train", "training": "train", "test": "test",
    "dev": "validation", "val": "validation", "valid": "validation", "validation": "validation",
}  # fmt: skip
# These words name a split in the path of a file.
_SPLIT_WORDS: dict[str, Split] = {
    name + ending: split for name, split in SPLIT_NAMES.items() for ending in ("", "set", "data")
} | {"testing": "test", "heldout": "test", "holdout": "test", "eval": "validation"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")  # wikiTest has two

MANY_FILES = 20  # from here on, a twentieth of a corpus is one whole file or more

# The LDC's Penn Treebank has files such as wsj_2301.mrg, whose first two digits give the section.
_WSJ_FILE = re.compile(r"wsj_\d{4}\.mrg(?:\.gz)?", re.I | re.A)
_WSJ_SECTIONS: dict[Split, Sequence[int]] = {
    "train": range(2, 22),
    "validation": [22],
    "test": [23],
}


@dataclass(frozen=True)
class Part(Generic[T]):
    """A part is the sentences or paragraphs `start` to `stop` of some files, read at each pass."""

    read: Callable[[Sequence[Path]], Iterable[T]]
    files: Sequence[Path]
    start: int = 0
    stop: int | None = None

    def __iter__(self) -> Iterator[T]:
        if not self.files:
            return iter(())
        return islice(self.read(self.files), self.start, self.stop)

    def count(self) -> int:
        return remembered(_count, self)

    def is_empty(self) -> bool:
        if self.stop is not None:
            return self.stop <= self.start
        return next(iter(self), None) is None

    def held_out(self) -> dict[Split, "Part[T]"]:
        """Divide this part in three, with its last two twentieths for validation and test."""
        return {
            split: replace(self, start=numbers.start, stop=numbers.stop)
            for split, numbers in hold_out(range(self.count())).items()
        }


def in_turn(parts: Mapping[Split, Part[T]]) -> Iterator[tuple[Split, Iterator[T]]]:
    """Yield each split with its items, which must be used before the next split is asked for.

    A part that starts where the last one stops is read in the same pass over their files.
    """
    files, stop = None, None
    items: Iterator[T] = iter(())
    for split, part in parts.items():
        if (part.files, part.start) == (files, stop):
            deque(items, maxlen=0)  # skips whatever the caller has left of the last part
        else:
            remaining = iter(replace(part, stop=None))
        items = islice(remaining, None if part.stop is None else part.stop - part.start)
        yield split, items
        files, stop = part.files, part.stop


def _count(items: Iterable[object]) -> int:
    return sum(1 for _ in items)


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
        is_in_side_folder = file.parent not in homes and not homes.isdisjoint(file.parents)
        if not groups["test"] or not is_in_side_folder:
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
    names = file.relative_to(root).parts
    return root.joinpath(*takewhile(lambda name: not splits_in(name), names))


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
        parts["train"] = replace(training, stop=end.start)
        parts[missing[0]] = end

    if missing and parts["train"].is_empty():
        raise _too_few(corpus, training.count(), unit)
    for split, part in parts.items():
        if part.is_empty():
            raise InputError(
                f"{corpus}: its {split} part has no {unit}. Check that the files of that part are "
                "the right ones, and are whole."
            )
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
    """Give the last twentieth of the items to test, and the one before it to validation."""
    size = max(1, len(items) // 20)
    return {
        "train": items[: -2 * size],
        "validation": items[-2 * size : -size],
        "test": items[-size:],
    }


def wsj_files(folder: Path) -> list[Path]:
    """List the Wall Street Journal's files in order, if the folder holds the Penn Treebank."""
    paths = [path for path in walk(folder, strict=False) if _WSJ_FILE.fullmatch(path.name)]
    # NLTK's sample has only sections 00 and 01, and a division by the user comes before ours.
    if all(_wsj_section(path) < 2 for path in paths) or has_train_and_test(folder, paths):
        return []
    by_number: dict[str, Path] = {}
    copies = []
    for path in paths:
        number = path.name[4:8]
        if number in by_number:
            copies.append(path)
        else:
            by_number[number] = path
    if copies:
        note(f"{folder}: left out, as second copies: {len(copies)} files, such as {copies[0]}")
    return [by_number[number] for number in sorted(by_number)]


def wsj_part(files: Sequence[Path], split: Split) -> list[Path]:
    """Pick the Penn Treebank's files that are in the customary sections of one split."""
    return [path for path in files if _wsj_section(path) in _WSJ_SECTIONS[split]]


def split_wsj(folder: Path, files: Sequence[Path]) -> FilesBySplit:
    """Sort the Penn Treebank's files into its customary splits, and name missing sections."""
    parts = {split: wsj_part(files, split) for split in SPLITS}
    rule = "sections 02-21 for training, 22 for validation and 23 for test"
    if missing := sorted(set(range(2, 24)) - set(map(_wsj_section, files))):
        rule += "; missing here: " + ", ".join(f"{section:02}" for section in missing)
    if not all(parts.values()):
        raise InputError(
            f"{folder}: the Penn Treebank needs {rule}. Add those, or say which files are which, "
            """as in {"train": "a", "validation": "b", "test": "c"}."""
        )
    note(f"{folder}: split as the Penn Treebank, with {rule}")
    return parts


def _wsj_section(path: Path) -> int:
    return int(path.name[4:6])
