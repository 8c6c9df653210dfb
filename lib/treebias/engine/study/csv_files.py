"""The one way in which treebias writes a CSV file, so that no spreadsheet runs a user's text."""

import re
from typing import Any

import pandas as pd

from treebias.engine.jobs.job import Row

_FORMULA = re.compile(r"'*[=+@\t\r-]")
_SIGNED_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")


def as_csv(table: pd.DataFrame | list[Row]) -> str:
    """Give a table as CSV, with a `'` before any text that a spreadsheet would run as a formula."""
    # As objects, whole numbers stay whole in a column that has gaps.
    cells = pd.DataFrame(table, dtype=object)
    rows = [[_guarded(cell) for cell in row] for row in cells.itertuples(index=False)]
    columns = [_guarded(column) for column in cells.columns]
    guarded = pd.DataFrame(rows, dtype=object, columns=columns)
    return str(guarded.to_csv(index=False, lineterminator="\n"))


def unguarded(value: Any) -> Any:
    """Give a cell's text as it was before `as_csv` wrote it."""
    if isinstance(value, str) and _FORMULA.match(value):
        return value.removeprefix("'")
    return value


def _guarded(value: Any) -> Any:
    if isinstance(value, str) and _FORMULA.match(value) and not _SIGNED_NUMBER.fullmatch(value):
        return f"'{value}"
    return value
