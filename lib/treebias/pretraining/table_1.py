"""Ju et al.'s Table 1: our scores in its columns, its claims, and what tells models apart."""

import math
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from scipy.special import fdtrc

from treebias.evaluation.glue import GLUE_TASKS
from treebias.evaluation.ranking import PROTOCOLS
from treebias.pretraining.comparison import PAPER
from treebias.pretraining.figures import mark_seeds
from treebias.pretraining.grid import Grid
from treebias.pretraining.task_grid import ALL_TASKS, score_arms, score_model
from treebias.show.figures import GREY, name_rows, new_figure, palette
from treebias.show.tables import interval_text
from treebias.study.claims import Claim, above_zero, sources_of, t_interval
from treebias.study.published import published
from treebias.study.study import Experiment, Study

# Our name for each column: its heading.
PAPER_COLUMNS = {
    "blimp": "BLiMP",
    "supplement_filtered": "supplement",
    "glue": "GLUE",
    "ewok_filtered": "EWoK",
    "eye_tracking": "eye tracking",
    "self_paced": "self-paced",
    "entity_tracking": "entities",
    "wug_adj_nominalization": "WUG",
}
FURTHER_COLUMNS = {
    "blimp_filtered": "filtered BLiMP",
    "wug_past_tense": "past-tense WUG",
    "comps": "COMPS",
    **{task: task for task in GLUE_TASKS},
}
HEADINGS = PAPER_COLUMNS | FURTHER_COLUMNS
# The paper's columns that are the share of right answers, with no training on the task.
ACCURACIES = ("blimp", "supplement_filtered", "ewok_filtered", "entity_tracking")
CLAIMS = {  # by section, that the first arm beats the second
    "4.1": [("constituency", "random"), ("arc", "random"), ("depth", "random")],
    "4.2": [("nested", "random"), ("constituency", "nested")],
}

_READING = ("eye_tracking", "self_paced")
_RULES = ("chance", "shortest")  # which need no model
_FIELDS = ["condition", "seed", "task", "column", "protocol", "score", *_RULES, "items", "of"]
_FIELDS += ["files", "ties", "too_long", "note", "source", "job"]
_PRINTED_NAMES = {
    "blimp_supplement": "supplement_filtered",
    "ewok": "ewok_filtered",
    "self_paced_reading": "self_paced",
    "wugs": "wug_adj_nominalization",
}
_RANGE_OF_FIVE = 3.858  # five normal draws span more standard deviations one time in twenty


