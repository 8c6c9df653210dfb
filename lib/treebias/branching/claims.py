"""Li et al.'s claims, and the verdict that our results give each. Gaps are in points of F1."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from treebias.branching.chance_jobs import FEATURES
from treebias.branching.gold import Gold
from treebias.branching.grid import MODELS
from treebias.branching.languages import ENGLISH
from treebias.branching.parsers import PARSERS
from treebias.branching.scoring import Scoring, expected_gap
from treebias.study.claims import Interval, has_sign, is_alike, not_run, t_interval
from treebias.study.published import published
from treebias.study.study import Study

ALIKE_POINTS = 1.0

Claim = dict[str, Any]

_SIGNS = {1: "leans right", -1: "leans left", 0: "has no bias"}
_SAMPLE = "On a sample of short sentences."
_TURNED = "RIGHT-B's gap is negative on these trees, so a lean to the right gives a gap below zero."


@dataclass(frozen=True)
class Judge:
    """Gives the claims of each section their verdicts, from a study of these `gold` trees."""

    study: Study
    gold: Gold
    scoring: Scoring
    keep_punctuation: bool
    draws: str = "independent"

    def methods(self) -> pd.DataFrame:
        """The sign of each row of Table 1."""
        rows = []
        for row in published("li_table1").itertuples():
            sign = int(np.sign(row.gap))
            text = f"{MODELS[row.model]} with {PARSERS[row.method].name} {_SIGNS[sign]}"
            claim = not_run("Li et al.", "3.2", text, f"{row.gap:+.2f}")
            claim["note"] = _SAMPLE if (row.model, row.method) == ("bert", "mart") else ""
            rows.append(self._over_seeds(claim, row.model, row.method, sign))
        return pd.DataFrame(rows)

    def models(self) -> pd.DataFrame:
        rows, gaps = [], published("li_table4").gap
        for model, sign in {"bert": 0, "gpt2": -1, "lstm": 1}.items():
            claim = _claim(f"{MODELS[model]} itself {_SIGNS[sign]}", f"{gaps[model]:+.2f}")
            rows.append(self._over_seeds(claim, model, "hidden-dist", sign))
        return pd.DataFrame(rows)

    def parsers(self, balance: Interval) -> pd.DataFrame:
        """`balance` is ATTNSPAN's mean depth minus RANDOM's."""
        rows = [
            self._in_english(PARSERS[name].name, name, sign, "li_table2")
            for name, sign in {"mart": 1, "coo": 1, "dist": 0, "attnspan": 0}.items()
        ]
        claim = _claim("ATTNSPAN favours balanced trees", "suggested, not tested")
        claim["note"] = "Brackets around the average word, against RANDOM."
        balanced = self._live(claim, balance, "difference in mean depth")
        return pd.DataFrame([*rows, self._same_sign(), self._german(), balanced])

    def features(self, shrinking: Interval) -> pd.DataFrame:
        """`shrinking` is the mean prefix distance in a sentence's second half minus its first."""
        rows = [
            self._in_english(f"the {weights} feature", f"{weights} {distance}", sign, "li_table3")
            for (weights, distance), sign in zip(FEATURES, (0, 1, 0), strict=True)
        ]
        claim = _claim("prefix-attention distances shrink with position", "suggested, not tested")
        claim["note"] = "Hellinger distance in a sentence's second half against its first."
        return pd.DataFrame([*rows, self._live(claim, shrinking, "difference in mean distance")])

    def _over_seeds(self, claim: Claim, model: str, method: str, sign: int) -> Claim:
        rows = self.study.table("extraction", condition=model, method=method, **vars(self.scoring))
        if rows.empty:
            return claim
        judged = self._leaning(claim, t_interval(rows.gap), sign, "extraction")
        return judged | {"seeds": len(rows)}

    def _in_english(self, subject: str, name: str, sign: int, table: str) -> Claim:
        figure = published(table).query("language == 'English'").gap[name.split()[0]]
        claim, gaps = _claim(f"{subject} {_SIGNS[sign]}", f"{figure:+.2f}"), self._gaps(name)
        return self._leaning(claim, gaps[ENGLISH], sign, "chance") if gaps else claim

    def _german(self) -> Claim:
        figure = published("li_table2").query("language == 'German'").gap["right"]
        claim, gaps = _claim("German leans left", f"{figure:+.2f}"), self._gaps("right")
        claim["note"] = "RIGHT-B's gap. Its sign can depend on punctuation; see 3.3a."
        gap = gaps.get("German") or gaps.get("German (derived)") or gaps.get("German, derived")
        return self._judged(claim, gap, -1, "chance") if gap else claim

    def _same_sign(self) -> Claim:
        """Judged by the language that comes closest to breaking it."""
        claim = _claim("MART's gap has RIGHT-B's sign in every language", "in all three")
        mart, right = self._gaps("mart"), self._gaps("right")
        if len(mart) < 2:
            return claim
        signs = {language: 1 if gap.mean > 0 else -1 for language, gap in right.items()}

        def margin(language: str) -> tuple[bool, float]:
            ends = [signs[language] * end for gaps in (mart, right) for end in gaps[language][1:]]
            return has_sign(mart[language], signs[language]) != "reversed", min(ends)

        closest = min(mart, key=margin)
        claim["note"] = f"MART's gap in the closest case: {closest}."
        judged = self._judged(claim, mart[closest], signs[closest], "chance")
        is_signed = has_sign(right[closest], signs[closest]) == "holds"
        return judged if is_signed else judged | {"verdict": "undecided"}

    def _live(self, claim: Claim, difference: Interval, measure: str) -> Claim:
        judged = self._judged(claim, difference, -1, "chance")
        return judged | {"source": "fresh", "measure": measure}

    def _leaning(self, claim: Claim, gap: Interval, sign: int, table: str) -> Claim:
        """To lean right is to have a gap on RIGHT-B's side of zero."""
        if sign and expected_gap("right", self.gold, self.scoring).gap < 0:
            claim, sign = claim | {"note": f"{claim['note']} {_TURNED}".strip()}, -sign
        return self._judged(claim, gap, sign, table)

    def _judged(self, claim: Claim, gap: Interval, sign: int, table: str) -> Claim:
        ours, low, high = (round(value, 2) + 0.0 for value in gap)
        return claim | {
            "ours": ours,
            "low": low,
            "high": high,
            "verdict": has_sign(gap, sign) if sign else is_alike(gap, ALIKE_POINTS),
            "measure": f"gap; {self.scoring.title(self.keep_punctuation)}",
            "source": self.study.source(table),
            "scale": self.study.title,
            "seeds": self.study.scale.random_seeds,
        }

    def _gaps(self, name: str) -> dict[str, Interval]:
        rows = self.study.table("chance", name=name, draws=self.draws)
        return {row.condition: Interval(row.gap, row.low, row.high) for row in rows.itertuples()}


def _claim(text: str, figure: str) -> Claim:
    return not_run("Li et al.", "3.3", text, figure)
