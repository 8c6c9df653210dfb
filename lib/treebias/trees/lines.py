"""A user's files: finding them, and reading their lines as UTF-8, plain or gzip."""

import codecs
import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, RawIOBase
from pathlib import Path
from typing import cast

from treebias.errors import FormatError, InputError

Lines = Iterator[tuple[int, str]]

MAX_LINE_BYTES = 64 * 2**20
HEAD_BYTES = 2**16

_GZIP_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile)
_WIDE_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}


@contextmanager
def opened(path: Path) -> Iterator[BufferedReader]:
    """The file's bytes, unpacked. Its head can be peeked at, since a pipe opens only once."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    with file:
        inner = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        try:
            yield BufferedReader(cast(RawIOBase, inner), HEAD_BYTES)
        except _GZIP_ERRORS as error:
            raise FormatError(str(path), 1, "damaged_gzip", str(error)) from None


def read_lines(path: Path) -> Lines:
    with opened(path) as stream:
        yield from split_lines(stream, path)


def split_lines(stream: BufferedReader, path: Path) -> Lines:
    """Lines without their LF or CRLF. No other character ends a line: U+2028 may be in a word."""
    number = 0
    try:
        while raw := stream.readline(MAX_LINE_BYTES + 1):
            if len(raw) > MAX_LINE_BYTES:
                detail = f"a line of more than {MAX_LINE_BYTES >> 20} MiB"
                raise FormatError(str(path), number + 1, "too_large", detail)
            # A file with no LF at all may end its lines in CR alone.
            for part in raw.split(b"\r") if not number and raw[-1:] != b"\n" else (raw,):
                number += 1
                if 0 in part:
                    problem = "a zero byte, as in UTF-16 or a binary file"
                    raise _not_utf8(part, path, number, problem)
                # Joined files have a byte order mark on later lines too.
                yield number, part.decode().rstrip("\r\n").removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        problem = f"byte 0x{part[error.start]:02x} is not UTF-8"
        raise _not_utf8(part, path, number, problem) from None
    except _GZIP_ERRORS as error:
        raise FormatError(str(path), number + 1, "damaged_gzip", str(error)) from None


def preview(stream: BufferedReader) -> str:
    """The head in whatever encoding, to tell the format. The stream stays at its start."""
    head = stream.peek(HEAD_BYTES)
    return head.decode(wide_encoding(head) or "utf-8-sig", errors="replace").replace("\0", "")


def walk(folder: Path, strict: bool = True) -> list[Path]:
    """The files below `folder` that are not hidden, in the same order on every system.

    A folder that cannot be listed is an error only if `strict`.
    """

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}")

    found, seen = [], set()
    for parent, folders, names in os.walk(
        folder, onerror=refuse if strict else None, followlinks=True
    ):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(found, key=lambda path: path.parts)


def _not_utf8(raw: bytes, path: Path, number: int, problem: str) -> FormatError:
    if wide := wide_encoding(raw):
        problem = f"the file is {wide}"
    return FormatError(str(path), number, "encoding", f"{problem}; save the file as UTF-8")


def wide_encoding(head: bytes) -> str | None:
    return next((name for mark, name in _WIDE_MARKS.items() if head.startswith(mark)), None)
