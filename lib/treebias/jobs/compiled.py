"""numba's `njit`, with its cache wherever there is a folder for one."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    def wrap(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except (RuntimeError, UnicodeError):  # neither the install nor the home can be written to
            return njit(**options)(function)

    return wrap
