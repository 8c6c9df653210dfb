"""Where a gap comes from: Li et al.'s three factors, each measured with the others made fair."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from treebias.branching import own
from treebias.branching.brackets import Brackets, Floats
from treebias.branching.chance import Chance, Feature
from treebias.branching.gap import Gap, branching_gap
from treebias.branching.gold import Gold
from treebias.branching.parsers import PARSERS, Parser, Rows, as_numbers
from treebias.branching.scoring import Scoring
from treebias.branching.symmetry import (
    LONGEST,
    Asymmetry,
    favours_a_side_in_ties,
    find_asymmetry,
    is_random,
)
from treebias.errors import InputError
from treebias.jobs.seeds import random_for

Trees = tuple[list[Brackets], list[Brackets]]  # for L and for L′, a set for each seed


@dataclass
class Findings:
    """`stages` has the gap of each factor that could be measured alone."""

    trees: Trees
    stages: dict[str, Gap] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    asymmetry: Asymmetry | None = None


def examine(
    gold: Gold,
    scoring: Scoring,
    parser: Parser,
    feature: Feature | None,
    models: Sequence[own.Function],
    seeds: int,
    mirrored: bool,
) -> Findings:
    """The trees of the whole pipeline, and each of its stages alone.

    Stages are measured on mirrored draws, where a fair one has no gap at all, not even by chance.
    """
    lengths, found = gold.brackets.lengths, Findings(([], []))

    def by_chance(chance: Chance) -> Trees:
        return chance.original(lengths, seeds), chance.reversed(lengths, seeds, mirrored=True)

    last = Chance(parser)
    found.trees = by_chance(last)
    found.stages["parser"] = branching_gap(gold, *found.trees, scoring)
    _check_symmetry(parser, found)
    is_fair = not (found.asymmetry or found.stages["parser"].excludes_zero)
    fair = parser if is_fair else fair_parser(parser.takes)

    if feature:
        last, trees = Chance(parser, feature), by_chance(Chance(fair, feature))
        found.stages["feature"] = branching_gap(gold, *trees, scoring)
        found.trees = trees if is_fair else by_chance(last)
    if not models:
        if not mirrored:
            found.trees = found.trees[0], last.reversed(lengths, seeds, mirrored=False)
        return found

    found.trees, fair_trees = _through_models(gold, models, feature, [parser, fair])
    if feature and found.stages["feature"].excludes_zero:
        found.remarks.append("Behind a biased feature, the language model's share cannot be told.")
    else:
        name = "language model" if feature else "language model or its feature"
        found.stages[name] = branching_gap(gold, *fair_trees, scoring)
    return found


def fair_parser(takes: str) -> Parser:
    if takes != "scores":
        names = {"distances": "dist", "matrix": "symmetric-mart", "full-attention": "attnspan"}
        return PARSERS[names[takes]]

    def decode(scores: Floats, draws: Floats) -> Rows:
        return PARSERS["dist"].decode(scores[:, :-1] + scores[:, 1:], draws)

    return replace(PARSERS["dist"], name="DIST on neighbours' sums", takes=takes, decode=decode)


def _check_symmetry(parser: Parser, found: Findings) -> None:
    if is_random(parser):
        found.remarks.append(
            "The parser draws random numbers, so the mirror check cannot judge it."
        )
        return
    found.asymmetry = find_asymmetry(parser)
    if found.asymmetry:
        found.remarks.append(
            f"The parser fails the mirror check: for some input of {found.asymmetry.words} words, "
            "the mirror image does not get the mirrored tree."
        )
        return
    found.remarks.append(f"The parser passes the mirror check, on inputs of up to {LONGEST} words.")
    if favours_a_side_in_ties(parser):
        found.remarks.append(
            "But it breaks ties always to one side, which is a bias wherever real scores tie."
        )


def _through_models(
    gold: Gold, models: Sequence[own.Function], feature: Feature | None, parsers: list[Parser]
) -> list[Trees]:
    """For each parser, its trees. Each model is called once for each sentence."""

    def scores_of(result: Any, words: Sequence[str]) -> Floats:
        if not feature:
            return own.checked(result, parsers[0].takes, len(words))
        weights, n = as_numbers(result, "its result"), len(words)
        wanted = (n, weights.shape[-1] if feature.weights == "hidden" and weights.ndim else n)
        if weights.shape != wanted:
            raise InputError(f"its result has shape {weights.shape}, not {wanted}")
        scores: Floats = feature.scores(weights[None])[0]
        return scores

    results: list[Trees] = [([], []) for _ in parsers]
    for side, (model, language) in enumerate(zip(models, (gold, gold.reversed), strict=True)):
        rows: list[list[Rows]] = [[] for _ in parsers]
        for number, scores in enumerate(own.each_sentence(model, language, "model", scores_of)):
            for parser, parts in zip(parsers, rows, strict=True):
                draws = parser.draws(1, len(gold.words[number]), random_for(0, "ties", number))
                parsed = parser.decode(scores[None], draws[:, :: -1 if side else 1])
                parts.append(parsed + np.array([number, 0, 0]))
        for trees, parts in zip(results, rows, strict=True):
            trees[side].append(Brackets(gold.brackets.lengths, np.concatenate(parts)))
    return results
