"""Sentences about BabyLM scores. Code writes them, so that a rerun cannot leave them wrong."""

from collections import defaultdict

from treebias.corpora import blimp
from treebias.evaluation.glue import GLUE_TASKS
from treebias.pretraining.scoreboard import Scoreboard
from treebias.pretraining.table_1 import HEADINGS, PAPER_COLUMNS, Table1, published_ranges
from treebias.pretraining.task_grid import ALL_TASKS
from treebias.pretraining.task_tables import glue_tasks
from treebias.show.formats import listed
from treebias.study.claims import arms_differ, t_interval
from treebias.study.results import sources_of

LEVEL = 0.05


def caption(board: Scoreboard) -> str:
    return (
        f"Table 1. {_source(board)}, scale {board.scale.title}. Means over seeds, ± half their 95% "
        "t interval. Percent right, but for reading (percent of variance), GLUE (with two F1 "
        "scores, and the best constant answer as chance) and WUG under corrected (a correlation)."
    )


def subject(board: Scoreboard) -> str:
    """Of a board with one model."""
    return f"{_source(board)} for {board.jobs['blimp'][0].labels['condition']}"


def coverage(board: Scoreboard) -> str:
    """What the scores leave out, and how to get it."""
    scored, sentences = set(board.scores.task), []
    files = board.scores.files[board.scores.task == "blimp_filtered"]
    if len(files) and files.max() < len(blimp.FILES):
        sentences.append(f"Filtered BLiMP has only {files.max()} of its {len(blimp.FILES)} files.")
    if glue := glue_tasks(board):
        scale = board.scale
        sentences.append(
            f"GLUE has {len(glue)} of its {len(GLUE_TASKS)} tasks, with training rows capped at "
            f"{scale.glue_rows:,} and epochs at {scale.glue_epochs}."
        )
    notes = dict.fromkeys(zip(board.scores.task, board.scores.note, strict=True))
    sentences += [f"{task}: {note.removeprefix(f'{task}: ')}" for task, note in notes if note]
    if absent := [task for task in ALL_TASKS if task not in scored]:
        sentences.append(f"Not run: {listed(absent)}.")
    if stand_ins := [task for task in ALL_TASKS if task in scored & board.not_run.keys()]:
        sentences.append(
            f"Not run here, so only their stored scores are shown: {listed(stand_ins)}."
        )
    by_reason = defaultdict(list)
    for task in (*absent, *stand_ins):
        by_reason[board.reason(task)].append(task)
    sentences += [f"For {listed(tasks)}: {reason}" for reason, tasks in by_reason.items()]
    return " ".join(sentences)


def against_no_model(table: Table1) -> str:
    """In which columns any arm does better than a rule that needs no model."""
    beaten, unbeaten = list[str](), list[str]()
    for column in filter(table.has, PAPER_COLUMNS):
        scores = table.by_seed(column, "corrected")
        bar = table.rows(column, "corrected")[["chance", "shortest"]].mean().max()
        if len(scores) > 1:
            is_above = any(t_interval(scores[arm]).low > bar for arm in table.arms)
            (beaten if is_above else unbeaten).append(HEADINGS[column])
    if not beaten + unbeaten:
        return "Without two seeds of a column, no score here can be told from chance."
    bar = "both chance and the shortest candidate"
    sentences = [f"Under corrected, some arm's interval lies above {bar} in {_some(beaten)}."]
    sentences += [f"None does in {_some(unbeaten)}."] * bool(unbeaten)
    return " ".join([*sentences, "A narrow lead may still be the luck of these items."])


def telling_apart(table: Table1) -> str:
    columns = [c for c in PAPER_COLUMNS if table.has(c) and len(table.by_seed(c, "corrected")) > 1]
    if not columns:
        return "Without two seeds of a column, none can tell arms apart."
    bar = LEVEL / len(columns)

    def telling(*without: str) -> str:
        scores = {c: table.by_seed(c, "corrected").drop(columns=list(without)) for c in columns}
        return _some(
            [HEADINGS[c] for c, own in scores.items() if arms_differ(own.to_numpy()) < bar]
        )

    text = f"Under corrected, at p < {LEVEL} / {len(columns)}, the arms differ in {telling()}."
    return text + (f" Without random: {telling('random')}." if "random" in table.arms else "")


def published() -> str:
    table = published_ranges()
    names = table.column.map(HEADINGS)
    apart = table.range > table.luck
    return (
        f"The published range is wider than luck's in {_some(list(names[apart]))}, "
        f"and not in {_some(list(names[~apart]))}."
    )


def drift(board: Scoreboard) -> str:
    rows = board.drift()
    if rows.empty:
        return "No task score was recomputed that has a stored twin."
    if largest := (rows.fresh - rows.stored).abs().max():
        return f"The {len(rows)} fresh task scores lie within {largest:.2g} points of their twins."
    return f"All {len(rows)} fresh task scores equal their stored twins."


def _source(board: Scoreboard) -> str:
    return f"{sources_of(board.scores) or 'no'} results".capitalize()


def _some(names: list[str]) -> str:
    return listed(names) if names else "no column"
