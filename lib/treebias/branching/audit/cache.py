"""A model's output for each sentence is kept on disk, so that another audit need not run it."""

from collections.abc import Iterator, Sequence

import safetensors.numpy

from treebias.branching.audit.labels import label_of
from treebias.branching.models import LanguageModel
from treebias.core.activations import Words
from treebias.core.errors import InputError
from treebias.core.extraction import Features, from_activations
from treebias.engine.jobs.cache import Cache
from treebias.engine.jobs.files import digest
from treebias.engine.jobs.paths import cache_dir

FORMAT = 2

IMPACT, HIDDEN, ATTENTION = "impact", "hidden", "attention"  # a model's activations
SCORES, SCORES_FOR_MART = "scores", "scores for MART"  # the built-in features of the last two


def compute_arrays(
    model: LanguageModel, sentences: Sequence[Words], kind: str, pooling: str
) -> Iterator[tuple[int, Features]]:
    """Yield each sentence's number and arrays, in any order.

    Activations are one array, which is named after their `kind` and is (layers, heads, words, ...).
    """
    if kind == IMPACT:
        for number, words in enumerate(sentences):
            yield number, {kind: model.impact(words, pooling)[:, None]}
        return
    for number, activations in model.read(sentences, pooling):
        if kind in (SCORES, SCORES_FOR_MART):
            yield number, from_activations(activations, for_mart=kind == SCORES_FOR_MART)
        elif kind == HIDDEN:
            yield number, {kind: activations.hidden[:, None]}
        elif activations.attention is None:
            raise InputError("This model has no attention. Use its hidden states instead.")
        else:
            yield number, {kind: activations.attention}


class FeatureCache:
    """This keeps what `compute_arrays` gives, by the sentence's words and the model's weights."""

    def __init__(self, model: LanguageModel, kind: str, pooling: str) -> None:
        self.model, self.kind, self.pooling = model, kind, pooling
        self._key = digest([model.fingerprint, model.device, kind, pooling])
        folder = cache_dir() / "features" / f"format-{FORMAT}" / self._key[:16]
        self._files = Cache(folder, __name__, name=label_of(model.source))

    def arrays(self, sentences: Sequence[Words]) -> Iterator[tuple[int, Features]]:
        """Yield each sentence's number and arrays, and run the model only on new sentences."""
        if self.kind in (HIDDEN, ATTENTION):  # these are too large to keep
            yield from compute_arrays(self.model, sentences, self.kind, self.pooling)
            return
        missing = []
        for number, words in enumerate(sentences):
            if saved := self._files.read([self._key, words]):
                yield number, safetensors.numpy.load(saved)
            else:
                missing.append(number)
        unread = [sentences[number] for number in missing]
        for place, arrays in compute_arrays(self.model, unread, self.kind, self.pooling):
            arrays = {name: array.copy(order="C") for name, array in arrays.items()}
            self._files.write([self._key, unread[place]], safetensors.numpy.save(arrays))
            yield missing[place], arrays
