"""This does the work of `extract_trees`: it gets trees from one layer of a real model."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from treebias.branching.audit.method import Method
from treebias.branching.choosing import Extractor
from treebias.branching.feature_cache import ATTENTION, HIDDEN, IMPACT, ModelOutput
from treebias.branching.models import LanguageModel
from treebias.branching.user_functions import Function
from treebias.core import extraction
from treebias.core.activations import Words
from treebias.core.brackets import Span
from treebias.core.errors import InputError, unknown_name
from treebias.core.extraction import ALL_HEADS, Choice
from treebias.core.features import DISTANCES

# These features are named after the activations that they read.
_ACTIVATIONS = {HIDDEN: HIDDEN, ATTENTION: ATTENTION, "accumulated": ATTENTION, IMPACT: IMPACT}


def extract(
    model: LanguageModel,
    sentences: Iterable[Words],
    *,
    layer: int,
    parser: Function,
    takes: str | None,
    feature: Function | None,
    weights: str | None,
    head: int | str | None,
    distance: Function | None,
    pooling: str,
    right_bias: float,
) -> list[set[Span]]:
    """Return a set of spans for each sentence. One of fewer than two words has none."""
    checked = _checked_sentences(model, sentences)
    wanted: dict[str, Any] = {}
    if isinstance(feature, str) and ":" not in feature and feature not in DISTANCES:
        if feature not in _ACTIVATIONS:
            raise unknown_name("feature", feature, [*_ACTIVATIONS, *DISTANCES, "module:function"])
        if weights:
            raise InputError(
                f"The feature {feature} already says which activations are read. "
                "Leave `weights` out."
            )
        wanted["feature"] = feature
        weights, feature = _ACTIVATIONS[feature], None
    wanted["layer"] = layer
    # A table of stored choices has an empty text where there is no head or no distance.
    if head not in (None, ""):
        wanted["head"] = head
    if distance:
        if feature is not None:
            raise InputError(
                "Both `feature` and `distance` say how activations become scores here. "
                "Give only one of the two."
            )
        feature = distance
    is_built_in = feature is None or (isinstance(feature, str) and feature in DISTANCES)
    if weights is None and not is_built_in:
        weights = HIDDEN
    method = Method(model, parser, takes, feature, weights)

    output = ModelOutput(model, method.kind, pooling)
    offered = Extractor(output, features=method.features).offered()
    choice = max(method.choices(offered, **wanted), key=_defaults_in)

    trees: list[set[Span]] = [set() for _ in checked]
    numbers = [number for number, words in enumerate(checked) if len(words) > 1]
    if not numbers:
        return trees
    to_parse = [checked[number] for number in numbers]
    model.check_known(to_parse)
    features = (
        (place, method.features(arrays, mirrored=False))
        for place, arrays in output.arrays(to_parse, depth=choice.layer)
    )
    lengths = np.array([len(words) for words in to_parse])
    parsed = extraction.sweep(features, lengths, right_bias, only={choice}, instead=method.parser)
    for number, tree in zip(numbers, parsed[choice].trees(), strict=True):
        trees[number] = tree
    return trees


def _defaults_in(choice: Choice) -> tuple[bool, ...]:
    """Rank the choices that the arguments leave open, so that the defaults come out best."""
    return (
        choice.feature == HIDDEN,
        choice.feature == ATTENTION,
        choice.head == ALL_HEADS,
        choice.distance in ("l2", "hellinger"),
    )


def _checked_sentences(model: LanguageModel, sentences: Iterable[Words]) -> list[tuple[str, ...]]:
    """Refuse anything but lists of words that the model can read whole."""
    checked = []
    for number, sentence in enumerate(sentences, 1):
        is_list = isinstance(sentence, Iterable) and not isinstance(sentence, str)
        words = tuple(sentence) if is_list else ()
        if not is_list or not all(isinstance(word, str) for word in words):
            raise InputError(
                f"sentence {number} must be a list of words, such as ['owls', 'hunt'], "
                f"and not {sentence!r:.60}"
            )
        if words and not model.can_read(words):
            raise InputError(
                f"sentence {number} is longer than the model's context, or has a word that "
                "its tokenizer drops. Shorten it, or leave it out."
            )
        checked.append(words)
    return checked
