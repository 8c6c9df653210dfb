"""Extracting a tree for every sentence of a treebank, from random numbers or from a model.

A method of extraction has three parts: a language model, a feature and a parser. To find which of
them is biased, Li et al. (section 3.3) replace that part's input with random numbers.

- A parser is tested on random scores (their Table 2), and a feature on random activations
  (Table 3). `Chance` makes those trees, and `chance_gaps` scores them.
- A model (Tables 1 and 4) offers many trees for a sentence, one for each `Choice` of layer, head
  and distance. `sweep` makes them all, and `best_choices` picks one for each method.
  `activations.model_gap` puts these steps together.
"""

from collections.abc import Callable, Container, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from treebias.core.brackets import Brackets, Floats, GoldTrees, Ints, Rows
from treebias.core.features import (
    ATTENTION_DISTANCES,
    RANDOM_WIDTH,
    STATE_DISTANCES,
    Activations,
    accumulated,
    one_minus,
    random_values,
    unlikeness,
    with_right_bias,
)
from treebias.core.parsers import PARSERS, Parser
from treebias.core.sampling import in_batches, random_for
from treebias.core.scoring import Gap, Scoring, gap_of

ALL_HEADS = "all"  # this stands for the mean over a layer's heads

_ENTRIES_AT_ONCE = 2**17  # few enough to stay in the processor's cache
_SENTENCES_AT_ONCE = 32


# Trees from random numbers


@dataclass(frozen=True)
class Feature:
    """Calling `scores` turns the activations of sentences of one length into a parser's input."""

    activations: str  # one of `features.ACTIVATIONS`
    scores: Callable[[Floats], Floats]
    width: int = RANDOM_WIDTH  # of a hidden state


@dataclass(frozen=True)
class Chance:
    """This runs a parser on random scores, or on what a feature makes of random activations."""

    parser: Parser
    feature: Feature | None = None

    def original(self, lengths: Ints, seeds: int, part: int = 0) -> Iterator[Brackets]:
        """Yield the trees of each seed for L, whose sentences have these numbers of words.

        If a large treebank is scored in parts, each `part` gets different random numbers.
        """
        for seed in range(seeds):
            yield self._trees(lengths, random_for(seed, "L", part), mirrored=False)

    def reversed(
        self, lengths: Ints, seeds: int, mirrored: bool, part: int = 0
    ) -> Iterator[Brackets]:
        """Yield the trees of each seed for L′.

        As in the paper, L′ gets new random numbers. If `mirrored`, it gets the mirror image of
        those of L instead, and an unbiased method then has a gap of exactly zero.
        """
        purpose = "L" if mirrored else "L reversed"
        for seed in range(seeds):
            yield self._trees(lengths, random_for(seed, purpose, part), mirrored)

    def _trees(self, lengths: Ints, rng: np.random.Generator, mirrored: bool) -> Brackets:
        feature = self.feature or Feature(self.parser.takes, np.asarray)
        all_rows = []
        for words, numbers in by_length(lengths, feature.width):
            count = len(numbers)
            values = random_values(feature.activations, count, words, rng, mirrored, feature.width)
            draws = self.parser.draws(count, words, rng)
            if mirrored:
                draws = draws[:, ::-1]
            rows = self.parser.decode(feature.scores(values), draws)
            rows[:, 0] = numbers[rows[:, 0]]  # from places in this group to places in the treebank
            all_rows.append(rows)
        return Brackets(lengths, np.concatenate(all_rows))


