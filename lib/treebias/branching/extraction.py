"""The three published extraction methods, swept over every layer, head and distance."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from treebias.branching import features
from treebias.branching.brackets import Brackets, Floats, Ints
from treebias.branching.parsers import PARSERS, Rows
from treebias.branching.scoring import Counts, Scoring
from treebias.corpora.splits import in_batches
from treebias.errors import unknown_name
from treebias.jobs.seeds import random_for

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

    def with_defaults(self) -> "Choice":
        """All heads, and L2 or Hellinger, wherever a head or a distance is needed."""
        distance = {"hidden": "l2", "attention": "hellinger"}.get(self.feature, "")
        heads = ALL_HEADS * (self.feature in ("attention", "accumulated"))
        return self._replace(
            head=heads if self.head == "" else self.head,
            distance=self.distance or distance * (self.parser == "dist"),
        )

    def __str__(self) -> str:
        head = "all heads" if self.head == ALL_HEADS else f"head {self.head}" * bool(self.head)
        return ", ".join(filter(None, [self.feature, f"layer {self.layer}", head, self.distance]))


Candidates = Iterator[tuple[str, tuple[Choice, ...], Floats]]  # a parser, and each choice's scores
Sweep = dict[Choice, Brackets]

# The choices that each method of Tables 1 and 4 may make.
METHODS: dict[str, Callable[[Choice], bool]] = {
    "attnspan": lambda choice: choice.parser == "attnspan",
    "dist": lambda choice: choice.parser == "dist",
    "mart": lambda choice: choice.parser == "mart",
    "hidden-dist": lambda choice: choice.parser == "dist" and choice.feature == "hidden",
}


def from_weights(weights: Weights, right_bias: float = 0.0, for_mart: bool = False) -> Candidates:
    """`for_mart` lets attention stand in for impact, in a model that has no mask token."""
    layers = len(weights.hidden)
    for name, distance in features.STATE_DISTANCES.items():
        scores = features.with_right_bias(distance(weights.hidden), right_bias)
        yield "dist", _choices("dist", "hidden", layers, ("",), name), scores
    if (attention := weights.attention) is None:
        return

    heads = (*range(1, attention.shape[1] + 1), ALL_HEADS)
    for name, distance in features.ATTENTION_DISTANCES.items():
        scores = features.with_right_bias(_and_mean_of_heads(distance(attention)), right_bias)
        yield "dist", _choices("dist", "attention", layers, heads, name), scores
    means = attention.mean(axis=1)
    for feature, matrices in (("attention", means), ("accumulated", features.accumulated(means))):
        yield "attnspan", _choices("attnspan", feature, layers, (ALL_HEADS,)), matrices
    if for_mart:
        # Attention is a softmax already. A second one would leave MART a nearly constant matrix.
        matrices = features.one_minus(_and_mean_of_heads(attention))
        yield "mart", _choices("mart", "attention", layers, heads), matrices


def from_impact(impact: Floats) -> Candidates:
    yield "mart", _choices("mart", "impact", len(impact), ("",)), features.unlikeness(impact)


def sweep(sentences: Iterator[tuple[int, Candidates]], lengths: Ints, threads: int) -> Sweep:
    """Every choice's trees, from each sentence's number and candidates."""

    def decode(number: int, candidates: Candidates) -> dict[tuple[Choice, ...], Rows]:
        rng, words, found = random_for(0, "ties", number), int(lengths[number]), {}
        for name, choices, scores in candidates:
            parser = PARSERS[name]
            rows = parser.decode(scores, parser.draws(len(choices), words, rng))
            rows[:, 0] = number
            found[choices] = rows.reshape(len(choices), words - 1, 3)
        return found

    decoded: list[dict[tuple[Choice, ...], Rows]] = []
    with ThreadPoolExecutor(threads) as pool:
        for some in in_batches(sentences, _SENTENCES_AT_ONCE):
            decoded += pool.map(decode, *zip(*some, strict=True))
    parts = {choices: [own[choices] for own in decoded] for own in decoded[:1] for choices in own}
    return {
        choice: Brackets(lengths, rows)
        for choices, own in parts.items()
        for choice, rows in zip(choices, np.concatenate(own, axis=1), strict=True)
    }


def scores_of(trees: Sweep, gold: Brackets, scoring: Scoring) -> dict[Choice, float]:
    counts = scoring.counts(gold, trees.values())
    own = (Counts(*(part[row : row + 1] for part in counts)) for row in range(len(trees)))
    return dict(zip(trees, map(scoring.f1, own), strict=True))


def best_choices(scores: dict[Choice, float]) -> dict[str, Choice]:
    """For each method that these choices allow, the one with the highest score."""
    allowed = {method: list(filter(allows, scores)) for method, allows in METHODS.items()}
    return {method: max(own, key=scores.__getitem__) for method, own in allowed.items() if own}


def best_by_layer(scores: dict[Choice, float], method: str) -> dict[int, float]:
    own = sorted(filter(METHODS[method], scores), key=lambda choice: (choice.layer, scores[choice]))
    return {choice.layer: scores[choice] for choice in own}


def check_choice(choice: Choice, possible: Iterable[Choice]) -> None:
    """Name the first part of `choice` that no possible one has."""
    fitting = list(possible)
    for name, wanted in choice._asdict().items():
        known = list(dict.fromkeys(getattr(other, name) for other in fitting))
        if wanted not in known:
            raise unknown_name(f"{name} here:", wanted, (str(value) or "none" for value in known))
        fitting = [other for other in fitting if getattr(other, name) == wanted]


@cache
def _choices(
    parser: str, feature: str, layers: int, heads: tuple[int | str, ...], distance: str = ""
) -> tuple[Choice, ...]:
    places = product(range(1, layers + 1), heads)
    return tuple(Choice(parser, feature, layer, head, distance) for layer, head in places)


def _and_mean_of_heads(values: Floats) -> Floats:
    """(layers, heads, ...) to (layers * (heads + 1), ...), with each layer's mean last."""
    both = np.concatenate([values, values.mean(axis=1, keepdims=True)], axis=1)
    return both.reshape(-1, *values.shape[2:])
