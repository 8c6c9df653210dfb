"""A user's own function for `transfer`, as the data of a finetuning job."""

from dataclasses import dataclass
from functools import cached_property

from treebias.errors import InputError
from treebias.jobs.names import import_named
from treebias.training.settings import Architecture, TransferFunction


@dataclass(frozen=True, eq=False)
class UserTransfer:
    """A job's key depends on the function, and on what it does to such a model."""

    function: TransferFunction
    architecture: Architecture
    vocabulary: int

    @cached_property
    def digest(self) -> str:
        from treebias.training.transfer import fingerprint  # only this needs torch for planning

        return fingerprint(self.function, self.architecture, self.vocabulary)


def find_transfer(given: str | TransferFunction) -> TransferFunction:
    """Return the function itself, or load the one that `file.py:name` or `module:name` names."""
    if not isinstance(given, str):
        return given
    found: TransferFunction = import_named(given, "transfer function")[0]
    if not callable(found):
        raise InputError(f"{given} must be a function of a weight's name and its two values")
    return found
