"""This job scores one model on one BabyLM task. Planning imports it, so it imports torch late."""

from collections.abc import Sequence

from treebias.data.models.source import Folder, source_of
from treebias.engine.jobs.job import Row, Tables
from treebias.engine.jobs.workspace import Workspace
from treebias.evaluation.layout import READING
from treebias.evaluation.protocols import PROTOCOLS
from treebias.evaluation.ranking import TaskScore
from treebias.evaluation.reading import fitted_rows
from treebias.evaluation.tasks import TaskData


def score_task(
    space: Workspace,
    items: TaskData,
    protocols: Sequence[str],
    sample: int,
    model: str | Folder | None = None,
    revision: str | None = None,
    epochs: int = 0,
    rate: float = 0.0,
    seed: int = 0,
) -> Tables:
    """Score the `model`, or else the job's parent of that name, under each of the protocols.

    The `items` are a `sample` of each file already. The last three settings are for (Super)GLUE.
    """
    from treebias.data.models.hub import revision_of
    from treebias.engine.training import note_device
    from treebias.evaluation.scorer import load_scorer
    from treebias.evaluation.scoring import score

    source = source_of(model, revision) if model else (space.parent("model"), None)
    scorer = load_scorer(*source)
    scorer.report = space.report
    chosen = [PROTOCOLS[name] for name in protocols]
    results, fault_tables = score(items, scorer, chosen, epochs, rate, seed)
    note_device(space, scorer.model.device)
    if isinstance(model, str):
        space.details["revision"] = revision_of(*source)

    rows = []
    for protocol, result in zip(protocols, results, strict=True):
        rows += _rows(items, protocol, result)
    return {"tasks": rows, **fault_tables}


def _rows(data: TaskData, protocol: str, result: TaskScore) -> list[Row]:
    """Make a row for each column of Table 1 that the task fills. The reading task fills two."""

    def row(column: str, score: float | None, items: int, chance: float | None) -> Row:
        return {
            "column": column,
            "protocol": protocol,
            "score": _cell(score),
            "chance": _cell(chance),
            "shortest": _cell(result.shortest),
            "items": items,
            "of": data.total,
            "files": data.files,
            "ties": result.ties,
            "too_long": result.too_long,
            "note": result.note,
        }

    if data.task != READING:
        return [row(data.task, result.score, result.items, result.chance)]
    return [
        row(measure, result.groups.get(measure), items, chance)
        for measure, (items, chance) in fitted_rows(data.items).items()
    ]


def _cell(number: float | None) -> float | str:
    """Round a number for a table, where one that is not defined leaves its cell empty."""
    if number is None:
        return ""
    return round(number, 4) + 0.0  # adding zero turns -0.0 into 0.0
