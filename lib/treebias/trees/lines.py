"""A user's files: finding them, and reading their lines as UTF-8, plain or gzip."""

import codecs
import gzip
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, RawIOBase
from pathlib import Path
from typing import IO, Any, cast
from zipfile import ZipExtFile

from treebias.errors import FormatError, InputError

Lines = Iterator[tuple[int, str]]

MAX_LINE_BYTES = 64 * 2**20
HEAD_BYTES = 2**16
HIDDEN = (".", "__MACOSX")  # how the names of hidden files and folders start

_WIDE_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}
# What gets taken for a text file, by its first bytes. Some of these would even decode.
_NOT_TEXT = {
    rb"PK\x03\x04": "a zip archive or an office document; unpack it, or save it as plain text",
    rb"BZh\d1AY|\xfd7zXZ|\(\xb5/\xfd|7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar(?:  )?\0": (
        "an archive; unpack it first"
    ),
    rb"%PDF-\d\.\d\s|\{\\rtf1|\xd0\xcf\x11\xe0": "a PDF or office document; save it as plain text",
    rb"version https://git-lfs\S+\s+oid ": "a Git LFS pointer; fetch the file with `git lfs pull`",
}


@contextmanager
def opened(path: Path) -> Iterator[BufferedReader]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    with file, unpacked(file, path) as stream:
        yield stream


@contextmanager
def unpacked(file: IO[bytes], path: Path) -> Iterator[BufferedReader]:
    """The bytes, without any gzip. Their head can be peeked at, since a pipe opens only once."""
    stream: BufferedReader = BufferedReader(cast(RawIOBase, file), HEAD_BYTES)
    if is_gzip := stream.peek().startswith(b"\x1f\x8b"):
        stream = BufferedReader(_Gunzip(stream, path), HEAD_BYTES)
    try:
        yield stream
    except FormatError:
        # Damage unpacks as nonsense, and only the checksum at the end tells the true cause.
        while (is_gzip or isinstance(file, ZipExtFile)) and stream.read(HEAD_BYTES):
            pass
        raise


class _Gunzip(RawIOBase):
    """Gives all that a cut-off file still holds, and then names the line where it ends."""

    def __init__(self, packed: BufferedReader, path: Path) -> None:
        self.file, self.path = gzip.GzipFile(fileobj=packed), path
        self.line, self.problem = 1, ""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = 0
        try:
            while not self.problem and (part := self.file.read1(len(buffer) - size)):
                buffer[size : size + len(part)] = part
                size, self.line = size + len(part), self.line + part.count(b"\n")
        except EOFError:
            self.problem = "the file is cut off here"
        except (zlib.error, gzip.BadGzipFile) as error:
            size, self.problem = 0, f"the file is corrupt here or further up ({error})"
        if self.problem and not size:
            raise FormatError(str(self.path), self.line, "damaged_gzip", self.problem)
        return size


def read_lines(path: Path) -> Lines:
    with opened(path) as stream:
        yield from split_lines(stream, path)


def split_lines(stream: BufferedReader, path: Path) -> Lines:
    """Lines without their LF, CRLF or CR. Nothing else ends a line: U+2028 may be in a word."""
    if kind := other_kind(stream.peek()):
        raise FormatError(str(path), 1, "not_text", f"this is {kind}")
    number = 0
    try:
        while raw := stream.readline(MAX_LINE_BYTES + 1):
            if len(raw) > MAX_LINE_BYTES:
                detail = f"a line of more than {MAX_LINE_BYTES >> 20} MiB"
                raise FormatError(str(path), number + 1, "too_large", detail)
            # CR CR LF, as text mode on Windows makes of CRLF, is one line end.
            for part in raw.rstrip(b"\r\n").split(b"\r"):
                number += 1
                if 0 in part:
                    problem = "a zero byte, as in UTF-16 or a binary file"
                    raise _not_utf8(part, path, number, problem)
                # Joined files have a byte order mark on later lines too.
                yield number, part.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        problem = f"byte 0x{part[error.start]:02x} is not UTF-8"
        raise _not_utf8(part, path, number, problem) from None


def other_kind(head: bytes) -> str | None:
    """What a file that starts so is in place of plain text, and what to do about it."""
    return next((kind for start, kind in _NOT_TEXT.items() if re.match(start, head)), None)


def preview(stream: BufferedReader) -> str:
    """The head in whatever encoding, to tell the format. The stream stays at its start."""
    head = stream.peek()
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
        folders[:] = sorted(name for name in folders if not name.startswith(HIDDEN))
        found += [Path(parent, name) for name in names if not name.startswith(HIDDEN)]
    return sorted(found, key=lambda path: path.parts)


def _not_utf8(raw: bytes, path: Path, number: int, problem: str) -> FormatError:
    if wide := wide_encoding(raw):
        problem = f"the file is {wide}"
    return FormatError(str(path), number, "encoding", f"{problem}; save the file as UTF-8")


def wide_encoding(head: bytes) -> str | None:
    return next((name for mark, name in _WIDE_MARKS.items() if head.startswith(mark)), None)
