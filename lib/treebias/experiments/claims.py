"""The rows of `claims.csv`."""

import math
from typing import Any


def not_run(paper: str, section: str, claim: str, published: str) -> dict[str, Any]:
    """A claim with every column, before a result fills them."""
    return {
        "paper": paper,
        "section": section,
        "claim": claim,
        "published": published,
        **dict.fromkeys(("ours", "low", "high"), math.nan),
        "verdict": "not run",
        **dict.fromkeys(("measure", "source", "scale"), ""),
        "seeds": 0,
        "note": "",
    }
