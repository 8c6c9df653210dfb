"""Both of Ju et al.'s experiments as one, for a page that reads them at another scale."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from treebias.engine.study.claims import Claim
from treebias.engine.study.study import Experiment, Study
from treebias.pretraining.arms import NO_PRETRAINING
from treebias.pretraining.comparison import beats, replicate
from treebias.pretraining.grid import Grid
from treebias.pretraining.table_1 import CLAIMS, Table1


def both_experiments(grid: Grid) -> Experiment:
    """Judge the paper's claims on perplexity, and ours that each arm beats no pretraining."""
    paper = _as_one([replicate(grid, section) for section in CLAIMS])

    def claims(study: Study) -> list[Claim]:
        arms = [arm for arm in grid.arms if arm != NO_PRETRAINING]
        about: dict[str, Any] = {"section": "5", "family": "none"}
        ours = [beats(study, arm, NO_PRETRAINING, grid=grid, **about) for arm in arms]
        return [*paper.claims(study), *ours]

    return replace(paper, claims=claims)


def both_tables(study: Study, grid: Grid) -> Experiment:
    """Judge the paper's claims on Table 1, by the stored scores of a study's models."""
    return _as_one([Table1.score_arms(study, grid, section, None, ()) for section in CLAIMS])


def _as_one(sections: Sequence[Experiment]) -> Experiment:
    """Join experiments that have the same jobs, keeping those of their claims that were run.

    Each claim names its scale, since a run's report also lists it at the scale of the run.
    """

    def claims(study: Study) -> list[Claim]:
        return [
            replace(claim, text=f"{claim.text}, at {study.scale.name}")
            for section in sections
            for claim in section.claims(study)
            if claim.contrast is not None
        ]

    return replace(sections[0], claims=claims)
