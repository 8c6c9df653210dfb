"""The features, held to SciPy's distances and to cases that can be checked by eye."""

import numpy as np
import pytest
from scipy.spatial import distance

from treebias.core import features

RNG = np.random.default_rng(0)
STATES = RNG.normal(size=(2, 6, 5))
ATTENTION = features.random_values("prefix-attention", 2, 6, RNG)


@pytest.mark.parametrize(
    ("name", "values", "scipys"),
    [
        ("l1", STATES, distance.cityblock),
        ("l2", STATES, distance.euclidean),
        ("cosine", STATES, distance.cosine),
        ("hellinger", ATTENTION, lambda p, q: np.sqrt(1 - np.sqrt(p * q).sum())),
        ("jensen-shannon", ATTENTION, distance.jensenshannon),
    ],
)
def test_each_distance(name, values, scipys):
    expected = [[scipys(rows[i], rows[i + 1]) for i in range(5)] for rows in values]
    assert features.DISTANCES[name](values) == pytest.approx(np.array(expected))


def test_the_right_bias_falls_from_the_mean_to_nothing():
    assert features.with_right_bias(np.array([1.0, 2, 3]), 1.5) == pytest.approx([4, 3.5, 3])


def test_prefix_attention_is_masked_before_the_softmax():
    assert not np.triu(ATTENTION, 1).any()
    assert ATTENTION.sum(axis=-1) == pytest.approx(1)


def test_unlikeness_takes_the_softmax_down_each_column():
    matrix = features.unlikeness(np.log([[1, 1], [3, 1]]))
    assert matrix == pytest.approx(np.array([[0, 0.5], [0.25, 0]]))


def test_attention_accumulates_from_the_identity():
    swap = np.array([[0.0, 1], [1, 0]])
    assert features.accumulated(np.array([swap, swap]))[:, 0].tolist() == [[0.5, 0.5], [0.25, 0.75]]
