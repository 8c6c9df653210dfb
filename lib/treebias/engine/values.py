"""Values as people give them, in Python or in a shell: pydantic's checks, in our words."""

import ast
import json
import os
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, TypeAdapter, ValidationError

from treebias.core.errors import FormatError, InputError, unknown_name

# The paths that a user's code gave. A run hides them, as it does those among its parameters.
PRIVATE: list[Any] = []

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_WANTED = {  # by pydantic's type of error
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a number",
    "bool_type": "true or false",
    "string_type": "some text",
    "string_pattern_mismatch": "some text",
    "list_type": "a list",
    "dict_type": "a dictionary",
    "too_short": "one or more names",
    "greater_than": "above {gt:,g}",
    "greater_than_equal": "at least {ge:,.0f}",
    "less_than": "below {lt:,g}",
    "less_than_equal": "at most {le:,.0f}",
}


class Wanted(ValueError):
    """A check that does not know its value's name raises this, to say what the value must be."""


class Checked(BaseModel, frozen=True, extra="forbid"):
    """Its values are checked as they are given. A wrong one raises an InputError that names it."""

    def __init__(self, **given: Any) -> None:
        try:
            super().__init__(**given)
        except ValidationError as error:
            raise _refusal(error, known=type(self).model_fields) from None


def check(name: str, kind: Any, value: object) -> Any:
    """Give the `value` as that `kind` of value, or raise an InputError with its `name`."""
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        raise _refusal(error, name) from None


def whole_number(name: str, value: object, least: int = 1, most: int | None = None) -> int:
    """Check a whole number, and give it as an `int`, since NumPy's cannot enter a job's key."""
    return int(check(name, Annotated[Whole, Field(ge=least, le=most)], value))


def literal(value: Any) -> Any:
    """Give the plain Python value that a text spells, or that a NumPy value holds.

    `-p` passes `false` as text, and a loop over `np.arange` gives no `int`. Any other is kept.
    """
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, str):
        text = value.strip()
        if text.lower() in _WORDS:
            return _WORDS[text.lower()]
        with suppress(ValueError, SyntaxError, TypeError):
            return ast.literal_eval(text)
    return value


def one_of(choices: Collection[str], kind: str = "") -> AfterValidator:
    """Make a check that a name is among the `choices`. Its error points to the nearest one."""

    def check_name(value: str, field: Any) -> str:
        if value not in choices:
            raise unknown_name(kind or field.field_name, value, choices)
        return value

    return AfterValidator(check_name)


def once(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Gather values by their names, and refuse a name that is given two different values."""
    given: dict[str, Any] = {}
    for name, value in pairs:
        if given.setdefault(name, value) != value:
            raise InputError(
                f"{name} is given twice, as {given[name]!r} and as {value!r}. Keep one of them."
            )
    return given


def joined(*parts: object) -> str:
    """Join the parts that are not empty with commas."""
    return ", ".join(filter(None, map(str, parts)))


def base_names(value: Any) -> Any:
    """Cut every path in a value to its last part, since what a run writes goes to other people."""
    if isinstance(value, Mapping):
        return {key: base_names(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(base_names, value))
    if isinstance(value, str | PurePath) and str(value):
        path = os.path.abspath(os.path.expanduser(value))  # noqa: PTH100, PTH111
        # A file that is yet to be written is known as a path by how it starts.
        is_path = os.path.exists(path) or re.fullmatch(r"~?/[^:@]+/[^:@]+", str(value))  # noqa: PTH110
        return Path(path).name if is_path else str(value)
    return value


def as_name(value: Any, wanted: str = "a name") -> str:
    """Give a name or a path as text. `wanted` describes it, in case it is refused.

    papermill makes a number of a folder called 2024, which can be turned back. It also makes one of
    2026_12_29, which cannot.
    """
    is_whole = type(value) is int
    may_have_lost_underscores = is_whole and value > 999 and not 2000 <= value <= 2099
    if type(value) is float or may_have_lost_underscores:
        raise Wanted(f"{wanted} (if papermill made a number of a path, start that with ./)")
    if not (is_whole or isinstance(value, str | PurePath)) or not str(value).strip():
        raise Wanted(wanted)
    return str(value)


def as_names(value: Any) -> list[str]:
    """Give a list of names, from one name, from a list, or from a text that spells a list."""
    names = [as_name(name) for name in as_list(value)]
    for name in names:
        # This catches `a,b`, and what a shell leaves of `["a","b"]`.
        looks_like_a_list = name.startswith("[") or "," in name
        if looks_like_a_list and not Path(name).expanduser().exists():
            parts = [part.strip(" '\"") for part in name.strip("[]").split(",")]
            spelt = json.dumps([part for part in parts if part], ensure_ascii=False)
            advice = f"Write a list as {spelt}, and in a shell as '{spelt}'"
            raise InputError(f"{name!r} is not one name. {advice}")
    return names


def as_list(value: Any) -> list[Any]:
    """Give a list of the items in a list, in a text that spells one, or of the one value."""
    if str(value).startswith("["):
        value = literal(value)
    return list(value) if isinstance(value, list | tuple) else [value]


def _refusal(error: ValidationError, name: str = "", known: Collection[str] = ()) -> InputError:
    """Put pydantic's first complaint into our words. `known` are the names that may be given."""
    fault = error.errors()[0]
    if not name and fault["loc"]:
        name = str(fault["loc"][0])
    context = fault.get("ctx", {})
    cause = context.get("error")
    if fault["type"] == "extra_forbidden":
        return unknown_name("parameter", name, known)
    if isinstance(cause, FormatError):  # callers read its file and line
        return cause
    if isinstance(cause, InputError):
        lacks_the_name = name and f"{name} " not in str(cause)
        return InputError(f"{name}: {cause}") if lacks_the_name else cause
    wanted = cause or _WANTED.get(fault["type"], "of another kind").format(**context)
    return InputError(f"{name} must be {wanted}, not {fault['input']!r}")


Spelt = BeforeValidator(literal)
Whole = Annotated[int, Field(strict=True), Spelt]
Count = Annotated[Whole, Field(ge=1)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False), Spelt]
Flag = Annotated[bool, Field(strict=True), Spelt]
# pydantic might take the second parameter of `as_name` for one that it is to fill.
Name = Annotated[str, BeforeValidator(lambda value: as_name(value))]
Names = Annotated[tuple[str, ...], BeforeValidator(as_names)]
