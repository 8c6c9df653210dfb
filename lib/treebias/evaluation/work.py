"""The work of scoring one model on one BabyLM task, as it runs in worker processes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from treebias.data.models.hub import revision_of
from treebias.data.models.lost_text import check_survives
from treebias.data.models.source import Folder, source_of
from treebias.engine.devices import fitting_the_gpu
from treebias.engine.jobs.job import Row, Tables
from treebias.engine.jobs.workspace import Workspace
from treebias.engine.training import note_device
from treebias.evaluation.finetuning import finetune
from treebias.evaluation.glue import GLUE_TASKS
from treebias.evaluation.items import Item
from treebias.evaluation.layout import READING
from treebias.evaluation.pairs import PAIRS
from treebias.evaluation.protocols import PROTOCOLS, Protocol
from treebias.evaluation.ranking import Ranking, TaskScore, accuracy, by_item, judge, score_items
from treebias.evaluation.reading import explain_times, fitted_rows
from treebias.evaluation.scorer import Scorer, load_scorer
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
    """Of `model`, or else of the parent of that name. `items` are a `sample` of each file already.

    The last three settings are for (Super)GLUE.
    """
    source = source_of(model, revision) if model else (space.parent("model"), None)
    scorer, chosen = load_scorer(*source), [PROTOCOLS[name] for name in protocols]
    scorer.report = space.report
    scores, faults = score(items, scorer, chosen, epochs, rate, seed)
    note_device(space, scorer.model.device)
    if isinstance(model, str):
        space.details["revision"] = revision_of(*source)
    rows = [row for p, own in zip(protocols, scores, strict=True) for row in _rows(items, p, own)]
    return {"tasks": rows, **faults}


def score(
    data: TaskData, scorer: Scorer, chosen: Sequence[Protocol], epochs: int, rate: float, seed: int
) -> tuple[list[TaskScore], Tables]:
    """Under each protocol, with the work that they share done once; and tables of their faults."""
    unknown = _items_with_lost_text(data, scorer)
    with fitting_the_gpu():
        scores, faults = _scores(data, scorer, chosen, epochs, rate, seed)
    if unknown:
        said = f"{unknown} of {len(data.items)} items hold text that is unknown to the tokenizer."
        scores = [
            replace(found, unknown=unknown, note=f"{found.note} {said}".strip()) for found in scores
        ]
    return scores, faults


def _items_with_lost_text(data: TaskData, scorer: Scorer) -> int:
    """Count the scored items of which the tokenizer loses a part. If most is lost, refuse them."""
    files = {item.line.file for item in data.items if isinstance(item, Item)}
    source = str(files.pop()) if len(files) == 1 else data.task
    check_survives(scorer.tokenizer, [text for row in data.train for text in row.texts], source)
    texts = [text for item in data.items for text in item.texts]
    owners = [number for number, item in enumerate(data.items) for _ in item.texts]
    lost = check_survives(scorer.tokenizer, texts, source)
    return len({owner for owner, count in zip(owners, lost, strict=True) if count})


def _scores(
    data: TaskData, scorer: Scorer, chosen: Sequence[Protocol], epochs: int, rate: float, seed: int
) -> tuple[list[TaskScore], Tables]:
    if data.task in GLUE_TASKS:
        ways = {(p.pools_last, p.last_epoch): p for p in chosen}
        tuned = {key: finetune(data, scorer, p, epochs, rate, seed) for key, p in ways.items()}
        return [tuned[p.pools_last, p.last_epoch] for p in chosen], {}
    if data.task == READING:
        unlike = {p.reading_space: p for p in chosen}
        found = {key: explain_times(data.items, scorer, p) for key, p in unlike.items()}
        return [found[p.reading_space] for p in chosen], {}
    starts = [scorer.start_for(p) for p in chosen]
    by_start = {start: score_items(data.items, scorer, start) for start in set(starts)}
    scores = [judge(data.task, by_start[start], p) for start, p in zip(starts, chosen, strict=True)]
    if data.task == PAIRS:
        found_items = (by_item(by_start[start], p) for start, p in zip(starts, chosen, strict=True))
        return [
            replace(own, by_item=rows) for own, rows in zip(scores, found_items, strict=True)
        ], {}
    ranked = {p.start_token: by_start[start] for start, p in zip(starts, chosen, strict=True)}
    if len(ranked) == 1 or data.task.startswith("wug"):
        return scores, {}
    return scores, {"first_token": _first_token(ranked, scorer), "ties": _ties(ranked[True])}


def _rows(data: TaskData, protocol: str, found: TaskScore) -> list[Row]:
    """An empty cell is a number that is not defined."""
    columns = {data.task: (found.score, found.items, found.chance)}
    if data.task == READING:
        columns = {c: (found.groups.get(c), *size) for c, size in fitted_rows(data.items).items()}
    rows: list[Row] = []
    for column, (value, items, chance) in columns.items():
        numbers = {"score": value, "chance": chance, "shortest": found.shortest}
        shown: Row = {k: "" if v is None else round(v, 4) + 0.0 for k, v in numbers.items()}
        shown |= {"items": items, "of": data.total, "files": data.files, "ties": found.ties}
        shown |= {"too_long": found.too_long, "note": found.note}
        rows.append({"column": column, "protocol": protocol, **shown})
    return rows


def _first_token(ranked: dict[bool, Ranking], scorer: Scorer) -> list[Row]:
    """Pooled accuracy without and with a start token, by whether the candidates begin alike."""
    requests = (scorer.requests(item.candidates, None) for item in ranked[True].items)
    alike = np.array([len({request.tokens[0] for request in own}) == 1 for own in requests])
    right = {k: np.array([own.argmax() == 0 for own in r.scores]) for k, r in ranked.items()}
    return [
        {
            "first_tokens": name,
            "items": int(chosen.sum()),
            "final": round(float(100 * right[False][chosen].mean()), 4),
            "may": round(float(100 * right[True][chosen].mean()), 4),
        }
        for name, chosen in (("alike", alike), ("differ", ~alike))
        if chosen.any()
    ]


def _ties(ranked: Ranking) -> list[Row]:
    """What the two tie rules make of the same scores, as they are and rounded to fewer bits."""
    rows: list[Row] = []
    for kind in ("float32", "float16", "bfloat16"):
        scores = [torch.tensor(own).to(getattr(torch, kind)).tolist() for own in ranked.scores]
        arrays = list(map(np.array, scores))
        rows.append(
            {
                "kept_as": kind,
                "items": len(scores),
                "ties": sum(own.count(max(own)) > 1 for own in scores),
                "official": round(accuracy(ranked.items, arrays, False)[0], 4),
                "corrected": round(accuracy(ranked.items, arrays, True)[0], 4),
            }
        )
    return rows