class Table1:
    """BabyLM scores, from a study of `Table1.score_arms` or `Table1.score_model`, as tables."""

    score_model = staticmethod(score_model)

    @staticmethod
    def score_arms(
        study: Study, grid: Grid, section: str, task_data: Path | None, glue: Collection[str]
    ) -> Experiment:
        """Score the models of a `study`, with the claims of the paper's section 4.1 or 4.2."""
        experiment = score_arms(study, grid, task_data, glue)
        return replace(experiment, claims=lambda own: Table1(own).claims(section))

    def __init__(self, study: Study) -> None:
        self.arms = list(study.experiment.jobs(study.seeds[0]))
        rows = study.table("tasks").reindex(columns=_FIELDS)
        rows = rows.assign(**{name: pd.to_numeric(rows[name]) for name in ("score", *_RULES)})
        # Differences are paired by seed, so a seed counts only if every arm has it.
        arms = rows.groupby(["task", "seed"]).condition.transform("nunique")
        self.scores = rows[arms == len(self.arms)]  # an undefined number is NaN
        every = pd.concat([self.scores, _glue_means(self.scores)])
        self._rows = dict(list(every.groupby(["column", "protocol"])))
        self.columns = [column for column in HEADINGS if (column, "corrected") in self._rows]

    def by_seed(self, column: str, protocol: str = "corrected") -> pd.DataFrame:
        """A row for each seed, and a column for each arm."""
        rows = self._rows[column, protocol]
        return rows.pivot(index="seed", columns="condition", values="score")[self.arms]

    def table(self, further: bool = False) -> pd.DataFrame:
        """Each arm's mean over seeds and half its 95% interval; then two rules that need no model.

        The `further` tasks are those that the paper's table lacks, or gives only the mean of.
        """
        columns = [c for c in self.columns if c in FURTHER_COLUMNS] if further else PAPER_COLUMNS
        return pd.DataFrame(
            {"pretraining": name, "protocol": protocol}
            | {HEADINGS[column]: self._cell(name, column, protocol) for column in columns}
            for name in (*self.arms, *_RULES)
            for protocol in ("may", "corrected")
        )

    def protocols(self) -> pd.DataFrame:
        """One model's scores under each protocol, beside the two rules under `corrected`."""
        rows = [
            [HEADINGS[column]]
            + [self._cell(self.arms[0], column, protocol) for protocol in PROTOCOLS]
            + [self._cell(rule, column, "corrected") for rule in _RULES]
            for column in self.columns
            if column != "glue"
        ]
        return pd.DataFrame(rows, columns=["column", *PROTOCOLS, *_RULES])

    def differences(self, pairs: Collection[tuple[str, str]]) -> pd.DataFrame:
        """Under `corrected`, in points, with a star where the interval excludes zero."""
        rows = []
        for column in filter(PAPER_COLUMNS.__contains__, self.columns):
            row, scores = {"column": HEADINGS[column]}, self.by_seed(column)
            for arm, baseline in pairs:
                change = t_interval(scores[arm] - scores[baseline])
                text = interval_text(*change, decimals=_decimals(column, "corrected"))
                star = " *" * (above_zero(change) != "undecided")
                row[f"{arm} − {baseline}"] = (text or "undefined") + star
            rows.append(row)
        return pd.DataFrame(rows)

    def telling_apart(self) -> pd.DataFrame:
        """For each column, the p-value of the F test that the arms are alike."""
        rows = []
        for column in filter(PAPER_COLUMNS.__contains__, self.columns):
            row = {"column": HEADINGS[column]}
            for protocol in ("may", "corrected"):
                scores = self.by_seed(column, protocol)
                rest = scores.drop(columns="random", errors="ignore")
                for name, part in (("all arms", scores), ("without random", rest)):
                    p = arms_differ(part)
                    shown = "" if math.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"
                    row[f"{protocol}, {name}"] = shown
            rows.append(row)
        return pd.DataFrame(rows)

    def basis(self) -> pd.DataFrame:
        """For each task: where its scores come from, and on how much they rest."""
        rows = []
        for task in ALL_TASKS:
            row = [task, "not run", 0, 0, 0, 0, ""]
            if len(own := self.scores[self.scores.task == task]):
                notes = " ".join(own.note.str.removeprefix(f"{task}: ").unique()).strip()
                sizes = own[["files", "items", "of"]].iloc[0]
                row = [task, sources_of(own), own.seed.nunique(), *sizes, notes]
            rows.append(row)
        columns = ["task", "results", "seeds", "files", "items", "out of", "note"]
        return pd.DataFrame(rows, columns=columns)

    def plot(self) -> Figure:
        """A panel for each column under `corrected`, with each seed as a small dot."""
        figure, panels = new_figure(4, height=1.9 + 0.55 * len(self.arms), rows=2, sharey=True)
        for axes, (column, title) in zip(panels, PAPER_COLUMNS.items(), strict=True):
            name_rows(axes, self.arms)
            axes.set_title(title)
            if column not in self.columns:
                axes.text(0.5, 0.5, "not run", ha="center", color=GREY, transform=axes.transAxes)
                axes.set_xticks([])
                continue
            for y, (arm, scores) in enumerate(self.by_seed(column).items()):
                mark_seeds(axes, y, scores, t_interval(scores), palette(self.arms)[arm])
            for rule, style in zip(_RULES, ("--", ":"), strict=True):
                if not math.isnan(level := self._rows[column, "corrected"][rule].mean()):
                    axes.axvline(level, color=GREY, ls=style, lw=1.4)
            axes.xaxis.set_major_locator(MaxNLocator(4))
        marks = [Line2D([], [], color=GREY, ls=style, lw=1.4) for style in ("--", ":")]
        names = ["chance", "always the shortest candidate"]
        figure.legend(marks, names, loc="outside lower center", ncols=2, frameon=False)
        return figure

    def claims(self, section: str) -> list[Claim]:
        """On the mean of those `ACCURACIES` that were run on as many seeds as any of them."""
        scores = {c: self.by_seed(c) for c in self.columns if c in ACCURACIES}
        most = max(map(len, scores.values()), default=0)
        columns = [column for column, own in scores.items() if len(own) == most]
        means = pd.concat([scores[c] for c in columns]) if columns else pd.DataFrame()
        means = means.groupby(level=0).mean()[means.groupby(level=0).size() == len(columns)]
        claims, headings = [], [HEADINGS[column] for column in columns]
        for arm, baseline in CLAIMS[section]:
            gains = self.published().loc[arm] - self.published().loc[baseline]
            mean = gains[headings or [HEADINGS[column] for column in ACCURACIES]].mean()
            figure = f"{mean:+.2f}; higher in {(gains > 0).sum()} of {len(gains)} columns"
            text = f"{arm} beats {baseline} in Table 1"
            claim = Claim(text, paper=PAPER, section=section, published=figure)
            if len(means) and {arm, baseline} <= set(self.arms):
                rows = self.scores[self.scores.condition.isin([arm, baseline])]
                claim = replace(
                    claim,
                    contrast=means[arm] - means[baseline],
                    rule=above_zero,
                    measure="change in mean accuracy, points",
                    rows=[rows[rows.column.isin(columns)]],
                    note=f"Both figures average these columns: {', '.join(headings)}.",
                )
            claims.append(claim)
        return claims

    @staticmethod
    def published() -> pd.DataFrame:
        """The paper's own table, with a row for each arm."""
        table = published("ju_table1").rename(columns=_PRINTED_NAMES)
        return table.rename(columns=HEADINGS).rename_axis("pretraining")

    @staticmethod
    def published_ranges() -> pd.DataFrame:
        """Each column's published range, beside the range that the luck of the items alone gives.

        That is what five equally good models, erring independently, pass one time in twenty.
        """
        sizes, rows = published("babylm_groups").rename(index=_PRINTED_NAMES), []
        for column, heading in PAPER_COLUMNS.items():
            own, scores = sizes.loc[[column]], Table1.published()[heading]
            # A mean of groups is as noisy as so many pooled items.
            items = own.groups.sum() ** 2 / (own.groups**2 / own["items"]).sum()
            # A gain is a squared correlation, and a correlation's standard error is 1 / √n.
            share = scores.mean() / 100
            variance = 4 * share if column in _READING else share * (1 - share)
            luck = 100 * _RANGE_OF_FIVE * math.sqrt(variance / items)
            chance = (own.chance * own.groups).sum() / own.groups.sum()
            rows.append((heading, chance, scores.min(), scores.max(), np.ptp(scores), luck))
        names = ["column", "chance", "lowest", "highest", "range", "range by luck"]
        return pd.DataFrame(rows, columns=names)

    def _cell(self, name: str, column: str, protocol: str) -> str:
        """Of an arm, or of one of the two rules."""
        if column not in self.columns:
            return "" if name in _RULES else "not run"
        style = f"z.{_decimals(column, protocol)}f"
        if name in _RULES:
            level = self._rows[column, protocol][name].mean()
            return "" if math.isnan(level) else f"{level:{style}}"
        mean, _, high = t_interval(self.by_seed(column, protocol)[name])
        if math.isnan(high):
            return "undefined" if math.isnan(mean) else f"{mean:{style}}"
        return f"{mean:{style}} ± {high - mean:{style}}"


