"""Li et al.'s Tables 2 and 3: the work of scoring trees from random scores and weights."""

from treebias.branching.chance import Chance, Feature
from treebias.core.brackets import Floats
from treebias.core.features import DISTANCES, with_right_bias
from treebias.core.gold import Gold
from treebias.core.parsers import PARSERS
from treebias.core.scoring import SPAN_CHANCES, Gap, Scoring, expected_gap, gap_of
from treebias.engine.jobs.job import Row, Tables
from treebias.engine.jobs.workspace import Workspace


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
    def rows(weights: str, distance: str) -> list[Row]:
        def scores(values: Floats) -> Floats:
            return with_right_bias(DISTANCES[distance](values), right_bias)

        chance = Chance(PARSERS["dist"], Feature(weights, scores))
        return _rows(f"{weights} {distance}", chance_gaps(chance, gold, scoring, seeds))

    return {"chance": [row for feature in chosen for row in rows(*feature)]}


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
