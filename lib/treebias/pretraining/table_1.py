"""Ju et al.'s Table 1: our scores in its columns, and its claims."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from treebias.engine.study.claims import Claim, above_zero, t_interval
from treebias.engine.study.gates import Requirement, gate
from treebias.engine.study.published import published
from treebias.engine.study.study import Experiment, Study
from treebias.evaluation.glue import GLUE_TASKS
from treebias.evaluation.layout import FETCHED
from treebias.evaluation.pairs import PAIRS, PairsSource
from treebias.evaluation.protocols import PROTOCOLS
from treebias.pretraining.arms import NO_PRETRAINING
from treebias.pretraining.comparison import PAPER, in_english
from treebias.pretraining.gates import learned_structure
from treebias.pretraining.grid import Grid
from treebias.pretraining.task_grid import score_arms, score_model

# These are the headings, by our name for each column. The paper's table ends at WUG.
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

_BASELINES = ("chance", "shortest", "trigram")  # these need no network
_FIELDS = ["condition", "seed", "task", "column", "protocol", "score", "chance", "shortest"]
_FIELDS += ["items", "of", "files", "ties", "too_long", "note", "source", "trigram", "job"]
_PUBLISHED_HEADINGS = HEADINGS | {
    "blimp_supplement": "supplement",
    "self_paced_reading": "self-paced",
    "ewok": "EWoK",
    "wugs": "WUG",
}


class Table1:
    """This lays out the BabyLM scores of a study of `Table1.score_arms` or `Table1.score_model`.

    `columns` has the headings that were run, and `main` those that are shown by default. Those
    are the paper's, even if they were not run. But a study that `is_users` has not asked for the
    paper's table, so it misses only the tasks that we always try to fetch.
    """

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

        def claims(scored: Study) -> list[Claim]:
            table, all_claims = Table1(scored), []
            for arm, baseline in CLAIMS[section]:
                if arm in grid.arms and baseline in grid.arms:
                    claim = table.beats(arm, baseline, section, study)
                    all_claims.append(in_english(claim, grid, [arm, baseline]))
            return all_claims

        return replace(score_arms(study, grid, task_data, glue, pairs), claims=claims)

    @staticmethod
    def published(name: str = "ju_table1") -> pd.DataFrame:
        """Give the paper's table, or with `babylm_groups` the items behind its columns."""
        return published(name).rename(index=_PUBLISHED_HEADINGS, columns=_PUBLISHED_HEADINGS)

    def __init__(self, study: Study, is_users: bool = False) -> None:
        self._study = study
        self.arms = list(study.experiment.jobs(study.seeds[0]))
        rows = _score_rows(study)
        # Differences are paired by seed, so a seed counts only if every arm has it.
        arms_with_seed = rows.groupby(["task", "seed"]).condition.transform("nunique")
        self.scores = rows[arms_with_seed == len(self.arms)]

        with_glue = pd.concat([self.scores, _glue_means(self.scores)], ignore_index=True)
        self._rows = dict(list(with_glue.groupby([with_glue.column.map(HEADINGS), "protocol"])))
        headings, pairs_heading = HEADINGS.values(), HEADINGS[PAIRS]
        self.columns = [heading for heading in headings if (heading, "corrected") in self._rows]
        self.not_run = [name for name in headings if name not in (*self.columns, pairs_heading)]
        self.main = [*self.published().columns, "Zorro"]
        if pairs_heading in self.columns:
            self.main.append(pairs_heading)
        if is_users:
            self.main = [heading for heading in self.main if heading in self.columns]
            self.not_run = [HEADINGS[task] for task in FETCHED if HEADINGS[task] in self.not_run]

    def by_seed(self, column: str, protocol: str = "corrected") -> pd.DataFrame:
        """Give the scores under one heading, with a row for each seed and a column for each arm."""
        rows = self._rows[column, protocol]
        return rows.pivot(index="seed", columns="condition", values="score")[self.arms]

    def table(self, columns: Iterable[str] | None = None) -> pd.DataFrame:
        """Give a row for each arm and protocol, and below them the baselines without a network."""
        columns = self.main if columns is None else list(columns)
        table = pd.DataFrame(
            {"pretraining": name, "protocol": protocol}
            | {column: self.cell(name, column, protocol) for column in columns}
            for name in (*self.arms, *_BASELINES)
            for protocol in ("may", "corrected")
        )
        has_scores = table[columns].ne("").any(axis=1)
        return table[has_scores | (table.pretraining != "trigram")]

    def cell(self, name: str, column: str, protocol: str = "corrected") -> str:
        """Write an arm's mean over seeds with half its 95% interval, or a baseline's score."""
        if column in self.not_run:
            return "" if name in _BASELINES else "not run"
        is_correlation = column.endswith("WUG") and PROTOCOLS[protocol].wug_correlation
        style = "z.2f" if is_correlation or column in ("eye tracking", "self-paced") else "z.1f"
        if name in _BASELINES:
            score = self._rows[column, protocol][name].mean()
            return "" if math.isnan(score) else f"{score:{style}}"
        mean, _, high = t_interval(self.by_seed(column, protocol)[name])
        if math.isnan(mean):
            return "undefined"
        if math.isnan(high):  # there is only one seed
            return f"{mean:{style}}"
        return f"{mean:{style}} ± {high - mean:{style}}"

    def beats(self, arm: str, baseline: str, section: str, models: Study) -> Claim:
        """Claim that an arm has a higher mean accuracy than a baseline, as the paper does.

        `models` is the study that trained the models which were scored.
        """
        columns, means = self._mean_accuracies()
        gains = self.published().loc[arm] - self.published().loc[baseline]
        mean_gain = gains[columns or list(ACCURACIES)].mean()
        figure = f"{mean_gain:+.2f}; higher in {(gains > 0).sum()} of {len(gains)} columns"
        text = f"{arm} beats {baseline} in Table 1"
        claim = Claim(text, paper=PAPER, section=section, published=figure)
        if means.empty or arm not in self.arms or baseline not in self.arms:
            return claim

        rows = self.scores[self.scores.column.map(HEADINGS).isin(columns)]
        plainest = NO_PRETRAINING if NO_PRETRAINING in self.arms else baseline
        return replace(
            claim,
            contrast=means[arm] - means[baseline],
            rule=above_zero,
            measure="change in mean accuracy, points",
            rows=[rows[rows.condition.isin([arm, baseline])]],
            gate=gate(
                _learned_tasks(plainest, means[plainest], rows),
                learned_structure(self._study, [arm, baseline], models),
            ),
            note=f"Our number and the published one average these columns: {', '.join(columns)}.",
        )

    def _mean_accuracies(self) -> tuple[list[str], pd.DataFrame]:
        """Average those `ACCURACIES` that were run on the most seeds, and name them.

        The means have a row for each seed that all those columns have, and a column for each arm.
        """
        scores = {column: self.by_seed(column) for column in ACCURACIES if column in self.columns}
        if not scores:
            return [], pd.DataFrame()
        most_seeds = max(map(len, scores.values()))
        columns = [column for column, by_seed in scores.items() if len(by_seed) == most_seeds]
        by_seed = pd.concat([scores[column] for column in columns]).groupby(level=0)
        return columns, by_seed.mean()[by_seed.size() == len(columns)]


