"""Two models are twins if they are built alike, and the second learned the reversed language.

Between any other two, a difference in F1 might come from the models and not from the word order.
"""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from treebias.branching.audit.labels import label_of
from treebias.branching.models import LanguageModel
from treebias.branching.prediction import START, load_loss
from treebias.core.activations import Words
from treebias.core.errors import InputError
from treebias.core.sampling import evenly
from treebias.core.trees import Tree
from treebias.data.corpora.treebanks import TreebankSource, read_one_kind
from treebias.data.corpora.words import with_words
from treebias.data.models.source import check_model, source_of
from treebias.engine.jobs.messages import note

EXAMPLES = 200  # sentences of the treebank, on which models are checked
_SENTENCES, _WORDS = 16, 20  # The test of direction reads so many sentences, and so much of each.
_CLEAR_GAIN = 0.25  # nats per token; an untrained model gains nothing from either word order
_LEAST_SHARE = 0.25  # of one twin's clear gain, which a less clear gain of the other must reach
_SHARED_TOKENS = 0.8  # A tokenizer that is learned from the reversed text differs a little.


class NotTwins(InputError):
    """Two models were given as a pair, and are shown not to be one."""


def are_twins(given: Sequence[str], treebank: TreebankSource) -> bool:
    """Tell whether two models, given by name or folder, are shown to be twins. If not, say why."""
    sources = [check_model(name) for name in given]
    names = [label_of(source) for source in sources]
    trees = islice(with_words(read_one_kind(treebank)), EXAMPLES)
    sentences = [tree.surface if isinstance(tree, Tree) else tree.words for tree in trees]
    models = [LanguageModel.load(*source_of(source, None)) for source in sources]
    try:
        check_built_alike(names, models)
        if check_directions(names, models, sentences):
            return True
        note(
            f"We cannot test whether {names[1]} is the twin of {names[0]}, since that takes both "
            "models' output layers. If it is, give the pair to `audit` in Python."
        )
    except NotTwins as reason:
        note(str(reason))
    note("So each model is audited by itself.")
    return False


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
    raise _not_twins(names, f"their {difference} differ")


def check_directions(
    names: Sequence[str], models: Sequence[LanguageModel], sentences: Sequence[Words]
) -> bool:
    """Refuse a pair unless the first model prefers these sentences, and the second their reversals.

    Two untrained models pass. The result is False if the pair cannot be tested, as when a model
    was saved without its head.
    """
    beginnings = [words[:_WORDS] for words in sentences if len(words) > 2]
    readable = [
        words for words in beginnings if all(model.can_read([START, *words]) for model in models)
    ]
    first, second = (_preference(model, evenly(readable, _SENTENCES)) for model in models)
    if first is None or second is None:
        return False
    if not first.is_clear and not second.is_clear:
        return True

    weaker, stronger = sorted([abs(first.gain), abs(second.gain)])
    both_are_clear = first.is_clear and second.is_clear
    if not both_are_clear and weaker < _LEAST_SHARE * stronger:
        untrained = names[0] if abs(first.gain) == weaker else names[1]
        cause = f"{untrained} has hardly learned either word order"
    elif first.gain > 0 > second.gain:
        return True
    elif second.gain > 0 > first.gain:
        raise InputError(
            f"{names[0]} has learned the reversed language, and {names[1]} the original. "
            "Give them in the other order."
        )
    elif first.gain > 0:
        cause = "both predict these sentences better than their reversals"
    else:
        cause = "both predict the reversed sentences better than the originals"
    raise _not_twins(names, cause)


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


def _not_twins(names: Sequence[str], cause: str) -> NotTwins:
    return NotTwins(
        f"{names[0]} and {names[1]} are not twins, so there is no branching gap between them: "
        f"{cause}. A twin is a copy of the same architecture that was trained on reversed text."
    )
