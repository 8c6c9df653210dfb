"""Ju et al.'s Table 1: our scores in its columns, and its claims."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from treebias.engine.study.claims import Claim, above_zero, t_interval
from treebias.engine.study.published import published
from treebias.engine.study.study import Experiment, Study
from treebias.evaluation.glue import GLUE_TASKS
from treebias.evaluation.pairs import PAIRS, PairsSource
from treebias.evaluation.protocols import PROTOCOLS
from treebias.pretraining.arms import NO_PRETRAINING
from treebias.pretraining.comparison import PAPER, in_english
from treebias.pretraining.gates import gate
from treebias.pretraining.grid import Grid
from treebias.pretraining.task_grid import score_arms, score_model

# Our name for each column: its heading. The paper's table ends at WUG.
HEADINGS = {
    "blimp": "BLiMP",
    "supplement_filtered": "supplement",
    "glue": "GLUE",
    "ewok_filtered": "EWoK",
    "eye_tracking": "eye tracking",
    "self_paced": "self-paced",
    "entity_tracking": "entities",
    "wug_adj_nominalization": "WUG",
    "zorro": "Zorro",
    PAIRS: "your pairs",
    "blimp_filtered": "filtered BLiMP",
    "wug_past_tense": "past-tense WUG",
    "comps": "COMPS",
    **{task: task for task in GLUE_TASKS},
}
# The paper's columns that are the share of right answers, with no training on the task.
ACCURACIES = ("BLiMP", "supplement", "EWoK", "entities")
CLAIMS = {  # by section, that the first arm beats the second
    "4.1": [("constituency", "random"), ("arc", "random"), ("depth", "random")],
    "4.2": [("nested", "random"), ("constituency", "nested")],
}

_RULES = ("chance", "shortest", "trigram")  # which need no network
_FIELDS = ["condition", "seed", "task", "column", "protocol", "score", *_RULES[:2], "items", "of"]
_FIELDS += ["files", "ties", "too_long", "note", "source", "trigram", "job"]
_PRINTED = HEADINGS | {"blimp_supplement": "supplement", "self_paced_reading": "self-paced"}
_PRINTED |= {"ewok": "EWoK", "wugs": "WUG"}


class Table1:
    """BabyLM scores, from a study of `Table1.score_arms` or `Table1.score_model`, by heading."""

    score_model = staticmethod(score_model)

    @staticmethod
    def score_arms(
        study: Study,
        grid: Grid,
        section: str,
        task_data: Path | None,
        glue: Collection[str],
        pairs: PairsSource | None = None,
    ) -> Experiment:
        """Score the models of a `study`, with the claims of the paper's section 4.1 or 4.2."""

        def claims(own: Study) -> list[Claim]:
            found = zip(Table1(own).claims(section), CLAIMS[section], strict=True)
            return [in_english(c, grid, [a for a in arms if a in grid.arms]) for c, arms in found]

        return replace(score_arms(study, grid, task_data, glue, pairs), claims=claims)

    @staticmethod
    def published(name: str = "ju_table1") -> pd.DataFrame:
        """The paper's own table, or as `babylm_groups` the items behind its columns."""
        return published(name).rename(index=_PRINTED, columns=_PRINTED)

    def __init__(self, study: Study) -> None:
        self.arms = list(study.experiment.jobs(study.seeds[0]))
        self._study, rows = study, study.table("tasks").reindex(columns=_FIELDS)
        counted = study.table("trigram").itertuples()
        trigram = {(own.seed, own.column, "corrected"): own.score for own in counted}
        rows["trigram"] = [
            trigram.get((*own,), math.nan)
            for own in rows[["seed", "column", "protocol"]].to_numpy()
        ]
        rows = rows.assign(**{name: pd.to_numeric(rows[name]) for name in ("score", *_RULES)})
        # Differences are paired by seed, so a seed counts only if every arm has it.
        arms = rows.groupby(["task", "seed"]).condition.transform("nunique")
        self.scores = rows[arms == len(self.arms)]  # an undefined number is NaN
        every = pd.concat([self.scores, _glue_means(self.scores)], ignore_index=True)
        self._rows = dict(list(every.groupby([every.column.map(HEADINGS), "protocol"])))
        self.columns = [own for own in HEADINGS.values() if (own, "corrected") in self._rows]
        self.not_run = [
            own for own in HEADINGS.values() if own not in (*self.columns, HEADINGS[PAIRS])
        ]
        self.main = [*self.published(), "Zorro", *{HEADINGS[PAIRS]} & {*self.columns}]

    def by_seed(self, column: str, protocol: str = "corrected") -> pd.DataFrame:
        """A row for each seed, and a column for each arm."""
        rows = self._rows[column, protocol]
        return rows.pivot(index="seed", columns="condition", values="score")[self.arms]

    def table(self, columns: Iterable[str] | None = None) -> pd.DataFrame:
        """Each arm, then the rules. By default in the paper's columns, Zorro and your pairs."""
        columns = self.main if columns is None else list(columns)
        table = pd.DataFrame(
            {"pretraining": name, "protocol": protocol}
            | {column: self.cell(name, column, protocol) for column in columns}
            for name in (*self.arms, *_RULES)
            for protocol in ("may", "corrected")
        )
        return table[(table.pretraining != "trigram") | table[columns].ne("").any(axis=1)]

    def cell(self, name: str, column: str, protocol: str = "corrected") -> str:
        """An arm's mean over seeds and half its 95% interval, or the score of a rule."""
        if column in self.not_run:
            return "" if name in _RULES else "not run"
        is_rho = column.endswith("WUG") and PROTOCOLS[protocol].wug_correlation
        style = "z.2f" if is_rho or column in ("eye tracking", "self-paced") else "z.1f"
        if name in _RULES:
            level = self._rows[column, protocol][name].mean()
            return "" if math.isnan(level) else f"{level:{style}}"
        mean, _, high = t_interval(self.by_seed(column, protocol)[name])
        if math.isnan(high):
            return "undefined" if math.isnan(mean) else f"{mean:{style}}"
        return f"{mean:{style}} ± {high - mean:{style}}"

    def claims(self, section: str) -> list[Claim]:
        """On the mean of those `ACCURACIES` that were run on as many seeds as any of them."""
        scores = {column: self.by_seed(column) for column in ACCURACIES if column in self.columns}
        most = max(map(len, scores.values()), default=0)
        columns = [column for column, own in scores.items() if len(own) == most]
        means = pd.concat([scores[c] for c in columns]) if columns else pd.DataFrame()
        means = means.groupby(level=0).mean()[means.groupby(level=0).size() == len(columns)]
        rows, claims = self.scores[self.scores.column.map(HEADINGS).isin(columns)], []
        for arm, baseline in CLAIMS[section]:
            gains = self.published().loc[arm] - self.published().loc[baseline]
            mean = gains[columns or list(ACCURACIES)].mean()
            figure = f"{mean:+.2f}; higher in {(gains > 0).sum()} of {len(gains)} columns"
            text = f"{arm} beats {baseline} in Table 1"
            claim = Claim(text, paper=PAPER, section=section, published=figure)
            if len(means) and {arm, baseline} <= set(self.arms):
                claim = replace(
                    claim,
                    contrast=means[arm] - means[baseline],
                    rule=above_zero,
                    measure="change in mean accuracy, points",
                    rows=[rows[rows.condition.isin([arm, baseline])]],
                    gate=gate(self._study, [arm, baseline], self._unlearned(means, rows, baseline)),
                    note=f"Both figures average these columns: {', '.join(columns)}.",
                )
            claims.append(claim)
        return claims

    def _unlearned(self, means: pd.DataFrame, rows: pd.DataFrame, baseline: str) -> str:
        """Empty if the model without pretraining lies above guessing, and above brevity."""
        name = NO_PRETRAINING if NO_PRETRAINING in means else baseline
        rules = rows[rows.protocol == "corrected"].groupby("column")[["chance", "shortest"]].mean()
        mean, low, _ = t_interval(means[name])
        is_above = (mean if math.isnan(low) else low) > rules.mean().max()
        return "" if is_above else f"{name} has not learned the tasks"


def _glue_means(scores: pd.DataFrame) -> pd.DataFrame:
    """Over its tasks with the most seeds: one with a single seed would cost the others theirs."""
    parts = scores[scores.task.isin(list(GLUE_TASKS))]
    seeds = parts.groupby("task").seed.transform("nunique")
    parts = parts[seeds == seeds.max()]
    means = parts.groupby(["condition", "seed", "protocol"], as_index=False).agg(
        score=("score", "mean"), chance=("chance", "mean"), tasks=("task", "size")
    )
    return means[means.tasks == parts.task.nunique()].assign(column="glue")
