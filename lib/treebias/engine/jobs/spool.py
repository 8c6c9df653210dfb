"""Items that are read more than once, and may be too many to hold."""

import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Generic, TypeVar

T = TypeVar("T")


class Spool(Generic[T]):
    """Reads the items once, as a pipe allows. All but the first `batch` wait in a nameless file."""

    def __init__(self, items: Iterable[T], batch: int) -> None:
        rest, self._starts = iter(items), []
        self._first = list(islice(rest, batch))
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        while some := list(islice(rest, batch)):
            self._starts.append(self._file.tell())
            pickle.dump(some, self._file)

    def __iter__(self) -> Iterator[T]:
        yield from self._first
        for start in self._starts:
            self._file.seek(start)
            yield from pickle.load(self._file)
