"""From a model's scores for each item's candidates to a task's number, by one of 3 protocols."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from treebias.evaluation.items import Item
from treebias.evaluation.packing import Request
from treebias.evaluation.protocols import Protocol

if TYPE_CHECKING:
    from treebias.evaluation.scorer import Scorer


@dataclass(frozen=True)
class TaskScore:
    """`score` is None if the task was not run or has no defined score, and `note` says why."""

    score: float | None
    groups: dict[str, float] = field(default_factory=dict)
    measure: str = "not run"
    items: int = 0
    chance: float | None = None
    shortest: float | None = None  # the score for always picking the candidate of fewest tokens
    ties: int = 0  # items whose best score is shared
    too_long: int = 0  # items that do not fit the model's context
    note: str = ""
    unknown: int = 0  # items with text that the tokenizer does not know, or drops
    by_item: list[dict[str, Any]] = field(default_factory=list, repr=False)  # of your own pairs


@dataclass(frozen=True)
class Ranking:
    """For each item, its candidates' log-probabilities, and their numbers of scored tokens."""

    items: Sequence[Item]
    scores: list[NDArray[np.float64]]
    lengths: list[NDArray[np.float64]]
    too_long: int
    start: int | None  # the token that was put first


def score_items(items: Sequence[Item], scorer: "Scorer", start: int | None) -> Ranking:
    lengths, too_long = [], 0

    def requests(item: Item) -> list[Request]:
        nonlocal too_long
        candidates = scorer.requests(item.candidates, start)
        lengths.append(np.array([len(tokens) - first for tokens, first in candidates], float))
        too_long += not scorer.fits(candidates)
        return candidates

    scores = list(scorer.score(map(requests, items), len(items)))
    return Ranking(items, scores, lengths, too_long, start)


def window_notes(too_long: int) -> list[str]:
    return [f"{too_long} items were read through a sliding window."] if too_long else []


def judge(task: str, ranking: Ranking, protocol: Protocol) -> TaskScore:
    items, scores = ranking.items, ranking.scores
    notes = window_notes(ranking.too_long)
    if protocol.start_token and ranking.start is None:
        notes.append("The tokenizer has no start token, so a first token is not scored.")
    brevity = [-own for own in ranking.lengths]
    ties = sum(int((own == own.max()).sum() > 1) for own in scores)
    if task.startswith("wug") and protocol.wug_correlation:
        measure, chance = "Spearman's rho", 0.0
        score, shortest = correlation(items, scores), correlation(items, brevity)
        groups = {} if score is None else {task: score}
        notes += ["A correlation is undefined where one side never varies."] * (score is None)
    else:
        measure = "accuracy, %"
        score, groups = accuracy(items, scores, protocol.ties_as_chance)
        chance = accuracy(items, [np.zeros_like(own) for own in scores], True)[0]
        shortest = accuracy(items, brevity, True)[0]
    counts = ties, ranking.too_long, " ".join(notes)
    return TaskScore(score, groups, measure, len(items), chance, shortest, *counts)


def by_item(ranking: Ranking, protocol: Protocol) -> list[dict[str, Any]]:
    """Of minimal pairs: each one's two log-probabilities, its credit, and its other columns."""
    rows = []
    for item, scores in zip(ranking.items, ranking.scores, strict=True):
        (_, good), (_, bad) = item.candidates
        row = {"file": item.line.file.name, "line": item.line.number, "group": item.group}
        row |= {
            "good": good,
            "bad": bad,
            "good_score": float(scores[0]),
            "bad_score": float(scores[1]),
        }
        row["right"] = accuracy([item], [scores], protocol.ties_as_chance)[0] / 100
        for name, value in item.line.fields.items():
            if name != "group" or str(value).strip() != item.group:
                row[f"your_{name}" if name in row else name] = value
        rows.append(row)
    return rows


def accuracy(
    items: Sequence[Item], scores: Sequence[NDArray[Any]], ties_as_chance: bool
) -> tuple[float, dict[str, float]]:
    """The mean over groups, whatever their sizes; and each group's and part's own."""
    credits: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for item, own in zip(items, scores, strict=True):
        best = own == own.max()
        credits[item.part][item.group].append(100 * best[0] / (best.sum() if ties_as_chance else 1))
    groups: dict[str, float] = {}
    parts = {}
    for part, own_groups in credits.items():
        means = {group: fmean(values) for group, values in own_groups.items()}
        groups, parts[part] = groups | means, fmean(means.values())
    named = groups | {part: mean for part, mean in parts.items() if part}
    return fmean(parts.values()), dict(sorted(named.items()))


def correlation(items: Sequence[Item], scores: Sequence[NDArray[Any]]) -> float | None:
    """Of the first candidate's share of the probability with its share of people's choices."""
    from scipy.stats import spearmanr  # takes a second to import

    shares, ratios = [softmax(own)[0] for own in scores], [item.ratio for item in items]
    for item in items:
        if math.isnan(item.ratio):
            raise item.line.fault(
                "missing_field", "there is no 'ratio', which only `may` can spare"
            )
    if len(set(shares)) < 2 or len(set(ratios)) < 2:
        return None
    rho = float(spearmanr(shares, ratios).statistic)
    return rho if math.isfinite(rho) else None
