"""This adds to a task's score its interval, its phenomena, and a row for each item."""

from dataclasses import replace
from typing import Any

from treebias.evaluation.intervals import estimate_accuracy
from treebias.evaluation.items import Item
from treebias.evaluation.pairs import PAIRS
from treebias.evaluation.protocols import Protocol
from treebias.evaluation.ranking import ACCURACY, PhenomenonScore, Ranking, TaskScore, credit


def with_details(result: TaskScore, task: str, ranking: Ranking, protocol: Protocol) -> TaskScore:
    """Complete the `result` that `judge` gave for this ranking. A correlation has no interval."""
    items = ranking.items
    credits = [credit(scores, protocol.ties_as_chance) for scores in ranking.scores]
    result = replace(result, by_item=_by_item(task, ranking, credits))
    if result.measure != ACCURACY:
        return result

    places_by_phenomenon: dict[str, list[int]] = {}
    for place, item in enumerate(items):
        places_by_phenomenon.setdefault(_phenomenon_of(item), []).append(place)
    phenomena = {}
    for name, places in sorted(places_by_phenomenon.items()):
        estimate = estimate_accuracy(
            task, [items[place] for place in places], [credits[place] for place in places]
        )
        phenomena[name] = PhenomenonScore(estimate.value, estimate.interval, len(places))
    interval = estimate_accuracy(task, items, credits).interval
    return replace(result, interval=interval, phenomena=phenomena)


def _phenomenon_of(item: Item) -> str:
    return item.phenomenon or item.group


def _by_item(task: str, ranking: Ranking, credits: list[float]) -> list[dict[str, Any]]:
    """Make a row for each item. Of several wrong candidates, `bad` is the one that scores best."""
    rows = []
    for item, scores, item_credit in zip(ranking.items, ranking.scores, credits, strict=True):
        rival = 1 + int(scores[1:].argmax())
        row = {
            "file": item.line.file.name,
            "line": item.line.number,
            "group": item.group,
            "good": item.texts[0],
            "bad": item.texts[rival],
            "good_score": float(scores[0]),
            "bad_score": float(scores[rival]),
            "right": item_credit / 100,
        }
        if task == PAIRS:
            add_users_columns(row, _other_columns(item))
        else:
            row["phenomenon"] = _phenomenon_of(item)
        rows.append(row)
    return rows


def _other_columns(pair: Item) -> dict[str, Any]:
    """Give a pair's further columns, without one that only repeats its group."""
    columns = dict(pair.line.fields)
    if "group" in columns and str(columns["group"]).strip() == pair.group:
        del columns["group"]
    return columns


def add_users_columns(row: dict[str, Any], columns: dict[str, Any]) -> None:
    """Add columns to a row. One whose name is taken gets `your_` before it."""
    for name, value in columns.items():
        free_name = name
        while free_name in row:
            free_name = f"your_{free_name}"
        row[free_name] = value
