"""This reads the text in a user's file, folder or zip. Names decide which files hold it."""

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
from treebias.data.trees.refusals import cannot_read, unreadable_format
from treebias.data.trees.strays import last_suffix, note_skipped, strays_among
from treebias.data.trees.treebank import TREEBANK_SUFFIXES
from treebias.engine.jobs.messages import note
from treebias.engine.lines import HIDDEN, ZIP_ERRORS, head_of, opened, split_lines, unpacked, walk

T = TypeVar("T")

# These files can be read as text, but their markup or code would be taken for words.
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
    """List the files of a source that hold text, in the order of their names.

    A zip counts as a folder, so its files have paths like dev.zip/childes.dev.
    """
    if not source.is_dir() and not _is_zip(source):
        _refuse_notation([source])
        return [source]
    all_files = _all_files(source)
    strays = strays_among(all_files)
    skipped = strays | {file for file in all_files if last_suffix(file) in _NOT_PROSE}
    candidates = [file for file in all_files if file not in skipped]
    # An empty file must not count when the files are split.
    empty = set(each_file(candidates, _file_if_blank))
    files = [file for file in candidates if file not in empty]
    if not files:
        _refuse_notation(sorted(set(all_files) - strays))
        raise no_text(source)
    note_skipped(source, "not part of the text", [file for file in all_files if file in skipped])
    note_skipped(source, "empty", [file for file in all_files if file in empty])
    return files


def no_text(source: object) -> InputError:
    """Make the error for a file or folder that has no line to read."""
    return InputError(
        f"{source}: there is no text here. Give plain text files, with a paragraph on each line."
    )


def each_file(
    files: Iterable[Path], use: Callable[[Iterator[str], Path], Iterable[T]]
) -> Iterator[T]:
    """Call `use` with the lines and the path of each file, and yield all that it gives."""
    for archive, group in groupby(files, _archive_of):
        if archive:
            # A zip is slow to open, so it stays open for all its files.
            with _reading_zip(archive), ZipFile(archive) as zipped:
                members = _members(zipped, archive)
                for file in group:
                    with _reading_zip(file), unpacked(zipped.open(members[file]), file) as stream:
                        yield from use(_prose(stream, file), file)
            continue
        for file in group:
            if is_parquet(file):
                yield from use(lines_in(parquet_texts(file)), file)
            else:
                with opened(file) as stream:
                    yield from use(_prose(stream, file), file)


def _file_if_blank(lines: Iterator[str], file: Path) -> list[Path]:
    return [] if any(line.strip() for line in lines) else [file]


def _refuse_notation(files: list[Path]) -> None:
    """Refuse the first file whose extension says that it has markup, code or columns."""
    for file in files:
        if last_suffix(file) not in _NOTATION:
            continue
        # Reading its start may raise a better error, which names the format.
        next(each_file([file], lambda lines, _: lines), None)
        detail = (
            f"a {last_suffix(file)} file's notation would be read as words; write the text alone "
            "to a .txt file, with a paragraph on each line"
        )
        raise FormatError(str(file), 1, "unknown_format", detail)


def _prose(stream: BufferedReader, file: Path) -> Iterator[str]:
    """Give the lines of a file, unless it starts like something other than plain text."""
    head = head_of(stream)
    if unreadable := unreadable_format(head):
        raise cannot_read(unreadable, str(file))
    if _CONLL_U.match(head):
        detail = (
            "this is CoNLL-U, but plain text is needed; write the sentences from its `# text` "
            "lines to a .txt file"
        )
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


def _all_files(source: Path) -> list[Path]:
    """List the files in a folder and in its zips, without those that are there unpacked too."""
    on_disk = walk(source) if source.is_dir() else [source]
    plain = {path for path in on_disk if not _is_zip(path)}
    files = list(plain)
    unpacked_too = []
    for archive in filter(_is_zip, on_disk):
        with _reading_zip(archive), ZipFile(archive) as zipped:
            members = _members(zipped, archive)
        names = {member.name for member in members}
        identities = {_identity(path) for path in plain if path.name in names}
        for member, info in members.items():
            if (member.name, info.file_size, info.CRC) in identities:
                unpacked_too.append(member)
                continue
            files.append(member)
            inside = member.relative_to(archive)
            where_it_would_unpack = {archive.parent / inside, archive.with_suffix("") / inside}
            for namesake in plain & where_it_would_unpack:
                note(f"{namesake}: differs from {member}, so both are read")
    note_skipped(source, "unpacked too", unpacked_too)
    return sorted(files, key=_order_if_unpacked)


def _order_if_unpacked(path: Path) -> tuple[list[str], Path]:
    """Give a key that sorts the files of a zip as if the zip were a folder of the same name."""
    return [part.removesuffix(".zip") for part in path.parts], path


def _identity(path: Path) -> tuple[str, int, int]:
    """Give a file's name, size and checksum, as a zip records them."""
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            checksum = zlib.crc32(block, checksum)
        return path.name, file.tell(), checksum


def _archive_of(file: Path) -> Path | None:
    """Give the zip that a file lies in, if there is one."""
    return next(filter(_is_zip, file.parents), None)


def _members(zipped: ZipFile, archive: Path) -> dict[Path, ZipInfo]:
    """Give the files of a zip that are not hidden, by their paths below the zip's."""
    members = {}
    for member in zipped.infolist():
        name = member.filename.replace("\\", "/").lstrip("/")  # Windows PowerShell writes \
        parts = PurePosixPath(name).parts
        is_hidden = any(part.startswith(HIDDEN) for part in parts)
        if parts and not name.endswith("/") and not is_hidden:
            members[archive.joinpath(*parts)] = member
    return members


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


@contextmanager
def _reading_zip(path: Path) -> Iterator[None]:
    """Turn whatever a damaged zip raises into a FormatError."""
    try:
        yield
    except InputError:
        raise
    except ZIP_ERRORS as error:
        detail = f"{str(error) or 'it ends too early'}; download or pack the zip again"
        raise FormatError(str(path), 1, "damaged_zip", detail) from None
