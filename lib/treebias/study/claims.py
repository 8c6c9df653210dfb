"""The rows of `claims.csv`."""

import math
from collections.abc import Collection
from typing import Any

from treebias.pretraining.grid import Grid
from treebias.study.intervals import Interval, has_sign
from treebias.study.study import Study

OURS = "Open questions"  # in place of a paper

_FIGURES = ("ours", "low", "high")


def not_run(paper: str, section: str, claim: str, published: str) -> dict[str, Any]:
    """A claim with every column, before a result fills them."""
    return {
        "paper": paper,
        "section": section,
        "claim": claim,
        "published": published,
        **dict.fromkeys(_FIGURES, math.nan),
        "verdict": "not run",
        **dict.fromkeys(("measure", "source", "scale"), ""),
        "seeds": 0,
        "note": "",
    }


def figures(found: Interval, decimals: int) -> dict[str, float]:
    """The columns that hold our result."""
    return {name: round(value, decimals) for name, value in zip(_FIGURES, found, strict=True)}


def of_ours(
    section: str, study: Study, table: str, claim: str, found: Interval, sign: int, measure: str
) -> dict[str, Any]:
    """A claim that neither paper makes: that what was `found` has that `sign`."""
    return not_run(OURS, section, claim, "") | {
        **figures(found, 2),
        "verdict": has_sign(found, sign),
        "measure": measure,
        "source": study.source(table),
        "scale": study.title,
        "seeds": len(study.seeds),
    }


def caveat(grid: Grid, arms: Collection[str]) -> str:
    """The note on any claim about these arms."""
    if "arc" not in arms or grid.arcs_cross:
        return ""
    return "No arcs cross in this treebank, and the paper puts arc's lead down to crossings."
