"""The search behind a preset's `tuned` values, on a seed that no claim rests on."""

from typing import Any

import pandas as pd

from treebias.engine.jobs.job import Job
from treebias.engine.study.store import stored_at
from treebias.engine.study.study import Experiment, Jobs, Study
from treebias.presets.scales import Scale
from treebias.pretraining.arms import NO_PRETRAINING
from treebias.pretraining.grid import Grid
from treebias.pretraining.relearning import relearning_jobs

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
    """Try some learning rates, and then vary other settings at the best of them.

    The best rate is read from the store, so run the search again once those tries are stored.
    """
    scale, chosen = grid.scale, grid.tuned(arm)
    best: Settings = {"text_rate": chosen.text_rate}
    rates = grid.text_rates(4)
    if scale.searched_shares:  # then each later try changes one thing in the paper's transfer
        rates = grid.text_rates(3)
        best = {"text_attention_share": 1.0, "transfer": "all"}
        best["text_rate"] = _best_stored_rate(grid, arm, rates, best)
    shares = [{"text_attention_share": share} for share in scale.searched_shares]
    tries = [*({"text_rate": rate} for rate in rates), *shares]
    if arm == NO_PRETRAINING:
        further = _baseline_tries(chosen)
    elif shares:
        # All but attention then starts as it does without pretraining, so it gets that rate.
        further = [{"transfer": "attention", "text_rate": grid.tuned(NO_PRETRAINING).text_rate}]
    else:
        further = []

    def trial(changes: Settings) -> Job:
        return grid.trial_job(arm, SEED, **best | changes)

    # Its pretraining is listed too, so that it is shown even before any of its tries.
    jobs = [] if arm == NO_PRETRAINING else [grid.pretraining_job(arm, SEED)]
    jobs += map(trial, [*tries, *further])
    for changes in shares:  # these show how much of a circuit each share spares
        jobs += relearning_jobs(grid, trial(changes))
    return list({job.key: job for job in jobs}.values())


def _best_stored_rate(grid: Grid, arm: str, rates: list[float], settings: Settings) -> float:
    """Give the rate whose stored try did best on validation text, or the preset's if none is."""
    stored, perplexities = stored_at(grid.scale), {}
    for rate in rates:
        record = stored.get(grid.trial_job(arm, SEED, text_rate=rate, **settings).key)
        rows = record.tables.get("perplexity", []) if record else []
        if validation := [row["perplexity"] for row in rows if row["split"] != "test"]:
            perplexities[rate] = float(validation[-1])
    return min(perplexities, key=perplexities.__getitem__, default=grid.tuned(arm).text_rate)


def _baseline_tries(baseline: Scale) -> list[Settings]:
    """List what only the model without pretraining is free to change."""
    tries: list[Settings] = [
        {"initialisation": start} for start in STARTS if start != baseline.initialisation
    ]
    if baseline.searched_shares:
        tries += [
            {"context": baseline.context // times, "text_batch": baseline.text_batch * times}
            for times in _SHORTER
            if baseline.context >= 2 * times
        ]
    return tries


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
        transfer=[given.get("transfer", "all") for given in settings],
    )
    return rows.drop(columns="split")
