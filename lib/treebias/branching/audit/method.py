"""A method is a parser and a feature, fitted to the activations that a real model gives."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from treebias.branching.audit.factors import unbiased_parser
from treebias.branching.audit.pipeline import check_fit
from treebias.branching.choosing import PROBE, built_in_features
from treebias.branching.feature_cache import ATTENTION, HIDDEN, IMPACT, SCORES, SCORES_FOR_MART
from treebias.branching.models import LanguageModel
from treebias.branching.user_functions import Function, find_feature, find_parser, fitting
from treebias.core import extraction
from treebias.core.errors import InputError, unknown_name
from treebias.core.extraction import Choice, Features
from treebias.core.features import ACTIVATIONS, ATTENTION_DISTANCES, STATE_DISTANCES

# A parser gets the built-in features of the published parser that takes the same kind of input.
_PUBLISHED_PARSERS = {"distances": "dist", "full-attention": "attnspan", "matrix": "mart"}


class Method:
    """The arguments are those of `audit`. Whatever they leave open is listed by `choices`.

    `activations` is the kind that the method reads, or None if any will do. `kind` is what the
    model is asked to compute: those activations, or the scores of all built-in features.
    """

    def __init__(
        self,
        model: LanguageModel,
        parser: Function | None,
        takes: str | None,
        feature: Function | None,
        weights: str | None,
    ) -> None:
        usual_activations = _activations_read_by(feature)
        self.activations = _checked_activations(model, weights) or usual_activations
        self.is_built_in = feature is None
        self._distance = None
        if usual_activations and self.activations == usual_activations:
            self.is_built_in, self._distance = True, feature

        self.names = []
        self.feature, parser_input = None, None
        if feature is not None:
            reads = _attention_of(model) if self.activations == ATTENTION else self.activations
            ((_, probe),) = model.read([PROBE], "mean")
            self.feature, name, parser_input = find_feature(feature, reads, probe.hidden.shape[-1])
            self.names.append(name)

        if parser is None:
            default_input = "matrix" if self.activations == IMPACT else "distances"
            self.parser = unbiased_parser(takes or parser_input or default_input)
        else:
            self.parser = find_parser(parser, takes, parser_input)
        check_fit(self.parser, parser_input)
        if self.is_built_in and self.parser.takes not in _PUBLISHED_PARSERS:
            raise InputError(
                f"The parser {self.parser.name} takes a score for each word, and no built-in "
                "feature gives that. Give a function that does as `feature`, or another parser."
            )
        self.names.append(self.parser.name)
        self.kind = self._kind_to_compute(model)

    def features(self, arrays: Features, mirrored: bool) -> Features:
        """Turn what the model computed into the parser's inputs, or into its mirror twin's."""
        if self.is_built_in:
            return built_in_features(arrays, mirrored)
        return self._apply_feature(arrays, mirrored)

    def choices(self, offered: Iterable[Choice], **wanted: Any) -> list[Choice]:
        """Keep the layers, heads and distances that suit this method and are as `wanted`."""
        possible = [choice for choice in offered if self._suits(choice)]
        if not possible:
            raise InputError(
                f"The parser {self.parser.name} takes {self.parser.takes} as its input, and no "
                f"built-in feature makes that from {self.activations or 'this model'}. Choose "
                "another parser, or other activations."
            )
        if self._distance:
            wanted["distance"] = self._distance
        return fitting(possible, **wanted)

    def _suits(self, choice: Choice) -> bool:
        if self.is_built_in and choice.parser != _PUBLISHED_PARSERS[self.parser.takes]:
            return False
        reads = ATTENTION if choice.feature == "accumulated" else choice.feature
        return self.activations in (None, reads)

    def _apply_feature(self, arrays: Features, mirrored: bool) -> Features:
        """Run a user's feature on the activations of each layer and head."""
        assert self.feature
        activations = arrays[self.kind]  # (layers, heads, words, ...)
        if mirrored:  # the feature may treat left and right differently, so it has to run again
            word_axes = 2 if self.kind == HIDDEN else (2, 3)
            activations = np.flip(activations, word_axes)
        layers, heads, *rest = activations.shape
        scores = self.feature.scores(activations.reshape(-1, *rest).astype(float))
        scores = scores.reshape(layers, heads, *scores.shape[1:])
        if self.kind == ATTENTION:
            scores = extraction.and_mean_of_heads(scores)
        return {f"custom {self.kind}": scores}

    def _kind_to_compute(self, model: LanguageModel) -> str:
        if not self.is_built_in or self.activations == IMPACT:
            return str(self.activations)
        if self.parser.takes != "matrix":
            return SCORES
        if model.can_mask and not self.activations:
            return IMPACT
        return SCORES_FOR_MART


def _activations_read_by(feature: Function | None) -> str | None:
    """Give the activations that a built-in distance is meant for, or None for any other feature."""
    if not isinstance(feature, str):
        return None
    if feature in STATE_DISTANCES:
        return HIDDEN
    if feature in ATTENTION_DISTANCES:
        return ATTENTION
    return None


def _checked_activations(model: LanguageModel, name: str | None) -> str | None:
    """Refuse activations that the model lacks. Both kinds of attention come back as ATTENTION."""
    if name not in (None, ATTENTION, *ACTIVATIONS):
        raise unknown_name("weights", name, [HIDDEN, ATTENTION, IMPACT])
    if name == IMPACT and not model.can_mask:
        raise InputError(
            "Impact is measured by masking words, and this model has no mask token. "
            "Choose from: attention"
        )
    if name and name.endswith("-attention"):
        if name != _attention_of(model):
            raise InputError(
                f"This model has {_attention_of(model)}, and not {name}. Set `weights` to "
                "attention, which suits either kind."
            )
        return ATTENTION
    return name


def _attention_of(model: LanguageModel) -> str:
    return "prefix-attention" if model.is_causal else "full-attention"
