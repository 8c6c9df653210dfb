"""Kneser-Ney, against the textbook's recursion."""

import math
from collections import Counter

import numpy as np
import pytest

from treebias.core.ngram import DISCOUNT, KneserNey

SIZE = 7
BLOCKS = np.random.default_rng(0).zipf(1.6, size=(12, 9)) % (SIZE - 1)  # one token never comes


def textbook(token, history, counts):
    """`counts` are of the longest n-grams."""
    shorter = Counter(gram[1:] for gram in counts)
    length = len(next(iter(counts)))
    if len(history) >= length:
        return textbook(token, history[1:], counts)
    lower = textbook(token, history, shorter) if length > 1 else 1 / SIZE
    after = {gram[-1]: count for gram, count in counts.items() if gram[:-1] == history}
    if not after:
        return lower
    kept = max(after.get(token, 0) - DISCOUNT, 0) + DISCOUNT * len(after) * lower
    return kept / sum(after.values())


@pytest.mark.parametrize("order", [2, 3])
def test_each_chance_is_the_textbooks(order):
    rows = BLOCKS.tolist()
    counts = Counter(tuple(row[i : i + order]) for row in rows for i in range(10 - order))
    text = np.random.default_rng(1).integers(SIZE, size=200).tolist()
    expected = [
        math.log(textbook(text[i], tuple(text[max(0, i - 2) : i]), counts)) for i in range(1, 200)
    ]
    model = KneserNey(BLOCKS, SIZE, order)
    assert model.log_chances(np.array([text]))[0] == pytest.approx(expected)
    assert model.perplexity(np.array([text])) == pytest.approx(math.exp(-np.mean(expected)))


@pytest.mark.parametrize("width", [2, 9])
def test_the_chances_after_any_two_tokens_sum_to_one(width):
    every = np.indices((SIZE,) * 3).reshape(3, -1).T
    logs = KneserNey(BLOCKS[:, :width], SIZE, 3).log_chances(every)[:, -1]
    assert np.exp(logs).reshape(-1, SIZE).sum(axis=1) == pytest.approx(1)
