"""The splits of text with a paragraph on each line: a user's own, or BabyLM's as it is released."""

import filecmp
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from treebias.corpora.locate import refuse_shared
from treebias.corpora.splits import SPLITS, Part, Split, group_by_name, split_by_name, split_own
from treebias.corpora.text_files import each_file, text_files
from treebias.errors import InputError
from treebias.jobs.messages import note

Parts = dict[Split, list[Part[str]]]

_TRACK = re.compile(r"(?<![a-z\d])(10|100)m(?![a-z])", re.I)  # as in train_10M


def own_parts(sources: Sequence[Path]) -> list[Parts]:
    """Each source's splits. Sources such as train.zip and test.zip are one corpus together."""
    refuse_shared({"text": sources})
    parts = _parts(sources)
    train, test = (
        {file for own in parts for part in own.get(split, []) for file in part.files}
        for split in ("train", "test")
    )
    if len(test) == 1 and (file := test.pop()).is_file():
        for other in (own for own in train - {file} if own.is_file()):
            if filecmp.cmp(file, other, shallow=False):
                raise InputError(f"{file}: the test text is a copy of {other}, which is trained on")
    return parts


def _parts(sources: Sequence[Path]) -> list[Parts]:
    named = {path: split_by_name(path.name) for path in sources}
    if "train" not in named.values() or not {"validation", "test"} & set(named.values()):
        return [_divided(path, _files(path)) for path in sources]
    groups: dict[Split | None, list[Path]] = {split: [] for split in SPLITS}
    for path, split in named.items():
        groups.get(split, []).extend(_files(path))
    joined = _by_names(next(path for path in sources if named[path] == "train"), groups)
    first = next(path for path in sources if named[path])
    return [
        _divided(path, _files(path)) if not named[path] else joined if path == first else {}
        for path in sources
    ]


def _divided(root: Path, files: list[Path]) -> Parts:
    named = group_by_name(root, files) if files != [root] else {}
    # BabyLM's sources differ in kind, so the end of the last one cannot stand for them all.
    if named and named["train"] and not named["test"] and not named[None] and len(files) < 20:
        return _by_names(root, named)
    return {split: [part] for split, part in split_own(root, files, _paragraphs).items()}


def _by_names(root: Path, named: dict[Split | None, list[Path]]) -> Parts:
    """A split without files takes the end of each training file."""
    parts: Parts = {split: [Part(_paragraphs, named[split])] for split in SPLITS}
    if lacking := [split for split in SPLITS if not named[split]]:
        ends = [Part(_lines, [file]).held_out() for file in named["train"]]
        ends = [own for own in ends if own["train"].stop] or ends
        taken = dict(zip(reversed(lacking), reversed(SPLITS), strict=False))
        parts |= {split: [own[end] for own in ends] for split, end in taken.items()}
        last = list(taken.values())[-1]
        cuts = {own["train"].files[0]: own[last].start for own in ends}
        parts["train"] = [Part(_lines, [file], 0, cuts.get(file)) for file in named["train"]]
    if any(all(part.is_empty() for part in own) for own in parts.values()):
        raise InputError(f"{root}: too small to split into training, validation and test parts")
    rest = f", with the end of each training file for {' and '.join(lacking)}" * bool(lacking)
    note(f"{root}: split by the names of its files{rest}")
    return parts


def _files(source: Path) -> list[Path]:
    files = text_files(source)
    tracks = {f: set(_TRACK.findall(f.relative_to(source).as_posix())) for f in files}
    if {"10"} not in tracks.values() or {"100"} not in tracks.values():
        return files
    note(f"{source}: holds the 10M and the 100M words; taking the 100M")
    return [file for file in files if tracks[file] != {"10"}]


def _lines(paths: Sequence[Path]) -> Iterator[str]:
    return each_file(paths, lambda lines, _: filter(None, map(str.strip, lines)))


def _paragraphs(paths: Sequence[Path]) -> Iterator[str]:
    lines = _lines(paths)
    if (first := next(lines, None)) is None:
        raise InputError(f"{paths[0]}: there is no text here")
    yield first
    yield from lines
