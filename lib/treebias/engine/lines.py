"""A user's files: finding them, and reading their lines as UTF-8, plain or gzip."""

import codecs
import gzip
import lzma
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, RawIOBase
from pathlib import Path
from typing import IO, cast
from zipfile import BadZipFile, ZipExtFile

from treebias.core.errors import FormatError, InputError
from treebias.engine import limits

Lines = Iterator[tuple[int, str]]

HEAD_BYTES = 2**16
HIDDEN = (".", "__MACOSX")  # how the names of hidden files and folders start
# zipfile lets through whatever its decompressors and its own arithmetic raise.
ZIP_ERRORS = (
    BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError,
    OverflowError,
)  # fmt: skip

# These are valid UTF-8, and would pass for prose.
_NOT_TEXT = {
    b"version https://git-lfs": "a Git LFS pointer; fetch the file with `git lfs pull`",
    b"{\\rtf1": "an RTF document; save it as plain text",
    b"%PDF-": "a PDF; save it as plain text",
}


def read_lines(path: Path) -> Lines:
    """Yield each line of a file with its number, which counts from 1."""
    with opened(path) as stream:
        yield from split_lines(stream, path)


@contextmanager
def opened(path: Path) -> Iterator[BufferedReader]:
    """Open a file as `unpacked` bytes, and name it if that fails."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    with file, unpacked(file, path) as stream:
        yield stream


@contextmanager
def unpacked(file: IO[bytes], path: Path) -> Iterator[BufferedReader]:
    """Give the bytes without any gzip. One can peek at their head, as a pipe opens only once."""
    stream: BufferedReader = BufferedReader(cast(RawIOBase, file), HEAD_BYTES)
    is_gzip = stream.peek().startswith(b"\x1f\x8b")
    if is_gzip:
        stream = BufferedReader(cast(RawIOBase, gzip.open(stream)), HEAD_BYTES)  # noqa: SIM115
    try:
        try:
            yield stream
        except FormatError:
            # Damage unpacks as nonsense, and only the checksum at the end tells the true cause.
            if is_gzip or isinstance(file, ZipExtFile):
                while stream.read(HEAD_BYTES):
                    pass
            raise
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        if not is_gzip:
            raise
        detail = f"cut off or corrupt ({error}); copy or download the file again"
        raise FormatError(str(path), 1, "damaged_gzip", detail) from None


def head_of(stream: BufferedReader) -> str:
    """Give enough of the text to tell its format, even in an encoding that will be refused."""
    return stream.peek().replace(b"\0", b"").decode("utf-8-sig", errors="ignore")


def split_lines(stream: BufferedReader, path: Path) -> Lines:
    """Yield each line's number, and its text without LF, CRLF or CR.

    Nothing else ends a line, since a character such as U+2028 may be in a word.
    """
    for start, kind in _NOT_TEXT.items():
        if stream.peek().startswith(start):
            raise FormatError(str(path), 1, "not_text", f"this is {kind}")
    number = 0
    while raw := stream.readline(limits.LINE_BYTES + 1):
        if len(raw) > limits.LINE_BYTES:
            detail = f"a line of more than {limits.LINE_BYTES >> 20} MiB; break it into lines"
            raise FormatError(str(path), number + 1, "too_large", detail)
        # CR CR LF, as text mode on Windows makes of CRLF, is one line end.
        for part in raw.rstrip(b"\r\n").split(b"\r"):
            number += 1
            try:
                line = part.decode()
            except UnicodeDecodeError as error:
                raise _not_utf8(part, error.start, path, number) from None
            if "\0" in line:
                raise _not_utf8(part, part.index(0), path, number)
            yield number, line.removeprefix("\ufeff")  # joined files have one on later lines too


def _not_utf8(line: bytes, place: int, path: Path, number: int) -> FormatError:
    problem = f"byte 0x{line[place]:02x} does not belong in UTF-8 text"
    if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        problem = "the file is UTF-16 or UTF-32"
    advice = "save it as plain text in UTF-8, or unpack it if it is an archive"
    return FormatError(str(path), number, "encoding", f"{problem}; {advice}")


def walk(folder: Path, strict: bool = True) -> list[Path]:
    """List the files below `folder` that are not hidden, in the same order on every system.

    A folder that cannot be listed is an error only if `strict`.
    """

    def refuse(error: OSError) -> None:
        if strict:
            raise InputError(f"{error.filename}: {error.strerror}")

    files, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        real = Path(parent).resolve()
        if real in seen:  # a link has led back here
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(HIDDEN))
        files += [Path(parent, name) for name in names if not name.startswith(HIDDEN)]
    return sorted(files, key=lambda path: path.parts)
