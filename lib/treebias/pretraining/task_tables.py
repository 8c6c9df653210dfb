"""The tables of BabyLM scores: Table 1, what it rests on, and the official pipeline's faults."""

import math
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from treebias.evaluation.glue import GLUE_TASKS
from treebias.evaluation.protocols import PROTOCOLS
from treebias.pretraining.scoreboard import Scoreboard
from treebias.pretraining.table_1 import (
    FURTHER_COLUMNS,
    HEADINGS,
    PAPER_COLUMNS,
    READING_COLUMNS,
    Table1,
    as_published,
    published_ranges,
)
from treebias.show.tables import points_text
from treebias.study.claims import arms_differ, has_sign, t_interval
from treebias.study.results import sources_of

SIDE_BY_SIDE = ("may", "corrected")
NOT_RUN = "not run"


def table_1(table: Table1, columns: Mapping[str, str] = PAPER_COLUMNS) -> pd.DataFrame:
    """Each arm's mean over seeds and half its 95% interval; then two rules that need no model."""
    rows = []
    for name in (*table.arms, "chance", "shortest"):
        for protocol in SIDE_BY_SIDE:
            cells = {title: _cell(table, name, c, protocol) for c, title in columns.items()}
            rows.append({"pretraining": name, "protocol": protocol, **cells})
    return pd.DataFrame(rows)


def further(table: Table1) -> pd.DataFrame:
    """The same for the tasks that the paper's table lacks, or gives only the mean of."""
    return table_1(table, {c: title for c, title in FURTHER_COLUMNS.items() if table.has(c)})


def published(arms: Iterable[str] | None = None) -> pd.DataFrame:
    table = as_published()
    table = table if arms is None else table.loc[[arm for arm in arms if arm in table.index]]
    return table.rename(columns=HEADINGS).rename_axis("pretraining").reset_index()


def basis(board: Scoreboard) -> pd.DataFrame:
    """For each task that has scores: where they come from, and on how much they rest."""
    rows = []
    for task, own in board.scores.groupby("task", sort=False):
        first = own.iloc[0]
        rows.append(
            {
                "task": task,
                "results": sources_of(own),
                "seeds": max(1, own.seed.nunique()),
                "files": first.files,
                "items": first["items"],
                "out of": first.of,
                "beyond the context": own.too_long.max(),
            }
        )
    return pd.DataFrame(rows)


def differences(table: Table1, pairs: Sequence[tuple[str, str]]) -> pd.DataFrame:
    """Under `corrected`, in points, with a star where the interval excludes zero."""
    rows = []
    for column in filter(table.has, PAPER_COLUMNS):
        row = {"column": HEADINGS[column]}
        for arm, baseline in pairs:
            change = table.change(arm, baseline, column, "corrected")
            star = " *" * (has_sign(change, 1) != "undecided")
            text = points_text(*change, _decimals(column, "corrected")) or "undefined"
            row[f"{arm} − {baseline}"] = text + star
        rows.append(row)
    return pd.DataFrame(rows)


def telling_apart(table: Table1) -> pd.DataFrame:
    """For each column, the p-value of the F test that the arms are alike, with seeds as blocks."""
    rows = []
    for column in filter(table.has, PAPER_COLUMNS):
        row = {"column": HEADINGS[column]}
        for protocol in SIDE_BY_SIDE:
            scores = table.by_seed(column, protocol)
            rest = scores.drop(columns="random", errors="ignore")
            for name, part in (("all arms", scores), ("without random", rest)):
                row[f"{protocol}, {name}"] = _p_value(arms_differ(part.to_numpy()))
        rows.append(row)
    return pd.DataFrame(rows)


def ranges() -> pd.DataFrame:
    table = published_ranges()
    apart = ["yes" if own else "no" for own in table.range > table.luck]
    table = table.assign(column=table.column.map(HEADINGS), apart=apart).round(2)
    return table.rename(columns={"luck": "range by luck", "apart": "tells them apart"})


def protocols(board: Scoreboard, columns: Iterable[str] = HEADINGS) -> pd.DataFrame:
    """One model's scores under each protocol, for those of the columns that it has."""
    rows = []
    for column in columns:
        own = board.scores[board.scores.column == column].set_index("protocol")
        if len(own):
            cells = {name: _number(own.score[name], column, name) for name in PROTOCOLS}
            levels = {
                name: _number(own[name].corrected, column, "corrected", "")
                for name in ("chance", "shortest")
            }
            rows.append({"column": HEADINGS[column], **cells, **levels})
    return pd.DataFrame(rows, columns=["column", *PROTOCOLS, "chance", "shortest"])


def fault(board: Scoreboard, name: str) -> pd.DataFrame:
    """`first_token` or `ties`, on the tasks whose candidates are whole sentences."""
    rows = board.table(name)
    if rows.empty:
        return rows
    rows = rows[rows.task.isin(["blimp", "supplement_filtered"])]
    rows = rows.drop(columns=["condition", "changes", "source"])
    rows = rows.assign(task=rows.task.map(HEADINGS))
    return rows.rename(columns=lambda column: column.replace("_", " ")).round(2)


def glue_tasks(board: Scoreboard) -> list[str]:
    return [task for task in GLUE_TASKS if task in set(board.scores.task)]


def _cell(table: Table1, name: str, column: str, protocol: str) -> str:
    if not table.has(column):
        return NOT_RUN if name in table.arms else ""
    if name not in table.arms:
        return _number(table.rows(column, protocol)[name].mean(), column, protocol, "")
    found = t_interval(table.by_seed(column, protocol)[name])
    middle, half = (_number(v, column, protocol) for v in (found.mean, found.high - found.mean))
    return middle if math.isnan(found.high) else f"{middle} ± {half}"


def _number(value: float, column: str, protocol: str, otherwise: str = "undefined") -> str:
    return otherwise if math.isnan(value) else f"{value:z.{_decimals(column, protocol)}f}"


def _p_value(p: float) -> str:
    return "" if math.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def _decimals(column: str, protocol: str) -> int:
    is_rho = column.startswith("wug") and PROTOCOLS[protocol].wug_correlation
    return 2 if is_rho or column in READING_COLUMNS else 1
