"""Writing out a notebook's rows, each with its settings and its source, for sweeps over runs."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from treebias.engine.jobs.job import Row, with_ancestors
from treebias.engine.jobs.origins import STORED
from treebias.engine.jobs.workspace import scale_of
from treebias.engine.study.csv_files import as_csv
from treebias.engine.study.scale import Scale
from treebias.engine.study.study import Study
from treebias.engine.values import base_names, joined

FORMAT = 1
ROWS = "rows"  # in a run's folder, with a folder for each notebook

_TAKEN_COLUMNS = ("run", "notebook", "format", "condition", "source", "job")


def rows_of(
    studies: Sequence[Study],
    claims: Iterable[Row],
    settings: Sequence[str],
    parameters: Mapping[str, Any],
    hide: Callable[[Any], Any],
) -> dict[str, str]:
    """Give a notebook's CSV files by name. Each row has the `settings` of the job that made it.

    Each also has the notebook's `parameters`. `hide` takes private paths out of both.
    """
    if not studies:
        return {}

    @cache
    def setting_cells(scale: Scale) -> Row:
        cells: Row = hide(_setting_cells(scale, settings, parameters))
        return cells

    tables: dict[str, dict[object, Row]] = {}  # each row is filed under its cells, and so kept once

    def add(table: str, row: Row, scale: Scale) -> None:
        # The row's cells come first, and win over a setting of the same name.
        tables.setdefault(table, {})[tuple(row.items())] = row | setting_cells(scale) | row

    for study in studies:
        shown = with_ancestors(job for seed in study.seeds for _, job in study.shown(seed))
        scale_of_job = {job.key: scale_of(job) or study.scale for job in shown}
        for table, rows in study.numbers().items():
            for row in rows:
                add(table, row, scale_of_job[str(row["job"])])
    for rows_by_cells in tables.values():
        _drop_stored_if_recomputed(rows_by_cells)
    for claim in claims:
        row = {name: _as_cell(value) for name, value in claim.items() if name != "jobs"}
        add("claims", row, studies[0].scale)
    return {f"{table}.csv": as_csv(list(rows.values())) for table, rows in tables.items()}


def _setting_cells(scale: Scale, settings: Sequence[str], parameters: Mapping[str, Any]) -> Row:
    values = {"scale": scale.name} | {name: scale.shown(name) for name in settings}
    taken = {*values, *_TAKEN_COLUMNS}
    for name, value in parameters.items():
        column = f"your_{name}" if name in taken else name
        values[column] = base_names(value)
    return {name: _as_cell(value) for name, value in values.items()} | {"format": FORMAT}


def _drop_stored_if_recomputed(rows: dict[object, Row]) -> None:
    """Drop the stored rows of each job that one study has read and another has computed here."""
    computed = {(row["condition"], row["job"]) for row in rows.values() if row["source"] != STORED}
    for key, row in list(rows.items()):
        if row["source"] == STORED and (row["condition"], row["job"]) in computed:
            del rows[key]


def _as_cell(value: Any) -> int | float | str:
    if isinstance(value, list | tuple):
        return joined(*value)
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return value if type(value) in (int, float) else str(value)
