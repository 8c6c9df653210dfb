"""Ju et al.'s claims, and the verdict that our results give each."""

from typing import Any, NamedTuple

import pandas as pd

from treebias.pretraining.comparison import Comparison
from treebias.pretraining.table_1 import ACCURACIES, HEADINGS, Table1, as_published
from treebias.study.claims import caveat, figures, has_sign, is_alike, is_lower, not_run, t_interval
from treebias.study.published import published
from treebias.study.results import sources_of

ALIKE_PERCENT = 2.0


class _Claim(NamedTuple):
    section: str
    arm: str
    baseline: str
    kind: str = "beats"


_CLAIMS = [
    _Claim("4.1", "constituency", "random"),
    _Claim("4.1", "arc", "random"),
    _Claim("4.1", "depth", "random"),
    _Claim("4.1", "arc", "constituency"),
    _Claim("4.1", "depth", "constituency"),
    _Claim("4.1", "arc", "depth", "alike"),
    _Claim("4.1", "arc", "constituency", "crossings"),
    _Claim("4.1", "constituency", "random", "tasks"),
    _Claim("4.1", "arc", "random", "tasks"),
    _Claim("4.1", "depth", "random", "tasks"),
    _Claim("4.2", "nested", "random"),
    _Claim("4.2", "constituency", "nested"),
    _Claim("4.2", "nested", "random", "tasks"),
    _Claim("4.2", "constituency", "nested", "tasks"),
]


def claims(comparison: Comparison, section: str, table: Table1 | None = None) -> pd.DataFrame:
    """A row for each claim of that section. `measure` gives the unit of its numbers."""
    rows = [_judge(claim, comparison, table) for claim in _CLAIMS if claim.section == section]
    return pd.DataFrame(rows)


def _judge(claim: _Claim, comparison: Comparison, table: Table1 | None) -> dict[str, Any]:
    text, figure = _as_published(claim, table.accuracies if table else [])
    row = not_run("Ju et al.", claim.section, text, figure)
    if claim.kind == "crossings":
        return row | {
            "note": "pretraining/5_open_questions makes arcs cross, to see if that helps."
        }
    if {claim.arm, claim.baseline} - set(comparison.arms):
        return row
    if claim.kind == "tasks":
        return row | (_on_tasks(claim, table) if table else {})
    change = comparison.change(claim.arm, claim.baseline)
    return row | {
        **figures(change, 1),
        "verdict": is_alike(change, ALIKE_PERCENT) if claim.kind == "alike" else is_lower(change),
        "measure": "change in test perplexity, %",
        "source": comparison.source,
        "scale": comparison.grid.scale.title,
        "seeds": len(comparison.seeds),
        "note": caveat(comparison.grid, [claim.arm, claim.baseline]),
    }


def _on_tasks(claim: _Claim, table: Table1) -> dict[str, Any]:
    means = table.mean_accuracy()
    if means.empty:
        return {}
    change = t_interval(means[claim.arm] - means[claim.baseline])
    columns = table.accuracies
    return {
        **figures(change, 2),
        "verdict": has_sign(change, 1),
        "measure": "change in mean accuracy, points",
        "source": sources_of(table.scores[table.scores.column.isin(columns)]),
        "scale": table.board.scale.title,
        "seeds": len(means),
        "note": f"Both figures average these columns: {', '.join(HEADINGS[c] for c in columns)}.",
    }


def _as_published(claim: _Claim, averaged: list[str]) -> tuple[str, str]:
    """The claim in words, and what the paper shows for it."""
    _, arm, baseline, kind = claim
    if kind == "alike":
        return f"{arm} and {baseline} are alike in perplexity", "no figure given"
    if kind == "crossings":
        return f"crossing arcs explain {arm}'s lead over {baseline}", "suggested, not tested"
    if kind == "tasks":
        gains = as_published().loc[arm] - as_published().loc[baseline]
        mean = gains[averaged or list(ACCURACIES)].mean()
        figure = f"{mean:+.2f}; higher in {(gains > 0).sum()} of {len(gains)} columns"
        return f"{arm} beats {baseline} in Table 1", figure
    ends = published("ju_figure4").perplexity
    first, second = (ends.get(name, ends["dependency"]) for name in (arm, baseline))
    return f"{arm} beats {baseline} in perplexity", f"about {first:g} vs {second:g}"
