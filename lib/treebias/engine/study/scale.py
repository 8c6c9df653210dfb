"""All that the engine needs to know about a scale. The scales themselves are in `presets`."""

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, NamedTuple, Protocol

from treebias.engine.jobs.job import Row


class Allowance(NamedTuple):
    """This says how far one number may lie from the stored one."""

    kind: str  # of number, in words
    unit: str  # "%" is of the stored number
    most: float
    in_units: Callable[[float], float]  # turns a distance into that unit


class Tolerances(Protocol):
    """These say how the rows that were computed here are compared with the stored ones."""

    @property
    def choices(self) -> Collection[str]:
        """Name the columns that record a choice, which a near tie may turn either way."""

    @property
    def main_measures(self) -> Collection[str]:
        """Name the measures that claims rest on, as `drift.compare` calls them."""

    def row_names(self, table: str) -> Sequence[str]:
        """Name the columns that tell a job's rows in this table apart, besides step and split."""

    def allowance(self, table: str, column: str, row: Row, condition: object) -> Allowance | None:
        """Say how far a cell of this stored row may move, or give None if it is not compared."""


class Scale(Hashable, Protocol):
    """A scale is a named set of settings, which has a store of results under its name."""

    @property
    def name(self) -> str: ...

    @property
    def shared_store(self) -> str:
        """Name the scale whose store holds the jobs that the two have in common."""

    @property
    def is_cheap(self) -> bool:
        """Tell whether its jobs may be done again merely because the code has changed."""

    @property
    def needs_gpu(self) -> bool: ...

    @property
    def tolerances(self) -> Tolerances: ...

    def changes(self) -> str:
        """Say how its settings differ from the usual ones under that name."""

    def shown(self, setting: str) -> Any:
        """Give a setting's value as tables show it."""
