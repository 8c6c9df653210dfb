"""Values as people give them, in Python or in a shell, turned into their proper types."""

import ast
import json
import math
import os
from collections.abc import Callable, Collection
from numbers import Integral
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from treebias.errors import InputError, unknown_name

_WORDS = {"true": True, "false": False, "none": None, "null": None}


def literal(value: Any) -> Any:
    """What a string from a command line spells: `-p` passes `false` and `[1,2]` as strings."""
    if not isinstance(value, str):
        return value
    if value.strip().lower() in _WORDS:
        return _WORDS[value.strip().lower()]
    try:
        return ast.literal_eval(value.strip())
    except (ValueError, SyntaxError, TypeError):
        return value


def plain(value: Any) -> Any:
    """A loop over `np.arange` gives NumPy's own numbers."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def is_name(value: Any) -> bool:
    return isinstance(value, str | PurePath) and bool(str(value).strip())


def refusal(name: str, wanted: str, value: Any) -> InputError:
    return InputError(f"{name} must be {wanted}, not {value!r}")


def not_a_list(name: str, text: str) -> None:
    """Such as `a,b`, or what a shell leaves of `["a","b"]`."""
    if (text.startswith("[") or "," in text) and not Path(text).expanduser().exists():
        parts = [part.strip(" '\"") for part in text.strip("[]").split(",")]
        spelt = json.dumps([part for part in parts if part], ensure_ascii=False)
        raise InputError(
            f"{name}: {text!r} is no name. Write a list as {spelt}, and in a shell as '{spelt}'"
        )


def some_text(name: str, value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise refusal(name, "some text", value)
    return value


def true_or_false(name: str, value: Any) -> bool:
    if not isinstance(flag := literal(value), bool):
        raise refusal(name, "true or false", value)
    return flag


def whole_number(name: str, value: object, least: int = 1) -> int:
    """As a plain `int`, since one of NumPy's cannot enter a job's key."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise refusal(name, "a whole number", value)
    if int(value) < least:
        raise InputError(f"{name} must be at least {least}, not {value}")
    return int(value)


def whole(least: int, most: int) -> Callable[[str, Any], int]:
    def check(name: str, value: Any) -> int:
        if type(number := literal(value)) is not int or not least <= number <= most:
            raise refusal(name, f"a whole number from {least} to {most:,}", value)
        return number

    return check


def whole_numbers(name: str, value: Any) -> list[int]:
    numbers = literal(value)
    if isinstance(numbers, str | int):
        numbers = [literal(part) for part in str(numbers).split()]
    if not isinstance(numbers, list | tuple | range) or any(type(n) is not int for n in numbers):
        raise refusal(name, "a list of whole numbers", value)
    return list(numbers)


def any_folder(name: str, value: Any) -> Path | None:
    if value is None:
        return None
    if not is_name(value) and type(value) is not int:
        raise refusal(name, "a folder", value)
    folder = Path(str(value)).expanduser().absolute()
    if not (nearest := _nearest(folder)).is_dir():
        raise InputError(f"{name}: {nearest} is a file, where a folder is needed")
    return folder


def _nearest(path: Path) -> Path:
    """As much of the path as exists."""
    return next((place for place in (path, *path.parents) if place.exists()), path)


def writable_folder(name: str, value: Any) -> Path | None:
    folder = any_folder(name, value)
    if folder and not os.access(nearest := _nearest(folder), os.W_OK):
        raise InputError(f"{name}: you may not write in {nearest}")
    return folder


def one_of(choices: Collection[str]) -> Callable[[str, Any], str]:
    def check(name: str, value: Any) -> str:
        if not isinstance(value, str):
            raise refusal(name, f"one of {', '.join(choices)}", value)
        if value not in choices:
            raise unknown_name(name, value, choices)
        return str(value)

    return check


def finite_number(name: str, value: Any) -> float:
    if type(number := literal(value)) not in (int, float) or not math.isfinite(number):
        raise refusal(name, "a number", value)
    return float(number)


def name_list(name: str, value: Any) -> list[str]:
    names = literal(value) if str(value).startswith("[") else value
    names = names if isinstance(names, list | tuple) else [names]
    if not all(map(is_name, names)):
        raise refusal(name, "a name or a list of names", value)
    for item in names:
        not_a_list(name, str(item))
    return list(dict.fromkeys(map(str, names)))


def optional_text(name: str, value: Any) -> str | None:
    return None if literal(value) is None else some_text(name, value)
