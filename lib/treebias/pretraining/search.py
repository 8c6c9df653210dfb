"""The search behind a preset's `tuned` values, on a seed that is never reported."""

from collections.abc import Sequence

import pandas as pd

from treebias.jobs.job import Job
from treebias.pretraining.arms import NO_PRETRAINING
from treebias.pretraining.grid import Grid
from treebias.study.study import Experiment, Jobs, Study

SEED = 100
STARTS = ("gpt2", "large-embeddings", "mimetic")
_ADAMW_RATES = (7.5e-4, 1.5e-3, 3e-3, 6e-3, 1.2e-2)


def search(grid: Grid, trains: bool = True) -> Experiment:
    """Every arm at the same four rates. The baseline also tries each start, at its own rate,
    and five rates under the paper's recipe, which has one rate for all arms.

    Unless it `trains`, only what is stored is shown.
    """

    def at(rates: Sequence[float], grid: Grid, arm: str) -> list[Job]:
        return [grid.trial_job(arm, SEED, text_rate=rate) for rate in rates]

    def jobs(_: int) -> Jobs:
        own = {arm: at(grid.text_rates(4), grid, arm) for arm in grid.arms}
        for arm in grid.arms.keys() - {NO_PRETRAINING}:  # shown even before any of its tries
            own[arm].insert(0, grid.pretraining_job(arm, SEED))
        usual = grid.tuned(NO_PRETRAINING)
        own[NO_PRETRAINING] += [
            grid.trial_job(NO_PRETRAINING, SEED, text_rate=usual.text_rate, initialisation=start)
            for start in STARTS
            if start != usual.initialisation
        ]
        paper = grid.varied(**grid.scale.paper_recipe())
        return own | {
            f"{NO_PRETRAINING}, the paper's recipe": at(_ADAMW_RATES, paper, NO_PRETRAINING)
        }

    return Experiment(grid.scale, jobs if trains else lambda _: {}, if_stored=jobs)


def tried(study: Study) -> pd.DataFrame:
    """Each try's `condition`, `start` and `rate`, and its last validation `perplexity`."""
    jobs: dict[str, Job] = {job.key: job for _, job in study.shown(0)}
    rows = study.table("perplexity", split="validation").drop_duplicates("job", keep="last")
    settings = [jobs[key].settings for key in rows.job]
    rows = rows.assign(
        start=[own.get("initialisation", "gpt2") for own in settings],
        rate=[own["recipe"].rate for own in settings],
    )
    return rows.reindex(columns=["condition", "start", "rate", "perplexity"])
