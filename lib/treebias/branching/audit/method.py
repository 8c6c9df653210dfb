"""A parser and a feature, ours or a user's, fitted to the weights that a real model gives."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from treebias.branching.audit.cache import ATTENTION, HIDDEN, IMPACT, SCORES, SCORES_FOR_MART
from treebias.branching.audit.factors import check_fit, fair_parser
from treebias.branching.models import LanguageModel
from treebias.branching.user_functions import Function, find_feature, find_parser, fitting
from treebias.core import extraction
from treebias.core.errors import InputError, unknown_name
from treebias.core.extraction import Choice, Features
from treebias.core.features import ACTIVATIONS, ATTENTION_DISTANCES, STATE_DISTANCES

PROBE = ("a", "b")  # a sentence that shows which layers and heads a model has

_OUR_DISTANCES = {HIDDEN: STATE_DISTANCES, ATTENTION: ATTENTION_DISTANCES}
_FAMILIES = {"distances": "dist", "full-attention": "attnspan", "matrix": "mart"}


class Method:
    """The arguments are those of `audit`. Whatever they leave open is left to `choices`."""

    def __init__(
        self,
        model: LanguageModel,
        parser: Function | None,
        takes: str | None,
        feature: Function | None,
        weights: str | None,
    ) -> None:
        if weights not in (None, ATTENTION, *ACTIVATIONS):
            raise unknown_name("weights", weights, [HIDDEN, ATTENTION, IMPACT])
        attention = "prefix-attention" if model.is_causal else "full-attention"
        if weights and weights.endswith("-attention"):
            if weights != attention:
                raise InputError(f"this model has {attention}, and not {weights}")
            weights = ATTENTION
        if weights == IMPACT and not model.can_mask:
            raise InputError("impact needs a model with a mask token. Choose from: attention")
        usual = next((kind for kind, ours in _OUR_DISTANCES.items() if feature in [*ours]), None)
        self.weights = weights or usual
        self.is_ours = feature is None or (usual is not None and self.weights == usual)
        self._distance = feature if self.is_ours else None

        self.feature, self.names, gives = None, [], None
        if feature is not None:
            kind = attention if self.weights == ATTENTION else self.weights
            ((_, probe),) = model.read([PROBE], "mean")
            self.feature, name, gives = find_feature(feature, kind, probe.hidden.shape[-1])
            self.names.append(name)
        if parser is None:
            self.parser = fair_parser(
                takes or gives or ("matrix" if weights == IMPACT else "distances")
            )
        else:
            self.parser = find_parser(parser, takes, gives)
        check_fit(self.parser, gives)
        self.names.append(self.parser.name)
        if self.is_ours and self.parser.takes not in _FAMILIES:
            raise InputError(
                f"{self.parser.name} takes a score for each word, so give it a feature of your own"
            )
        self.kind = self._kind_to_compute(model)

    def features(self, arrays: Features, mirrored: bool = False) -> Features:
        """Turn what the model gave for `kind` into the parser's inputs, or its mirror twin's."""
        if self.is_ours:
            found = extraction.from_impact(arrays[IMPACT][:, 0]) if IMPACT in arrays else arrays
            return extraction.mirrored(found) if mirrored else found
        assert self.feature
        weights = arrays[self.kind]
        if mirrored:  # a user's feature may treat left and right differently, so it runs again
            weights = np.flip(weights, 2 if self.kind == HIDDEN else (2, 3))
        scores = self.feature.scores(weights.reshape(-1, *weights.shape[2:]).astype(float))
        scores = scores.reshape(*weights.shape[:2], *scores.shape[1:])
        if self.kind == ATTENTION:
            scores = extraction.and_mean_of_heads(scores)
        return {f"own {self.kind}": scores}

    def choices(self, offered: Iterable[Choice], **wanted: Any) -> list[Choice]:
        """Keep the layers, heads and distances that suit this method and have the wanted parts."""
        possible = [
            choice
            for choice in offered
            if (not self.is_ours or choice.parser == _FAMILIES[self.parser.takes])
            and self.weights in (None, choice.feature.replace("accumulated", ATTENTION))
        ]
        if not possible:
            raise InputError(
                f"{self.parser.name} takes {self.parser.takes}, which no feature of ours makes "
                f"from {self.weights or 'this model'}"
            )
        if self._distance:
            wanted["distance"] = self._distance
        return fitting(possible, **wanted)

    def _kind_to_compute(self, model: LanguageModel) -> str:
        if not self.is_ours or self.weights == IMPACT:
            return str(self.weights)
        if self.parser.takes != "matrix":
            return SCORES
        return IMPACT if model.can_mask and not self.weights else SCORES_FOR_MART
