"""Li et al.'s Tables 2 and 3: the work of scoring trees from random scores and weights."""

from functools import partial

from treebias.branching import features
from treebias.branching.chance import Chance, Feature
from treebias.branching.gold import Gold
from treebias.branching.parsers import PARSERS
from treebias.branching.scoring import SPAN_CHANCES, Gap, Scoring, expected_gap, gap_of
from treebias.jobs.job import Row, Tables
from treebias.jobs.workspace import Workspace


def score_parsers(space: Workspace, gold: Gold, scoring: Scoring, seeds: int) -> Tables:
    rows = []
    for name, parser in PARSERS.items():
        gaps = chance_gaps(Chance(parser), gold, scoring, seeds)
        if name in SPAN_CHANCES:
            gaps["exact"] = expected_gap(name, gold, scoring)
        rows += _rows(name, gaps)
    return {"chance": rows}


def score_features(
    space: Workspace,
    gold: Gold,
    scoring: Scoring,
    seeds: int,
    chosen: list[tuple[str, str]],
    right_bias: float,
) -> Tables:
    rows = []
    for weights, distance in chosen:
        gaps = feature_gaps(weights, distance, right_bias, gold, scoring, seeds)
        rows += _rows(f"{weights} {distance}", gaps)
    return {"chance": rows}


def feature_gaps(
    weights: str, distance: str, right_bias: float, gold: Gold, scoring: Scoring, seeds: int
) -> dict[str, Gap]:
    feature = Feature(weights, partial(features.biased, distance, right_bias))
    return chance_gaps(Chance(PARSERS["dist"], feature), gold, scoring, seeds)


def chance_gaps(chance: Chance, gold: Gold, scoring: Scoring, seeds: int) -> dict[str, Gap]:
    """With draws for L′ that are independent of L's, and with their mirror image."""
    lengths, gaps = gold.brackets.lengths, {}
    original = scoring.counts(gold.brackets, chance.original(lengths, seeds))
    for draws in ("independent", "mirrored"):
        trees = chance.reversed(lengths, seeds, draws == "mirrored")
        gaps[draws] = gap_of(original, scoring.counts(gold.reversed.brackets, trees), scoring)
    return gaps


def _rows(name: str, gaps: dict[str, Gap]) -> list[Row]:
    return [{"name": name, "draws": draws, **gap.rounded()} for draws, gap in gaps.items()]
