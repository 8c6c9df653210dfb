"""Features turn a model's activations into the scores from which a parser builds a tree.

Li et al. (section 3.3) test a feature without any model, by giving it random activations. Those
are drawn here too. Where a shape starts with `...`, any leading axes, such as layers and heads,
are carried along.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from treebias.core.brackets import Floats

# A model offers these. Under prefix attention, a word sees only itself and the words before it.
ACTIVATIONS = ("hidden", "prefix-attention", "full-attention", "impact")
# A parser takes one of these. There is a distance for each pair of neighbours, and a score for each
# word. The other two have a number for each pair of words.
INPUTS = ("distances", "scores", "matrix", "full-attention")
POOLINGS = ("mean", "first", "last")  # the subword tokens that stand for a word

RANDOM_WIDTH = 64  # of a random hidden state


class Activations(NamedTuple):
    """A model computes these for one sentence. Its subword tokens are pooled into words."""

    hidden: Floats  # (layers, words, width); a narrower layer is filled up with zeros
    attention: Floats | None  # (layers, heads, words, words), whose rows add up to 1


# Kim et al. (2020) measure five distances between each word and the next. Each function takes
# (..., words, width) states or (..., words, words) attention, and gives (..., words - 1).


def l1(states: Floats) -> Floats:
    """Give the sum of the absolute differences between the states of neighbouring words."""
    distances: Floats = np.abs(np.diff(states, axis=-2)).sum(axis=-1)
    return distances


def l2(states: Floats) -> Floats:
    """Give the Euclidean distance between the states of neighbouring words.

    >>> l2(np.array([[0.0, 0], [3, 4], [3, 5]])).tolist()
    [5.0, 1.0]
    """
    steps = np.diff(states, axis=-2)
    return np.sqrt(_dot(steps, steps))


def cosine(states: Floats) -> Floats:
    """Give one minus the cosine between neighbouring states, so that unlike words are far apart."""
    norms = np.sqrt(_dot(states, states))
    norm_products: Floats = np.maximum(norms[..., :-1] * norms[..., 1:], 1e-30)
    return 1 - _dot(states[..., :-1, :], states[..., 1:, :]) / norm_products


def hellinger(attention: Floats) -> Floats:
    """Give the Hellinger distance between the attention of neighbouring words.

    >>> hellinger(np.array([[1.0, 0, 0], [1, 0, 0], [0, 0, 1]])).round(6).tolist()
    [0.0, 1.0]
    """
    return l2(np.sqrt(attention / 2))


def jensen_shannon(attention: Floats) -> Floats:
    """Give the root of the Jensen-Shannon divergence, in nats, between neighbours' attention."""
    attention = np.maximum(attention, 1e-30, dtype=float)  # float32 cannot tell close rows apart
    first, second = attention[..., :-1, :], attention[..., 1:, :]
    mixed = (first + second) / 2
    divergence = _dot(first, np.log(first / mixed)) + _dot(second, np.log(second / mixed))
    return np.sqrt(np.maximum(0, divergence / 2))


Distance = Callable[[Floats], Floats]
STATE_DISTANCES: dict[str, Distance] = {"l1": l1, "l2": l2, "cosine": cosine}
ATTENTION_DISTANCES: dict[str, Distance] = {
    "hellinger": hellinger,
    "jensen-shannon": jensen_shannon,
}
DISTANCES = STATE_DISTANCES | ATTENTION_DISTANCES


def with_right_bias(distances: Floats, strength: float) -> Floats:
    """Raise the early distances, so that trees branch to the right (Kim et al. 2020).

    The first gains `strength` times the mean distance, and the gain falls evenly to 0 at the last.

    >>> with_right_bias(np.array([1.0, 2, 3]), 1.5).tolist()
    [4.0, 3.5, 3.0]
    """
    if not strength:
        return distances
    ramp = np.linspace(1, 0, distances.shape[-1])
    biased: Floats = distances + strength * distances.mean(axis=-1, keepdims=True) * ramp
    return biased


def unlikeness(impact: Floats) -> Floats:
    """Turn (..., words, words) impact into the matrix that Wu et al. (2020) give to MART.

    That is one minus the softmax of each column, with a zero diagonal.
    """
    return one_minus(softmax(impact.astype(float), axis=-2))


def one_minus(likeness: Floats) -> Floats:
    """Subtract a (..., words, words) matrix from one, and set its diagonal to zero."""
    return (1 - likeness) * (1 - np.eye(likeness.shape[-1]))


def accumulated(layers: Floats) -> Floats:
    """Accumulate (layers, ..., words, words) attention, as Mareček and Rosa (2018) do.

    Each layer is averaged with the result for the layer below. Below the first is the identity.
    """
    totals = [np.eye(layers.shape[-1])]
    for attention in layers:
        totals.append((totals[-1] + attention) / 2)
    return np.array(totals[1:])


def softmax(logits: Floats, axis: int = -1) -> Floats:
    powers = np.exp(logits - logits.max(axis=axis, keepdims=True))
    shares: Floats = powers / powers.sum(axis=axis, keepdims=True)
    return shares


def shape_of(kind: str, words: int, width: int = RANDOM_WIDTH) -> tuple[int, ...]:
    """Give the shape of one sentence's array, for any `kind` among `ACTIVATIONS` and `INPUTS`."""
    if kind == "distances":
        return (words - 1,)
    if kind == "scores":
        return (words,)
    if kind == "hidden":
        return (words, width)
    return (words, words)


def random_values(
    kind: str,
    sentences: int,
    words: int,
    rng: np.random.Generator,
    mirrored: bool = False,
    width: int = RANDOM_WIDTH,
) -> Floats:
    """Draw random activations, or a parser's random input, as (sentences, *shape_of(kind)).

    All start as uniform numbers between -1 and 1. If they are `mirrored`, those numbers are
    flipped before anything else is done, so prefix attention still looks to the left.

    >>> attention = random_values("prefix-attention", 1, 3, np.random.default_rng(0))
    >>> (attention[0] > 0).tolist()
    [[True, False, False], [True, True, False], [True, True, True]]
    """
    values: Floats = rng.uniform(-1, 1, (sentences, *shape_of(kind, words, width)))
    if mirrored:
        values = mirror_values(kind, values)
    if kind == "prefix-attention":
        is_visible = np.tri(words, dtype=bool)
        return softmax(np.where(is_visible, values, -np.inf))
    if kind == "full-attention":
        return softmax(values)
    if kind == "matrix":
        return one_minus(values)
    if kind == "impact":
        return values + 1  # an impact is a distance, so it cannot be negative
    return values


def mirror_values(kind: str, values: Floats) -> Floats:
    """Reverse the order of the words in a (sentences, *shape_of(kind)) array."""
    if kind in ("distances", "scores", "hidden"):
        return np.flip(values, 1)
    return np.flip(values, (1, 2))


def _dot(first: Floats, second: Floats) -> Floats:
    products: Floats = np.einsum("...i,...i->...", first, second)
    return products
