"""Ju et al.'s Table 1: its columns, our scores in them, and how far they tell models apart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from treebias.evaluation.glue import GLUE_TASKS
from treebias.pretraining.scoreboard import Scoreboard
from treebias.study.claims import Interval, t_interval
from treebias.study.published import published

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
READING_COLUMNS = ("eye_tracking", "self_paced")

_PRINTED_NAMES = {
    "blimp_supplement": "supplement_filtered",
    "ewok": "ewok_filtered",
    "self_paced_reading": "self_paced",
    "wugs": "wug_adj_nominalization",
}
_RANGE_OF_FIVE = 3.858  # five normal draws span more standard deviations one time in twenty


@dataclass(frozen=True)
class Table1:
    board: Scoreboard
    arms: Sequence[str]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The board's, and the column `glue`: the mean of its tasks with the most seeds."""
        rows = self.board.scores
        parts = rows[rows.task.isin(list(GLUE_TASKS))]
        seeds = parts.groupby("task").seed.transform("nunique")
        # A task with one fresh seed would cost the others theirs.
        parts = parts[seeds == seeds.max()]
        means = parts.groupby(["condition", "seed", "protocol"], as_index=False).agg(
            score=("score", "mean"), chance=("chance", "mean"), tasks=("task", "size")
        )
        means = means[means.tasks == parts.task.nunique()].drop(columns="tasks")
        return pd.concat([rows, means.assign(column="glue")]) if len(means) else rows

    def has(self, column: str) -> bool:
        return column in set(self.scores.column)

    def rows(self, column: str, protocol: str) -> pd.DataFrame:
        return self.scores[(self.scores.column == column) & (self.scores.protocol == protocol)]

    def by_seed(self, column: str, protocol: str) -> pd.DataFrame:
        """A row for each seed, and a column for each arm."""
        rows = self.rows(column, protocol)
        return rows.pivot(index="seed", columns="condition", values="score")[list(self.arms)]

    def change(self, arm: str, baseline: str, column: str, protocol: str) -> Interval:
        """How many points higher `arm` scores, paired by seed."""
        scores = self.by_seed(column, protocol)
        return t_interval(scores[arm] - scores[baseline])

    @cached_property
    def accuracies(self) -> list[str]:
        """Those of the `ACCURACIES` that were run on as many seeds as any of them."""
        seeds = {c: len(self.by_seed(c, "corrected")) for c in filter(self.has, ACCURACIES)}
        return [column for column, count in seeds.items() if count == max(seeds.values())]

    def mean_accuracy(self) -> pd.DataFrame:
        """Over the `accuracies`, under `corrected`; as `by_seed`."""
        parts = [self.by_seed(column, "corrected") for column in self.accuracies]
        return (sum(parts[1:], parts[0]) / len(parts)).dropna() if parts else pd.DataFrame()


def as_published() -> pd.DataFrame:
    """A row for each arm, with our names for the columns."""
    return published("ju_table1").rename(columns=_PRINTED_NAMES)


def published_ranges() -> pd.DataFrame:
    """Each column's published range, beside the range that the luck of the items alone gives.

    That is for five equally good models that err independently, and is passed one time in twenty.
    """
    sizes, rows = published("babylm_groups").rename(index=_PRINTED_NAMES), []
    for column, scores in as_published().items():
        own, share = sizes.loc[[column]], scores.mean() / 100
        # A mean of groups is as noisy as so many pooled items.
        items = own.groups.sum() ** 2 / (own.groups**2 / own["items"]).sum()
        # A gain is a squared correlation, and a correlation's standard error is 1 / √n.
        variance = 4 * share if column in READING_COLUMNS else share * (1 - share)
        luck = 100 * _RANGE_OF_FIVE * math.sqrt(variance / items)
        chance = (own.chance * own.groups).sum() / own.groups.sum()
        rows.append((column, chance, scores.min(), scores.max(), scores.max() - scores.min(), luck))
    return pd.DataFrame(rows, columns=["column", "chance", "lowest", "highest", "range", "luck"])
