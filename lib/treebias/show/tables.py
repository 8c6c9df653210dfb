"""A table as HTML, plain text and LaTeX. In each, a user's text stays text."""

import math
import re
from html import escape
from itertools import cycle
from typing import Any

import pandas as pd
from pandas.api.types import is_float_dtype, is_integer_dtype, is_numeric_dtype, is_scalar

from treebias.engine.study.claims import CORRECTED, OPEN

PLAIN_TEXT = "tex2jax_ignore mathjax_ignore"  # keeps Jupyter from setting $x$ as mathematics

_SHUT = "A verdict in brackets is no finding: its gate is shut."
_CORRECTED = "° This interval is corrected for multiple comparisons."
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[*`"}  # else part of the last row's end, or a ligature
    | {chr(code): " " for code in (*range(32), 127)}
    | {
        "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
        "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}",
        # Our own signs that pdfLaTeX does not know.
        "′": "$'$", "−": "$-$", "λ": r"$\lambda$", "✓": r"$\surd$",
    }
)  # fmt: skip
# A table that is wider than its column shrinks to fit, where graphicx is loaded.
_FITTED = r"""\begingroup\small\setlength{\tabcolsep}{4pt}\sbox0{%
TABLE}%
\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi
\usebox0\endgroup
"""
# pdfLaTeX has no font for these, so it shows their numbers, and XeLaTeX and LuaLaTeX the text.
_BEYOND_LATIN = re.compile(
    "[^\x00-\x7f\xc0-\xcf\xd1-\xdd\xdf-\xef\xf1-\xfd\xff±†‡§¶\u2018\u2019“”…\u2013\u2014]+"
)


def flattened(table: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """Give any table one row of headings, no index, and one plain value in each cell."""
    table = pd.DataFrame(table)
    headings = [
        " ".join(map(str, name)).strip() if isinstance(name, tuple) else name
        for name in table.columns
    ]
    table = table.set_axis(headings, axis=1)
    levels = [level for level in range(table.index.nlevels) if not _is_also_a_column(table, level)]
    if levels and (any(table.index.names) or not is_integer_dtype(table.index)):
        table = table.reset_index(levels, allow_duplicates=True)
    return table.reset_index(drop=True).map(lambda cell: cell if is_scalar(cell) else str(cell))


def as_html(table: pd.DataFrame) -> str:
    aligns = ["right" if is_numeric_dtype(kind) else "left" for kind in table.dtypes]

    def row(tag: str, cells: Any) -> str:
        pairs = zip(aligns, cells, strict=True)
        shown = (f'<{tag} style="text-align:{a}">{escape(str(c))}</{tag}>' for a, c in pairs)
        return f"<tr>{''.join(shown)}</tr>"

    body = "\n".join(row("td", cells) for cells in _as_text(table).itertuples(index=False))
    head = row("th", table.columns)
    return (
        f'<table class="{PLAIN_TEXT}">\n<thead>{head}</thead>\n<tbody>\n{body}\n</tbody>\n</table>'
    )


def as_plain(table: pd.DataFrame) -> str:
    return str(_as_text(table).to_string(index=False))


def as_latex(table: pd.DataFrame) -> str:
    aligns = "".join("r" if is_numeric_dtype(kind) else "l" for kind in table.dtypes)
    style = _as_text(table).style.hide().format(_as_latex).format_index(_as_latex, axis=1)
    return _FITTED.replace("TABLE", str(style.to_latex(column_format=aligns, hrules=True)).rstrip())


def interval_text(mean: float, low: float, high: float, unit: str = "", decimals: int = 2) -> str:
    """Such as `+1.50 (-0.20 to +3.20)`. A single seed has no ends."""
    if math.isnan(mean):
        return ""
    middle, *ends = (f"{value:+z.{decimals}f}" for value in (mean, low, high))
    return middle + unit + ("" if math.isnan(low) else f" ({' to '.join(ends)})")


def for_reading(claims: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Rows of `claims.csv` cut down to what a page shows, and their notes as footnotes.

    A verdict behind a shut gate stands in brackets, and its row ends with the reason.
    """
    marks = dict(zip(filter(None, claims.note.unique()), cycle("*†‡§¶#")))
    rows = []
    for row in claims.itertuples():
        style = ("%", 1) if row.measure.endswith("%") else ("", 2)
        ours = interval_text(row.ours, row.low, row.high, *style)
        if row.interval == CORRECTED:
            ours += "°"
        text = f"{row.claim} {marks.get(row.note, '')}".strip()
        shut = "" if row.gate in (OPEN, "not run") else row.gate
        rows.append((text, f"({row.verdict})" if shut else row.verdict, ours, row.published, shut))
    # The verdict comes second, so that a phone shows it without scrolling.
    table = pd.DataFrame(rows, columns=["claim", "verdict", "ours", "published", "gate"])
    notes = [_SHUT] * any(table.gate) + [f"{mark} {note}" for note, mark in marks.items()]
    if CORRECTED in set(claims.interval):
        notes.append(_CORRECTED)
    unused = [name for name in ("published", "gate") if not any(table[name])]
    return table.drop(columns=unused), " ".join(notes)


def _is_also_a_column(table: pd.DataFrame, level: int) -> bool:
    """After `set_index(…, drop=False)`, a column holds what this level of the index does."""
    index = table.index.get_level_values(level)
    return any(name == index.name and [*cells] == [*index] for name, cells in table.items())


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Each column of floats with as many decimals as its longest entry needs; gaps stay empty."""
    columns = []
    for _, column in table.items():
        decimals = 0
        if is_float_dtype(column):
            known = column.dropna()
            decimals = next((d for d in range(1, 6) if (known.round(d) == known).all()), 6)
        columns.append([_cell_text(value, decimals) for value in column])
    return pd.DataFrame(zip(*columns, strict=True), columns=table.columns)


def _cell_text(value: Any, decimals: int) -> str:
    if pd.isna(value):
        return ""
    return _number(value, decimals) if decimals else str(value)


def _number(value: float, decimals: int) -> str:
    return f"{value:.1e}" if 0 < abs(value) < 1e-5 else f"{value + 0.0:.{decimals}f}"


def _as_latex(value: object) -> str:
    def either(found: re.Match[str]) -> str:
        numbers = "".join(f"[U+{ord(sign):04X}]" for sign in found[0])
        return rf"{{\ifdefined\Umathcode {found[0]}\else {numbers}\fi}}"

    return _BEYOND_LATIN.sub(either, re.sub("-(?=-)", "-{}", str(value).translate(_LATEX)))
