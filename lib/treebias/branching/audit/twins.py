"""Two models are twins if they are built alike, and the second learned the reversed language.

Between any other two, a difference in F1 might come from the models and not from the word order.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from treebias.branching.models import LanguageModel
from treebias.branching.prediction import START, load_loss
from treebias.core.activations import Words
from treebias.core.errors import InputError
from treebias.core.sampling import evenly

_SENTENCES, _WORDS = 16, 20  # The test of direction reads so many sentences, and so much of each.
_CLEAR_GAIN = 0.25  # nats per token; an untrained model gains nothing from either word order
_LEAST_SHARE = 0.25  # of one twin's clear gain, which a less clear gain of the other must reach
_SHARED_TOKENS = 0.8  # A tokenizer that is learned from the reversed text differs a little.

_ADVICE = (
    "A gap needs a model and a copy of its architecture that was trained on reversed text. For one "
    "model's F1 without a gap, run `treebias run --only branching/3.2 -p models NAME`."
)


def check_built_alike(names: Sequence[str], models: Sequence[LanguageModel]) -> None:
    """Refuse a pair of models that differ in architecture, or much in vocabulary."""
    first, second = models
    first_tokens, second_tokens = (set(model.tokenizer.get_vocab()) for model in models)
    larger_vocabulary = max(len(first_tokens), len(second_tokens))
    if first.architecture != second.architecture or first.is_causal != second.is_causal:
        difference = "architectures or sizes"
    elif len(first_tokens & second_tokens) < _SHARED_TOKENS * larger_vocabulary:
        difference = "vocabularies"
    else:
        return
    raise InputError(f"{_not_twins(names)}: their {difference} differ. {_ADVICE}")


def check_directions(
    names: Sequence[str], models: Sequence[LanguageModel], sentences: Sequence[Words]
) -> None:
    """Refuse a pair unless the first model prefers these sentences, and the second their reversals.

    Two untrained models pass. So does one that was saved without its head, and cannot be tested.
    """
    beginnings = [words[:_WORDS] for words in sentences if len(words) > 2]
    readable = [
        words for words in beginnings if all(model.can_read([START, *words]) for model in models)
    ]
    first, second = (_preference(model, evenly(readable, _SENTENCES)) for model in models)
    if first is None or second is None:
        return
    if not first.is_clear and not second.is_clear:
        return

    weaker, stronger = sorted([abs(first.gain), abs(second.gain)])
    both_are_clear = first.is_clear and second.is_clear
    if not both_are_clear and weaker < _LEAST_SHARE * stronger:
        untrained = names[0] if abs(first.gain) == weaker else names[1]
        cause = f"{untrained} has hardly learned either word order"
    elif first.gain > 0 > second.gain:
        return
    elif second.gain > 0 > first.gain:
        raise InputError(
            f"{names[0]} has learned the reversed language, and {names[1]} the original. "
            "Give them in the other order."
        )
    elif first.gain > 0:
        cause = "both predict these sentences better than their reversals"
    else:
        cause = "both predict the reversed sentences better than the originals"
    raise InputError(f"{_not_twins(names)}: {cause}. {_ADVICE}")


class _Preference(NamedTuple):
    gain: float  # nats per token by which the original order is predicted better than the reversed
    is_clear: bool


def _preference(model: LanguageModel, sentences: Sequence[Words]) -> _Preference | None:
    """Measure which word order the model predicts better, or return None if it cannot be told."""
    if len(sentences) < 3 or (loss := load_loss(model)) is None:
        return None
    gains = np.array([loss(words[::-1]) - loss(words) for words in sentences])
    standard_error = gains.std(ddof=1) / np.sqrt(len(gains))
    return _Preference(gains.mean(), abs(gains.mean()) > _CLEAR_GAIN + 3 * standard_error)


def _not_twins(names: Sequence[str]) -> str:
    return f"{names[0]} and {names[1]} are not twins, so they have no branching gap"
