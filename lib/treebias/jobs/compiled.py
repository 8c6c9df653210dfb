"""numba's `njit`, with its machine code cached wherever there is a folder for that."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle
from numba import njit
from numba.extending import is_jitted

from treebias.jobs.cache import Cache


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    def wrap(function: Callable[..., Any]) -> Any:
        try:
            fast = njit(cache=True, **options)(function)
        except (RuntimeError, UnicodeError):  # neither the install nor the home can be written to
            return njit(**options)(function)
        if is_jitted(fast):  # it is not under NUMBA_DISABLE_JIT
            fast._cache._cache_file = _CheckedFiles(Path(fast.stats.cache_path), function)
        return fast

    return wrap


class _CheckedFiles:
    """Takes the place of numba's files, whose machine code it would run even if it is damaged.

    numba's `key` holds the types of the arguments and the processor's features.
    """

    def __init__(self, folder: Path, function: Callable[..., Any]) -> None:
        self.folder, self.function = folder, function

    def load(self, key: object) -> Any:
        saved = self._cache().read(self._inputs(key))
        return None if saved is None else pickle.loads(saved)

    def save(self, key: object, machine_code: Any) -> None:
        self._cache().write(self._inputs(key), cloudpickle.dumps(machine_code))

    def _cache(self) -> Cache:
        return Cache(self.folder, self.function.__module__)

    def _inputs(self, key: object) -> list[str]:
        return [self.function.__module__, self.function.__qualname__, repr(key)]
