"""What an audit asks of a model for each sentence, kept on disk so that it can stop or vary."""

from collections.abc import Iterator, Sequence

import safetensors.numpy

from treebias.branching.models import LanguageModel
from treebias.core.activations import Words
from treebias.core.errors import InputError
from treebias.core.extraction import Features, from_activations
from treebias.engine.jobs.cache import Cache
from treebias.engine.jobs.files import digest
from treebias.engine.jobs.paths import cache_dir

FORMAT = 2

IMPACT, HIDDEN, ATTENTION = "impact", "hidden", "attention"  # a model's raw weights
SCORES, SCORES_FOR_MART = "scores", "scores for MART"  # what our features make of the last two


def computed(
    model: LanguageModel, sentences: Sequence[Words], kind: str, pooling: str
) -> Iterator[tuple[int, Features]]:
    """Yield each sentence's number and arrays, in any order.

    Raw weights are one array, which is named after their `kind` and is (layers, heads, words, ...).
    """
    if kind == IMPACT:
        for number, words in enumerate(sentences):
            yield number, {kind: model.impact(words, pooling)[:, None]}
        return
    for number, weights in model.read(sentences, pooling):
        if kind in (SCORES, SCORES_FOR_MART):
            yield number, from_activations(weights, for_mart=kind == SCORES_FOR_MART)
        elif kind == HIDDEN:
            yield number, {kind: weights.hidden[:, None]}
        elif weights.attention is None:
            raise InputError("this model has no attention")
        else:
            yield number, {kind: weights.attention}


class FeatureCache:
    """Keeps what `computed` gives, by the sentence's words and by the model's content."""

    def __init__(self, model: LanguageModel, kind: str, pooling: str) -> None:
        self.model, self.kind, self.pooling = model, kind, pooling
        self._key = digest([model.fingerprint, model.device, kind, pooling])
        folder = cache_dir() / "features" / f"format-{FORMAT}" / self._key[:16]
        self._files = Cache(folder, __name__)

    def arrays(self, sentences: Sequence[Words]) -> Iterator[tuple[int, Features]]:
        if self.kind in (HIDDEN, ATTENTION):  # these are too large to keep
            yield from computed(self.model, sentences, self.kind, self.pooling)
            return
        missing = []
        for number, words in enumerate(sentences):
            if saved := self._files.read([self._key, words]):
                yield number, safetensors.numpy.load(saved)
            else:
                missing.append(number)
        unread = [sentences[number] for number in missing]
        for place, arrays in computed(self.model, unread, self.kind, self.pooling):
            arrays = {name: array.copy(order="C") for name, array in arrays.items()}
            self._files.write([self._key, unread[place]], safetensors.numpy.save(arrays))
            yield missing[place], arrays
