"""The trees that one layer of a real model gives, for `extract_trees`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from treebias.branching.audit.cache import ATTENTION, HIDDEN, IMPACT, computed
from treebias.branching.audit.method import PROBE, Method
from treebias.branching.models import LanguageModel
from treebias.branching.user_functions import Function
from treebias.core import extraction
from treebias.core.activations import Words
from treebias.core.brackets import Span
from treebias.core.errors import InputError, unknown_name
from treebias.core.extraction import ALL_HEADS, Choice
from treebias.core.features import DISTANCES

_KINDS = {HIDDEN: HIDDEN, ATTENTION: ATTENTION, "accumulated": ATTENTION, IMPACT: IMPACT}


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
    checked = _readable(model, sentences)
    wanted: dict[str, Any] = {"layer": layer}
    if head not in (None, ""):
        wanted["head"] = head
    distance = distance or None  # a table of stored choices has an empty text for none
    if isinstance(feature, str) and ":" not in feature and feature not in DISTANCES:
        if feature not in _KINDS:
            raise unknown_name("feature", feature, [*_KINDS, *DISTANCES, "module:function"])
        if weights:
            raise InputError(f"the feature {feature} already says which weights are read")
        wanted = {"feature": feature} | wanted
        weights = _KINDS[feature]
        feature = None
    if feature is not None and distance is not None:
        raise InputError("a distance is itself a feature, so give only one of the two")
    feature = distance if feature is None else feature
    if feature is not None and weights is None and feature not in [*DISTANCES]:
        weights = HIDDEN
    method = Method(model, parser, takes, feature, weights)

    ((_, probe),) = computed(model, [PROBE], method.kind, pooling)
    offered = extraction.choices_in(method.features(probe))
    choice = max(method.choices(offered, **wanted), key=_defaults_in)

    trees: list[set[Span]] = [set() for _ in checked]
    numbers = [number for number, words in enumerate(checked) if len(words) > 1]
    if not numbers:
        return trees
    longer = [checked[number] for number in numbers]
    model.check_known(longer)
    features = (
        (place, method.features(arrays))
        for place, arrays in computed(model, longer, method.kind, pooling)
    )
    lengths = np.array([len(words) for words in longer])
    found = extraction.sweep(features, lengths, right_bias, only={choice}, instead=method.parser)
    for number, tree in zip(numbers, found[choice].trees(), strict=True):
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


def _readable(model: LanguageModel, sentences: Iterable[Words]) -> list[tuple[str, ...]]:
    checked = []
    for number, given in enumerate(sentences, 1):
        is_list = isinstance(given, Iterable) and not isinstance(given, str)
        words = tuple(given) if is_list else ()
        if not is_list or not all(isinstance(word, str) for word in words):
            raise InputError(f"sentence {number} must be a list of words, not {given!r:.60}")
        if words and not model.can_read(words):
            raise InputError(
                f"sentence {number} is longer than the model's context, or has a word that "
                "its tokenizer drops"
            )
        checked.append(words)
    return checked
