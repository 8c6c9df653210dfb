"""Telling whether a user's function has been edited, so that a job's key can depend on it."""

import inspect
from functools import partial
from itertools import chain
from types import CodeType, FunctionType
from typing import Any


def definition_of(function: Any, callers: tuple[Any, ...] = ()) -> list[Any]:
    """Describe a function by its bytecode, the plain values that it uses, and its module's helpers.

    Comments, line numbers and the name of its file are left out. `callers` stops a recursion.
    """
    if isinstance(function, partial):
        given = [*function.args, *chain.from_iterable(function.keywords.items())]
        return [definition_of(function.func), *map(_plain_text, given)]
    if not isinstance(function, FunctionType) or function in callers:
        return []
    closure = inspect.getclosurevars(function)
    outer_values = dict(closure.globals) | dict(closure.nonlocals)
    used = list(function.__defaults__ or ())
    used += (function.__kwdefaults__ or {}).values()
    used += [outer_values[name] for name in sorted(outer_values)]
    helpers = [value for value in used if getattr(value, "__module__", "") == function.__module__]
    described = [definition_of(helper, (*callers, function)) for helper in helpers]
    return [_plain_text(function.__code__), *map(_plain_text, used), *described]


def _plain_text(value: Any) -> str:
    """Spell out code, numbers and texts in a way that is the same in every process."""
    if isinstance(value, CodeType):
        return value.co_code.hex() + _plain_text([value.co_names, value.co_consts])
    if isinstance(value, dict):
        return _plain_text(list(value.items()))
    if isinstance(value, set | frozenset):
        return repr(sorted(map(_plain_text, value)))
    if isinstance(value, list | tuple):
        return repr([_plain_text(part) for part in value])
    return repr(value) if isinstance(value, int | float | str) else ""
