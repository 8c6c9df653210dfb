"""Atomic writes, checksums, and JSON files that carry a format version."""

import errno
import hashlib
import json
import os
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from treebias.core.errors import FormatError, InputError
from treebias.engine.jobs.messages import note

LOCK = ".lock"  # in each folder that `locked` has held


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put this path into any system error that names no file, as that of a full disk does."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = str(path)
        raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary path, which takes the place of `path` once it is written in full."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with naming(path):
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
        move(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def is_temporary(path: Path) -> bool:
    """Tell whether this is a file of `replacing`, which a killed process can leave behind."""
    return bool(re.fullmatch(r"\..+\.[0-9a-f]{8}\.tmp", path.name))


def move(source: Path, target: Path) -> None:
    """Rename a file. Windows replaces none that is open, so a reader is given time to finish."""
    for pause in (0.01, 0.1, 0.5, 1, 2, 0):
        try:
            source.replace(target)
            return
        except PermissionError as error:
            if not pause:
                raise PermissionError(error.errno, error.strerror, str(target)) from None
            time.sleep(pause)


@contextmanager
def locked(folder: Path, waiting: str = "") -> Iterator[None]:
    """Hold the folder against other processes, and show the note `waiting` if one has it now.

    The system frees the lock if this process is killed.
    """
    folder.mkdir(parents=True, exist_ok=True)
    # filelock's fallback is a marker file, which a job that moves to another node cannot reclaim.
    lock = FileLock(folder / LOCK, fallback_to_soft=False)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        if waiting:
            note(waiting)
        lock.acquire()
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        raise InputError(
            f"{folder}: this file system cannot lock files, so two runs could spoil each other's "
            "work. Choose a folder on another one (--out, --jobs-dir and TREEBIAS_CACHE say where "
            "a run writes), or ask for this one to be mounted with the option flock."
        ) from None
    try:
        yield
    finally:
        lock.release()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        # A path that is not UTF-8 has lone surrogates, and JSON reads their escapes back.
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


def write_json(path: Path, version: int, content: Mapping[str, Any]) -> None:
    write_text(path, as_json(version, content))


def as_json(version: int, content: Mapping[str, Any]) -> str:
    return json.dumps({"format": version, **content}, indent=1, ensure_ascii=False) + "\n"


def read_json(path: Path, version: int) -> dict[str, Any]:
    """Read a file that `write_json` wrote, and refuse one that is damaged or of a newer format."""
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        detail = f"this is not valid JSON ({error}); restore the file"
        raise FormatError(str(path), getattr(error, "lineno", 1), "damaged", detail) from None
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise FormatError(str(path), 1, "damaged", "it has no format version; restore the file")
    check_format(path, content.pop("format"), version)
    return content


def check_format(path: Path, version: int, newest_known: int) -> None:
    if version > newest_known:
        raise InputError(
            f"{path}: written in format {version} by a newer treebias; this one reads up to "
            f"format {newest_known}. Upgrade treebias to open it."
        )


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(value: object) -> str:
    """Give the SHA-256 of a JSON value, which is the same on every platform."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
