"""A student's predictions and functions, checked against what the notebook then computes."""

import itertools
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from treebias.classroom.cases import CASES, Case
from treebias.core.errors import reason
from treebias.show.display import as_paragraph, show, show_table

_RIGHT, _WRONG = "#0072B2", "#D55E00"
_MOST_LINES = 1_000_000
_AS_SHOWN = 1e-5  # numbers that are shown alike count as equal


class YourTurn(Exception):
    """Stops *Run All Cells* at an exercise, so that no result shows before its prediction."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [str(self)]


class Worksheet:
    """Marks a student's predictions and functions.

    A wrong prediction lets the lesson go on. A wrong function stops it: later cells use it.
    """

    def __init__(self) -> None:
        self._predictions: dict[str, Any] = {}
        self._marks: dict[str, dict[str, str]] = {}

    def predict(self, name: str, answer: Any, among: Sequence[str] = ()) -> None:
        choices = f" Choose from: {', '.join(map(repr, among))}." if among else ""
        if answer is ...:
            raise YourTurn(f"Your turn: put your prediction in place of the three dots.{choices}")
        if among:
            spelt = {choice.casefold(): choice for choice in among}
            if (typed := str(answer).strip().casefold()) not in spelt:
                raise YourTurn(f"{answer!r} is not one of the answers.{choices}")
            answer = spelt[typed]
        self._predictions[name] = answer

    def wait_for(self, name: str) -> None:
        """Stop a cell that would show its results before its prediction, or on a wrong function."""
        for own in (own for own in self._marks.values() if own["outcome"].startswith("fails")):
            raise YourTurn(f"First mend {own['exercise']} above, and run its cell again.")
        if name not in self._predictions:
            raise YourTurn("Make your prediction first, by running the cell above.")

    def check(self, name: str, outcome: Any, within: float | None = None) -> None:
        """A number counts as right `within` that much of the outcome."""
        self.wait_for(name)
        answer = self._predictions[name]
        if within is None:
            if not isinstance(outcome, str) and _as_kind_of(answer, outcome) is None:
                raise YourTurn(f"Predict a {type(outcome).__name__} above, not {answer!r}.")
            right, found, room = _agree(answer, outcome), _shown(outcome), ""
        elif isinstance(answer, Real):
            right, found = abs(answer - outcome) <= within, f"{outcome:z.1f}".removesuffix(".0")
            room = f" Anything within {within:g} counts." if within else ""
        else:
            raise YourTurn(f"Predict a plain number above, such as 12.5, not {answer!r}.")
        self._mark(name, _shown(answer), found, right)
        _say(f"You predicted {_shown(answer)}, and the outcome is {found}.{room}", right)

    def test(self, function: Callable[..., Any], cases: Iterable[Case] | None = None) -> None:
        """Stop at the first case that it gets wrong. The lessons' cases are found by its name."""
        name, count = function.__name__, 0
        if cases is None:
            if name not in CASES:
                raise YourTurn(f"There are no cases for {name}. Keep the name of the exercise.")
            cases = CASES[name]()
        for arguments, expected in cases:
            call = f"{name}({', '.join(map(_shown, arguments))})"
            try:
                given = _within_limit(function, deepcopy(arguments))
            except Exception as error:
                problem = f"{call} raises {reason(error)}."
            else:
                lacks_set = isinstance(expected, set) and not isinstance(given, set | frozenset)
                if _agree(given, expected) and not lacks_set:
                    count += 1
                    continue
                problem = f"{call} gives {_shown(given)}{', which is no set' * lacks_set}."
                if given is ... or (given is None and expected is not None and not count):
                    problem = f"Your turn: write {name}, and end it with `return`."
            self._mark(name, "a function", f"fails case {count + 1}", False)
            raise YourTurn(f"{problem}\n{call} should give {_shown(expected)}.")
        self._mark(name, "a function", f"passes {count} cases", True)
        _say(f"{name} passes all {count} cases.", True)

    def summary(self) -> None:
        show_table(pd.DataFrame(self._marks.values(), columns=["exercise", "yours", "outcome", ""]))

    def _mark(self, name: str, yours: str, outcome: str, right: bool) -> None:
        self._marks[name] = {"exercise": name, "yours": yours, "outcome": outcome}
        self._marks[name][""] = "✓" if right else "✗"


def _within_limit(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """The cases are tiny, so a function that runs so many lines will never end."""
    lines, earlier = itertools.count(), sys.gettrace()

    def trace(*_: object) -> Any:
        if next(lines) > _MOST_LINES:
            raise TimeoutError("it does not end; is there a loop that never stops?")
        return trace

    sys.settrace(trace)
    try:
        return function(*arguments)
    finally:
        sys.settrace(earlier)


def _as_kind_of(value: Any, model: Any) -> Any:
    """Any collection may stand for a set or a list. None if `value` cannot."""
    if not isinstance(model, set | list):
        return value
    if isinstance(value, str | Mapping) or (isinstance(model, list) and isinstance(value, set)):
        return None
    try:
        return type(model)(tuple(item) if isinstance(item, list) else item for item in value)
    except TypeError:
        return None


def _agree(given: Any, expected: Any) -> bool:
    if isinstance(expected, float):
        return isinstance(given, Real) and math.isclose(given, expected, rel_tol=_AS_SHOWN)
    same = _as_kind_of(given, expected) == expected
    return isinstance(same, bool | np.bool_) and bool(same)


def _shown(value: Any) -> str:
    if isinstance(value, set) and value:
        return f"{{{', '.join(sorted(map(_shown, value)))}}}"
    return f"{value:g}" if isinstance(value, float) else repr(value)


def _say(text: str, right: bool) -> None:
    head, colour = ("✓ Right.", _RIGHT) if right else ("✗ Not so.", _WRONG)
    style = f"border-left:4px solid {colour};padding:.3em .7em"
    show(as_paragraph(f"{head} {text}", style), f"{head} {text}")
