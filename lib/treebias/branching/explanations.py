"""Tests of the two explanations that Li et al. offer and do not test."""

import numpy as np
import pandas as pd

from treebias.branching.brackets import Floats, Ints
from treebias.branching.chance import Chance, by_length
from treebias.branching.features import hellinger, random_values
from treebias.branching.parsers import PARSERS
from treebias.branching.scoring import mean_interval
from treebias.jobs.seeds import random_for
from treebias.study.claims import Interval


def mean_depths(parser: str, lengths: Ints, seeds: int) -> Floats:
    """For each sentence: the brackets around its average word, on random scores."""
    trees = Chance(PARSERS[parser]).original(lengths, seeds)
    depths: Floats = np.mean([brackets.mean_depths for brackets in trees], axis=0)
    return depths


def least_depths(lengths: Ints) -> Floats:
    """The same for a perfectly balanced tree, which no binary tree can go below."""
    levels = np.ceil(np.log2(lengths))
    depths: Floats = levels + 1 - 2**levels / lengths
    return depths


def difference(first: Floats, second: Floats) -> Interval:
    """Paired by sentence, with a bootstrap interval."""
    return Interval(*mean_interval(first - second))


def attention_distances(weights: str, lengths: Ints, seeds: int) -> pd.DataFrame:
    """sentence, words, position, distance: Hellinger on random attention, averaged over seeds."""
    rng, parts = random_for(0, "distance by position"), []
    for words, numbers in by_length(lengths):
        draws = (hellinger(random_values(weights, len(numbers), words, rng)) for _ in range(seeds))
        sentence, position = np.meshgrid(numbers, np.arange(1, words), indexing="ij")
        columns = {"sentence": sentence, "position": position, "distance": sum(draws) / seeds}
        parts.append(pd.DataFrame({k: np.ravel(v) for k, v in columns.items()}).assign(words=words))
    return pd.concat(parts, ignore_index=True)


def second_half_minus_first(distances: pd.DataFrame) -> Interval:
    """Over the sentences of three words or more. A gap in the very middle is in neither half."""
    sides = np.sign(2 * distances.position - distances.words)
    first, second = (distances[sides == s].groupby("sentence").distance.mean() for s in (-1, 1))
    if first.empty:
        return Interval(np.nan, np.nan, np.nan)
    return difference(second.to_numpy(), first.to_numpy())
