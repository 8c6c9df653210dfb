"""These functions write a table as HTML, plain text or LaTeX, and escape a user's text."""

import math
import re
from collections.abc import Iterable
from html import escape
from itertools import cycle
from typing import Any

import pandas as pd
from pandas.api.types import is_float_dtype, is_integer_dtype, is_numeric_dtype, is_scalar

from treebias.engine.study.claims import CORRECTED, OPEN

PLAIN_TEXT = "tex2jax_ignore mathjax_ignore"  # keeps Jupyter from setting $x$ as mathematics

_WHY_UNTESTED = "untested because"
_UNTESTED_FOOTNOTE = (
    "A verdict in parentheses does not count as a finding. "
    "The last column says why the experiment could not test such a claim."
)
_CORRECTED_FOOTNOTE = "° This interval is corrected for multiple comparisons."
_LATEX_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[*`"}  # or these would join the sign before them
    | {chr(code): " " for code in (*range(32), 127)}
    | {
        "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
        "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}",
        # Our own signs that pdfLaTeX does not know.
        "′": "$'$", "−": "$-$", "λ": r"$\lambda$", "✓": r"$\surd$",
    }
)  # fmt: skip
# A table that is wider than its column shrinks to fit, where graphicx is loaded.
_SHRINK_TO_FIT = r"""\begingroup\small\setlength{\tabcolsep}{4pt}\sbox0{%
TABLE}%
\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi
\usebox0\endgroup
"""
# pdfLaTeX has no font for these letters.
_BEYOND_LATIN = re.compile(
    "[^\x00-\x7f\xc0-\xcf\xd1-\xdd\xdf-\xef\xf1-\xfd\xff±†‡§¶\u2018\u2019“”…\u2013\u2014]+"
)


def flattened(table: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """Give any table one row of headings, no index, and one plain value in each cell."""
    table = pd.DataFrame(table)
    table = table.set_axis([_one_heading(name) for name in table.columns], axis=1)
    is_row_number = is_integer_dtype(table.index) and not any(table.index.names)
    levels = [level for level in range(table.index.nlevels) if not _is_also_a_column(table, level)]
    if levels and not is_row_number:
        table = table.reset_index(levels, allow_duplicates=True)
    return table.reset_index(drop=True).map(lambda cell: cell if is_scalar(cell) else str(cell))


def _one_heading(name: Any) -> Any:
    """Join the levels of a heading such as ("f1", "max"), which `groupby` and `agg` make."""
    if isinstance(name, tuple):
        return " ".join(map(str, name)).strip()
    return name


def _is_also_a_column(table: pd.DataFrame, level: int) -> bool:
    """Tell whether a column repeats this level of the index, as after `set_index(drop=False)`."""
    index = table.index.get_level_values(level)
    return any(name == index.name and list(cells) == list(index) for name, cells in table.items())


def as_html(table: pd.DataFrame) -> str:
    alignments = ["right" if is_numeric_dtype(kind) else "left" for kind in table.dtypes]

    def row(tag: str, cells: Iterable[object]) -> str:
        html = "".join(
            f'<{tag} style="text-align:{alignment}">{escape(str(cell))}</{tag}>'
            for alignment, cell in zip(alignments, cells, strict=True)
        )
        return f"<tr>{html}</tr>"

    head = row("th", table.columns)
    body = "\n".join(row("td", cells) for cells in _as_text(table).itertuples(index=False))
    return (
        f'<table class="{PLAIN_TEXT}">\n<thead>{head}</thead>\n<tbody>\n{body}\n</tbody>\n</table>'
    )


def as_plain(table: pd.DataFrame) -> str:
    return str(_as_text(table).to_string(index=False))


def as_latex(table: pd.DataFrame, note: str = "") -> str:
    """Write a table for `\\input`, with a `note` in small print below it."""
    alignments = "".join("r" if is_numeric_dtype(kind) else "l" for kind in table.dtypes)
    style = _as_text(table).style.hide().format(_escape_latex).format_index(_escape_latex, axis=1)
    tabular = str(style.to_latex(column_format=alignments, hrules=True))
    latex = _SHRINK_TO_FIT.replace("TABLE", tabular.rstrip())
    if note:
        latex += rf"\par\smallskip{{\footnotesize\raggedright {_escape_latex(note)}\par}}" + "\n"
    return latex


def _escape_latex(value: object) -> str:
    text = str(value).translate(_LATEX_ESCAPES)
    text = re.sub("-(?=-)", "-{}", text)  # or two hyphens would become a dash
    return _BEYOND_LATIN.sub(_letters_or_their_numbers, text)


def _letters_or_their_numbers(match: re.Match[str]) -> str:
    """Write LaTeX that shows the letters in XeLaTeX and LuaLaTeX, and their numbers in pdfLaTeX."""
    letters = match[0]
    numbers = "".join(f"[U+{ord(letter):04X}]" for letter in letters)
    return rf"{{\ifdefined\Umathcode {letters}\else {numbers}\fi}}"


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Turn every cell into text, with the same number of decimals down each column."""
    columns = []
    for _, column in table.items():
        decimals = _decimals_needed(column.dropna()) if is_float_dtype(column) else 0
        columns.append([_cell_text(value, decimals) for value in column])
    return pd.DataFrame(zip(*columns, strict=True), columns=table.columns)


def _decimals_needed(numbers: pd.Series) -> int:
    """Find the fewest decimals that show all these numbers exactly, from one to at most six."""
    for decimals in range(1, 6):
        if (numbers.round(decimals) == numbers).all():
            return decimals
    return 6


def _cell_text(value: Any, decimals: int) -> str:
    if pd.isna(value):
        return ""
    if not decimals:
        return str(value)
    if 0 < abs(value) < 1e-5:
        return f"{value:.1e}"
    return f"{value + 0.0:.{decimals}f}"  # adding zero turns -0.0 into 0.0


def interval_text(mean: float, low: float, high: float, unit: str = "", decimals: int = 2) -> str:
    """Write a mean with its interval. A single seed has no interval, so its mean stands alone.

    >>> interval_text(1.5, -0.2, 3.2)
    '+1.50 (-0.20 to +3.20)'
    """
    if math.isnan(mean):
        return ""
    signed = f"+z.{decimals}f"
    if math.isnan(low):
        return f"{mean:{signed}}{unit}"
    return f"{mean:{signed}}{unit} ({low:{signed}} to {high:{signed}})"


def claims_table(claims: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Cut rows of `claims.csv` down to the table that a page shows, and give it with its footnotes.

    If the experiment could not test a claim, as when the models had not learned what it is about,
    the verdict stands in parentheses and the last column gives the reason.
    """
    notes = [note for note in claims.note.unique() if note]
    marks = dict(zip(notes, cycle("*†‡§¶#")))
    # The verdict comes second, so that a phone shows it without scrolling.
    table = pd.DataFrame(
        [_claim_row(claim, marks.get(claim.note, "")) for claim in claims.itertuples()],
        columns=["claim", "verdict", "ours", "published", _WHY_UNTESTED],
    )

    footnotes = []
    if any(table[_WHY_UNTESTED]):
        footnotes.append(_UNTESTED_FOOTNOTE)
    footnotes += [f"{mark} {note}" for note, mark in marks.items()]
    if CORRECTED in set(claims.interval):
        footnotes.append(_CORRECTED_FOOTNOTE)
    empty_columns = [name for name in ("published", _WHY_UNTESTED) if not any(table[name])]
    return table.drop(columns=empty_columns), " ".join(footnotes)


def plain_reasons(gate: str) -> str:
    """Word the reasons why a claim is untested, so that the arm `none` is not read as "no model".

    >>> plain_reasons("arc has not learned its structure; none has not learned the text")
    'arc has not learned its structure, and the model without pretraining has not learned the text'
    >>> plain_reasons("none, 9,200 steps has not learned the text")
    'the model without pretraining (9,200 steps) has not learned the text'
    """
    reasons = re.sub(r"(^|[;,] )none has", r"\1the model without pretraining has", gate)
    with_note = r"(^|[;,] )none, ([^;]+?) has"
    reasons = re.sub(with_note, r"\1the model without pretraining (\2) has", reasons)
    return reasons.replace("; ", ", and ")


def _claim_row(claim: Any, footnote_mark: str) -> tuple[str, ...]:
    if claim.measure.endswith("%"):
        ours = interval_text(claim.ours, claim.low, claim.high, unit="%", decimals=1)
    else:
        ours = interval_text(claim.ours, claim.low, claim.high)
    if claim.interval == CORRECTED:
        ours += "°"
    why_untested = "" if claim.gate in (OPEN, "not run") else plain_reasons(claim.gate)
    verdict = f"({claim.verdict})" if why_untested else claim.verdict
    return f"{claim.claim} {footnote_mark}".strip(), verdict, ours, claim.published, why_untested
