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

if TYPE_CHECKING:
    from treebias.evaluation.scorer import Scorer


@dataclass(frozen=True)
class Protocol:
    """`may` and `final` are versions of the official pipeline, and `corrected` mends its faults."""

    start_token: bool  # put BOS before a ranked text, so that its first token is scored
    wug_correlation: bool  # with human choices, and not the share of wins for the first form
    ties_as_chance: bool = False  # and not as a win for the first candidate, which is the answer
    reading_space: bool = False  # keep the space before a word
    pools_last: bool = False  # GLUE reads the last token's state, and not the first's


PROTOCOLS = {
    "may": Protocol(start_token=True, wug_correlation=False),
    "final": Protocol(start_token=False, wug_correlation=True),
    "corrected": Protocol(
        start_token=True,
        wug_correlation=True,
        ties_as_chance=True,
        reading_space=True,
        pools_last=True,
    ),
}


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


@dataclass(frozen=True)
class Ranking:
    """For each item, its candidates' log-probabilities, and their numbers of scored tokens."""

    items: Sequence[Item]
    scores: list[NDArray[np.float64]]
    lengths: list[NDArray[np.float64]]
    too_long: int
    notes: list[str]


def score_items(items: Sequence[Item], scorer: "Scorer", start_token: bool) -> Ranking:
    lengths, too_long = [], []

    def requests(item: Item) -> Any:
        own = scorer.requests(item.candidates, start_token)
        lengths.append(np.array([len(request.tokens) - request.first for request in own], float))
        too_long.append(not scorer.fits(own))
        return own

    scores = list(scorer.score(map(requests, items), len(items)))
    notes = [f"{sum(too_long)} items were read through a sliding window."] * any(too_long)
    if start_token and scorer.tokenizer.bos_token_id is None:
        notes.append("The tokenizer has no start token, so a first token is not scored.")
    return Ranking(items, scores, lengths, sum(too_long), notes)


def judge(task: str, ranking: Ranking, protocol: Protocol) -> TaskScore:
    items, scores, notes = ranking.items, ranking.scores, list(ranking.notes)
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
    note = " ".join(notes)
    return TaskScore(
        score, groups, measure, len(items), chance, shortest, ties, ranking.too_long, note
    )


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
