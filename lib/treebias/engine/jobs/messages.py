"""Notes and progress bars. Both go to standard error, which leaves standard output to results."""

import sys
import threading
from collections.abc import Sequence
from typing import Any

from tqdm import tqdm

# Its default lock spans processes, and is reported as leaked when a worker is stopped.
tqdm.set_lock(threading.RLock())


def note(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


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
