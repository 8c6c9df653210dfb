"""Text files with a paragraph on each line: a user's own, or BabyLM's as they are released."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from io import BufferedReader, RawIOBase
from pathlib import Path, PurePosixPath
from typing import cast

from treebias.corpora.splits import SPLITS, Part, Split, group_by_name, split_by_name, split_own
from treebias.errors import FormatError, InputError
from treebias.jobs.messages import note
from treebias.trees.lines import Lines, read_lines, split_lines, walk

Parts = dict[Split, list[Part[str]]]

_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)
_TRACK = re.compile(r"(?<![a-z\d])(10|100)m(?![a-z])", re.I)  # as in train_10M


def own_parts(sources: Sequence[Path]) -> list[Parts]:
    """Each source's splits. Sources such as train.zip and test.zip are one corpus together."""
    named = {path: split_by_name(path.name) for path in sources}
    if "train" not in named.values() or not {"validation", "test"} & set(named.values()):
        return [_divided(path, _files(path)) for path in sources]
    groups: dict[Split | None, list[Path]] = {split: [] for split in SPLITS}
    for path, split in named.items():
        groups.get(split, []).extend(_files(path))
    joined = _by_names(Path(next(p for p in sources if named[p] == "train")), groups)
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
    """A zip counts as a folder, so its files have paths such as dev.zip/dev/childes.dev."""
    found = walk(source) if source.is_dir() else [source]
    plain = [path for path in found if not _is_zip(path)]
    members = [
        m for z in filter(_is_zip, found) for m in _members(z) if not _is_unpacked(z, m, plain)
    ]
    files = sorted(
        [*plain, *members], key=lambda path: [p.removesuffix(".zip") for p in path.parts]
    )
    if files == [source]:
        return files
    skipped = [f for f in files if f.stem.upper() in ("README", "LICENSE", "LICENCE")]
    if skipped:
        note(f"{source}: skipped, as not part of the text: {', '.join(f.name for f in skipped)}")
    tracks = {f: set(_TRACK.findall(f.relative_to(source).as_posix())) for f in files}
    if {"10"} in tracks.values() and {"100"} in tracks.values():
        note(f"{source}: holds the 10M and the 100M words; taking the 100M")
        skipped += [file for file in files if tracks[file] == {"10"}]
    if not (files := [path for path in files if path not in skipped]):
        raise InputError(f"{source}: there is no text here")
    return files


def _is_unpacked(archive: Path, member: Path, files: list[Path]) -> bool:
    """Whether it lies beside the archive too, or in a folder named like it or like its own."""
    inner = member.relative_to(archive)
    places = (archive.parent / inner, archive.with_suffix("") / inner)
    return any(file in places or file.parts[-2:] == member.parts[-2:] for file in files)


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def _members(archive: Path) -> list[Path]:
    try:
        with zipfile.ZipFile(archive) as opened:
            names = [
                PurePosixPath(m.filename.lstrip("/")) for m in opened.infolist() if not m.is_dir()
            ]
    except _ZIP_ERRORS as error:
        raise FormatError(str(archive), 1, "damaged_zip", str(error)) from None
    hidden = (".", "__MACOSX")
    return [archive / name for name in names if not any(p.startswith(hidden) for p in name.parts)]


def _read(path: Path) -> Lines:
    if not (archive := next(filter(_is_zip, path.parents), None)):
        yield from read_lines(path)
        return
    number = 0
    try:
        with zipfile.ZipFile(archive) as opened:
            wanted = path.relative_to(archive).as_posix()
            name = next(n for n in opened.namelist() if str(PurePosixPath(n.lstrip("/"))) == wanted)
            for number, line in split_lines(
                BufferedReader(cast(RawIOBase, opened.open(name))), path
            ):
                yield number, line
    except _ZIP_ERRORS as error:
        raise FormatError(str(path), number + 1, "damaged_zip", str(error)) from None


def _lines(paths: Sequence[Path]) -> Iterator[str]:
    return filter(None, (line.strip() for path in paths for _, line in _read(path)))


def _paragraphs(paths: Sequence[Path]) -> Iterator[str]:
    lines = _lines(paths)
    if (first := next(lines, None)) is None:
        raise InputError(f"{paths[0]}: there is no text here")
    yield first
    yield from lines
