"""Inputs that may have to be downloaded, parsed or encoded before a job can read them.

Building a job only names such an input. `missing_for` tells what a job still lacks, and does no
work. `prepare` does that work. A job's key hashes its data, so asking for the key of a job that
nobody has prepared does the work too.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar, cast

from treebias.engine.jobs.job import Data, Job

Value = TypeVar("Value")


class Deferred(Generic[Value]):
    """This stands for the value that `make` gives, which is made once, when it is first wanted.

    `missing` names what `make` would have to download or compute first, and must do neither.
    If `find_digest` is set, it gives the value's digest without making the value.
    """

    def __init__(
        self,
        name: str,
        make: Callable[[], Value],
        missing: Callable[[], Sequence[str]] = list,
    ) -> None:
        self.name, self._make, self._missing = name, make, missing
        self.find_digest: Callable[[], str] | None = None
        self.is_prepared = False

    @cached_property
    def digest(self) -> str:
        if self.find_digest and not self.is_prepared:
            return self.find_digest()
        return cast(Data, self.prepare()).digest

    def missing(self) -> Sequence[str]:
        return [] if self.is_prepared else self._missing()

    def prepare(self) -> Value:
        if not self.is_prepared:
            self._value = self._make()
            self.is_prepared = True
        return self._value


class DeferredData(Mapping[str, Data]):
    """This holds a job's data by name. Looking up a `Deferred` one gives its value."""

    def __init__(self, **given: Data | Deferred[Any]) -> None:
        self.given = given

    def __getitem__(self, name: str) -> Data:
        data = self.given[name]
        return data.prepare() if isinstance(data, Deferred) else data

    def __iter__(self) -> Iterator[str]:
        return iter(self.given)

    def __len__(self) -> int:
        return len(self.given)

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker is sent the data themselves, and not the means of making them.
        return dict, (dict(self),)


@dataclass(frozen=True)
class StandIn:
    """This takes the place of data in a job that is counted or looked up, but never run."""

    digest: str


def deferred_inputs(job: Job) -> list[Deferred[Any]]:
    """List the deferred inputs of a job and of all that it builds on, without preparing any."""
    inputs = [data for parent in job.parents.values() for data in deferred_inputs(parent)]
    if isinstance(job.data, DeferredData):
        inputs += [data for data in job.data.given.values() if isinstance(data, Deferred)]
    return list(dict.fromkeys(inputs))


def missing_for(job: Job) -> list[str]:
    """Name what must be downloaded or computed before the job's key can be known."""
    return [name for data in deferred_inputs(job) for name in data.missing()]


def prepare(jobs: Iterable[Job]) -> None:
    """Download, parse and encode whatever these jobs read."""
    for job in jobs:
        for data in deferred_inputs(job):
            data.prepare()
