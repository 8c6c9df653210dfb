"""Compiling a function with numba, and keeping its machine code for the next process."""

import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.serialize import dumps
from numba.extending import is_jitted

_CHECKSUM_BYTES = 32


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Decorate a function as `numba.njit` does, with a cache wherever one can be written."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            fast = numba.njit(cache=True, **options)(function)
        except (RuntimeError, UnicodeError):  # neither the install nor the home can be written to
            return numba.njit(**options)(function)
        if is_jitted(fast):  # it is not under NUMBA_DISABLE_JIT
            fast._cache._cache_file = _CheckedFiles(Path(fast.stats.cache_path), function)
        return fast

    return decorate


class _CheckedFiles:
    """This replaces numba's cache files, because numba runs their code even if it is damaged.

    Each file starts with a checksum of its content and of the source that it was compiled from.
    numba's `key` holds the types of the arguments and the features of the processor.
    """

    def __init__(self, folder: Path, function: Callable[..., Any]) -> None:
        self.folder = folder
        self.name = f"{function.__module__}.{function.__qualname__}"
        self.source = Path(inspect.getfile(function)).read_bytes()

    def load(self, key: object) -> Any:
        try:
            saved = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, content = saved[:_CHECKSUM_BYTES], saved[_CHECKSUM_BYTES:]
        return pickle.loads(content) if checksum == self._checksum(key, content) else None

    def save(self, key: object, machine_code: Any) -> None:
        content = dumps(machine_code)
        with suppress(OSError):  # the next process will then compile it again
            self._path(key).write_bytes(self._checksum(key, content) + content)

    def _identity(self, key: object) -> bytes:
        return repr([self.name, key, numba.__version__, sys.version]).encode()

    def _path(self, key: object) -> Path:
        return self.folder / f"{hashlib.sha256(self._identity(key)).hexdigest()[:32]}.cached"

    def _checksum(self, key: object, content: bytes) -> bytes:
        return hashlib.sha256(self._identity(key) + self.source + content).digest()
