"""The tables that both papers' notebooks and the report show."""

import math
from collections.abc import Iterable
from itertools import cycle
from typing import Any

import pandas as pd

from treebias.corpora.catalogue import CATALOGUE
from treebias.study.results import Results
from treebias.study.scales import SETTINGS, Scale


def corpora() -> pd.DataFrame:
    rows = [(c.name, c.about, c.credit, c.licence) for c in CATALOGUE.values()]
    return pd.DataFrame(rows, columns=["name", "what", "made by", "licence"])


def settings(scale: Scale, names: Iterable[str] = SETTINGS) -> pd.DataFrame:
    def shown(value: Any) -> str:
        return ", ".join(value) if isinstance(value, tuple) else str(value)

    rows = [(name, shown(getattr(scale, name)), SETTINGS[name]) for name in names]
    return pd.DataFrame(rows, columns=["setting", "value", "meaning"])


def claims(table: pd.DataFrame) -> pd.DataFrame:
    """Rows of `claims.csv`, cut down for reading."""
    marks, ours, marked = _marks(table), [], []
    for row in table.itertuples():
        in_percent = row.measure.endswith("%")
        ours.append((interval_text if in_percent else points_text)(row.ours, row.low, row.high))
        marked.append(f"{row.claim} {marks[row.note]}" if row.note else row.claim)
    columns = ["claim", *["published"] * any(table.published), "ours", "verdict"]
    return table.assign(claim=marked, ours=ours)[columns]


def footnotes(claims: pd.DataFrame) -> str:
    return " ".join(f"{mark} {note}" for note, mark in _marks(claims).items())


def verdicts(claims: pd.DataFrame) -> str:
    counts = claims.verdict.value_counts()
    order = ("holds", "reversed", "undecided", "not run")
    tally = ", ".join(f"{verdict}: {counts[verdict]}" for verdict in order if verdict in counts)
    return f"Verdicts on the {len(claims)} claims. {tally[0].upper()}{tally[1:]}."


def provenance(results: Results) -> pd.DataFrame:
    """A row for each job: where its numbers come from."""
    rows = []
    for source, records in (("fresh", results.fresh), ("stored", results.stored)):
        for key, record in records.items():
            facts = record.provenance
            rows.append(
                {
                    "source": source,
                    "job": key,
                    "condition": record.labels.get("condition", ""),
                    "seed": str(record.labels.get("seed", "")),
                    "changes": record.labels.get("changes", ""),
                    "finished": facts["finished"],
                    "seconds": facts["seconds"],
                    "machine": f"{facts['processor']}, {facts['system']}",
                    "device": facts.get("device", "cpu"),
                    "versions": ", ".join(f"{k} {v}" for k, v in facts["versions"].items()),
                }
            )
    return pd.DataFrame(rows)


def interval_text(mean: float, low: float, high: float) -> str:
    if math.isnan(mean):
        return ""
    return f"{mean:+z.1f}%" + ("" if math.isnan(low) else f" ({low:+.1f} to {high:+.1f})")


def points_text(mean: float, low: float, high: float, decimals: int = 2) -> str:
    if math.isnan(mean):
        return ""
    middle, *ends = (f"{value:+z.{decimals}f}" for value in (mean, low, high))
    return middle if math.isnan(low) else f"{middle} ({' to '.join(ends)})"


def _marks(claims: pd.DataFrame) -> dict[str, str]:
    return dict(zip(filter(None, dict.fromkeys(claims.note)), cycle("*†‡§¶#")))
