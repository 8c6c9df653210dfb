"""Results that are kept on disk only to save time, and are used only if they are still right."""

import hashlib
from pathlib import Path

from treebias.core.errors import InputError
from treebias.engine.jobs.code import code_digest, is_edited
from treebias.engine.jobs.files import digest, read_json, replacing, write_json
from treebias.engine.jobs.messages import note

NAME_FILE = "name.json"

_NAME_FORMAT = 1
_CHECKSUM_BYTES = 32


class Cache:
    """This keeps a file for each set of inputs. `module` names the code that computes the content.

    A file starts with a checksum of its inputs, its code and its content together. So one that is
    damaged, misplaced or left by other code counts as missing, and is written again.
    `treebias cache` lists the folder under its `name`.
    """

    def __init__(self, folder: Path, module: str, name: str = "") -> None:
        self.folder = folder
        self._unwritten_name = name
        self._code = code_digest(module)
        self._is_code_known = not is_edited(module)
        self._can_write = True

    def read(self, inputs: object) -> bytes | None:
        """Return what was written for these inputs, which are any JSON value, or else None."""
        if not self._is_code_known:
            return None
        try:
            saved = self._path(inputs).read_bytes()
        except OSError:
            return None
        checksum, content = saved[:_CHECKSUM_BYTES], saved[_CHECKSUM_BYTES:]
        return content if checksum == self._checksum(inputs, content) else None

    def write(self, inputs: object, content: bytes) -> None:
        """Keep the content if that is possible. The work that computed it goes on in any case."""
        if not self._is_code_known or not self._can_write:
            return
        try:
            if self._unwritten_name:
                write_json(self.folder / NAME_FILE, _NAME_FORMAT, {"name": self._unwritten_name})
                self._unwritten_name = ""
            with replacing(self._path(inputs)) as temporary:
                temporary.write_bytes(self._checksum(inputs, content) + content)
        except OSError as error:
            self._can_write = False
            note(
                f"{self.folder}: cannot write to this cache ({error.strerror}). "
                "The results are not affected, but the next run will compute them again."
            )

    def _path(self, inputs: object) -> Path:
        return self.folder / f"{digest(inputs)[:32]}.cached"

    def _checksum(self, inputs: object, content: bytes) -> bytes:
        return hashlib.sha256(digest([inputs, self._code]).encode() + content).digest()


def name_of_cache(folder: Path) -> str:
    """Give the name of the `Cache` that has written to this folder, or "" if it is not known."""
    try:
        return str(read_json(folder / NAME_FILE, _NAME_FORMAT).get("name", ""))
    except (OSError, InputError):
        return ""
