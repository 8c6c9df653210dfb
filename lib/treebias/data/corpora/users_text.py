"""This splits text with a paragraph on each line, which is a user's, or BabyLM's as released."""

import filecmp
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from treebias.core.errors import InputError
from treebias.data.corpora.locate import refuse_shared
from treebias.data.corpora.splits import (
    MANY_FILES,
    SPLITS,
    FilesBySplit,
    Part,
    Split,
    divide,
    sort_by_name,
    splits_in,
    unclear_splits,
)
from treebias.data.corpora.text_files import each_file, no_text, text_files
from treebias.engine.jobs.messages import note

Parts = dict[Split, list[Part[str]]]
UsersSource = Path | FilesBySplit  # a file or folder, or those that the user names for each split

_TRACK = re.compile(r"(?<![a-z\d])(10|100)m(?![a-z])", re.I)  # as in train_10M
_UNIT = "lines"


def split_sources(sources: Sequence[UsersSource]) -> list[Parts]:
    """Give each source's splits. Sources such as train.zip and test.zip are one corpus together."""
    paths = [source for source in sources if isinstance(source, Path)]
    named = [source for source in sources if not isinstance(source, Path)]
    named_paths = [path for splits in named for group in splits.values() for path in group]
    refuse_shared({"text": [*paths, *named_paths]})

    together = _split_together(paths)
    parts = []
    for source in sources:
        if not isinstance(source, Path):
            parts.append(_split_as_named(source))
        elif source in together:
            parts.append(together[source])
        else:
            parts.append(_split_alone(source))
    _refuse_copied_test(parts)
    return parts


def _split_as_named(named: FilesBySplit) -> Parts:
    """Make the three parts from the files and folders that the user has named for each."""
    files = {split: [file for path in named[split] for file in _files(path)] for split in named}
    refuse_shared(files)  # again, for the links inside folders
    return _divided(named["train"][0], files)


def _split_alone(source: Path) -> Parts:
    """Split one file, folder or zip by the names of its files, or else at its end."""
    files = _files(source)
    # A file's own name counts, and a zip's. A folder called test may be just a place to try things.
    top = source.parent if source.is_file() else source
    names = [splits_in(file.relative_to(top)) for file in files]
    if all("test" in name and "train" not in name for name in names):
        cause = f"{files[0].relative_to(top)} is named as test data"
        raise unclear_splits(source, f"{cause}, but no file is named as training data")

    groups = sort_by_name(source, files)
    # BabyLM's sources differ in kind, so the end of the last one cannot stand for them all.
    inside = [splits_in(file.relative_to(source)) for file in files]
    is_like_babylm = all(inside) and {"train"} in inside and len(files) < MANY_FILES
    if is_like_babylm and "test" not in groups:
        return _divided_file_by_file(source, groups)
    return _divided(source, groups)


def _split_together(sources: Sequence[Path]) -> dict[Path, Parts]:
    """Join the sources whose own names divide them. The first of them gets all their parts."""
    names = {source: splits_in(source.name) for source in sources if splits_in(source.name)}
    held_out = [source for source in names if names[source] != {"train"}]
    if len(sources) == 1 or not held_out:
        return {}
    groups: FilesBySplit = {}
    for source in names:
        for file in _files(source):
            splits = sorted(names[source] | splits_in(file.relative_to(source)))
            if len(splits) > 1:
                raise unclear_splits(file, f"this is named for both {' and '.join(splits)}")
            groups.setdefault(splits[0], []).append(file)
    if "train" not in groups:
        (split,) = names[held_out[0]]
        cause = f"this is named as {split} data, but no other source is named as training data"
        raise unclear_splits(held_out[0], cause)
    first, *others = names
    parts: dict[Path, Parts] = {source: {} for source in others}
    parts[first] = _divided_file_by_file(first, groups)
    return parts


def _divided(source: Path, files: FilesBySplit) -> Parts:
    return {split: [part] for split, part in divide(source, files, _lines, _UNIT).items()}


def _divided_file_by_file(source: Path, files: FilesBySplit) -> Parts:
    """Make the three parts. A split without files takes a twentieth of each training file."""
    missing = [split for split in SPLITS if split not in files]
    parts: Parts = {split: [] for split in SPLITS}
    for split in files:
        parts[split] = [Part(_lines, files[split])]
    if not missing:
        return parts

    parts["train"] = []
    for file in files["train"]:
        whole = Part(_lines, [file])
        cut = whole.held_out()
        if cut["train"].is_empty():  # the file is too short to give anything up
            parts["train"].append(whole)
            continue
        ends = [cut["validation"], cut["test"]] if len(missing) == 2 else [cut["test"]]
        parts["train"].append(replace(whole, stop=ends[0].start))
        for split, end in zip(missing, ends, strict=True):
            parts[split].append(end)
    if not parts[missing[0]]:
        return _divided(source, files)
    note(f"{source}: the end of each training file is held out for {' and '.join(missing)}")
    return parts


def _refuse_copied_test(parts: Sequence[Parts]) -> None:
    """Refuse a test part that is a single file, with the same bytes as a training file."""

    def files_of(split: Split) -> set[Path]:
        return {file for source in parts for part in source.get(split, []) for file in part.files}

    test_files = files_of("test")
    if len(test_files) != 1:
        return
    (test_file,) = test_files
    if not test_file.is_file():  # it lies in a zip
        return
    for other in files_of("train") - {test_file}:
        if other.is_file() and filecmp.cmp(test_file, other, shallow=False):
            raise InputError(
                f"{test_file}: the test text is a copy of {other}, which is trained on. Test on "
                "other text, or leave the test file out to have the training text's end held out."
            )


def _files(source: Path) -> list[Path]:
    """List a source's text files. If it has both of BabyLM's tracks, the smaller is left out."""
    files = text_files(source)
    if Part(_lines, files).is_empty():
        raise no_text(source)
    tracks = {file: set(_TRACK.findall(file.relative_to(source).as_posix())) for file in files}
    if {"10"} not in tracks.values() or {"100"} not in tracks.values():
        return files
    note(f"{source}: holds the 10M and the 100M words; taking the 100M")
    return [file for file in files if tracks[file] != {"10"}]


def _lines(paths: Sequence[Path]) -> Iterator[str]:
    """Yield the lines of these files that are not blank, without the spaces at their ends."""
    return each_file(paths, lambda lines, _: filter(None, map(str.strip, lines)))
