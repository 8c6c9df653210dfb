"""These jobs score parsers and features on random numbers, for Li et al.'s Tables 2 and 3."""

from treebias.branching.exact import SPAN_CHANCES, expected_gap
from treebias.core.brackets import Floats, GoldTrees
from treebias.core.extraction import Chance, Feature, chance_gaps
from treebias.core.features import DISTANCES, with_right_bias
from treebias.core.parsers import PARSERS
from treebias.core.scoring import Gap, Scoring
from treebias.engine.jobs.job import Row, Tables
from treebias.engine.jobs.workspace import Workspace


def score_parsers(space: Workspace, gold: GoldTrees, scoring: Scoring, seeds: int) -> Tables:
    """Measure the gap of every parser on random scores."""
    rows = []
    for name, parser in PARSERS.items():
        gaps = chance_gaps(Chance(parser), gold, scoring, seeds)
        if name in SPAN_CHANCES:
            gaps["exact"] = expected_gap(name, gold, scoring)
        rows += _rows(name, gaps)
    return {"chance": rows}


def score_features(
    space: Workspace,
    gold: GoldTrees,
    scoring: Scoring,
    seeds: int,
    chosen: list[tuple[str, str]],
    right_bias: float,
) -> Tables:
    """Measure the gap of DIST behind each `chosen` pair of random activations and a distance."""
    rows = []
    for activations, distance in chosen:
        chance = Chance(PARSERS["dist"], _feature(activations, distance, right_bias))
        rows += _rows(f"{activations} {distance}", chance_gaps(chance, gold, scoring, seeds))
    return {"chance": rows}


def _feature(activations: str, distance: str, right_bias: float) -> Feature:
    def scores(values: Floats) -> Floats:
        return with_right_bias(DISTANCES[distance](values), right_bias)

    return Feature(activations, scores)


def _rows(name: str, gaps: dict[str, Gap]) -> list[Row]:
    return [{"name": name, "draws": draws, **gap.rounded()} for draws, gap in gaps.items()]
