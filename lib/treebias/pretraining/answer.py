"""This answers Ju et al.'s question, with both experiments as one and with a report's opening."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import pandas as pd

from treebias.engine.study.claims import Claim, judge
from treebias.engine.study.study import Experiment, Study
from treebias.pretraining.arms import ARMS, NO_PRETRAINING, Run
from treebias.pretraining.comparison import (
    Comparison,
    beats,
    beats_no_pretraining,
    compare,
    replicate,
)
from treebias.pretraining.gates import learned_structure, learned_text
from treebias.pretraining.grid import Grid
from treebias.pretraining.table_1 import CLAIMS, Table1

_FROM_CLAIMS = ("ours", "low", "high", "interval", "verdict", "source", "scale", "seeds")


def opening_rows(
    study: Study, grid: Grid, is_users: bool = False, baseline: Run | str = NO_PRETRAINING
) -> pd.DataFrame:
    """Compare each arm with no pretraining, and each of the user's with every other arm.

    A notebook shares these rows as the table `opening`, and the report opens on them. A study
    `is_users` if the user has chosen its arms or its test. Changed settings make it theirs too.
    If the study has several models without pretraining, `baseline` should be the best of them.
    """
    pretrained = [arm for arm in grid.arms if arm != NO_PRETRAINING]
    claims = {
        (arm, str(baseline)): beats_no_pretraining(study, grid, arm, baseline=baseline)
        for arm in pretrained
    }
    users_first = sorted(pretrained, key=lambda arm: arm in ARMS)
    for arm, other in combinations(users_first, 2):
        if arm not in ARMS:
            claims[arm, other] = beats(study, arm, other, decimals=1)

    # Where the experiment makes the same claim, its correction for multiple comparisons counts.
    of_experiment = {claim.text: claim for claim in study.experiment.claims(study)}
    claims = {pair: of_experiment.get(claim.text, claim) for pair, claim in claims.items()}

    perplexity = Comparison(study).summary().set_index("condition").perplexity.round(1)
    verdicts = judge(list(claims.values()), study.experiment.title).to_dict("records")
    of_study = {
        "layers": grid.scale.layers,
        "width": grid.scale.width,
        "learned_text": bool(learned_text(study, NO_PRETRAINING).is_met),
        "is_users": is_users or bool(grid.scale.changes()),
    }
    rows = []
    for ((arm, other), claim), verdict in zip(claims.items(), verdicts, strict=True):
        row = {
            "condition": arm,
            "against": other,
            "perplexity": perplexity[arm],
            "against_perplexity": perplexity[other],
            **{name: verdict[name] for name in _FROM_CLAIMS},
            "learned_structure": learned_structure(study, [arm]).is_met,
            "control": claim.blind,
            "is_attention_alone": grid.tuned(arm).transfer == "attention",
        }
        rows.append(row | of_study)
    return pd.DataFrame(rows)


def claims_of_the_paper(study: Study, grid: Grid) -> list[Claim]:
    """Give those of the paper's claims on perplexity for which the grid has the arms."""
    papers_arms = grid.with_arms([arm for arm in grid.arms if arm in ARMS])
    return list(_as_one([replicate(papers_arms, section) for section in CLAIMS]).claims(study))


def both_experiments(grid: Grid) -> Experiment:
    """Judge the paper's claims on perplexity, and ours that each arm beats no pretraining."""

    def claims(study: Study) -> list[Claim]:
        arms = [arm for arm in grid.arms if arm != NO_PRETRAINING]
        about: dict[str, Any] = {"section": "5", "family": "none"}
        ours = [beats(study, arm, NO_PRETRAINING, grid=grid, **about) for arm in arms]
        return [*claims_of_the_paper(study, grid), *ours]

    return compare(grid, grid.arms, claims)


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
