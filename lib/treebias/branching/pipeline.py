"""A model, a feature and a parser that fit together, from whichever of them a researcher gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from treebias.branching import own, parts
from treebias.branching.brackets import Floats
from treebias.branching.chance import Feature
from treebias.branching.gold import Gold
from treebias.branching.parsers import PARSERS, Parser, Rows, as_numbers
from treebias.errors import InputError

Given = own.Function | str | None


@dataclass(frozen=True)
class Pipeline:
    name: str
    parser: Parser
    feature: Feature | None
    models: Sequence[own.Function]  # for L and for L′, or none

    @classmethod
    def of(
        cls,
        gold: Gold,
        parser: Given,
        takes: str | None,
        feature: Given,
        weights: str | None,
        width: int,
        model: Given | Sequence[Given],
    ) -> "Pipeline":
        models = own.find_pair(model, "model") if model is not None else []
        names, found, gives = [own.name_of(function) for function in models[:1]], None, None

        def look(result: Any, words: Sequence[str]) -> Any:
            values = as_numbers(result, "its result")
            return values.shape[-1:] if feature is not None else parts.kind_of(values, len(words))

        if models:
            (seen,) = own.each_sentence(models[0], gold.only([0]), "model", look)
            if feature is None:
                gives = seen
            else:
                width = max(seen, default=width)
        if feature is not None:
            found, gives = parts.find_feature(feature, weights, width)
            names.append(feature if isinstance(feature, str) else own.name_of(feature))
        if parser is None:
            chosen = fair_parser(takes or gives)
        else:
            chosen = parts.find_parser(parser, takes, gives)
        if gives and chosen.takes.replace("full-attention", "matrix") != gives:
            raise InputError(f"{chosen.name} takes {chosen.takes}, and would be given {gives}")
        source = "" if models else f" on random {weights or chosen.takes}"
        return cls(" + ".join([*names, chosen.name]) + source, chosen, found, models)

    def scores(self, result: Any, words: Sequence[str]) -> Floats:
        """The parser's input, from what a model made of these words."""
        if not self.feature:
            return parts.checked(result, self.parser.takes, len(words))
        weights, is_hidden = as_numbers(result, "its result"), self.feature.weights == "hidden"
        wanted = (len(words), self.feature.width if is_hidden else len(words))
        if weights.shape != wanted:
            raise InputError(f"its result has shape {weights.shape}, not {wanted}")
        if not is_hidden and weights.min() < 0:
            raise InputError("attention cannot be negative; give it after the softmax")
        return as_numbers(self.feature.scores(weights[None])[0], "the feature's result")


def fair_parser(takes: str | None) -> Parser:
    names = {"distances": "dist", "matrix": "symmetric-mart", "full-attention": "attnspan"}
    if takes in names:
        return PARSERS[names[takes]]

    def decode(scores: Floats, draws: Floats) -> Rows:
        return PARSERS["dist"].decode(scores[:, :-1] + scores[:, 1:], draws)

    return replace(PARSERS["dist"], name="DIST on neighbours' sums", takes="scores", decode=decode)
