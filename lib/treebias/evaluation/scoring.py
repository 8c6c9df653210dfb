"""This scores a model on one task. Work that several protocols share is done only once."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from treebias.data.models.hub import added_start
from treebias.data.models.lost_text import check_survives
from treebias.engine.devices import fitting_the_gpu
from treebias.engine.jobs.job import Row, Tables
from treebias.evaluation.details import with_details
from treebias.evaluation.finetuning import finetune
from treebias.evaluation.glue import GLUE_TASKS
from treebias.evaluation.items import Item, is_wug
from treebias.evaluation.layout import READING
from treebias.evaluation.pairs import PAIRS
from treebias.evaluation.protocols import Protocol
from treebias.evaluation.ranking import (
    Ranking,
    TaskScore,
    accuracy,
    count_ties,
    judge,
    score_items,
)
from treebias.evaluation.reading import explain_times
from treebias.evaluation.scorer import Scorer
from treebias.evaluation.tasks import TaskData


def score(
    data: TaskData,
    scorer: Scorer,
    protocols: Sequence[Protocol],
    epochs: int,
    rate: float,
    seed: int,
    in_detail: bool = False,
) -> tuple[list[TaskScore], Tables]:
    """Give the task's score under each protocol, and tables that show where the protocols differ.

    The `epochs`, the learning `rate` and the `seed` are for (Super)GLUE. A score `in_detail` also
    has its interval, its phenomena and a row for each item, none of which a job stores.
    """
    unknown = _count_items_with_lost_text(data, scorer)
    fault_tables: Tables = {}
    with fitting_the_gpu():
        if data.task in GLUE_TASKS:
            results = _score_glue(data, scorer, protocols, epochs, rate, seed)
        elif data.task == READING:
            results = _score_reading(data, scorer, protocols)
        else:
            results, fault_tables = _score_ranking(data, scorer, protocols, in_detail)
    results = [
        replace(result, start_token=_start_token(data.task, scorer, protocol))
        for result, protocol in zip(results, protocols, strict=True)
    ]
    if unknown:
        note = f"{unknown} of {len(data.items)} items hold text that is unknown to the tokenizer."
        results = [
            replace(result, unknown=unknown, note=f"{result.note} {note}".strip())
            for result in results
        ]
    return results, fault_tables


def _start_token(task: str, scorer: Scorer, protocol: Protocol) -> str | None:
    """Spell the token that stood before each text. Only the tasks that rank texts ever add one."""
    if task in GLUE_TASKS or task == READING:
        start = added_start(scorer.tokenizer)
    else:
        start = scorer.start_for(protocol)
    return None if start is None else str(scorer.tokenizer.convert_ids_to_tokens(start))


def _count_items_with_lost_text(data: TaskData, scorer: Scorer) -> int:
    """Count the scored items of which the tokenizer loses a part. If most is lost, refuse them."""
    files = {item.line.file for item in data.items if isinstance(item, Item)}
    source = str(files.pop()) if len(files) == 1 else data.task
    check_survives(scorer.tokenizer, [text for row in data.train for text in row.texts], source)

    texts, item_numbers = [], []
    for number, item in enumerate(data.items):
        for text in item.texts:
            texts.append(text)
            item_numbers.append(number)
    lost = check_survives(scorer.tokenizer, texts, source)
    return len({number for number, count in zip(item_numbers, lost, strict=True) if count})


def _score_glue(
    data: TaskData,
    scorer: Scorer,
    protocols: Sequence[Protocol],
    epochs: int,
    rate: float,
    seed: int,
) -> list[TaskScore]:
    by_rules: dict[tuple[bool, bool], TaskScore] = {}
    results = []
    for protocol in protocols:
        rules = (protocol.pools_last, protocol.last_epoch)
        if rules not in by_rules:
            by_rules[rules] = finetune(data, scorer, protocol, epochs, rate, seed)
        results.append(by_rules[rules])
    return results


def _score_reading(
    data: TaskData, scorer: Scorer, protocols: Sequence[Protocol]
) -> list[TaskScore]:
    by_space: dict[bool, TaskScore] = {}
    for protocol in protocols:
        if protocol.reading_space not in by_space:
            by_space[protocol.reading_space] = explain_times(data.items, scorer, protocol)
    return [by_space[protocol.reading_space] for protocol in protocols]


def _score_ranking(
    data: TaskData, scorer: Scorer, protocols: Sequence[Protocol], in_detail: bool
) -> tuple[list[TaskScore], Tables]:
    """Score a task in which the model ranks texts. The model runs once for each start token."""
    starts = [scorer.start_for(protocol) for protocol in protocols]
    by_start = {start: score_items(data.items, scorer, start) for start in set(starts)}

    results = []
    by_start_rule = {}
    for protocol, start in zip(protocols, starts, strict=True):
        ranking = by_start_rule[protocol.start_token] = by_start[start]
        result = judge(data.task, ranking, protocol)
        if in_detail:
            result = with_details(result, data.task, ranking, protocol)
        results.append(result)

    if len(by_start_rule) == 1 or data.task == PAIRS or is_wug(data.task):
        return results, {}
    without_start, with_start = by_start_rule[False], by_start_rule[True]
    first_token = _first_token_table(without_start, with_start, scorer)
    return results, {"first_token": first_token, "ties": _ties_table(with_start)}


def _first_token_table(without_start: Ranking, with_start: Ranking, scorer: Scorer) -> list[Row]:
    """Show what a start token does to accuracy, by whether an item's candidates begin alike."""
    first_tokens = [
        {request.tokens[0] for request in scorer.requests(item.candidates, None)}
        for item in with_start.items
    ]
    begin_alike = np.array([len(tokens) == 1 for tokens in first_tokens])

    rows = []
    for name, chosen in (("alike", begin_alike), ("differ", ~begin_alike)):
        if not chosen.any():
            continue
        row: Row = {"first_tokens": name, "items": int(chosen.sum())}
        for protocol, ranking in (("final", without_start), ("may", with_start)):
            is_right = np.array([scores.argmax() == 0 for scores in ranking.scores])
            row[protocol] = round(float(100 * is_right[chosen].mean()), 4)
        rows.append(row)
    return rows


def _ties_table(ranking: Ranking) -> list[Row]:
    """Show the accuracy under both rules for ties, as the scores are rounded to fewer bits."""
    rows: list[Row] = []
    for name in ("float32", "float16", "bfloat16"):
        dtype = getattr(torch, name)
        rounded = [np.array(torch.tensor(scores).to(dtype).tolist()) for scores in ranking.scores]
        official, _ = accuracy(ranking.items, rounded, ties_as_chance=False)
        corrected, _ = accuracy(ranking.items, rounded, ties_as_chance=True)
        rows.append(
            {
                "kept_as": name,
                "items": len(rounded),
                "ties": count_ties(rounded),
                "official": round(official, 4),
                "corrected": round(corrected, 4),
            }
        )
    return rows
