"""This reads a table of text, as a spreadsheet saves it or a person types it."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from treebias.core.errors import FormatError
from treebias.engine.lines import opened, split_lines
from treebias.evaluation.rows import Line, not_empty

_SEPARATORS = "\t;,"  # spreadsheets save all three
# A workbook of Excel or LibreOffice, an old one of Excel, and a Parquet file begin like this.
_BINARY_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1\x15")


@dataclass(frozen=True)
class _Header:
    number: int  # of its line
    separator: str
    names: list[str]


def plain_name(name: str) -> str:
    """Return a column's name without the differences of case and spacing that people make."""
    return re.sub(r"[\s-]+", "_", unicodedata.normalize("NFC", name).strip().lower())


def read_csv(path: Path, column: str) -> list[Line]:
    """Read the rows of a table whose header has this column."""
    return read_table(path, [[column]])


def read_table(path: Path, choices: Sequence[Sequence[str]], advice: str = "") -> list[Line]:
    """Read the rows below the header, which is the first line with all the names of one choice.

    The names are put in lower case. Cells stay text, since one of BabyLM's is the word None.
    The `advice` ends the message about a header that is not found.
    """
    texts = _texts(path)
    if not "".join(texts).strip():
        return not_empty(path, [])
    header = _find_header(path, texts, choices, advice)
    try:
        return not_empty(path, list(_rows(path, texts, header, csv.QUOTE_MINIMAL)))
    except FormatError:
        # Between tabs, people type quotation marks as text. A spreadsheet would double them.
        if header.separator != "\t" or '""' in "".join(texts):
            raise
        return not_empty(path, list(_rows(path, texts, header, csv.QUOTE_NONE)))


def _texts(path: Path) -> list[str]:
    with opened(path) as stream:
        if stream.peek().startswith(_BINARY_STARTS):
            detail = (
                "this is a workbook or another binary file. Open it, and save the table as CSV "
                "in UTF-8."
            )
            raise FormatError(str(path), 1, "not_csv", detail)
        return [text + "\n" for _, text in split_lines(stream, path)]


def _find_header(
    path: Path, texts: list[str], choices: Sequence[Sequence[str]], advice: str
) -> _Header:
    """Find the first line that has all the names of one choice, with any of the separators."""
    # A comment or a spreadsheet's note of its separator may stand above the header.
    candidates = [
        (number, text)
        for number, text in enumerate(texts, 1)
        if text.strip() and not text.startswith(("# ", "sep="))
    ]
    for position, (number, text) in enumerate(candidates):
        for separator in _SEPARATORS:
            cells = _cells_of(text, separator)
            names = [plain_name(cell) for cell in cells]
            for choice in choices:
                if all(plain_name(name) in names for name in choice):
                    header = _Header(number, separator, [cell.lower() for cell in cells])
                    places = [names.index(plain_name(name)) for name in choice]
                    _refuse_rows_above(path, candidates[:position], header, places, advice)
                    return header

    first = candidates[0][1].strip() if candidates else ""
    simplest = min(choices, key=lambda choice: len(choice[0]))
    wanted = " and ".join(repr(name) for name in simplest)
    missing = "no column is named" if len(simplest) == 1 else "no header names the columns"
    detail = f"{missing} {wanted}. The table begins with {first[:200]!r}. {advice}"
    raise FormatError(str(path), 1, "missing_field", detail.strip())


def _refuse_rows_above(
    path: Path, above: list[tuple[int, str]], header: _Header, places: list[int], advice: str
) -> None:
    """Refuse a row above the header that fills these `places`. A title may stand there."""
    for number, text in above:
        filled = {place for place, cell in enumerate(_cells_of(text, header.separator)) if cell}
        if len(filled) > 1 and filled.issuperset(places):
            wanted = " and ".join(repr(header.names[place]) for place in places)
            detail = (
                f"this row stands above line {header.number}, which looks like the header, since "
                f"it has {wanted}. Move the header above all rows, and keep a title to one cell. "
                f"If this row is the header, it lacks those names. {advice}"
            )
            raise FormatError(str(path), number, "not_csv", detail.strip())


def _cells_of(text: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # a cell of this length is no name
        return []
    return [cell.strip() for cell in cells]


def _rows(path: Path, texts: list[str], header: _Header, quoting: int) -> Iterator[Line]:
    """Yield each row below the header that is not empty."""
    names = header.names
    for name in names:
        if name and names.count(name) > 1:
            detail = f"two columns are named {name!r}. Rename or remove one of them."
            raise FormatError(str(path), header.number, "not_csv", detail)

    reader = csv.reader(
        texts[header.number :],
        delimiter=header.separator,
        quoting=quoting,  # type: ignore[arg-type]
        skipinitialspace=True,
        strict=True,
    )
    number = header.number + 1  # of the line on which the next row begins
    try:
        for row in reader:
            last = header.number + reader.line_num
            cells = [cell.strip() for cell in row]
            if any(cells):
                if problem := _problem_with(cells, texts[number - 1 : last], header):
                    raise FormatError(str(path), number, "not_csv", problem)
                yield Line(path, number, dict(zip(names, cells, strict=False)))
            number = last + 1
    except csv.Error as error:
        raise FormatError(str(path), number, "not_csv", _stray_quote(str(error))) from None


def _problem_with(cells: list[str], texts: list[str], header: _Header) -> str:
    """Say what is wrong with a row that was read from these lines of text, if anything is."""
    width, separator = len(header.names), header.separator
    fits = len(cells) >= width and not any(cells[width:])
    if len(texts) > 1:
        # A cell may hold a line break. But if each line could be a row, a stray mark joined them.
        are_rows = all(text.count(separator) >= width - 1 for text in texts if text.strip())
        broken_cells = sum("\n" in cell for cell in cells)
        if not fits or (are_rows and broken_cells <= 1):
            return _stray_quote(f"it joins {len(texts)} lines into one row")
    if fits:
        return ""
    problem = f"the header has {width} columns, but this row has {len(cells)}"
    if len(cells) > width and separator != "\t":
        return f"{problem}. Put quotation marks around any cell that has a {separator!r} in it."
    if len(cells) < width and texts[0].count(separator) >= width - 1 and '"' in texts[0]:
        return f"{problem}. Check its quotation marks, which may have joined some cells."
    return f"{problem}. Give it one cell for each column."


def _stray_quote(effect: str) -> str:
    return (
        f"a quotation mark opens a cell in this row, and does not close it rightly ({effect}). "
        'Enclose the cell in quotation marks and double those in it, as in """Go,"" he said."'
    )
