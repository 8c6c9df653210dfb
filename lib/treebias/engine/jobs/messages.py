"""Notes, progress bars and the question for consent. Standard output is left to results."""

import sys
import threading
from collections.abc import Collection, Sequence
from typing import Any

from tqdm import tqdm

from treebias.core.errors import InputError

LONG_WORK = 600  # seconds; a live notebook asks before it starts more than this

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "year": 31_557_600}
_agreed_to: set[str] = set()

# Its default lock spans processes, and is reported as leaked when a worker is stopped.
tqdm.set_lock(threading.RLock())


def note(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def in_kernel() -> bool:
    """Tell whether this process is a notebook's kernel, whether or not a person is watching."""
    if "ipykernel" not in sys.modules:  # IPython is slow to import
        return False
    from IPython.core.getipython import get_ipython

    return hasattr(get_ipython(), "kernel")


def ask_consent(seconds: float, includes: Collection[str] = ()) -> None:
    """In a live notebook, ask before long work, and raise an error unless the reader agrees.

    The reader then `has_agreed_to` the parts that the work `includes`.
    """
    if seconds > LONG_WORK and in_kernel():
        from IPython.core.error import StdinNotImplementedError

        try:
            answer = input(f"This takes about {duration(seconds)} on this CPU. Start it? [y/N] ")
        except StdinNotImplementedError:  # papermill and nbval have nobody to ask
            answer = "yes"
        if answer.strip().lower() not in ("y", "yes"):
            raise InputError(
                "The work was not started, and finished jobs are kept. Choose smaller settings, "
                "or run this cell again and answer y."
            )
    _agreed_to.update(includes)


def has_agreed_to(work: str) -> bool:
    return work in _agreed_to


def duration(seconds: float, longest: str = "year") -> str:
    """Give a rough time in the largest unit, up to the `longest`, that fits into it twice.

    >>> duration(5000), duration(500_000), duration(500_000, longest="hour")
    ('83 minutes', '5.8 days', '140 hours')
    """
    unit = "second"
    for name, length in _SECONDS.items():
        if 2 * length <= seconds and length <= _SECONDS[longest]:
            unit = name
    count = seconds / _SECONDS[unit]
    if unit == "second":
        count = max(1, round(count))
    return f"1 {unit}" if count == 1 else f"{rounded(count)} {unit}s"


def rounded(number: float, digits: int = 2) -> str:
    """Write a number of 1 or more with so many significant digits, and without an exponent."""
    return f"{float(f'{number:.{digits}g}'):,.15g}"


def progress_bar(title: str, total: float, is_even: bool = True) -> "tqdm[Any]":
    """Start a bar. It shows the time that is left only if the pace of the work `is_even`."""
    layout = "{desc} {percentage:3.0f}% |{bar:20}| {elapsed} spent"
    if is_even:
        layout += ", {remaining} left"
    layout += "{postfix}"
    pace: dict[str, Any] = {"smoothing": 0.05, "miniters": 0}
    if not sys.stderr.isatty() and "ipykernel" not in sys.modules:
        pace["mininterval"] = 30  # keeps a log file short
    return tqdm(desc=title, total=total, bar_format=layout, ascii=True, **pace)


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Lay out rows of text as a table, with spaces between its columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
