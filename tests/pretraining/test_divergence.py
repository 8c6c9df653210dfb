"""A model that ends far worse than it began has failed, and in a search it loses."""

from dataclasses import replace

import pytest

from treebias.core.errors import DivergenceError
from treebias.engine.jobs.job import JobError
from treebias.engine.jobs.paths import jobs_dir
from treebias.engine.jobs.scheduler import run_jobs
from treebias.engine.jobs.workspace import Workspace
from treebias.engine.study.store import Store
from treebias.presets.scales import get_scale
from treebias.pretraining.grid import Grid


@pytest.mark.slow
def test_a_diverged_trial_loses_and_the_same_rate_alone_fails(tmp_path):
    grid = Grid(get_scale("smoke", {"text_rate": 0.03, "text_rate_trials": 2}), ["none"])
    search, wild = grid.finetuning_job("none", 0), grid.trial_job("none", 0, text_rate=3.0)
    search = replace(search, parents={**search.parents, "trial 0.06": wild})
    records = run_jobs([search])
    good, bad = records[search.key].tables["rates"]
    assert (good["chosen"], bad) == (1, {"rate": 3.0, "perplexity": "", "chosen": 0})
    Store(tmp_path / "store").merge(records)
    assert Store(tmp_path / "store").records == records

    plain = grid.varied(text_rate=3.0, text_rate_trials=1).finetuning_job("none", 0)
    assert plain.key == wild.key
    with pytest.raises(JobError, match=r"validation loss rose from 6\.2\d to") as failure:
        run_jobs([plain])
    assert isinstance(failure.value.__cause__, DivergenceError)
    assert Workspace(jobs_dir(), plain).record() is None
