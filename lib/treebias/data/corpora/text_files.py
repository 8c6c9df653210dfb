"""The text in a user's file, folder or zip. Names decide which files hold it."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import TypeVar
from zipfile import ZipFile, ZipInfo

from treebias.core.errors import FormatError, InputError
from treebias.data.corpora.wikipedia import lines_in, parquet_texts
from treebias.data.trees.rare import rare_format, refusal
from treebias.data.trees.strays import last_suffix, note_skipped, strays_among
from treebias.data.trees.treebank import TREEBANK_SUFFIXES
from treebias.engine.jobs.messages import note
from treebias.engine.lines import HIDDEN, ZIP_ERRORS, head_of, opened, split_lines, unpacked, walk

T = TypeVar("T")

_NOTATION = TREEBANK_SUFFIXES | {
    ".json", ".jsonl", ".csv", ".tsv", ".xml", ".html", ".htm", ".svg", ".yaml", ".yml", ".toml",
    ".ini", ".cff", ".bib", ".py", ".ipynb", ".sh", ".log", ".md5", ".sha256", ".ndjson", ".cha",
    ".sgml", ".eaf", ".textgrid", ".srt", ".vtt", ".export", ".dbr",
}  # fmt: skip
_NOT_PROSE = _NOTATION | {
    ".pdf", ".rtf", ".doc", ".docx", ".odt", ".epub", ".mobi", ".xls", ".xlsx", ".ods", ".ppt",
    ".pptx", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".tif", ".tiff", ".wav", ".mp3", ".flac",
    ".mp4", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".rar", ".npy", ".npz", ".pkl",
    ".pickle", ".pt", ".bin", ".safetensors", ".model", ".arrow", ".db", ".sqlite", ".pyc", ".lnk",
}  # fmt: skip
_CONLL_U = re.compile(r"(?:#.*\n)*1(?:-\d+)?(?:\t[^\t\n]+){9}\r?\n")
# A row of a table has a tab, but not just after a speaker such as "A:", as in BabyLM's dialogues.
# Or it starts with a number or name, and then has another separator with no space after it.
_TABLE_ROW = re.compile(r'[^\t]*[^\t:]\t|"?[\w.-]+"?[,;|](?!\d{3}\b )\S', re.ASCII)


def text_files(source: Path) -> list[Path]:
    """In name order. A zip counts as a folder, so its files have paths like dev.zip/childes.dev."""
    if not source.is_dir() and not _is_zip(source):
        _refuse_notation([source])
        return [source]
    every = _listed(source)
    strays = strays_among(every) | {file for file in every if last_suffix(file) in _NOT_PROSE}
    files = [file for file in every if file not in strays]
    # An empty file must not count when the files are split.
    empty = set(each_file(files, lambda lines, file: [] if any(map(str.strip, lines)) else [file]))
    if not (files := [file for file in files if file not in empty]):
        _refuse_notation(sorted(set(every) - strays_among(every)))
        raise InputError(f"{source}: there is no text here")
    note_skipped(source, "not part of the text", [file for file in every if file in strays])
    note_skipped(source, "empty", [file for file in every if file in empty])
    return files


def _refuse_notation(files: list[Path]) -> None:
    for file in (file for file in files if last_suffix(file) in _NOTATION):
        next(each_file([file], lambda lines, _: lines), None)  # it may name the format
        detail = (
            f"a {last_suffix(file)} file's notation would be read as words; write the text alone "
            "to a .txt file, with a paragraph on each line"
        )
        raise FormatError(str(file), 1, "unknown_format", detail)


def each_file(
    files: Iterable[Path], use: Callable[[Iterator[str], Path], Iterable[T]]
) -> Iterator[T]:
    """What `use` makes of each file's lines. A zip is slow to open, so it stays open."""
    for archive, group in groupby(files, _archive_of):
        if archive:
            with _as_zip(archive), ZipFile(archive) as zipped:
                members = _members(zipped, archive)
                for file in group:
                    with _as_zip(file), unpacked(zipped.open(members[file]), file) as stream:
                        yield from use(_prose(stream, file), file)
            continue
        for file in group:
            if is_parquet(file):
                yield from use(lines_in(parquet_texts(file)), file)
            else:
                with opened(file) as stream:
                    yield from use(_prose(stream, file), file)


def _prose(stream: BufferedReader, file: Path) -> Iterator[str]:
    if rare := rare_format(head := head_of(stream)):
        raise refusal(rare, str(file))
    if _CONLL_U.match(head):
        detail = "this is CoNLL-U, where plain text is needed; its `# text` lines have that"
        raise FormatError(str(file), 1, "unknown_format", detail)
    if _is_table(head):
        detail = (
            "this is a table, whose other columns would be read as words; write the column that "
            "has the text to a file of its own, as `cut -f 2` does for a tab-separated table"
        )
        raise FormatError(str(file), 1, "unknown_format", detail)
    return (line for _, line in split_lines(stream, file))


def _is_table(head: str) -> bool:
    """Tell whether nearly all of a file's first lines have columns, whatever the file is called."""
    lines = [line.strip() for line in head.splitlines() if line.strip()]
    rows = [line for line in lines if _TABLE_ROW.match(line)]
    return len(rows) >= 2 and len(rows) >= 0.9 * (len(lines) - 1)  # a title may stand above them


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def _listed(source: Path) -> list[Path]:
    """A zip's file is left out if it is there unpacked too: with the same name and bytes."""
    found = walk(source) if source.is_dir() else [source]
    plain = {path for path in found if not _is_zip(path)}
    files, twice = list(plain), []
    for archive in filter(_is_zip, found):
        with _as_zip(archive), ZipFile(archive) as zipped:
            members = _members(zipped, archive)
        names = {member.name for member in members}
        known = {_identity(path) for path in plain if path.name in names}
        for member, info in members.items():
            if (member.name, info.file_size, info.CRC) in known:
                twice.append(member)
                continue
            files.append(member)
            inside = member.relative_to(archive)
            for twin in plain & {archive.parent / inside, archive.with_suffix("") / inside}:
                note(f"{twin}: differs from {member}, so both are read")
    note_skipped(source, "unpacked too", twice)
    return sorted(files, key=lambda path: ([p.removesuffix(".zip") for p in path.parts], path))


def _identity(path: Path) -> tuple[str, int, int]:
    """Name, size and checksum, as a zip records them."""
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            checksum = zlib.crc32(block, checksum)
        return path.name, file.tell(), checksum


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
    except ZIP_ERRORS as error:
        raise FormatError(str(path), 1, "damaged_zip", str(error) or "it ends too early") from None
