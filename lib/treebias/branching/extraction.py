"""The three published extraction methods, swept over every layer, head and distance."""

from collections.abc import Callable, Container, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from treebias.core import features
from treebias.core.brackets import Brackets, Floats, Ints
from treebias.core.errors import unknown_name
from treebias.core.parsers import PARSERS, Parser, Rows
from treebias.core.sampling import in_batches, random_for
from treebias.core.scoring import Scoring

ALL_HEADS = "all"
_SENTENCES_AT_ONCE = 32


class Weights(NamedTuple):
    """What a model computes for one sentence, pooled into words."""

    hidden: Floats  # (layers, words, width); a narrower layer is filled up with zeros
    attention: Floats | None  # (layers, heads, words, words)


class Choice(NamedTuple):
    """One way to get a tree from a model. Layers and heads count from 1."""

    parser: str
    feature: str
    layer: int
    head: int | str = ""
    distance: str = ""

    def __str__(self) -> str:
        head = "all heads" if self.head == ALL_HEADS else f"head {self.head}" * bool(self.head)
        return ", ".join(filter(None, [self.feature, f"layer {self.layer}", head, self.distance]))


# For one sentence, by parser, feature and distance: the scores of each layer and head.
Features = dict[str, Floats]
Sweep = dict[Choice, Brackets]

# The choices that each method of Tables 1 and 4 may make.
METHODS: dict[str, Callable[[Choice], bool]] = {
    "attnspan": lambda choice: choice.parser == "attnspan",
    "dist": lambda choice: choice.parser == "dist",
    "mart": lambda choice: choice.parser == "mart",
    "symmetric-mart": lambda choice: choice.parser == "symmetric-mart",
    "hidden-dist": lambda choice: choice.parser == "dist" and choice.feature == "hidden",
}


def from_weights(weights: Weights, for_mart: bool = False) -> Features:
    """`for_mart` lets attention stand in for impact, in a model that has no mask token."""
    found = {
        f"dist hidden {name}": distance(weights.hidden)[:, None]
        for name, distance in features.STATE_DISTANCES.items()
    }
    if (attention := weights.attention) is None:
        return found
    for name, distance in features.ATTENTION_DISTANCES.items():
        found[f"dist attention {name}"] = and_mean_of_heads(distance(attention))
    means = attention.mean(axis=1, keepdims=True)
    found |= {"attnspan attention": means, "attnspan accumulated": features.accumulated(means)}
    if for_mart:
        # Attention is a softmax already. A second one would leave MART a nearly constant matrix.
        found["mart attention"] = features.one_minus(and_mean_of_heads(attention))
    return found


def from_impact(impact: Floats) -> Features:
    unlikeness = features.unlikeness(impact)[:, None]
    return {"mart impact": unlikeness, "symmetric-mart impact": unlikeness}


def mirrored(found: Features) -> Features:
    """What the mirror twin gives for the reversed sentence, if the features name no side."""
    return {name: np.flip(own, tuple(range(2, own.ndim))) for name, own in found.items()}


def choices_in(found: Features) -> list[Choice]:
    return [own for name, scores in found.items() for own in _choices(name, *scores.shape[:2])]


def sweep(
    sentences: Iterable[tuple[int, Features]],
    lengths: Ints,
    right_bias: float = 0.0,
    threads: int = 1,
    *,
    step: int = 1,
    only: Container[Choice] | None = None,
    instead: Parser | None = None,
) -> Sweep:
    """The trees of every choice, or of `only` some, from each sentence's number and features.

    A `step` of -1 mirrors the draws that break ties. A parser `instead` takes every choice's place.
    """

    @cache
    def kept(name: str, layers: int, heads: int) -> dict[Choice, int]:
        every = enumerate(_choices(name, layers, heads))
        return {choice: place for place, choice in every if only is None or choice in only}

    def decode(number: int, found: Features) -> dict[Choice, Rows]:
        rng, trees = random_for(0, "ties", number), dict[Choice, Rows]()
        for name, scores in found.items():
            if not (choices := kept(name, *scores.shape[:2])):
                continue
            scores = scores.reshape(-1, *scores.shape[2:])[list(choices.values())]
            parser = instead or PARSERS[name.split()[0]]
            if parser.takes == "distances":
                scores = features.with_right_bias(scores, right_bias)
            rows = parser.decode(
                scores, parser.draws(len(scores), int(lengths[number]), rng)[:, ::step]
            )
            ends = np.searchsorted(rows[:, 0], range(len(scores) + 1)).tolist()
            rows[:, 0] = number
            trees.update(zip(choices, (rows[i:j] for i, j in pairwise(ends)), strict=True))
        return trees

    decoded: list[dict[Choice, Rows]] = []
    with ThreadPoolExecutor(threads) as pool:
        for some in in_batches(sentences, _SENTENCES_AT_ONCE):
            decoded += (pool.map if threads > 1 else map)(decode, *zip(*some, strict=True))
    return {
        choice: Brackets(lengths, np.concatenate([own[choice] for own in decoded]))
        for first in decoded[:1]
        for choice in first
    }


def scores_of(trees: Sweep, gold: Brackets, scoring: Scoring) -> dict[Choice, float]:
    counts = scoring.counts(gold, trees.values())
    return {choice: scoring.f1(counts.of_seed(row)) for row, choice in enumerate(trees)}


def best_choices(scores: dict[Choice, float]) -> dict[str, Choice]:
    """For each method that these choices allow, the one with the highest score."""
    allowed = {method: list(filter(allows, scores)) for method, allows in METHODS.items()}
    return {method: max(own, key=scores.__getitem__) for method, own in allowed.items() if own}


def best_by_layer(scores: dict[Choice, float], method: str) -> dict[int, float]:
    own = sorted(filter(METHODS[method], scores), key=lambda choice: (choice.layer, scores[choice]))
    return {choice.layer: scores[choice] for choice in own}


def fitting(possible: Iterable[Choice], **wanted: object) -> list[Choice]:
    """Those with these parts. An error names the first part that none of them has."""
    found = list(possible)
    for name, value in wanted.items():
        known = list(dict.fromkeys(getattr(other, name) for other in found))
        if value not in known:
            raise unknown_name(f"{name} here:", value, (str(own) or "none" for own in known))
        found = [other for other in found if getattr(other, name) == value]
    return found


def and_mean_of_heads(values: Floats) -> Floats:
    """(layers, heads, ...) to (layers, heads + 1, ...), with each layer's mean last."""
    return np.concatenate([values, values.mean(axis=1, keepdims=True)], axis=1)


@cache
def _choices(name: str, layers: int, heads: int) -> tuple[Choice, ...]:
    parser, feature, *distance = name.split(maxsplit=2)
    names: list[int | str] = (
        [""] if feature in ("hidden", "impact") else [*range(1, heads), ALL_HEADS]
    )
    places = product(range(1, layers + 1), names)
    return tuple(Choice(parser, feature, layer, head, *distance) for layer, head in places)