def by_length(lengths: Ints, width: int = RANDOM_WIDTH) -> Iterator[tuple[int, Ints]]:
    """Yield each length with the numbers of its sentences, in groups that take little memory."""
    for words in np.unique(lengths).tolist():
        numbers = np.flatnonzero(lengths == words)
        entries_per_sentence = words * max(words, width // RANDOM_WIDTH)
        size = max(1, _ENTRIES_AT_ONCE // entries_per_sentence)
        for start in range(0, len(numbers), size):
            yield words, numbers[start : start + size]


def chance_gaps(chance: Chance, gold: GoldTrees, scoring: Scoring, seeds: int) -> dict[str, Gap]:
    """Measure the gap on random numbers, where those of L′ are `independent` or `mirrored`.

    MART has a gap even with no model behind it, and DIST has none:

    >>> from treebias.core.trees import Phrase, Tree
    >>> phrases = (Phrase("ROOT", 0, 3), Phrase("VP", 1, 3))
    >>> gold = GoldTrees([Tree(("owls", "hunt", "mice"), ("N", "V", "N"), phrases)])
    >>> for name in ("mart", "dist"):
    ...     gaps = chance_gaps(Chance(PARSERS[name]), gold, Scoring(), seeds=100)
    ...     print(name, gaps["mirrored"].excludes_zero)
    mart True
    dist False
    """
    lengths = gold.brackets.lengths
    original = scoring.counts(gold.brackets, chance.original(lengths, seeds))
    gaps = {}
    for draws in ("independent", "mirrored"):
        trees = chance.reversed(lengths, seeds, mirrored=draws == "mirrored")
        gaps[draws] = gap_of(original, scoring.counts(gold.reversed.brackets, trees), scoring)
    return gaps


# Trees from a model


class Choice(NamedTuple):
    """This names one way to get a tree from a model. Layers and heads count from 1.

    >>> print(Choice("dist", "attention", layer=9, head=3, distance="hellinger"))
    attention, layer 9, head 3, hellinger
    """

    parser: str
    feature: str
    layer: int
    head: int | str = ""
    distance: str = ""

    def __str__(self) -> str:
        parts = [self.feature, f"layer {self.layer}"]
        if self.head == ALL_HEADS:
            parts.append("all heads")
        elif self.head:
            parts.append(f"head {self.head}")
        if self.distance:
            parts.append(self.distance)
        return ", ".join(parts)


# These are all the parsers' inputs for one sentence. A key such as "dist hidden l2" names a parser,
# a feature and perhaps a distance. Its array is (layers, heads, *shape_of(the parser's input)).
# The last head is the mean over the heads. For hidden states and impact, that axis has size 1.
Features = dict[str, Floats]
Sweep = dict[Choice, Brackets]  # the trees that each choice gives for a whole treebank

# Each method of Tables 1 and 4 may pick any choice that passes its test.
METHODS: dict[str, Callable[[Choice], bool]] = {
    "attnspan": lambda choice: choice.parser == "attnspan",
    "dist": lambda choice: choice.parser == "dist",
    "mart": lambda choice: choice.parser == "mart",
    "symmetric-mart": lambda choice: choice.parser == "symmetric-mart",
    "hidden-dist": lambda choice: choice.parser == "dist" and choice.feature == "hidden",
}


def from_activations(activations: Activations, for_mart: bool = False) -> Features:
    """Compute the inputs of DIST and ATTNSPAN for one sentence, in every layer and head.

    With `for_mart`, attention also stands in for impact, which needs a model with a mask token.

    >>> features = from_activations(Activations(hidden=np.ones((12, 5, 768)), attention=None))
    >>> list(features), features["dist hidden l2"].shape
    (['dist hidden l1', 'dist hidden l2', 'dist hidden cosine'], (12, 1, 4))
    """
    hidden, attention = activations
    features = {}
    for name, distance in STATE_DISTANCES.items():
        features[f"dist hidden {name}"] = distance(hidden)[:, None]
    if attention is None:
        return features
    for name, distance in ATTENTION_DISTANCES.items():
        features[f"dist attention {name}"] = and_mean_of_heads(distance(attention))
    mean_of_heads = attention.mean(axis=1, keepdims=True)
    features["attnspan attention"] = mean_of_heads
    features["attnspan accumulated"] = accumulated(mean_of_heads)
    if for_mart:
        # Attention is a softmax already. A second one would leave MART a nearly constant matrix.
        features["mart attention"] = one_minus(and_mean_of_heads(attention))
    return features


def from_impact(impact: Floats) -> Features:
    """Compute the input of both MARTs from one sentence's (layers, words, words) impact."""
    matrices = unlikeness(impact)[:, None]
    return {"mart impact": matrices, "symmetric-mart impact": matrices}


def and_mean_of_heads(values: Floats) -> Floats:
    """Append each layer's mean to (layers, heads, ...), which gives (layers, heads + 1, ...)."""
    return np.concatenate([values, values.mean(axis=1, keepdims=True)], axis=1)


def mirrored(features: Features) -> Features:
    """Give the features that a model's mirror twin would compute for the reversed sentence.

    A published model has no twin that was trained on reversed text, so we imagine one: the same
    model with its positions counted from the other end. Its activations are mirror images, and so
    is any feature that treats left and right alike. Any gap is then due to the parser.
    """
    flipped = {}
    for name, scores in features.items():
        word_axes = tuple(range(2, scores.ndim))
        flipped[name] = np.flip(scores, word_axes)
    return flipped


def choices_in(features: Features) -> list[Choice]:
    """List all the choices that these features offer."""
    choices: list[Choice] = []
    for name, scores in features.items():
        choices += _choices(name, *scores.shape[:2])
    return choices


def sweep(
    sentences: Iterable[tuple[int, Features]],
    lengths: Ints,
    right_bias: float = 0.0,
    threads: int = 1,
    *,
    mirror_ties: bool = False,
    only: Container[Choice] | None = None,
    instead: Parser | None = None,
) -> Sweep:
    """Parse every sentence under every choice, or under `only` some choices.

    `sentences` gives the number and the features of each sentence, in any order, and `lengths` has
    their numbers of words. Ties are broken by random draws, and a mirror twin needs
    `mirror_ties` to get their mirror image. A parser that is given `instead` takes the place of
    the one that each choice names.

    >>> features = {"dist hidden l2": np.array([[[1.0, 2]], [[2, 1]]])}  # two layers, three words
    >>> for choice, brackets in sweep([(0, features)], lengths=np.array([3])).items():
    ...     print(choice, sorted(brackets.trees()[0]))
    hidden, layer 1, l2 [(0, 2), (0, 3)]
    hidden, layer 2, l2 [(0, 3), (1, 3)]
    """

    @cache
    def places_of_choices(name: str, layers: int, heads: int) -> dict[Choice, int]:
        choices = enumerate(_choices(name, layers, heads))
        return {choice: place for place, choice in choices if only is None or choice in only}

    def parse(number: int, features: Features) -> dict[Choice, Rows]:
        rng = random_for(0, "ties", number)
        trees = {}
        for name, scores in features.items():
            parser = instead or PARSERS[name.split()[0]]
            layers, heads = scores.shape[:2]
            # Draws are made for every choice, so that no tree depends on which others are wanted.
            draws = parser.draws(layers * heads, int(lengths[number]), rng)
            places = places_of_choices(name, layers, heads)
            if not places:
                continue
            # The parser takes all the layers and heads at once, as if each were a sentence.
            scores = scores.reshape(-1, *scores.shape[2:])[list(places.values())]
            draws = draws[list(places.values())]
            if parser.takes == "distances":
                scores = with_right_bias(scores, right_bias)
            rows = parser.decode(scores, draws[:, ::-1] if mirror_ties else draws)
            edges = np.searchsorted(rows[:, 0], range(len(scores) + 1)).tolist()
            rows[:, 0] = number
            for choice, (start, end) in zip(places, pairwise(edges), strict=True):
                trees[choice] = rows[start:end]
        return trees

    parsed: list[dict[Choice, Rows]] = []
    with ThreadPoolExecutor(threads) as pool:
        for batch in in_batches(sentences, _SENTENCES_AT_ONCE):
            numbers, all_features = zip(*batch, strict=True)
            if threads > 1:
                parsed += pool.map(parse, numbers, all_features)
            else:
                parsed += map(parse, numbers, all_features)
    if not parsed:
        return {}
    return {
        choice: Brackets(lengths, np.concatenate([trees[choice] for trees in parsed]))
        for choice in parsed[0]
    }


def scores_of(trees: Sweep, gold: Brackets, scoring: Scoring) -> dict[Choice, float]:
    """Give the F1 of each choice's trees."""
    counts = scoring.counts(gold, trees.values())  # each choice takes the place of a seed
    return {choice: scoring.f1(counts.of_seed(row)) for row, choice in enumerate(trees)}


def best_choices(scores: dict[Choice, float]) -> dict[str, Choice]:
    """Pick the choice with the highest F1 for each of the `METHODS` that has any."""
    best = {}
    for method, allows in METHODS.items():
        allowed = [choice for choice in scores if allows(choice)]
        if allowed:
            best[method] = max(allowed, key=scores.__getitem__)
    return best


@cache
def _choices(name: str, layers: int, heads: int) -> tuple[Choice, ...]:
    """List the choices in one array of `Features`, in the order of its layers and heads."""
    parser, feature, *distance = name.split(maxsplit=2)
    head_names: list[int | str] = [*range(1, heads), ALL_HEADS]
    if feature in ("hidden", "impact"):
        head_names = [""]
    places = product(range(1, layers + 1), head_names)
    return tuple(Choice(parser, feature, layer, head, *distance) for layer, head in places)
