"""A model's output for each sentence is kept on disk, so that it need not be computed again."""

from collections.abc import Iterator, Sequence

import safetensors.numpy

from treebias.branching.models import LanguageModel
from treebias.core.activations import Words
from treebias.core.errors import InputError
from treebias.core.extraction import Features, from_activations
from treebias.engine.jobs.cache import Cache
from treebias.engine.jobs.files import digest
from treebias.engine.jobs.paths import cache_dir
from treebias.engine.values import base_names

FORMAT = 2

IMPACT, HIDDEN, ATTENTION = "impact", "hidden", "attention"  # a model's activations
SCORES, SCORES_FOR_MART = "scores", "scores for MART"  # the built-in features of the last two


class ModelOutput:
    """This runs a model on sentences, and gives one `kind` of array for each.

    Activations are one array, which is named after their `kind` and is (layers, heads, words, ...).
    """

    def __init__(self, model: LanguageModel, kind: str, pooling: str) -> None:
        self.model, self.kind, self.pooling = model, kind, pooling

    def arrays(
        self, sentences: Sequence[Words], depth: int | None = None
    ) -> Iterator[tuple[int, Features]]:
        """Yield each sentence's number and arrays, in any order.

        Impact is costly, so it is measured only in the first `depth` layers.
        """
        if self.kind == IMPACT:
            for number, words in enumerate(sentences):
                yield number, {IMPACT: self.model.impact(words, self.pooling, depth)[:, None]}
            return
        for number, activations in self.model.read(sentences, self.pooling):
            if self.kind in (SCORES, SCORES_FOR_MART):
                yield number, from_activations(activations, for_mart=self.kind == SCORES_FOR_MART)
            elif self.kind == HIDDEN:
                yield number, {HIDDEN: activations.hidden[:, None]}
            elif activations.attention is None:
                raise InputError("This model has no attention. Use its hidden states instead.")
            else:
                yield number, {ATTENTION: activations.attention}


class FeatureCache(ModelOutput):
    """This also keeps the arrays, by the sentence's words and the model's weights."""

    def __init__(self, model: LanguageModel, kind: str, pooling: str) -> None:
        super().__init__(model, kind, pooling)
        self._key = digest([model.fingerprint, model.device, kind, pooling])
        folder = cache_dir() / "features" / f"format-{FORMAT}" / self._key[:16]
        self._files = Cache(folder, __name__, name=str(base_names(model.source)))

    def arrays(
        self, sentences: Sequence[Words], depth: int | None = None
    ) -> Iterator[tuple[int, Features]]:
        """Yield each sentence's number and arrays, and run the model only on new sentences."""
        if self.kind in (HIDDEN, ATTENTION):  # these are too large to keep
            yield from super().arrays(sentences)
            return
        missing = []
        for number, words in enumerate(sentences):
            if arrays := self._read(words, depth or self.model.layers):
                yield number, arrays
            else:
                missing.append(number)
        unread = [sentences[number] for number in missing]
        for place, arrays in super().arrays(unread, depth):
            self._write(unread[place], arrays)
            yield missing[place], arrays

    def _read(self, words: Words, depth: int) -> Features | None:
        saved = self._files.read([self._key, words])
        if not saved:
            return None
        numbered = sorted(safetensors.numpy.load(saved).items())
        arrays = {name.partition(" ")[2]: array for name, array in numbered}
        if self.kind != IMPACT:
            return arrays
        return {IMPACT: arrays[IMPACT][:depth]} if len(arrays[IMPACT]) >= depth else None

    def _write(self, words: Words, arrays: Features) -> None:
        # The arrays are numbered, because their order decides how ties are broken.
        numbered = {
            f"{number:02} {name}": array.copy(order="C")
            for number, (name, array) in enumerate(arrays.items())
        }
        self._files.write([self._key, words], safetensors.numpy.save(numbered))
