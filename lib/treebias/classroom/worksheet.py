"""A worksheet checks a student's predictions and functions against what the notebook computes."""

import itertools
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from treebias.classroom.cases import CASES, Case
from treebias.core.errors import reason
from treebias.show.display import show_table, show_text

_RIGHT_COLOUR, _WRONG_COLOUR = "#0072B2", "#D55E00"
_MOST_LINES = 1_000_000
_AS_SHOWN = 1e-5  # numbers that are shown alike count as equal


class YourTurn(Exception):
    """This stops *Run All Cells* at an exercise, so that no result shows before its prediction."""

    def _render_traceback_(self) -> list[str]:
        """Give the lines that IPython shows in place of a traceback."""
        return [str(self)]


class _Mark(NamedTuple):
    answer: str
    outcome: str
    is_right: bool


class Worksheet:
    """A worksheet marks a student's predictions and functions.

    A wrong prediction lets the lesson go on. A wrong function stops it, as later cells call it.
    """

    def __init__(self) -> None:
        self._predictions: dict[str, Any] = {}
        self._marks: dict[str, _Mark] = {}

    def predict(self, name: str, answer: Any, among: Sequence[str] = ()) -> None:
        """Record a prediction. If it must be `among` some words, its case does not matter."""
        choices = f" Choose from: {', '.join(map(repr, among))}." if among else ""
        if answer is ...:
            raise YourTurn(f"Your turn: put your prediction in place of the three dots.{choices}")
        if among:
            spellings = {choice.casefold(): choice for choice in among}
            typed = str(answer).strip().casefold()
            if typed not in spellings:
                raise YourTurn(f"{answer!r} is not one of the answers.{choices}")
            answer = spellings[typed]
        self._predictions[name] = answer

    def wait_for(self, name: str) -> None:
        """Stop a cell until this prediction is made or this function is tested.

        A function that has failed its test stops the cell too, whatever its name.
        """
        for exercise, mark in self._marks.items():
            if mark.outcome.startswith("fails"):
                raise YourTurn(f"First mend {exercise} above, and run its cell again.")
        if name not in self._predictions and name not in self._marks:
            raise YourTurn(f"First run the cell above with your prediction or function {name!r}.")

    def check(self, name: str, outcome: Any, within: float | None = None) -> None:
        """Mark a prediction. A number is right if it lies `within` that much of the outcome.

        A right prediction stays right when the student goes on to try other inputs in its cell.
        """
        self.wait_for(name)
        answer = self._predictions[name]
        if within is None:
            if not isinstance(outcome, str) and _converted(answer, like=outcome) is None:
                raise YourTurn(f"Predict a {type(outcome).__name__} above, not {answer!r}.")
            is_right = _agree(answer, outcome)
            outcome_text = _shown(outcome)
        else:
            if not isinstance(answer, Real):
                raise YourTurn(f"Predict a plain number above, such as 12.5, not {answer!r}.")
            is_right = abs(answer - outcome) <= within
            outcome_text = f"{outcome:z.1f}".removesuffix(".0")

        earlier = self._marks.get(name)
        if not is_right and earlier and earlier.is_right and earlier.answer == _shown(answer):
            show_text(f"The outcome is now {outcome_text}. Your earlier answer stays right.")
            return
        self._marks[name] = _Mark(_shown(answer), outcome_text, is_right)
        text = f"You predicted {_shown(answer)}, and the outcome is {outcome_text}."
        if within:
            text += f" Anything within {within:g} counts."
        _say(text, is_right)

    def test(self, function: Callable[..., Any], cases: Iterable[Case] | None = None) -> None:
        """Run a student's function on some cases, and stop at the first that it gets wrong.

        Without `cases`, those of the lessons are looked up by the function's name.
        """
        name = function.__name__
        if cases is None:
            if name not in CASES:
                raise YourTurn(f"There are no cases for {name}. Keep the name of the exercise.")
            cases = CASES[name]()
        passed = 0
        for arguments, expected in cases:
            call = f"{name}({', '.join(map(_shown, arguments))})"
            if fault := _fault(function, arguments, expected, call, is_first_case=passed == 0):
                self._marks[name] = _Mark("a function", f"fails case {passed + 1}", False)
                raise YourTurn(f"{fault}\n{call} should give {_shown(expected)}.")
            passed += 1
        self._marks[name] = _Mark("a function", f"passes {passed} cases", True)
        _say(f"{name} passes all {passed} cases.", True)

    def summary(self) -> None:
        """Show a table of all the marks so far."""
        rows = [
            (exercise, mark.answer, mark.outcome, "✓" if mark.is_right else "✗")
            for exercise, mark in self._marks.items()
        ]
        show_table(pd.DataFrame(rows, columns=["exercise", "yours", "outcome", ""]))


def _fault(
    function: Callable[..., Any],
    arguments: Sequence[Any],
    expected: Any,
    call: str,
    is_first_case: bool,
) -> str:
    """Say what a function does wrong on one case. The text is empty if it does nothing wrong."""
    try:
        result = _call_with_limit(function, deepcopy(arguments))
    except Exception as error:
        return f"{call} raises {reason(error)}."
    lacks_return = is_first_case and result is None and expected is not None
    if result is ... or lacks_return:
        return f"Your turn: write {function.__name__}, and end it with `return`."
    if isinstance(expected, set) and not isinstance(result, set | frozenset):
        return f"{call} gives {_shown(result)}, which is no set."
    if not _agree(result, expected):
        return f"{call} gives {_shown(result)}."
    return ""


def _call_with_limit(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """Call a function, but stop it after more lines than any of our tiny cases could need."""
    lines_run = itertools.count()
    earlier_trace = sys.gettrace()

    def trace(*_: object) -> Any:
        if next(lines_run) > _MOST_LINES:
            raise TimeoutError("it does not end; is there a loop that never stops?")
        return trace

    sys.settrace(trace)
    try:
        return function(*arguments)
    finally:
        sys.settrace(earlier_trace)


def _converted(value: Any, like: Any) -> Any:
    """Turn any collection into the set or list that is expected, or give None if it cannot be."""
    if not isinstance(like, set | list):
        return value
    lacks_order = isinstance(like, list) and isinstance(value, set)
    if isinstance(value, str | Mapping) or lacks_order:
        return None
    try:
        return type(like)(tuple(item) if isinstance(item, list) else item for item in value)
    except TypeError:
        return None


def _agree(given: Any, expected: Any) -> bool:
    if isinstance(expected, float):
        return isinstance(given, Real) and math.isclose(given, expected, rel_tol=_AS_SHOWN)
    is_equal = _converted(given, like=expected) == expected
    return isinstance(is_equal, bool | np.bool_) and bool(is_equal)  # an array would give an array


def _shown(value: Any) -> str:
    """Write a value for a student, with sets in a fixed order and floats kept short."""
    if isinstance(value, set) and value:
        return "{" + ", ".join(sorted(map(_shown, value))) + "}"
    return f"{value:g}" if isinstance(value, float) else repr(value)


def _say(text: str, is_right: bool) -> None:
    verdict, colour = ("✓ Right.", _RIGHT_COLOUR) if is_right else ("✗ Not so.", _WRONG_COLOUR)
    show_text(f"{verdict} {text}", style=f"border-left:4px solid {colour};padding:.3em .7em")
