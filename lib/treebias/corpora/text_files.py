"""The text in a user's file, folder or zip: which files hold it, and their lines."""

import lzma
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from io import BufferedReader
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import TypeVar
from zipfile import BadZipFile, ZipFile, ZipInfo

from treebias.corpora.wikipedia import parquet_texts
from treebias.errors import FormatError, InputError
from treebias.jobs.messages import note
from treebias.trees.lines import (
    HIDDEN,
    opened,
    other_kind,
    split_lines,
    unpacked,
    walk,
    wide_encoding,
)
from treebias.trees.strays import last_suffix, note_skipped, strays_among
from treebias.trees.treebank import TREEBANK_SUFFIXES

T = TypeVar("T")

# A file with one of these is meant as text, so a fault in it is reported and not skipped.
_TEXT = {".txt", ".train", ".dev", ".test"}
_NOT_PROSE = TREEBANK_SUFFIXES | {
    ".json", ".jsonl", ".csv", ".tsv", ".xml", ".html", ".htm", ".svg", ".yaml", ".yml", ".toml",
    ".ini", ".cff", ".bib", ".py", ".ipynb", ".sh", ".log", ".md5", ".sha256",
}  # fmt: skip
# zipfile lets through whatever its decompressors and its own arithmetic raise.
_ZIP_ERRORS = (
    BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError,
    OverflowError,
)  # fmt: skip


def text_files(source: Path) -> list[Path]:
    """In name order. A zip counts as a folder, so its files have paths like dev.zip/childes.dev."""
    if not source.is_dir() and not _is_zip(source):
        if (suffix := last_suffix(source)) in _NOT_PROSE:
            note(f"{source}: read as plain text, with all the notation of a {suffix} file")
        return [source]
    files = _listed(source)
    strays = strays_among(files) | {file for file in files if last_suffix(file) in _NOT_PROSE}
    unsure = [f for f in files if not (f in strays or last_suffix(f) in _TEXT or _is_parquet(f))]
    strays.update(_each(unsure, lambda stream, path: [path] * _is_binary(stream.peek())))
    note_skipped(source, "not part of the text", [file for file in files if file in strays])
    files = [file for file in files if file not in strays]
    empty = set(_each((file for file in files if not _is_parquet(file)), _if_empty))
    note_skipped(source, "empty", [file for file in files if file in empty])
    if not (files := [file for file in files if file not in empty]):
        raise InputError(f"{source}: there is no text here")
    return files


def text_lines(
    files: Iterable[Path],
    arrange: Callable[[Iterator[str], Path], Iterable[str]] = lambda lines, _: lines,
) -> Iterator[str]:
    """The lines of each file but a parquet one pass through `arrange`."""

    def read(stream: BufferedReader, path: Path) -> Iterable[str]:
        return arrange((line for _, line in split_lines(stream, path)), path)

    for has_columns, group in groupby(files, _is_parquet):
        if has_columns:
            yield from lines_in(text for file in group for text in parquet_texts(file))
        else:
            yield from _each(group, read)


def lines_in(texts: Iterable[str]) -> Iterator[str]:
    return (line for text in texts for line in text.split("\n"))


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet" and path.is_file()


def _is_binary(head: bytes) -> bool:
    """UTF-16 is text, to be refused and not skipped."""
    return bool(other_kind(head)) or (0 in head and not wide_encoding(head))


def _if_empty(stream: BufferedReader, path: Path) -> list[Path]:
    """Such a file must not count when the files are split."""
    with suppress(FormatError):  # reported when the file is read
        return [] if any(line.strip() for _, line in split_lines(stream, path)) else [path]
    return []


def _listed(source: Path) -> list[Path]:
    """A zip's file is left out if it is there unpacked too: with the same name and bytes."""
    found = walk(source) if source.is_dir() else [source]
    plain = {path for path in found if not _is_zip(path)}
    files, unpacked_too, alike = list(plain), [], defaultdict(list)
    for path in filter(Path.is_file, plain):
        alike[path.name, path.stat().st_size].append(path)
    checksum = cache(_checksum)
    for archive in filter(_is_zip, found):
        with _as_zip(archive), ZipFile(archive) as zipped:
            for member, info in _members(zipped, archive).items():
                if info.CRC in map(checksum, alike[member.name, info.file_size]):
                    unpacked_too.append(member)
                    continue
                files.append(member)
                for place in (archive.parent, archive.with_suffix("")):
                    if (twin := place / member.relative_to(archive)) in plain:
                        note(f"{twin}: differs from {member}, so both are read")
    note_skipped(source, "unpacked too", unpacked_too)
    return sorted(files, key=lambda path: ([p.removesuffix(".zip") for p in path.parts], path))


def _checksum(path: Path) -> int | None:
    """As a zip records it."""
    checksum = 0
    with suppress(OSError), path.open("rb") as file:  # reported when the file is read
        while block := file.read(2**20):
            checksum = zlib.crc32(block, checksum)
        return checksum
    return None


def _each(
    files: Iterable[Path], read: Callable[[BufferedReader, Path], Iterable[T]]
) -> Iterator[T]:
    """What `read` gives for each file. A zip of thousands is slow to open, so it stays open."""
    for archive, group in groupby(files, _archive_of):
        if not archive:
            for file in group:
                with opened(file) as stream:
                    yield from read(stream, file)
            continue
        with _as_zip(archive), ZipFile(archive) as zipped:
            members = _members(zipped, archive)
            for file in group:
                with _as_zip(file), unpacked(zipped.open(members[file]), file) as stream:
                    yield from read(stream, file)


def _archive_of(file: Path) -> Path | None:
    return next(filter(_is_zip, file.parents), None)


def _members(zipped: ZipFile, archive: Path) -> dict[Path, ZipInfo]:
    members = {}
    for member in zipped.infolist():
        name = member.filename.replace("\\", "/").lstrip("/")  # Windows PowerShell writes \
        parts = PurePosixPath(name).parts
        if parts and not name.endswith("/") and not any(p.startswith(HIDDEN) for p in parts):
            members[archive.joinpath(*parts)] = member
    return members


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


@contextmanager
def _as_zip(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _ZIP_ERRORS as error:
        detail = str(error) or "it ends too early"
        raise FormatError(str(path), 1, "damaged_zip", detail) from None
