"""The search behind a preset's `tuned` values, on a seed that no claim rests on."""

from typing import Any

import pandas as pd

from treebias.engine.jobs.deferred import deferred_inputs, missing_for
from treebias.engine.jobs.job import Job
from treebias.engine.study.store import stored_at
from treebias.engine.study.study import Experiment, Jobs, Study
from treebias.pretraining.arms import NO_PRETRAINING
from treebias.pretraining.grid import Grid
from treebias.pretraining.learning_rates import best_rate, final_perplexities
from treebias.pretraining.relearning import relearning_jobs

SEED = 100
_INITIALISATIONS = ("gpt2", "large-embeddings", "mimetic")
_ADAMW_RATES = (7.5e-4, 1.5e-3, 3e-3, 6e-3, 1.2e-2)
_LOWER_SHARES = (0.5, 0.25, 0.1)  # of the learning rate, for attention
_ALL_WEIGHTS = {"transfer": "all", "text_attention_share": 1.0}  # as the paper finetunes
_SHORTER = (8, 4, 2)  # the baseline also tries contexts that are so many times shorter
_VALIDATION = ("validation", "whole validation")  # a try is judged on the second, if it has it

Settings = dict[str, Any]


def search(grid: Grid, trains: bool = True) -> Experiment:
    """Give every arm the same tries. The model without pretraining gets some more.

    Unless it `trains`, only what is stored is shown.
    """
    grid = grid.with_further_arms()
    pretrained_arms = [arm for arm in grid.arms if arm != NO_PRETRAINING]

    def jobs(_: int) -> Jobs:
        by_condition = {arm: _jobs_of_arm(grid, arm) for arm in grid.arms}
        for arm in pretrained_arms:
            by_condition[arm].insert(0, grid.shapes_job(arm))
        if not grid.scale.widely_searched:
            by_condition |= _tries_with_the_papers_recipe(grid)
        return by_condition

    # Which tries come next depends on the stored ones, and finding those takes all the data.
    needs = [*deferred_inputs(grid.text_job), *map(grid.deferred_structure, pretrained_arms)]
    return Experiment(grid.scale, jobs if trains else lambda _: {}, if_stored=jobs, needs=needs)


def common_tries(grid: Grid, arm: str) -> list[Job]:
    """List the tries that every arm gets. An arm's settings are those of its best one."""
    if not grid.scale.widely_searched:
        return list(grid.rate_trials(arm, SEED, 4).values())
    # In the wider search, every arm's best try was one of these three.
    tries = [
        _ALL_WEIGHTS,
        {"transfer": "attention", "text_attention_share": 1.0},
        {"transfer": "attention", "text_attention_share": 0.5},
    ]
    rate = grid.tuned(NO_PRETRAINING).text_rate
    return [grid.trial_job(arm, SEED, text_rate=rate, **settings) for settings in tries]


def _jobs_of_arm(grid: Grid, arm: str) -> list[Job]:
    """List an arm's pretraining, its tries, and the tests of what finetuning has left of it."""
    jobs = []
    if arm != NO_PRETRAINING:  # its pretraining is shown even before any of its tries is stored
        jobs.append(grid.pretraining_job(arm, SEED))

    tries = common_tries(grid, arm)
    if arm in grid.scale.widely_searched:
        # The best rate is read from the store, so run the search again once these are stored.
        rate_tries = grid.rate_trials(arm, SEED, 3, **_ALL_WEIGHTS)
        jobs += rate_tries.values()
        rate = _best_stored_rate(grid, rate_tries) or grid.tuned(arm).text_rate
        tries += [
            grid.trial_job(arm, SEED, text_rate=rate, transfer="all", text_attention_share=share)
            for share in _LOWER_SHARES
        ]
    jobs += tries
    if arm == NO_PRETRAINING:
        jobs += _baseline_tries(grid)
    if grid.scale.widely_searched:
        jobs += [job for finetuning in tries for job in relearning_jobs(grid, finetuning)]
    return list({job.title: job for job in jobs}.values())


def _tries_with_the_papers_recipe(grid: Grid) -> dict[str, list[Job]]:
    """Tune the paper's baseline and ours under its architecture and optimiser.

    Two more tries show how much of the difference between them is due to their embeddings.
    """
    paper = grid.varied(**grid.scale.paper_recipe())
    tries = {
        f"{arm}, the paper's recipe": [
            paper.trial_job(arm, SEED, text_rate=rate) for rate in _ADAMW_RATES
        ]
        for arm in (NO_PRETRAINING, "random")
    }
    large = paper.trial_job(NO_PRETRAINING, SEED, initialisation="large-embeddings")
    new = paper.trial_job("random", SEED, transfer="all-but-embeddings")
    return tries | {
        f"{NO_PRETRAINING}, the paper's recipe, large embeddings": [large],
        "random, the paper's recipe, new embeddings": [new],
    }


def _best_stored_rate(grid: Grid, trials: dict[float, Job]) -> float | None:
    """Give the learning rate whose stored try did best on validation text, if any is stored."""
    if any(missing_for(job) for job in trials.values()):  # only a dry run has not prepared them
        return None
    stored = stored_at(grid.scale)
    results = {rate: stored[job.key].tables for rate, job in trials.items() if job.key in stored}
    return best_rate(final_perplexities(results, _VALIDATION))


def _baseline_tries(grid: Grid) -> list[Job]:
    """Try what only the model without pretraining is free to change."""
    baseline = grid.tuned(NO_PRETRAINING)
    usual: Settings = {"text_rate": baseline.text_rate}
    tries: list[Settings] = [
        {"initialisation": name} for name in _INITIALISATIONS if name != baseline.initialisation
    ]
    if baseline.widely_searched:
        usual |= _ALL_WEIGHTS
        tries += [
            {"context": baseline.context // times, "text_batch": baseline.text_batch * times}
            for times in _SHORTER
            if baseline.context >= 2 * times
        ]
    return [grid.trial_job(NO_PRETRAINING, SEED, **usual | changes) for changes in tries]


def tried(study: Study) -> pd.DataFrame:
    """Give each try's `condition` and settings, and its last `perplexity` on validation text.

    That is on all of the validation text where it was measured, and elsewhere on its sample.
    """
    jobs: dict[str, Job] = {job.key: job for _, job in study.shown(0)}
    rows = study.table("perplexity").reindex(columns=["condition", "job", "split", "perplexity"])
    rows = rows[rows.split.isin(_VALIDATION)].drop_duplicates("job", keep="last")
    tries = [jobs[key].settings for key in rows.job]
    rows = rows.assign(
        start=[settings.get("initialisation", "gpt2") for settings in tries],
        context=[settings["architecture"].context for settings in tries],
        rate=[settings["recipe"].rate for settings in tries],
        share=[settings.get("attention_share", 1.0) for settings in tries],
        transfer=[settings.get("transfer", "all") for settings in tries],
    )
    return rows.drop(columns="split")
