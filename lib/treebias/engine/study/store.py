"""Stored results: a CSV file of tidy rows for each table, and `jobs.json` for their provenance.

Results are found by job key alone, so other settings' numbers can never be returned.
"""

import csv
import json
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

from treebias.core.errors import FormatError, InputError
from treebias.engine.jobs.changes import changing, settle
from treebias.engine.jobs.files import as_json, digest, file_digest, read_json
from treebias.engine.jobs.job import Record, Row
from treebias.engine.jobs.paths import project_dir
from treebias.engine.lines import read_lines
from treebias.engine.study.csv_files import as_csv, unguarded
from treebias.engine.study.scale import Scale
from treebias.engine.values import joined

FORMAT = 1
_INDEX = "jobs.json"
_ORDER = ("changes", "condition", "seed", "task")  # the labels by which rows are sorted

_NumberedRows = list[tuple[int, Row]]  # as text, each after its line number


class Store:
    """This is a folder of results, such as `data/results/<scale>` or a run's `results`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def of_scale(cls, name: str) -> "Store":
        return cls(project_dir() / "data" / "results" / name)

    @cached_property
    def records(self) -> dict[str, Record]:
        """Give every record by key. Rows that differ from what their job wrote are refused."""
        settle(self.folder)
        with suppress(InputError, FileNotFoundError):
            if records := self._read():
                return records
        settle(self.folder)  # another process may have begun a merge while we were reading
        return self._read()

    def merge(self, records: Mapping[str, Record], overwrite: bool = False) -> int:
        """Add all these records or none, and count them. Only `overwrite` replaces a stored one."""
        with changing(self.folder) as change:
            stored = self._read()
            new = {
                key: record
                for key, record in records.items()
                if _should_enter(record, stored.get(key), overwrite)
            }
            if new:
                for name, text in files_of_store(stored, new).items():
                    self._refuse_additions(name, stored)
                    change.write(name, text)
        vars(self).pop("records", None)  # so that they are read again
        return len(new)

    def _read(self) -> dict[str, Record]:
        path = self.folder / _INDEX
        if not path.exists():
            return {}
        try:
            jobs = read_json(path, FORMAT)["jobs"]
            tables = {name: _read_table(file) for name, file in self._table_files(jobs).items()}
            return {key: self._record(key, entry, tables) for key, entry in jobs.items()}
        except (KeyError, TypeError, AttributeError) as error:
            detail = f"an entry lacks {error}; restore this file"
            raise FormatError(str(path), 1, "damaged", detail) from None

    def _refuse_additions(self, name: str, stored: Mapping[str, Record]) -> None:
        """Refuse a table with cells that no stored job wrote, since a merge would lose them."""
        path = self.folder / name
        if path.suffix != ".csv" or not path.exists():
            return
        for key, numbered in _read_table(path).items():
            known = set()
            if key in stored and (rows := stored[key].tables.get(path.stem)):
                known = {"job", *stored[key].labels, *rows[0]}
            for line, row in numbered:
                if any(cell and column not in known for column, cell in row.items()):
                    detail = "no stored job wrote this row, or a part of it; move that elsewhere"
                    raise FormatError(str(path), line, "changed_rows", detail)

    def _table_files(self, jobs: dict[str, Any]) -> dict[str, Path]:
        names = {name for entry in jobs.values() for name in entry["tables"]}
        return {name: self.folder / f"{name}.csv" for name in sorted(names)}

    def _record(
        self, key: str, entry: dict[str, Any], tables: dict[str, dict[str, _NumberedRows]]
    ) -> Record:
        """Put one job's record together from its entry in the index and its rows in the tables."""
        rows_by_table = {}
        for name, description in entry["tables"].items():
            numbered = tables[name].get(key, [])
            rows = [_typed(row, description) for _, row in numbered]
            is_relabelled = any(
                row.get(label) != str(value)
                for _, row in numbered
                for label, value in entry["labels"].items()
            )
            if is_relabelled or digest(rows) != description["checksum"]:
                line = numbered[0][0] if numbered else 1
                detail = f"the rows of {key} are not those that it wrote; restore this file"
                raise FormatError(str(self.folder / f"{name}.csv"), line, "changed_rows", detail)
            rows_by_table[name] = rows
        return Record(entry["labels"], entry["identity"], entry["provenance"], rows_by_table)


