"""The errors that treebias raises. Each is meant to be shown as one message, with no traceback."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from difflib import get_close_matches
from typing import Any, TypeVar, cast

Numbers = TypeVar("Numbers")


class TreebiasError(Exception):
    """Some work could not be finished, and the message says why."""

    bad_input = False


class InputError(TreebiasError, ValueError):
    """The user has to mend a file, a name or a setting."""

    bad_input = True

    @property
    def _render_traceback_(self) -> Callable[[], list[str]]:
        """Have IPython show the message alone, unless the user's own code raised the error."""
        if self.__cause__:
            raise AttributeError
        return lambda: [f"{type(self).__name__}: {self}"]


class FormatError(InputError):
    """A file has a fault, which is shown as `file:line: cause: detail`. Lines count from 1."""

    def __init__(self, file: str, line: int, cause: str, detail: str) -> None:
        super().__init__(file, line, cause, detail)
        self.file, self.line, self.cause, self.detail = file, line, cause, detail

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause}: {self.detail}"


class DivergenceError(TreebiasError):
    """Training left the model far worse than it began, or with numbers that are not finite."""


def reason(error: BaseException) -> str:
    """Put an error into words. One that is not ours is shown with the name of its class."""
    if isinstance(error, TreebiasError):
        return str(error)
    return f"{type(error).__name__}: {error}"


def unknown_name(kind: str, name: object, known: Iterable[str]) -> InputError:
    """Make the error for a misspelt name, which points to the nearest valid one."""
    names = list(known)
    nearest = get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest and isinstance(name, str) else ""
    return InputError(f"unknown {kind} {name!r}.{hint} Choose from: {', '.join(names)}")


def finite(numbers: Numbers, description: str) -> Numbers:
    """Return a number, array or tensor as it is, but refuse one that holds NaN or infinity.

    NaN loses every comparison in silence, so it would give a wrong answer and no error.
    """
    are_finite = abs(cast(Any, numbers)) < math.inf
    if not isinstance(are_finite, bool):
        are_finite = are_finite.all()
    if not are_finite:
        raise InputError(f"{description} must be finite, without NaN or infinity")
    return numbers


@contextmanager
def blaming(who: str) -> Iterator[None]:
    """Run a user's code, and name it in any error. What it prints stays out of our results."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        raise InputError(f"{who}: {reason(error)}") from error
