"""The state of an unfinished training run, in one file that is replaced whole."""

import time
import zipfile
from pathlib import Path
from typing import Any

import torch

from treebias.core.errors import InputError
from treebias.engine.jobs.files import check_format, replacing
from treebias.engine.jobs.messages import note

FORMAT = 1
_IS_FOLDER = 0x10  # among a zip entry's attributes; torch would read it as leftover memory


class Checkpoint:
    """This saves a run every few `seconds`, and refuses a file of other settings than `key`."""

    def __init__(self, path: Path, key: str, seconds: float = 5.0) -> None:
        self.path, self.key, self.seconds = path, key, seconds
        self.resumed = self._failed = False
        self._next = time.monotonic() + seconds

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next

    def save(self, state: dict[str, Any]) -> None:
        """Save the state. If the disk is full, the last checkpoint stays and training goes on."""
        began = time.monotonic()
        try:
            with replacing(self.path) as temporary:
                torch.save({"format": FORMAT, "key": self.key, "state": state}, temporary)
            self._failed = False
        except (OSError, RuntimeError):  # torch reports a failed write as the latter
            if not self._failed:
                note(f"{self.path}: cannot be written. Is the disk full? Training goes on.")
            self._failed = True
        now = time.monotonic()
        # A large model is saved less often, so that saving takes at most 2% of the time.
        self._next = now + max(self.seconds, 50 * (now - began))

    def load(self) -> dict[str, Any] | None:
        """Give the saved state, or None if there is none or it is damaged."""
        if not self.path.exists():
            return None
        try:
            _check_archive(self.path)
            saved = torch.load(self.path, map_location="cpu", weights_only=True)
        except (PermissionError, MemoryError):
            raise
        except Exception:  # each damaged header of a zip file raises another kind
            note(f"{self.path}: damaged, so this job starts over")
            return None
        check_format(self.path, saved["format"], FORMAT)
        if saved["key"] != self.key:
            raise InputError(
                f"{self.path}: this checkpoint belongs to other settings. Delete it to start over."
            )
        self.resumed = True
        state: dict[str, Any] = saved["state"]
        return state


def _check_archive(path: Path) -> None:
    """Raise an error if the zip file is damaged, since torch.load checks no checksums."""
    with zipfile.ZipFile(path) as archive:
        has_folder = any(entry.external_attr & _IS_FOLDER for entry in archive.filelist)
        if archive.testzip() or has_folder:
            raise zipfile.BadZipFile
