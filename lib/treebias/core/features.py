"""Feature definitions: from a model's weights to scores. Leading axes are carried along."""

from collections.abc import Callable

import numpy as np

from treebias.core.brackets import Floats

WEIGHTS = ("hidden", "prefix-attention", "full-attention", "impact")  # what a model offers
INPUTS = ("distances", "scores", "matrix", "full-attention")  # what a parser takes
POOLINGS = ("mean", "first", "last")

RANDOM_WIDTH = 64  # of a random hidden state


def l1(states: Floats) -> Floats:
    """(..., words, width) to the (..., words - 1) distances between neighbours, as all below."""
    distances: Floats = np.abs(np.diff(states, axis=-2)).sum(axis=-1)
    return distances


def l2(states: Floats) -> Floats:
    steps = np.diff(states, axis=-2)
    return np.sqrt(_dot(steps, steps))


def cosine(states: Floats) -> Floats:
    """One minus the cosine, so that unlike words are far apart."""
    sizes = np.sqrt(_dot(states, states))
    products: Floats = np.maximum(sizes[..., :-1] * sizes[..., 1:], 1e-30)
    return 1 - _dot(states[..., :-1, :], states[..., 1:, :]) / products


def hellinger(attention: Floats) -> Floats:
    return l2(np.sqrt(attention / 2))


def jensen_shannon(attention: Floats) -> Floats:
    """The square root of the divergence, in nats."""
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


def with_right_bias(distances: Floats, weight: float) -> Floats:
    """Kim et al.'s: add `weight` times the mean to the first distance, down to 0 at the last."""
    if not weight:
        return distances
    ramp = np.linspace(1, 0, distances.shape[-1])
    biased: Floats = distances + weight * distances.mean(axis=-1, keepdims=True) * ramp
    return biased


def unlikeness(impact: Floats) -> Floats:
    """What Wu et al. give to MART: 1 minus the column-wise softmax, with a zero diagonal."""
    return one_minus(softmax(impact.astype(float), axis=-2))


def accumulated(layers: Floats) -> Floats:
    """Mareček and Rosa's attention by layer: each is averaged with the last, from the identity."""
    totals = [np.eye(layers.shape[-1])]
    for attention in layers:
        totals.append((totals[-1] + attention) / 2)
    return np.array(totals[1:])


def softmax(logits: Floats, axis: int = -1) -> Floats:
    powers = np.exp(logits - logits.max(axis=axis, keepdims=True))
    shares: Floats = powers / powers.sum(axis=axis, keepdims=True)
    return shares


def shape_of(kind: str, words: int, width: int = RANDOM_WIDTH) -> tuple[int, ...]:
    """Of one sentence's numbers, for any of `WEIGHTS` or `INPUTS`."""
    flat = {"distances": (words - 1,), "scores": (words,), "hidden": (words, width)}
    return flat.get(kind, (words, words))


def random_values(
    kind: str,
    sentences: int,
    words: int,
    rng: np.random.Generator,
    mirrored: bool = False,
    width: int = RANDOM_WIDTH,
) -> Floats:
    """Uniform on [-1, 1], or impact on [0, 2], before any softmax; if `mirrored`, flipped."""
    values: Floats = rng.uniform(-1, 1, (sentences, *shape_of(kind, words, width)))
    if mirrored:
        values = mirror_values(kind, values)
    if kind == "prefix-attention":
        values = np.where(np.tri(words, dtype=bool), values, -np.inf)
    if kind.endswith("attention"):
        return softmax(values)
    return one_minus(values) if kind == "matrix" else values + (kind == "impact")


def mirror_values(kind: str, values: Floats) -> Floats:
    """The first axis counts sentences."""
    return np.flip(values, 1 if kind in ("distances", "scores", "hidden") else (1, 2))


def one_minus(matrix: Floats) -> Floats:
    """With a zero diagonal."""
    return (1 - matrix) * (1 - np.eye(matrix.shape[-1]))


def _dot(first: Floats, second: Floats) -> Floats:
    products: Floats = np.einsum("...i,...i->...", first, second)
    return products
