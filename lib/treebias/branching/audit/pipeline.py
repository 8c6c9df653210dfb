"""A pipeline joins a model, a feature and a parser. Here the model is a user's function, if any."""

from collections.abc import Sequence
from typing import Any

from treebias.branching import user_functions
from treebias.branching.audit.factors import unbiased_parser
from treebias.branching.audit.sample import Sample
from treebias.branching.gold import Gold
from treebias.branching.scores import Scores
from treebias.branching.user_functions import Function, UserFunction
from treebias.core.brackets import Brackets, Floats, Span
from treebias.core.errors import InputError
from treebias.core.extraction import Chance
from treebias.core.parsers import Parser, as_numbers
from treebias.core.sampling import random_for
from treebias.core.scoring import Scoring


def fit_together(
    gold: Gold,
    models: Sequence[UserFunction],
    feature: Function | None,
    weights: str | None,
    width: int,
    parser: Function | None,
    takes: str | None,
) -> tuple[str, Chance]:
    """Check that each part takes what the one before it gives. Return a name and the pipeline.

    A model is tried on the first sentence of `gold`, to see the shape of its output.
    """
    names = []
    parser_input = None
    if models:
        names.append(models[0].name)
        if feature is None:
            parser_input = next(models[0].on_sentences(gold, _kind_of_output))
        else:
            activations = next(models[0].on_sentences(gold, _as_array))
            if activations.ndim:
                width = activations.shape[-1]

    fitted_feature = None
    if feature is not None:
        fitted_feature, name, parser_input = user_functions.find_feature(feature, weights, width)
        names.append(name)

    if parser is None:
        fitted_parser = unbiased_parser(takes or parser_input)
    else:
        fitted_parser = user_functions.find_parser(parser, takes, parser_input)
    check_fit(fitted_parser, parser_input)

    name = " + ".join([*names, fitted_parser.name])
    if not models:
        name += f" on random {weights or fitted_parser.takes}"
    return name, Chance(fitted_parser, fitted_feature)


def check_fit(parser: Parser, parser_input: str | None) -> None:
    """Refuse a parser that takes another kind of input than it would be given."""
    if parser_input and parser.takes.replace("full-attention", "matrix") != parser_input:
        raise InputError(
            f"The parser {parser.name} takes {parser.takes} as its input, but the feature or model "
            f"before it gives {parser_input}. Choose a parser that takes {parser_input}, or leave "
            "the parser out."
        )


def score_functions(
    sample: Sample,
    models: Sequence[UserFunction],
    pipeline: Chance,
    scoring: Scoring,
    unbiased: Parser,
) -> list[Scores]:
    """Score the models for L and for L′ with the pipeline's parser, and with an `unbiased` one."""
    parsers = [pipeline.parser, unbiased]
    scores = [Scores(scoring, reads_words=True) for _ in parsers]
    for gold in sample.parts:
        original = _parse(models[0], gold, pipeline, parsers, step=1)
        reversed_ = _parse(models[1], gold.reversed, pipeline, parsers, step=-1)
        for number, parser_scores in enumerate(scores):
            parser_scores.add(gold, [original[number]], [reversed_[number]])
    return scores


def _parse(
    model: UserFunction, gold: Gold, pipeline: Chance, parsers: Sequence[Parser], step: int
) -> list[Brackets]:
    """Run the model once on each sentence, and give each parser's trees.

    A `step` of -1 mirrors the random numbers that break ties.
    """
    feature = pipeline.feature

    def parser_input(output: Any, words: Sequence[str]) -> Floats:
        if not feature:
            return user_functions.as_kind(output, pipeline.parser.takes, len(words))[None]
        activations = user_functions.as_kind(output, feature.activations, len(words), feature.width)
        if feature.activations.endswith("attention") and activations.min() < 0:
            raise InputError("its attention has negative numbers. Return it after the softmax.")
        return as_numbers(feature.scores(activations[None]), "the feature's result")

    trees_by_parser: list[list[set[Span]]] = [[] for _ in parsers]
    for number, values in enumerate(model.on_sentences(gold, parser_input)):
        for parser, trees in zip(parsers, trees_by_parser, strict=True):
            rng = random_for(0, "ties", gold.before + number)
            draws = parser.draws(1, len(gold.words[number]), rng)
            trees.extend(parser.trees(values, draws[:, ::step]))
    return [Brackets.of(trees, gold.brackets.lengths) for trees in trees_by_parser]


def _kind_of_output(output: Any, words: Sequence[str]) -> str:
    return user_functions.kind_of(output, len(words))


def _as_array(output: Any, words: Sequence[str]) -> Floats:
    return as_numbers(output, "its result")
