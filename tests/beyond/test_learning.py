"""The scale at which brackets are learned: its search, its verdicts, and when it is recomputed."""

import re

import pandas as pd
import pytest

from support import made_up, treebias
from treebias.beyond import ControlGrid, learning_experiments
from treebias.jobs.job import with_ancestors
from treebias.run.plan import plan_run
from treebias.study.store import Store, stored_at
from treebias.study.study import Study


@pytest.fixture(scope="module")
def grid():
    return ControlGrid("workstation")


@pytest.fixture(scope="module")
def experiments(grid):
    return learning_experiments(grid)


def test_the_search_trains_on_no_text_and_passes_through_the_scale_itself(grid, experiments):
    jobs = experiments["search"].jobs(0).values()
    assert {job.kind for job in with_ancestors(jobs)} == {"pretrain"}
    keys = {job.key for job in jobs}
    assert {grid.pretraining_job(arm, 0).key for arm in ("constituency", "arc")} < keys
    assert len(keys) == len(jobs)


def test_every_model_chooses_among_the_same_rates_on_one_seed_and_tries_one_more(grid, experiments):
    models = experiments["gain"].jobs(2) | experiments["rivals"].jobs(2)
    further = experiments["further rate"].jobs(0)
    assert further.keys() == models.keys()
    for run, job in models.items():
        trials = [own for name, own in job.parents.items() if name.startswith("trial")]
        settings = [own.settings for own in (*trials, further[run])]
        assert [own["recipe"].rate for own in settings] == [*grid.text_rates, 0.032]
        assert {own["seed"] for own in settings} == {0}


def test_the_stored_rate_of_every_model_is_its_best_and_serves_all_seeds(experiments):
    for name in ("gain", "rivals"):
        for _, rows in Study(experiments[name]).table("rates").groupby("condition"):
            assert list(rows.rate[rows.chosen == 1]) == [rows.rate[rows.perplexity.idxmin()]] * 3


def test_every_job_is_stored_with_its_labels(experiments):
    stored = stored_at("workstation")
    jobs = with_ancestors(job for own in experiments.values() for job in own.jobs(2).values())
    assert all(stored[job.key].labels == job.labels for job in jobs)


def test_brackets_count_as_learned_only_if_the_seeds_agree(experiments):
    near = {"distance": 1, "tokens": 900, "correct": 900}
    counts = {"constituency": (75, 85, 95), "arc": (90, 91, 92)}

    def tables(job):
        if job.kind != "pretrain" or job.labels["condition"] not in counts:
            return {}
        correct = counts[job.labels["condition"]][job.labels["seed"]]
        return {"closing": [near, {"distance": 2, "tokens": 100, "correct": correct}]}

    claims = made_up(experiments["learned"], tables).verdicts()
    assert list(claims.ours) == [5, 11]
    assert list(claims.verdict) == ["undecided", "holds"]


def test_the_workstation_reads_li_et_als_results_from_the_laptops_store():
    assert Store.of_scale("laptop").records.keys() < stored_at("workstation").keys()


@pytest.mark.parametrize("scale", ["smoke", "laptop", "workstation"])
def test_the_notebook_is_recomputed_only_at_its_own_scale(tmp_path, capsys, scale):
    given = {"scale": scale, "out_dir": str(tmp_path)}
    plan = plan_run(given, ["learning_the_brackets"])
    assert bool(plan.asked) == (scale == "workstation")
    assert ("only with --scale workstation" in capsys.readouterr().err) != bool(plan.asked)


@pytest.mark.slow
def test_the_notebook_trains_what_was_planned_when_made_small(tmp_path):
    (tmp_path / "a.txt").write_text("".join(f"Owls hunt {n} mice.\n" for n in range(400)))
    small = {"width": 16, "context": 16, "structure_steps": 6, "text_steps": 4, "text": "a.txt"}
    small |= {"text_vocabulary": 300, "text_rate_trials": 2, "evaluations": 2}
    options = ["--scale", "workstation", "--only", "learning_the_brackets", "--jobs-dir", "jobs"]
    options += [part for pair in small.items() for part in ("-p", *pair)]
    done = treebias("run", *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert len(re.findall(r"[1-9]\d* to run", done.stderr)) == 1  # none is left to the notebook
    claims = pd.read_csv(tmp_path / "runs" / "workstation" / "tables" / "claims.csv")
    assert (set(claims.source), set(claims.verdict)) == ({"fresh"}, {"undecided"})
