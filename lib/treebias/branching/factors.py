"""Where a gap comes from: Li et al.'s three factors, each measured with the others made fair."""

from dataclasses import dataclass, field

import numpy as np

from treebias.branching.brackets import Brackets
from treebias.branching.chance import Chance
from treebias.branching.gap import Gap, branching_gap
from treebias.branching.gold import Gold
from treebias.branching.own import each_sentence
from treebias.branching.parsers import Parser, Rows
from treebias.branching.pipeline import Pipeline, fair_parser
from treebias.branching.scoring import Scoring
from treebias.branching.symmetry import LONGEST, favours_a_side_in_ties, find_asymmetry, is_random
from treebias.jobs.seeds import random_for

Trees = tuple[list[Brackets], list[Brackets]]  # for L and for L′, a set for each seed


@dataclass
class Findings:
    """`stages` has the gap of each factor that could be measured alone."""

    trees: Trees
    stages: dict[str, Gap] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


def examine(
    gold: Gold, scoring: Scoring, pipeline: Pipeline, seeds: int, mirrored: bool
) -> Findings:
    """The trees of the whole pipeline, and each of its stages alone.

    Stages are measured on mirrored draws, where a fair one has no gap at all, not even by chance.
    """
    parser, feature, lengths = pipeline.parser, pipeline.feature, gold.brackets.lengths

    def by_chance(chance: Chance) -> Trees:
        return chance.original(lengths, seeds), chance.reversed(lengths, seeds, mirrored=True)

    def gap(trees: Trees) -> Gap:
        return branching_gap(gold, *trees, scoring)

    trees = by_chance(Chance(parser))
    is_symmetric, remark = _check_symmetry(parser)
    stages, remarks = {"parser": gap(trees)}, [remark]
    is_fair = is_symmetric and not stages["parser"].excludes_zero
    fair = parser if is_fair else fair_parser(parser.takes)

    if feature:
        fair_trees = by_chance(Chance(fair, feature))
        stages["feature"] = gap(fair_trees)
        if not pipeline.models:
            trees = fair_trees if is_fair else by_chance(Chance(parser, feature))
    if pipeline.models:
        trees, fair_trees = _through_models(gold, pipeline, [parser, fair])
        if feature and stages["feature"].excludes_zero:
            remarks.append("Behind a biased feature, the language model's share cannot be told.")
        else:
            name = "language model" if feature else "language model or its feature"
            stages[name] = gap(fair_trees)
    # Random scores never tie, so a parser's way with ties shows only in the whole.
    is_explained = any(own.excludes_zero for own in stages.values())
    if not is_symmetric and not is_explained and (whole := gap(trees)).excludes_zero:
        stages["parser"] = whole
    if not mirrored and not pipeline.models:
        trees = trees[0], Chance(parser, feature).reversed(lengths, seeds, mirrored=False)
    return Findings(trees, stages, remarks)


def _check_symmetry(parser: Parser) -> tuple[bool, str]:
    """Whether nothing was found against it, and what was found."""
    if is_random(parser):
        return True, "The parser draws random numbers, so the mirror check cannot judge it."
    if asymmetry := find_asymmetry(parser):
        return False, (
            f"The parser fails the mirror check: for some input of {asymmetry.words} words, the "
            "mirror image does not get the mirrored tree."
        )
    passes = f"The parser passes the mirror check, on inputs of up to {LONGEST} words."
    if favours_a_side_in_ties(parser):
        ties = "But it breaks ties always to one side, a bias wherever scores tie."
        return False, f"{passes}\n{ties}"
    return True, passes


def _through_models(gold: Gold, pipeline: Pipeline, parsers: list[Parser]) -> list[Trees]:
    """For each parser, its trees. Each model is called once for each sentence."""
    results: list[Trees] = [([], []) for _ in parsers]
    for side, language in enumerate((gold, gold.reversed)):
        rows: list[list[Rows]] = [[] for _ in parsers]
        inputs = each_sentence(pipeline.models[side], language, "model", pipeline.scores)
        for number, scores in enumerate(inputs):
            for parser, parts in zip(parsers, rows, strict=True):
                draws = parser.draws(1, len(gold.words[number]), random_for(0, "ties", number))
                parsed = parser.decode(scores[None], draws[:, ::-1] if side else draws)
                parts.append(parsed + np.array([number, 0, 0]))
        for trees, parts in zip(results, rows, strict=True):
            trees[side].append(Brackets(gold.brackets.lengths, np.concatenate(parts)))
    return results
