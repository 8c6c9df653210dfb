"""The lines of a task's files, each of which knows where it came from."""

import csv
import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from treebias.errors import FormatError
from treebias.trees.lines import read_lines

T = TypeVar("T")


@dataclass(frozen=True)
class Line:
    file: Path
    number: int
    fields: dict[str, Any]

    def fault(self, cause: str, detail: str) -> FormatError:
        return FormatError(str(self.file), self.number, cause, detail)

    def value(self, name: str) -> Any:
        if name not in self.fields:
            raise self.fault("missing_field", f"there is no {name!r}")
        return self.fields[name]

    def text(self, name: str) -> str:
        if not isinstance(text := self.value(name), str):
            raise self.fault("wrong_value", f"{name} must be text, not {text!r:.40}")
        return text

    def real(self, name: str) -> float:
        value = self.value(name)
        with suppress(TypeError, ValueError):
            if math.isfinite(number := float(value)):
                return number
        raise self.fault("wrong_value", f"{name} must be a number, not {value!r:.40}")

    def whole(self, name: str, below: float = math.inf) -> int:
        if not (number := self.real(name)).is_integer() or not 0 <= number < below:
            wanted = "a whole number" if below == math.inf else f"from 0 to {below - 1}"
            raise self.fault("wrong_value", f"{name} must be {wanted}, not {number:g}")
        return int(number)


def read_jsonl(path: Path) -> list[Line]:
    lines = []
    for number, text in read_lines(path):
        if text.strip():
            try:
                fields = json.loads(text)
            except (ValueError, RecursionError) as error:
                raise FormatError(
                    str(path), number, "not_json", getattr(error, "msg", "too deep")
                ) from None
            if not isinstance(fields, dict):
                raise FormatError(str(path), number, "not_json", "each line must hold one object")
            lines.append(Line(path, number, fields))
    return _not_empty(path, lines)


def read_csv(path: Path) -> list[Line]:
    """With the header in lower case. Cells stay text, since one context is the word None."""
    return _not_empty(path, list(_csv_lines(path)))


def evenly(items: Sequence[T], most: int | None) -> list[T]:
    """At most so many, evenly spaced from the first."""
    size = min(len(items), most or len(items))
    return [items[i * len(items) // size] for i in range(size)]


def _csv_lines(path: Path) -> Iterator[Line]:
    first = next((text for _, text in read_lines(path) if text.strip()), "")
    separator = max(",;\t", key=first.count)  # spreadsheets save all three
    reader = csv.reader(
        (text + "\n" for _, text in read_lines(path)), delimiter=separator, strict=True
    )
    try:
        rows = (row for row in reader if any(cell.strip() for cell in row))
        header = [name.strip().lower() for name in next(rows, [])]
        for row in rows:
            if len(row) != len(header):
                raise csv.Error(f"expected {len(header)} columns, found {len(row)}")
            yield Line(path, reader.line_num, dict(zip(header, map(str.strip, row), strict=True)))
    except csv.Error as error:
        raise FormatError(str(path), reader.line_num, "not_csv", str(error)) from None


def _not_empty(path: Path, lines: list[Line]) -> list[Line]:
    if not lines:
        raise FormatError(str(path), 1, "no_items", "there are no items here")
    return lines