def _score_rows(study: Study) -> pd.DataFrame:
    """Give a study's scores, each beside the trigram's. A number that is undefined is NaN."""
    rows = study.table("tasks").reindex(columns=_FIELDS)
    trigram_scores = {
        (row.seed, row.column, "corrected"): row.score
        for row in study.table("trigram").itertuples()
    }
    cells = zip(rows.seed, rows.column, rows.protocol, strict=True)
    rows["trigram"] = [trigram_scores.get(cell, math.nan) for cell in cells]
    return rows.assign(**{name: pd.to_numeric(rows[name]) for name in ("score", *_BASELINES)})


def _learned_tasks(arm: str, accuracies: pd.Series, rows: pd.DataFrame) -> Requirement:
    """Require that an arm does better than guessing, and than choosing the shortest answer."""
    corrected = rows[rows.protocol == "corrected"]
    baselines = corrected.groupby("column")[["chance", "shortest"]].mean().mean()
    mean, low, _ = t_interval(accuracies)
    at_least = mean if math.isnan(low) else low  # one seed gives no interval
    return Requirement(at_least > baselines.max(), f"{arm} has not learned the tasks")


def _glue_means(scores: pd.DataFrame) -> pd.DataFrame:
    """Average the (Super)GLUE tasks that were run on the most seeds.

    A task with fewer seeds is left out, since the others would lose theirs to it.
    """
    glue = scores[scores.task.isin(list(GLUE_TASKS))]
    seeds = glue.groupby("task").seed.transform("nunique")
    glue = glue[seeds == seeds.max()]
    means = glue.groupby(["condition", "seed", "protocol"], as_index=False).agg(
        score=("score", "mean"), chance=("chance", "mean"), tasks=("task", "size")
    )
    return means[means.tasks == glue.task.nunique()].assign(column="glue")
