"""The check that the public functions share for their counts and seeds."""

from numbers import Integral

from treebias.errors import InputError


def whole_number(name: str, value: object, least: int = 1) -> int:
    """As a plain `int`, since one of NumPy's cannot enter a job's key."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    if int(value) < least:
        raise InputError(f"{name} must be at least {least}, not {value}")
    return int(value)
