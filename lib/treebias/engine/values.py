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

PRIVATE: list[
    Any
] = []  # paths that a user's code gave, which a run hides as it does its parameters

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
    """Raised by a check that does not know its value's name: says what the value must be."""


class Checked(BaseModel, frozen=True, extra="forbid"):
    """Values that are checked as they are given. A wrong one raises an InputError that names it."""

    def __init__(self, **given: Any) -> None:
        try:
            super().__init__(**given)
        except ValidationError as error:
            raise _refusal(error, known=type(self).model_fields) from None


def check(name: str, kind: Any, value: object) -> Any:
    """One `value` as that `kind`, or an InputError."""
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        raise _refusal(error, name) from None


def whole_number(name: str, value: object, least: int = 1, most: int | None = None) -> int:
    """As a plain `int`, since one of NumPy's cannot enter a job's key."""
    return int(check(name, Annotated[Whole, Field(ge=least, le=most)], value))


def literal(value: Any) -> Any:
    """What a value spells: `-p` passes `false` as text, and a loop over `np.arange` no `int`."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, str):
        with suppress(ValueError, SyntaxError, TypeError):
            text = value.strip()
            return _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
    return value


def one_of(choices: Collection[str], kind: str = "") -> AfterValidator:
    def known(value: str, about: Any) -> str:
        if value not in choices:
            raise unknown_name(kind or about.field_name, value, choices)
        return value

    return AfterValidator(known)


def once(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Values by name, of which none may be given two."""
    given: dict[str, Any] = {}
    for name, value in pairs:
        if given.setdefault(name, value) != value:
            raise InputError(f"{name} is given twice, as {given[name]!r} and as {value!r}")
    return given


def joined(*parts: object) -> str:
    """With commas between those that are not empty."""
    return ", ".join(filter(None, map(str, parts)))


def base_names(value: Any) -> Any:
    """With every path cut to its last part, since what a run writes is sent to other people."""
    if isinstance(value, Mapping):
        return {key: base_names(own) for key, own in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(base_names, value))
    if isinstance(value, str | PurePath) and str(value):
        path = os.path.abspath(os.path.expanduser(value))  # noqa: PTH100, PTH111
        # A file that is yet to be written is known as a path by how it starts.
        is_path = os.path.exists(path) or re.fullmatch(r"~?/[^:@]+/[^:@]+", str(value))  # noqa: PTH110
        return Path(path).name if is_path else str(value)
    return value


def as_name(value: Any, wanted: str = "a name") -> str:
    """papermill makes a number of a folder called 2024, and also of 2026_12_29, which is lost."""
    if type(value) is float or (type(value) is int and value > 999 and value // 100 != 20):
        raise Wanted(f"{wanted} (if papermill made a number of a path, start that with ./)")
    if not (isinstance(value, str | PurePath) or type(value) is int) or not str(value).strip():
        raise Wanted(wanted)
    return str(value)


def as_names(value: Any) -> Any:
    names = literal(value) if str(value).startswith("[") else value
    names = [*map(as_name, names if isinstance(names, list | tuple) else [names])]
    for name in names:  # such as `a,b`, or what a shell leaves of `["a","b"]`
        if (name.startswith("[") or "," in name) and not Path(name).expanduser().exists():
            parts = filter(None, (part.strip(" '\"") for part in name.strip("[]").split(",")))
            spelt = json.dumps([*parts], ensure_ascii=False)
            advice = f"Write a list as {spelt}, and in a shell as '{spelt}'"
            raise InputError(f"{name!r} is no name. {advice}")
    return names


def _refusal(error: ValidationError, name: str = "", known: Collection[str] = ()) -> InputError:
    fault = error.errors()[0]
    name, context = name or str(next(iter(fault["loc"]), "")), fault.get("ctx", {})
    cause = context.get("error")
    if fault["type"] == "extra_forbidden":
        return unknown_name("parameter", name, known)
    if isinstance(cause, InputError):  # callers read a FormatError's file and line
        is_named = isinstance(cause, FormatError) or f"{name} " in str(cause)
        return cause if is_named or not name else InputError(f"{name}: {cause}")
    wanted = cause or _WANTED.get(fault["type"], "of another kind").format(**context)
    return InputError(f"{name} must be {wanted}, not {fault['input']!r}")


Spelt = BeforeValidator(literal)
Whole = Annotated[int, Field(strict=True), Spelt]
Count = Annotated[Whole, Field(ge=1)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False), Spelt]
Flag = Annotated[bool, Field(strict=True), Spelt]
Name = Annotated[str, BeforeValidator(lambda value: as_name(value))]
Names = Annotated[tuple[str, ...], BeforeValidator(as_names)]
