"""Ju et al.'s claims, and the verdict that our results give each."""

from typing import Any, NamedTuple

import pandas as pd

from treebias.encoding.statistics import crossings
from treebias.experiments.claims import not_run
from treebias.experiments.comparison import Comparison
from treebias.experiments.intervals import is_alike, is_lower
from treebias.experiments.published import published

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
]


def claims(comparison: Comparison, section: str) -> pd.DataFrame:
    """A row for each claim of that section. `ours`, `low` and `high` are in percent."""
    rows = [_judge(claim, comparison) for claim in _CLAIMS if claim.section == section]
    return pd.DataFrame(rows)


def _judge(claim: _Claim, comparison: Comparison) -> dict[str, Any]:
    text, figure = _as_published(claim)
    row = not_run("Ju et al.", claim.section, text, figure)
    if claim.kind not in ("beats", "alike") or {claim.arm, claim.baseline} - set(comparison.arms):
        return row
    change = comparison.change(claim.arm, claim.baseline)
    return row | {
        **{name: round(v, 1) for name, v in zip(("ours", "low", "high"), change, strict=True)},
        "verdict": is_alike(change, ALIKE_PERCENT) if claim.kind == "alike" else is_lower(change),
        "measure": "change in test perplexity, %",
        "source": comparison.source,
        "scale": comparison.grid.scale.title,
        "seeds": len(comparison.seeds),
        "note": _caveat(comparison) if "arc" in (claim.arm, claim.baseline) else "",
    }


def _caveat(comparison: Comparison) -> str:
    if crossings(comparison.grid.structure("arc").splits["train"]).any():
        return ""
    return "No arcs cross in this treebank, and the paper puts arc's lead down to crossings."


def _as_published(claim: _Claim) -> tuple[str, str]:
    """The claim in words, and what the paper shows for it."""
    _, arm, baseline, kind = claim
    if kind == "alike":
        return f"{arm} and {baseline} are alike in perplexity", "no figure given"
    if kind == "crossings":
        return f"crossing arcs explain {arm}'s lead over {baseline}", "suggested, not tested"
    if kind == "tasks":
        table = published("ju_table1")
        wins = (table.loc[arm] > table.loc[baseline]).sum()
        figure = f"on {wins} of {table.shape[1]} tasks"
        return f"{arm} beats {baseline} in Table 1", figure
    ends = published("ju_figure4").perplexity
    first, second = (ends.get(name, ends["dependency"]) for name in (arm, baseline))
    return f"{arm} beats {baseline} in perplexity", f"about {first:g} vs {second:g}"
