"""Items that are read more than once, and may be too many to hold."""

import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Generic, TypeVar

T = TypeVar("T")


class Spool(Generic[T]):
    """This reads its items once, as a pipe allows, and keeps all but the first batch on disk."""

    def __init__(self, items: Iterable[T], batch: int) -> None:
        rest = iter(items)
        self._starts = []  # where each later batch is in the file
        self._first = list(islice(rest, batch))
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        while next_batch := list(islice(rest, batch)):
            self._starts.append(self._file.tell())
            pickle.dump(next_batch, self._file)

    def __iter__(self) -> Iterator[T]:
        yield from self._first
        for start in self._starts:
            self._file.seek(start)
            yield from pickle.load(self._file)
