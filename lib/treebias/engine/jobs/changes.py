"""Changing several files of a folder so that either all of them change, or none does.

The new files are first written apart. Then a list of moves is saved, and the moves are made.
Whoever finds that list left behind, after an error or a kill, moves the files back.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from treebias.engine.jobs.files import locked, move, read_json, replacing, write_json

FORMAT = 1  # of the list of moves
_WORK = ".changing"


class Change:
    """This gathers what is to happen to a folder's files, which are named by their paths in it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._leaving: dict[str, str] = {}  # each file, and where it goes
        self._arriving: list[str] = []

    def write(self, name: str, content: bytes | str) -> None:
        """Write a file. One that has this name is removed, unless it is moved elsewhere."""
        with replacing(self._folder / _WORK / "new" / name) as temporary:
            temporary.write_bytes(as_bytes(content))
        self._arriving.append(name)
        if (self._folder / name).exists():
            self._leaving.setdefault(name, f"{_WORK}/old/{name}")

    def move(self, name: str, new_name: str) -> None:
        self._leaving[name] = new_name

    def carry_out(self) -> None:
        if not self._arriving:
            return
        # All the old files leave before a new one arrives, so the two are never seen together.
        moves = list(self._leaving.items())
        moves += [(f"{_WORK}/new/{name}", name) for name in self._arriving]
        write_json(_list_of_moves(self._folder), FORMAT, {"moves": moves})
        for source, target in moves:
            _move(self._folder / source, self._folder / target)
        _list_of_moves(self._folder).unlink()


@contextmanager
def changing(folder: Path) -> Iterator[Change]:
    """Lock the folder, gather a change, and carry it out if no error is raised."""
    with locked(folder):
        _undo(folder)
        try:
            change = Change(folder)
            yield change
            change.carry_out()
        finally:
            _undo(folder)


def settle(folder: Path) -> None:
    """Wait for a change that is under way, or undo one that was stopped. Readers call this."""
    if _list_of_moves(folder).exists():
        with locked(folder):
            _undo(folder)


def is_inside(name: str) -> bool:
    """Tell whether a name from a list of files stays below the folder that the list is for."""
    path = PurePosixPath(name.replace("\\", "/"))
    return not (path.is_absolute() or Path(name).drive or ".." in path.parts)


def as_bytes(content: bytes | str) -> bytes:
    if isinstance(content, bytes):
        return content
    # A path that is not UTF-8 has lone surrogates, and JSON reads their escapes back.
    return content.encode(errors="backslashreplace")


def _undo(folder: Path) -> None:
    path = _list_of_moves(folder)
    if path.exists():
        for source, target in reversed(read_json(path, FORMAT)["moves"]):
            was_moved = (folder / target).exists() and not (folder / source).exists()
            if was_moved and is_inside(source) and is_inside(target):
                _move(folder / target, folder / source)
        path.unlink()
    shutil.rmtree(folder / _WORK, ignore_errors=True)


def _list_of_moves(folder: Path) -> Path:
    return folder / _WORK / "moves.json"


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    move(source, target)
