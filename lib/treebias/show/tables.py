"""A table as HTML, plain text, CSV and LaTeX. In each, a user's text stays text."""

import math
import re
from html import escape
from itertools import cycle
from typing import Any

import pandas as pd

from treebias.study.claims import OPEN

PLAIN_TEXT = "tex2jax_ignore mathjax_ignore"  # keeps Jupyter from setting $x$ as mathematics

_SHUT = "A verdict in brackets is no finding: its gate is shut."
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)[=+@\t\r-]")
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


def as_html(table: pd.DataFrame) -> str:
    aligns = ["right" if pd.api.types.is_numeric_dtype(table[c]) else "left" for c in table]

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


def as_csv(table: pd.DataFrame) -> str:
    inert = table.map(_not_a_formula).rename(columns=_not_a_formula)
    return str(inert.to_csv(index=False, lineterminator="\n"))


def as_latex(table: pd.DataFrame) -> str:
    aligns = "".join("r" if pd.api.types.is_numeric_dtype(table[c]) else "l" for c in table)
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
        text = f"{row.claim} {marks.get(row.note, '')}".strip()
        shut = "" if row.gate in (OPEN, "not run") else row.gate
        rows.append((text, f"({row.verdict})" if shut else row.verdict, ours, row.published, shut))
    # The verdict comes second, so that a phone shows it without scrolling.
    table = pd.DataFrame(rows, columns=["claim", "verdict", "ours", "published", "gate"])
    notes = [_SHUT] * any(table.gate) + [f"{mark} {note}" for note, mark in marks.items()]
    unused = [name for name in ("published", "gate") if not any(table[name])]
    return table.drop(columns=unused), " ".join(notes)


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Each column of floats with as many decimals as its longest entry needs; gaps stay empty."""
    columns = {}
    for name, column in table.items():
        decimals = 0
        if pd.api.types.is_float_dtype(column):
            known = column.dropna()
            decimals = next((d for d in range(1, 6) if (known.round(d) == known).all()), 6)
        columns[name] = [
            "" if pd.isna(value) else _number(value, decimals) if decimals else str(value)
            for value in column
        ]
    return pd.DataFrame(columns)


def _number(value: float, decimals: int) -> str:
    return f"{value:.1e}" if 0 < abs(value) < 1e-5 else f"{value + 0.0:.{decimals}f}"


def _as_latex(value: object) -> str:
    def either(found: re.Match[str]) -> str:
        numbers = "".join(f"[U+{ord(sign):04X}]" for sign in found[0])
        return rf"{{\ifdefined\Umathcode {found[0]}\else {numbers}\fi}}"

    return _BEYOND_LATIN.sub(either, re.sub("-(?=-)", "-{}", str(value).translate(_LATEX)))


def _not_a_formula(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. A signed number is none."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
