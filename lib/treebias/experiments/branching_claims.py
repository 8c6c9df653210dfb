"""Li et al.'s claims, and the verdict that our results give each. Gaps are in points of F1."""

from typing import Any

import numpy as np
import pandas as pd

from treebias.branching.parsers import PARSERS
from treebias.branching.scoring import Scoring
from treebias.experiments.claims import not_run
from treebias.experiments.intervals import Interval, Verdict, has_sign, is_alike, t_interval
from treebias.experiments.language_models import MODELS
from treebias.experiments.languages import ENGLISH, FEATURES
from treebias.experiments.published import published
from treebias.experiments.study import Study

ALIKE_POINTS = 1.0

Claim = dict[str, Any]

_SIGNS = {1: "leans right", -1: "leans left", 0: "has no bias"}
_SAMPLE = "On a sample of short sentences."


def method_claims(study: Study, scoring: Scoring, punctuation: bool) -> pd.DataFrame:
    """The sign of each row of Table 1."""
    rows = []
    for row in published("li_table1").itertuples():
        sign = int(np.sign(row.gap))
        text = f"{MODELS[row.model]} with {PARSERS[row.method].name} {_SIGNS[sign]}"
        claim = not_run("Li et al.", "3.2", text, f"{row.gap:+.2f}")
        claim["note"] = _SAMPLE if (row.model, row.method) == ("bert", "mart") else ""
        rows.append(_over_seeds(claim, study, row.model, row.method, sign, scoring, punctuation))
    return pd.DataFrame(rows)


def model_claims(study: Study, scoring: Scoring, punctuation: bool) -> pd.DataFrame:
    rows, gaps = [], published("li_table4").gap
    for model, sign in {"bert": 0, "gpt2": -1, "lstm": 1}.items():
        text = f"{MODELS[model]} itself {_SIGNS[sign]}"
        claim = not_run("Li et al.", "3.3", text, f"{gaps[model]:+.2f}")
        rows.append(_over_seeds(claim, study, model, "hidden-dist", sign, scoring, punctuation))
    return pd.DataFrame(rows)


def parser_claims(study: Study, title: str, draws: str, balance: Interval) -> pd.DataFrame:
    """`title` names the scoring, and `balance` is ATTNSPAN's mean depth minus RANDOM's."""
    table = published("li_table2")
    rows = [
        _by_chance(study, title, draws, f"{PARSERS[name].name} {_SIGNS[sign]}", name, sign, table)
        for name, sign in {"mart": 1, "coo": 1, "dist": 0, "attnspan": 0}.items()
    ]
    rows.append(_same_sign(study, title, draws))
    german = _by_chance(study, title, draws, "German leans left", "right", -1, table, "German")
    rows.append(german | {"note": "RIGHT-B's gap. Its sign depends on punctuation; see 3.3a."})
    claim = not_run("Li et al.", "3.3", "ATTNSPAN favours balanced trees", "suggested, not tested")
    claim["note"] = "Brackets around the average word, against RANDOM."
    rows.append(_live(claim, study, balance, "difference in mean depth"))
    return pd.DataFrame(rows)


def feature_claims(study: Study, title: str, draws: str, shrinking: Interval) -> pd.DataFrame:
    """`shrinking` is the mean prefix distance in a sentence's second half minus its first."""
    table, rows = published("li_table3"), []
    for (weights, distance), sign in zip(FEATURES, (0, 1, 0), strict=True):
        text = f"the {weights} feature {_SIGNS[sign]}"
        rows.append(_by_chance(study, title, draws, text, f"{weights} {distance}", sign, table))
    text = "prefix-attention distances shrink with position"
    claim = not_run("Li et al.", "3.3", text, "suggested, not tested")
    claim["note"] = "Hellinger distance in a sentence's second half against its first."
    rows.append(_live(claim, study, shrinking, "difference in mean distance"))
    return pd.DataFrame(rows)


def _verdict(gap: Interval, sign: int) -> Verdict:
    return has_sign(gap, sign) if sign else is_alike(gap, ALIKE_POINTS)


def _judged(claim: Claim, study: Study, gap: Interval, sign: int, **columns: Any) -> Claim:
    ours = {name: round(v, 2) + 0.0 for name, v in zip(("ours", "low", "high"), gap, strict=True)}
    return claim | ours | {"verdict": _verdict(gap, sign), "scale": study.scale.title} | columns


def _over_seeds(
    claim: Claim,
    study: Study,
    model: str,
    method: str,
    sign: int,
    scoring: Scoring,
    punctuation: bool,
) -> Claim:
    rows = study.table("extraction", condition=model, method=method, **vars(scoring))
    if rows.empty:
        return claim
    basis = {"source": study.source("extraction"), "seeds": len(rows)}
    measure = f"gap; {scoring.title(punctuation)}"
    return _judged(claim, study, t_interval(rows.gap), sign, measure=measure, **basis)


def _live(claim: Claim, study: Study, difference: Interval, measure: str) -> Claim:
    basis = {"source": "fresh", "seeds": study.scale.random_seeds}
    return _judged(claim, study, difference, -1, measure=measure, **basis)


def _gaps(study: Study, name: str, draws: str) -> dict[str, Interval]:
    rows = study.table("chance", name=name, draws=draws)
    return {row.condition: Interval(row.gap, row.low, row.high) for row in rows.itertuples()}


def _basis(study: Study, title: str) -> dict[str, Any]:
    seeds = study.scale.random_seeds
    return {"measure": f"gap; {title}", "source": study.source("chance"), "seeds": seeds}


def _by_chance(
    study: Study,
    title: str,
    draws: str,
    text: str,
    name: str,
    sign: int,
    table: pd.DataFrame,
    language: str = ENGLISH,
) -> Claim:
    figure = table[table.language == language].gap[name.split()[0]]
    claim, gaps = not_run("Li et al.", "3.3", text, f"{figure:+.2f}"), _gaps(study, name, draws)
    gap = gaps.get(language, gaps.get(f"{language}, derived"))
    return _judged(claim, study, gap, sign, **_basis(study, title)) if gap else claim


def _same_sign(study: Study, title: str, draws: str) -> Claim:
    """Judged by the language that comes closest to breaking it."""
    text = "MART's gap has RIGHT-B's sign in every language"
    claim = not_run("Li et al.", "3.3", text, "in all three")
    mart, right = _gaps(study, "mart", draws), _gaps(study, "right", draws)
    signs = {language: 1 if gap.mean > 0 else -1 for language, gap in right.items()}

    def margin(language: str) -> tuple[bool, float]:
        ends = [signs[language] * end for gaps in (mart, right) for end in gaps[language][1:]]
        return _verdict(mart[language], signs[language]) != "reversed", min(ends)

    closest = min(mart, key=margin)
    claim["note"] = f"MART's gap in the closest case: {closest}."
    judged = _judged(claim, study, mart[closest], signs[closest], **_basis(study, title))
    is_signed = _verdict(right[closest], signs[closest]) == "holds"
    return judged if is_signed else judged | {"verdict": "undecided"}
