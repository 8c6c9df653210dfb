"""The scale at which brackets are learned: its search, its verdicts, and when it is recomputed."""

import re

import pandas as pd
import pytest

from support import made_up, treebias
from treebias.beyond import rate_figures as rates
from treebias.beyond.learning import QUESTIONS, SEARCHED, learned, search_jobs
from treebias.beyond.rates import Rates, rate_jobs
from treebias.jobs.job import with_ancestors
from treebias.pretraining.controls import Controls, control_jobs, job_of
from treebias.pretraining.grid import Grid
from treebias.pretraining.questions import Run
from treebias.run.runner import plan_run
from treebias.study.results import stored_at
from treebias.study.scales import get_scale
from treebias.study.store import Store

WORKSTATION = get_scale("workstation")


@pytest.fixture(scope="module")
def grid():
    return Grid(WORKSTATION)


def test_the_search_reads_no_text_and_passes_through_the_scale_itself(grid):
    jobs = search_jobs(grid)
    assert {job.kind for job in with_ancestors(jobs.values())} == {"pretrain"}
    keys = [job.key for job in jobs.values()]
    assert {grid.pretraining_job(run.arm, 0).key for run in SEARCHED} < set(keys)
    assert len(set(keys)) == len(keys) - 1  # constituency is in both panels


def test_every_model_chooses_among_the_same_rates_on_one_seed(grid):
    for job in control_jobs(grid, QUESTIONS.values(), seed=2):
        trials = [own.settings for name, own in job.parents.items() if name.startswith("trial")]
        assert [own["recipe"].rate for own in trials] == WORKSTATION.text_rates
        assert {own["seed"] for own in trials} == {0}


def test_a_further_rate_is_never_chosen_but_shows_which_winners_it_would_change(grid):
    jobs = rate_jobs(grid, QUESTIONS.values())
    curves = {"none": (9, 8, 7, 8, 9), "arc": (9, 9, 9, 8, 6), "depth": (12, 12, 12, 12, 11)}
    tables = {
        job: {"perplexity": [{"split": "validation", "perplexity": value}]}
        for run, own in jobs.items()
        for job, value in zip(own.values(), curves.get(str(run), [10] * 5), strict=True)
    }
    found = Rates(jobs, made_up(WORKSTATION, tables))
    assert [found.chosen(Run(arm)) for arm in ("none", "arc")] == [0.008, 0.016]
    assert rates.reading(found, QUESTIONS) == (
        "The further rate is better for “arc” and “depth”, by up to 25.0%. "
        "Allowing it would change the winner, on this seed, of “arc beats none”."
    )


def test_the_rates_shown_as_chosen_are_those_that_were_used(grid):
    found = Rates.of(grid, QUESTIONS, recompute=False)
    study = Controls.of(grid, QUESTIONS, None, recompute=False).study
    for run in found.jobs:
        (used,) = (row for row in study.rows(job_of(grid, run, 2), "rates") if row["chosen"])
        assert used["rate"] == found.chosen(run)


def test_brackets_count_as_learned_only_if_the_seeds_agree(grid):
    near = {"distance": 1, "tokens": 900, "correct": 900}
    tables = {
        grid.pretraining_job(arm, seed): {
            "closing": [near, {"distance": 2, "tokens": 100, "correct": correct}]
        }
        for arm, counts in {"constituency": (75, 85, 95), "arc": (90, 91, 92)}.items()
        for seed, correct in enumerate(counts)
    }
    claims = learned(Controls(grid, QUESTIONS, made_up(WORKSTATION, tables)))
    assert list(claims.ours) == [5, 11]
    assert list(claims.verdict) == ["undecided", "holds"]


def test_the_workstation_reads_li_et_als_results_from_the_laptops_store():
    assert Store.of_scale("laptop").records.keys() < stored_at(WORKSTATION).keys()
    assert stored_at(get_scale("smoke")).keys() == Store.of_scale("smoke").records.keys()


@pytest.mark.parametrize("scale", ["smoke", "laptop", "workstation"])
def test_the_notebook_is_recomputed_only_at_its_own_scale(tmp_path, capsys, scale):
    given = {"scale": scale, "out_dir": str(tmp_path)}
    plan = plan_run(given, ["learning_the_brackets"], update=False)
    assert bool(plan.asked) == (scale == "workstation")
    assert ("only with --scale workstation" in capsys.readouterr().err) != bool(plan.asked)


@pytest.mark.slow
def test_the_notebook_trains_what_was_planned_when_made_small(tmp_path):
    small = {"width": 16, "context": 16, "structure_steps": 6, "text_steps": 4, "text": "brown"}
    small |= {"text_vocabulary": 300, "text_rate_trials": 2, "evaluations": 2}
    options = ["--scale", "workstation", "--only", "learning_the_brackets", "--jobs-dir", "jobs"]
    options += [part for pair in small.items() for part in ("-p", *pair)]
    done = treebias("run", *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    _, *in_the_notebook = re.findall(r"Jobs: \d+ reused, (\d+) to run", done.stderr)
    assert set(in_the_notebook) == {"0"}
    claims = pd.read_csv(tmp_path / "runs" / "workstation" / "tables" / "claims.csv")
    assert (set(claims.source), set(claims.verdict)) == ({"fresh"}, {"undecided"})
