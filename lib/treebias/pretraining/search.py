"""The search behind a preset's `tuned` values, on a seed that is never reported."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from treebias.jobs.job import Job
from treebias.pretraining.arms import NO_PRETRAINING
from treebias.pretraining.grid import Grid
from treebias.pretraining.relearning import relearning_jobs
from treebias.study.study import Experiment, Jobs, Study

SEED = 100
STARTS = ("gpt2", "large-embeddings", "mimetic")
_ADAMW_RATES = (7.5e-4, 1.5e-3, 3e-3, 6e-3, 1.2e-2)
_SHORTER = (8, 4, 2)  # the baseline also tries contexts that are so many times shorter

Settings = dict[str, Any]


def search(grid: Grid, trains: bool = True) -> Experiment:
    """Give every arm the same tries, and the model without pretraining some more.

    Unless it `trains`, only what is stored is shown.
    """
    grid = grid.with_further_arms()

    def jobs(_: int) -> Jobs:
        named = {arm: _jobs_of_arm(grid, arm) for arm in grid.arms}
        if not grid.scale.searched_shares:
            paper = grid.varied(**grid.scale.paper_recipe())
            named[f"{NO_PRETRAINING}, the paper's recipe"] = [
                paper.trial_job(NO_PRETRAINING, SEED, text_rate=rate) for rate in _ADAMW_RATES
            ]
        return named

    return Experiment(grid.scale, jobs if trains else lambda _: {}, if_stored=jobs)


def _jobs_of_arm(grid: Grid, arm: str) -> list[Job]:
    first, second = _stages(grid, arm)
    tries = [grid.trial_job(arm, SEED, **settings) for settings in (*first, *second)]
    if arm != NO_PRETRAINING:  # its pretraining is shown even before any of its tries
        tries.insert(0, grid.pretraining_job(arm, SEED))
    if not grid.scale.searched_shares:
        return tries
    # The first stage shows how much of a circuit each share spares.
    models = [grid.trial_job(arm, SEED, **settings) for settings in first]
    return tries + [job for model in models for job in relearning_jobs(grid, model)]


def _stages(grid: Grid, arm: str) -> tuple[Sequence[Settings], Sequence[Settings]]:
    """List the settings to try first, and those that build on the best of them.

    The second stage reads the preset's `tuned`, so write the first stage's best value there.
    """
    scale, chosen = grid.scale, grid.tuned(arm)
    best: Settings = {"text_rate": chosen.text_rate}
    first: list[Settings] = [{"text_rate": rate} for rate in grid.text_rates(4)]
    second: list[Settings] = []
    if scale.searched_shares:
        best["text_attention_share"] = chosen.text_attention_share
        first = [
            {"text_rate": scale.text_rate, "text_attention_share": share}
            for share in scale.searched_shares
        ]
        second = [best | {"text_rate": scale.text_rate * factor} for factor in (0.5, 2)]
    if arm == NO_PRETRAINING:
        second += [
            best | {"initialisation": start} for start in STARTS if start != chosen.initialisation
        ]
    if arm == NO_PRETRAINING and scale.searched_shares:
        second += [
            best | {"context": scale.context // times, "text_batch": scale.text_batch * times}
            for times in _SHORTER
            if scale.context >= 2 * times
        ]
    return first, second


def tried(study: Study) -> pd.DataFrame:
    """Give each try's `condition` and settings, and its last `perplexity` on validation text.

    That is on all of the validation text where it was measured, and elsewhere on its sample.
    """
    jobs: dict[str, Job] = {job.key: job for _, job in study.shown(0)}
    rows = study.table("perplexity").reindex(columns=["condition", "job", "split", "perplexity"])
    rows = rows[rows.split != "test"].drop_duplicates("job", keep="last")
    settings = [jobs[key].settings for key in rows.job]
    rows = rows.assign(
        start=[given.get("initialisation", "gpt2") for given in settings],
        context=[given["architecture"].context for given in settings],
        rate=[given["recipe"].rate for given in settings],
        share=[given.get("attention_share", 1.0) for given in settings],
    )
    return rows[["condition", "start", "context", "rate", "share", "perplexity", "job"]]
