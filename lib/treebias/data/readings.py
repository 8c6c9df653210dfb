"""What a pass over a corpus has found is kept on disk, so that the next process need not read it.

A job's key hashes its data as the job will see them, so finding a key takes such a pass. A kept
result is used only if the call, the bytes of every file in it, and all our code are the same.
"""

import hashlib
import inspect
import json
import pickle
from collections.abc import Callable
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from typing import Any, TypeVar

from treebias.engine.jobs.cache import Cache
from treebias.engine.jobs.code import WHOLE_LIBRARY, code_digest, is_library_edited
from treebias.engine.jobs.files import file_digest
from treebias.engine.jobs.paths import cache_dir

T = TypeVar("T")

FORMAT = 1
FEWEST_BYTES = 2**18  # smaller files are read so quickly that nothing is kept


def remembered(
    function: Callable[..., T],
    *arguments: object,
    pack: Callable[[T], bytes] = lambda result: json.dumps(result).encode(),
    unpack: Callable[[bytes], T | None] = json.loads,
) -> T:
    """Call a function that reads only the paths within its arguments, or give its kept result.

    The result is kept as JSON, or else as `pack` writes it. `unpack` gives None to reject it.
    """
    call = _digest_of_call(function, arguments)
    if call is None or is_library_edited():
        return function(*arguments)
    kept = _cache(cache_dir() / "readings" / f"format-{FORMAT}", code_digest(WHOLE_LIBRARY))
    content = kept.read(call)
    result = None if content is None else unpack(content)
    if result is None:
        result = function(*arguments)
        if _digest_of_call(function, arguments) == call:  # no file changed while it was read
            kept.write(call, pack(result))
    return result


@cache
def _cache(folder: Path, code: str) -> Cache:
    """Share one `Cache`, which then says only once that it cannot be written to."""
    return Cache(folder, WHOLE_LIBRARY)


def _digest_of_call(function: Callable[..., Any], arguments: tuple[object, ...]) -> str | None:
    """Digest a call and its files, or give None if its result is not to be kept."""
    pickled = BytesIO()
    pickler = _CallPickler(pickled)
    try:
        pickler.dump((function, arguments))
    except (pickle.PicklingError, AttributeError, TypeError, OSError):
        return None
    if pickler.bytes_of_files < FEWEST_BYTES:
        return None
    return hashlib.sha256(pickled.getvalue()).hexdigest()


class _CallPickler(pickle.Pickler):
    """Pickling visits everything in a call. This puts a file's checksum in place of its path.

    It refuses a user's code, since only running that can tell whether it was edited.
    """

    def __init__(self, stream: BytesIO) -> None:
        super().__init__(stream)
        self.fast = True  # equal values then give equal bytes, even if they are not one object
        self.bytes_of_files = 0
        self._checksums: dict[Path, str] = {}

    def persistent_id(self, part: Any) -> str | None:
        if isinstance(part, Path):
            return self._name_and_checksum(part)
        is_code = inspect.isclass(part) or inspect.isroutine(part)
        if is_code and part is not partial and not str(part.__module__).startswith("treebias."):
            raise pickle.PicklingError("this code is not ours")
        return None

    def _name_and_checksum(self, path: Path) -> str:
        # A file within a zip has the zip's checksum. Its name counts, since that tells its format.
        file = next(place for place in (path, *path.parents) if place.exists())
        if not file.is_file():
            raise pickle.PicklingError("a folder or a pipe has no checksum")
        if file not in self._checksums:
            self._checksums[file] = file_digest(file)
            self.bytes_of_files += file.stat().st_size
        return f"{path.relative_to(file.parent).as_posix()} {self._checksums[file]}"
