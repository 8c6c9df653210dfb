"""A part of the cache is a set of files that are deleted together, such as one job's."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from treebias.core.errors import InputError
from treebias.engine.jobs.files import LOCK, file_digest, is_temporary, read_json

Name = tuple[str, ...]  # users write it with slashes, as in jobs/laptop/finetune/arc


@dataclass
class Part:
    name: Name  # several parts may share one
    folder: Path
    files: Sequence[Path]  # an index of the others comes last, so that a stopped deletion can go on
    cost: str = ""  # of getting it back; a job has `seconds` or `progress` instead
    seconds: float | None = None  # that a finished job took
    is_resumed: bool = False  # then `seconds` covers only the job's last stretch
    progress: float | None = None  # the share of an unfinished job that is done
    kept_because: str = ""  # if this is set, the part must not be deleted
    find_edit: Callable[[], Path | None] = lambda: None  # this reads every file, so it is slow
    locked_folder: Path | None = None  # whoever writes the part holds the lock of this folder

    def __post_init__(self) -> None:
        self.size = size_of(self.files)  # now, so that it is still known after the deletion

    def free(self) -> str:
        """Delete the part and give "", or else leave all of it and say why."""
        if self.kept_because:
            return self.kept_because
        if self.locked_folder is None:
            return self._delete()
        try:
            with _lock(self.locked_folder):  # its file stays, since a run may be waiting for it
                return self._delete()
        except Timeout:
            return "another treebias command is using it"

    def _delete(self) -> str:
        if edited := self.find_edit():
            return (
                f"{edited} may have been edited since treebias wrote it. "
                f"If you do not need it, delete {self.folder} yourself"
            )
        for file in self.files:
            file.unlink(missing_ok=True)
        _remove_empty_folders(self.folder)
        return ""


def select(parts: Sequence[Part], names: Iterable[str]) -> list[Part]:
    """Give the parts that these names cover, and refuse a name that covers none."""
    patterns = [steps_of(name) for name in names]
    for pattern in patterns:
        if not any(_covers(pattern, part.name) for part in parts):
            raise _unknown(pattern, parts)
    return [part for part in parts if any(_covers(pattern, part.name) for pattern in patterns)]


def steps_of(name: str) -> Name:
    return tuple(name.removesuffix("/").split("/"))


def as_step(label: object) -> str:
    """Turn a label into one step of a name, which a shell takes without quotation marks."""
    return re.sub(r"[^\w@.+=-]+", "-", str(label))


def _covers(pattern: Name, name: Name) -> bool:
    """Tell whether a name starts with the steps of the pattern, in which * stands for any step."""
    return len(pattern) <= len(name) and all(map(fnmatchcase, name, pattern))


def _unknown(pattern: Name, parts: Sequence[Part]) -> InputError:
    """Make the error that lists the choices at a name's first wrong step.

    It does not guess which one was meant, since a wrong guess would be deleted.
    """
    name = "/".join(pattern)
    for depth in reversed(range(len(pattern))):
        if near := [part for part in parts if _covers(pattern[:depth], part.name)]:
            choices = ", ".join(sorted({"/".join(part.name[: depth + 1]) for part in near}))
            return InputError(f"the cache has no part named {name!r}. It has {choices}.")
    return InputError(f"the cache is empty, so it has no part named {name!r}")


def files_below(folder: Path) -> list[Path]:
    """List the files below a folder, hidden ones too, but no locks. A link counts as a file."""
    files = []
    for parent, folders, names in os.walk(folder):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        files += [Path(parent, name) for name in [*names, *links] if name != LOCK]
    return sorted(files)


def size_of(files: Iterable[Path]) -> int:
    size = 0
    for file in files:
        with suppress(FileNotFoundError):  # a running job has just replaced it
            size += file.lstat().st_size
    return size


def sort_out(folder: Path, written: Collection[Path]) -> tuple[list[Path], str]:
    """Give the files in a folder that treebias has `written`, and any reason to keep them all.

    One file of the user's is such a reason, since writing the folder again could delete that file.
    """
    ours, reason = [], ""
    for file in files_below(folder):
        if (file in written or is_temporary(file)) and not file.is_symlink():
            ours.append(file)
        elif not reason:
            reason = f"treebias has no record of {file}. Move that file elsewhere first"
    return ours, reason


def with_last(files: Sequence[Path], index: Path) -> list[Path]:
    return sorted(files, key=lambda file: file == index)


def read_index(path: Path, version: int) -> dict[str, Any]:
    """Read one of our JSON files. One that is missing, damaged or too new vouches for nothing."""
    try:
        return read_json(path, version)
    except (OSError, InputError):
        return {}


def first_edited(checksums: Mapping[Path, str | None]) -> Path | None:
    """Find a file that is still there but lacks its checksum."""
    for file, checksum in checksums.items():
        if file.is_file() and file_digest(file) != checksum:
            return file
    return None


def is_locked(folder: Path) -> bool:
    """Tell whether some process holds the lock of this folder now."""
    if not (folder / LOCK).exists():
        return False
    try:
        with _lock(folder):
            return False
    except Timeout:
        return True
    except OSError:  # the folder is read-only, and so nothing in it can be deleted either
        return False


def _lock(folder: Path) -> FileLock:
    return FileLock(folder / LOCK, timeout=0, fallback_to_soft=False)


def _remove_empty_folders(folder: Path) -> None:
    for parent, _, _ in os.walk(folder, topdown=False):
        with suppress(OSError):  # it is not empty
            Path(parent).rmdir()
