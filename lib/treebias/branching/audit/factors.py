"""A gap can come from the parser, the feature or the language model. This finds out which.

Each of these factors is measured alone. Random numbers replace whatever comes before it in the
pipeline, and an unbiased parser replaces a biased one after it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from treebias.branching import chance
from treebias.branching.audit.explanation import HIDDEN_BY_FEATURE
from treebias.branching.audit.sample import Sample
from treebias.branching.gold import Gold
from treebias.branching.scores import Scores
from treebias.core.brackets import Brackets, Floats, Rows
from treebias.core.extraction import Chance
from treebias.core.parsers import PARSERS, Parser
from treebias.core.scoring import Gap, Scoring

Trees = tuple[Iterable[Brackets], Iterable[Brackets]]  # for L and for L′, a set for each seed
# Given an unbiased parser, this scores the models with the audited parser and then with that one.
ScoreModels = Callable[[Parser], Sequence[Scores]]

MODEL, MODEL_OR_FEATURE = "language model", "language model or its feature"

_UNBIASED_PARSERS = {"distances": "dist", "matrix": "symmetric-mart", "full-attention": "attnspan"}


class Findings(NamedTuple):
    """This holds what was measured, before a verdict is drawn from it."""

    name: str  # of what was audited
    scores: Scores  # of the whole pipeline
    factor_gaps: dict[str, Gap]  # of each factor that was measured alone
    remarks: list[str]


def score_trees(
    sample: Sample, scoring: Scoring, trees_for: Callable[[Gold], Trees], reads_words: bool = False
) -> Scores:
    """Score the trees that a function gives for each part of the sample."""
    scores = Scores(scoring, reads_words)
    for gold in sample.parts:
        scores.add(gold, *trees_for(gold))
    return scores


def examine(
    name: str,
    sample: Sample,
    pipeline: Chance,
    scoring: Scoring,
    seeds: int,
    mirrored: bool,
    score_models: ScoreModels | None,
    model_factor: str,
) -> Findings:
    """Score a pipeline as a whole, and measure the gap of each of its factors alone.

    For the factors, L′ gets the mirror image of L's random numbers, so an unbiased one has no gap,
    not even by chance. A gap that the models leave with an unbiased parser is blamed on
    `model_factor`.
    """
    parser, feature = pipeline.parser, pipeline.feature

    def on_random_numbers(parts: Chance, mirrored: bool = True) -> Scores:
        def trees_for(gold: Gold) -> Trees:
            lengths = gold.brackets.lengths
            original = parts.original(lengths, seeds, gold.before)
            return original, parts.reversed(lengths, seeds, mirrored, gold.before)

        return score_trees(sample, scoring, trees_for)

    parser_alone = on_random_numbers(Chance(parser))
    factor_gaps = {"parser": parser_alone.gap}
    is_symmetric, symmetry_remark = check_symmetry(parser)
    remarks = [symmetry_remark]
    parser_is_unbiased = is_symmetric and not parser_alone.gap.excludes_zero
    unbiased = parser if parser_is_unbiased else unbiased_parser(parser.takes)

    if feature:
        feature_alone = on_random_numbers(Chance(unbiased, feature))
        factor_gaps["feature"] = feature_alone.gap

    if score_models:
        whole, model_alone = score_models(unbiased)
        if feature and feature_alone.gap.excludes_zero:
            remarks.append(HIDDEN_BY_FEATURE)
        else:
            factor_gaps[model_factor] = model_alone.gap
    elif not feature:
        whole = parser_alone
    elif parser_is_unbiased:
        whole = feature_alone
    else:
        whole = on_random_numbers(pipeline)

    # Random scores never tie, so a parser's bias in breaking ties shows only in the whole.
    is_explained = any(gap.excludes_zero for gap in factor_gaps.values())
    if not is_symmetric and not is_explained and whole.gap.excludes_zero:
        factor_gaps["parser"] = whole.gap
    if not mirrored and not score_models:
        whole = on_random_numbers(pipeline, mirrored=False)
    return Findings(name, whole, factor_gaps, remarks)


def unbiased_parser(takes: str | None) -> Parser:
    """Give a parser for this kind of input that treats left and right alike."""
    if takes in _UNBIASED_PARSERS:
        return PARSERS[_UNBIASED_PARSERS[takes]]

    # The input is a score for each word. The sum of two neighbours' scores serves as a distance.
    def decode(scores: Floats, draws: Floats) -> Rows:
        return PARSERS["dist"].decode(scores[:, :-1] + scores[:, 1:], draws)

    return replace(PARSERS["dist"], name="DIST on neighbours' sums", takes="scores", decode=decode)


def check_symmetry(parser: Parser) -> tuple[bool, str]:
    """Tell whether a parser seems to treat left and right alike, and say what the check found."""
    if chance.is_random(parser):
        return True, "The parser draws random numbers, so the mirror check cannot judge it."
    if asymmetry := chance.find_asymmetry(parser):
        return False, (
            f"The parser fails the mirror check: for some input of {asymmetry.words} words, the "
            "mirror image does not get the mirrored tree."
        )
    passes = f"The parser passes the mirror check, on inputs of up to {chance.LONGEST} words."
    if chance.favours_a_side_in_ties(parser):
        ties = "But it breaks ties always to one side, a bias wherever scores tie."
        return False, f"{passes}\n{ties}"
    return True, passes
