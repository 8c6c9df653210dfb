"""Building jobs in a dry run, which downloads, parses and encodes nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from treebias.data.corpora.locate import TreebankSource, is_here

_missing: ContextVar[set[str] | None] = ContextVar("missing", default=None)


class Missing(Exception):
    """Data that a real run would fetch or make first."""


@dataclass(frozen=True)
class Absent:
    """Stands in a job's key for missing data, so that the job can be counted."""

    digest: str


@contextmanager
def dry() -> Iterator[set[str]]:
    """Gathers the names of what is missing."""
    names: set[str] = set()
    token = _missing.set(names)
    try:
        yield names
    finally:
        _missing.reset(token)


def is_dry() -> bool:
    return _missing.get() is not None


def lacks(name: str) -> Missing:
    if (names := _missing.get()) is not None:
        names.add(name)
    return Missing(name)


def require(*sources: TreebankSource) -> None:
    """Call this before reading them. In a dry run, it raises Missing if any needs a download."""
    if is_dry() and (errors := [lacks(str(own)) for own in sources if not is_here(own)]):
        raise errors[0]


def or_absent(load: Callable[[], Any], use: str = "") -> Any:
    """The `use` keeps apart jobs that differ only in what they make of the same missing data."""
    try:
        return load()
    except Missing as missing:
        return Absent(f"absent {missing} {use}")
