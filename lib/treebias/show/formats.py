"""A table as HTML, CSV and LaTeX. In each, a user's text stays text."""

import re
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from treebias.jobs.files import write_text

PLAIN_TEXT = "tex2jax_ignore mathjax_ignore"  # keeps Jupyter from setting $x$ as mathematics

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


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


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


def write_table(table: pd.DataFrame, folder: Path, name: str) -> list[Path]:
    """Write `name.csv` and `name.tex`."""
    csv, tex = folder / f"{name}.csv", folder / f"{name}.tex"
    inert = table.map(_not_a_formula).rename(columns=_not_a_formula)
    write_text(csv, inert.to_csv(index=False, lineterminator="\n"))
    aligns = "".join("r" if pd.api.types.is_numeric_dtype(table[c]) else "l" for c in table)
    style = _as_text(table).style.hide().format(_as_latex).format_index(_as_latex, axis=1)
    write_text(tex, style.to_latex(column_format=aligns, hrules=True))
    return [csv, tex]


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Each column of floats with as many decimals as its longest entry needs; gaps stay empty."""
    columns = {}
    for name, column in table.items():
        decimals = 0
        if pd.api.types.is_float_dtype(column):
            known = column.dropna()
            decimals = next((d for d in range(1, 6) if (known.round(d) == known).all()), 6)
        columns[name] = [
            "" if pd.isna(value) else f"{value + 0.0:.{decimals}f}" if decimals else str(value)
            for value in column
        ]
    return pd.DataFrame(columns)


def _as_latex(value: object) -> str:
    return re.sub("-(?=-)", "-{}", str(value).translate(_LATEX))


def _not_a_formula(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
