"""In most tasks a model ranks each item's candidates. This turns their scores into one number."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from treebias.evaluation.items import Item, is_wug
from treebias.evaluation.packing import Request
from treebias.evaluation.protocols import Protocol

if TYPE_CHECKING:
    from treebias.evaluation.scorer import Scorer


ACCURACY = "accuracy, %"


@dataclass(frozen=True)
class PhenomenonScore:
    """This is a model's accuracy on one phenomenon of a task, with its 95% interval."""

    score: float
    interval: tuple[float, float] | None
    items: int


@dataclass(frozen=True)
class TaskScore:
    """This is a model's result on one task. If `score` is None, `note` says why there is none."""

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
    by_item: list[dict[str, Any]] = field(default_factory=list, repr=False)
    interval: tuple[float, float] | None = None  # 95%, for a task that ranks texts by accuracy
    phenomena: dict[str, PhenomenonScore] = field(default_factory=dict)
    start_token: str | None = None  # which stood before each text


@dataclass(frozen=True)
class Ranking:
    """For each item, this has its candidates' log-probabilities and numbers of scored tokens."""

    items: Sequence[Item]
    scores: list[NDArray[np.float64]]
    lengths: list[NDArray[np.float64]]
    too_long: int
    start: int | None  # the token that was put first


def score_items(items: Sequence[Item], scorer: "Scorer", start: int | None) -> Ranking:
    """Compute the log-probability of each candidate, after a `start` token if there is one."""
    lengths, too_long = [], 0

    # Items are tokenized only as the scorer asks for them, so that memory does not grow.
    def requests_of(item: Item) -> list[Request]:
        nonlocal too_long
        requests = scorer.requests(item.candidates, start)
        lengths.append(np.array([len(tokens) - first for tokens, first in requests], float))
        if not scorer.fits(requests):
            too_long += 1
        return requests

    scores = list(scorer.score(map(requests_of, items), len(items)))
    return Ranking(items, scores, lengths, too_long, start)


def window_note(too_long: int) -> str:
    """Say how many items did not fit the context, if any did not."""
    return f"{too_long} items were read through a sliding window." if too_long else ""


def judge(task: str, ranking: Ranking, protocol: Protocol) -> TaskScore:
    """Compute a task's score, beside those of guessing and of picking the shortest candidate."""
    items, scores = ranking.items, ranking.scores
    notes = [window_note(ranking.too_long)]
    if protocol.start_token and ranking.start is None:
        notes.append("The tokenizer has no start token, so a first token is not scored.")
    shortest_wins = [-lengths for lengths in ranking.lengths]

    if is_wug(task) and protocol.wug_correlation:
        measure, chance = "Spearman's rho", 0.0
        score, shortest = correlation(items, scores), correlation(items, shortest_wins)
        groups = {}
        if score is None:
            notes.append("A correlation is undefined where one side never varies.")
        else:
            groups[task] = score
    else:
        measure = ACCURACY
        score, groups = accuracy(items, scores, protocol.ties_as_chance)
        all_tied = [np.zeros_like(item_scores) for item_scores in scores]
        chance, _ = accuracy(items, all_tied, ties_as_chance=True)
        shortest, _ = accuracy(items, shortest_wins, ties_as_chance=True)

    return TaskScore(
        score=score,
        groups=groups,
        measure=measure,
        items=len(items),
        chance=chance,
        shortest=shortest,
        ties=count_ties(scores),
        too_long=ranking.too_long,
        note=" ".join(notes).strip(),
    )


def count_ties(scores: Sequence[NDArray[Any]]) -> int:
    """Count the items in which several candidates share the best score."""
    return sum(int(np.sum(item_scores == item_scores.max()) > 1) for item_scores in scores)


def accuracy(
    items: Sequence[Item], scores: Sequence[NDArray[Any]], ties_as_chance: bool
) -> tuple[float, dict[str, float]]:
    """Give the accuracy in percent, and by name that of each group and each part.

    Groups count equally within their part, whatever their sizes, and so do the parts.
    """
    credits: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for item, item_scores in zip(items, scores, strict=True):
        credits[item.part][item.group].append(credit(item_scores, ties_as_chance))

    by_group: dict[str, float] = {}
    by_part = {}
    for part, credits_by_group in credits.items():
        means = {group: fmean(values) for group, values in credits_by_group.items()}
        by_group |= means
        by_part[part] = fmean(means.values())
    by_name = by_group | {part: mean for part, mean in by_part.items() if part}
    return fmean(by_part.values()), dict(sorted(by_name.items()))


def correlation(items: Sequence[Item], scores: Sequence[NDArray[Any]]) -> float | None:
    """Correlate the first candidate's share of the probability with its share of people's votes.

    This is Spearman's rho, or None if either share is the same in all items.
    """
    from scipy.stats import spearmanr  # takes a second to import

    for item in items:
        if math.isnan(item.ratio):
            raise item.line.fault(
                "missing_field",
                "this line has no 'ratio', the share of people who chose the first form. Add it, "
                "or use --protocol may, which needs none.",
            )
    model_shares = [softmax(item_scores)[0] for item_scores in scores]
    human_shares = [item.ratio for item in items]
    if len(set(model_shares)) < 2 or len(set(human_shares)) < 2:
        return None
    rho = float(spearmanr(model_shares, human_shares).statistic)
    return rho if math.isfinite(rho) else None


def credit(scores: NDArray[Any], ties_as_chance: bool) -> float:
    """Give 100 if the first candidate scores best, or maybe only its share of that in a tie."""
    is_best = scores == scores.max()
    if not is_best[0]:
        return 0.0
    return 100 / int(is_best.sum()) if ties_as_chance else 100.0
