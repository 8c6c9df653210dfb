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
    """The time that is left can be measured only where the work `is_even`."""
    layout = "{desc} {percentage:3.0f}% |{bar:20}| {elapsed} spent" + ", {remaining} left" * is_even
    layout += "{postfix}"
    pace: dict[str, Any] = {"smoothing": 0.05, "miniters": 0}
    if not sys.stderr.isatty() and "ipykernel" not in sys.modules:
        pace["mininterval"] = 30  # keeps a log file short
    return tqdm(desc=title, total=total, bar_format=layout, ascii=True, **pace)


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