def arms_differ(scores: ArrayLike) -> float:
    """The p-value of the F test that all arms are alike. Rows are seeds, and columns are arms."""
    table = np.asarray(scores, dtype=float)
    seeds, arms = table.shape
    if min(seeds, arms) < 2:
        return math.nan
    table = table - table.mean(axis=1, keepdims=True)  # what a seed does to all its arms
    between = seeds * np.square(table.mean(axis=0)).sum()
    within = np.square(table - table.mean(axis=0)).sum()
    if within < 1e-18:
        return float(between < 1e-18)
    return float(fdtrc(arms - 1, (arms - 1) * (seeds - 1), (seeds - 1) * between / within))


def _glue_means(scores: pd.DataFrame) -> pd.DataFrame:
    """Over its tasks with the most seeds: one with a single seed would cost the others theirs."""
    parts = scores[scores.task.isin(list(GLUE_TASKS))]
    seeds = parts.groupby("task").seed.transform("nunique")
    parts = parts[seeds == seeds.max()]
    means = parts.groupby(["condition", "seed", "protocol"], as_index=False).agg(
        score=("score", "mean"), chance=("chance", "mean"), tasks=("task", "size")
    )
    return means[means.tasks == parts.task.nunique()].assign(column="glue")


def _decimals(column: str, protocol: str) -> int:
    is_rho = column.startswith("wug") and PROTOCOLS[protocol].wug_correlation
    return 2 if is_rho or column in _READING else 1