def files_of_store(stored: Mapping[str, Record], new: Mapping[str, Record]) -> dict[str, str]:
    """Give the files, by name, of a store that holds both these and those records.

    An older record that the same labels gave under other code or data is marked as superseded.
    """
    places = {place(record.identity, record.labels) for record in new.values()}
    records = dict(stored)
    for key, old in stored.items():
        if place(old.identity, old.labels) in places and not is_superseded(old):
            changes = joined("superseded", old.labels.get("changes", ""))
            records[key] = replace(old, labels=old.labels | {"changes": changes})
    records |= new
    order = sorted(records, key=lambda key: (_sort_key(records[key]), key))
    tables: dict[str, list[Row]] = defaultdict(list)
    for key in order:
        for name, rows in records[key].tables.items():
            tables[name] += [{**records[key].labels, **row, "job": key} for row in rows]
    files = {f"{name}.csv": as_csv(rows) for name, rows in tables.items()}
    entries = {key: _entry(records[key]) for key in order}
    return files | {_INDEX: as_json(FORMAT, {"jobs": entries})}


def stored_at(scale: Scale) -> dict[str, Record]:
    """Give the records that a scale can read: those in its store, and in the one that it shares."""
    return records_in_store(scale.shared_store) | records_in_store(scale.name)


def records_in_store(scale: str) -> dict[str, Record]:
    """Give the records in the store of this name, which is read again only when it has changed."""
    store = Store.of_scale(scale)
    try:
        return _cached_records(store.folder, file_digest(store.folder / _INDEX))
    except FileNotFoundError:  # there is no store, or a merge is under way
        return store.records


@cache
def _cached_records(folder: Path, checksum: str) -> dict[str, Record]:
    return Store(folder).records


def place(identity: Mapping[str, Any], labels: Row) -> tuple[object, ...]:
    """Give what a job is to people, whatever its key: its kind and its labels."""
    return identity.get("kind"), *sorted(labels.items())


def is_superseded(record: Record) -> bool:
    return str(record.labels.get("changes")).startswith("superseded")


def _should_enter(record: Record, stored: Record | None, overwrite: bool) -> bool:
    """Tell whether a record should enter the store, which has `stored` under its key."""
    if stored is None or (overwrite and record != stored):
        return True
    return is_superseded(stored) and not is_superseded(record)


def _entry(record: Record) -> dict[str, Any]:
    """Describe a record for the index, with all but its rows."""
    tables: dict[str, Any] = {}
    for name, rows in record.tables.items():
        columns = list(rows[0]) if rows else []
        tables[name] = {"columns": columns, "checksum": digest(rows)}
        text_columns = [
            column for column in columns if any(_looks_like_a_number(row[column]) for row in rows)
        ]
        if text_columns:
            tables[name]["text"] = text_columns
    return {
        "labels": record.labels,
        "identity": record.identity,
        "provenance": record.provenance,
        "tables": tables,
    }


def _sort_key(record: Record) -> list[str]:
    return [str(record.labels.get(name, "")) for name in _ORDER]


def _looks_like_a_number(cell: object) -> bool:
    return isinstance(cell, str) and _value(cell) != cell


def _read_table(path: Path) -> dict[str, _NumberedRows]:
    """Read a table's rows, and group them by their job's key."""
    if not path.exists():
        raise InputError(f"{path}: this stored table is missing; restore it")
    reader = csv.DictReader(line + "\n" for _, line in read_lines(path))
    rows = defaultdict(list)
    for row in reader:
        cells = {column: unguarded(value) for column, value in row.items()}
        rows[row.get("job", "")].append((reader.line_num, cells))
    return rows


def _typed(cells: Row, description: Mapping[str, Any]) -> Row:
    """Turn a row's text back into what its job wrote, as the index describes that table."""
    text_columns = description.get("text", ())
    row: Row = {}
    for column in description["columns"]:
        text = str(cells.get(column))
        row[column] = text if column in text_columns else _value(text)
    return row


@lru_cache(maxsize=4096)  # most cells repeat an earlier one
def _value(text: str) -> int | float | str:
    """Give the number that a text spells, or else the text."""
    try:
        number = json.loads(text)
    except ValueError:
        return text
    return number if type(number) in (int, float) else text
