"""The verdicts that made-up results give Ju et al.'s claims."""

from dataclasses import replace

import numpy as np
import pytest

from support import made_up
from treebias.notebook.pretraining import Grid, Table1, replicate
from treebias.presets.scales import get_scale
from treebias.pretraining.table_1 import HEADINGS

PAPER = {"random": 36, "nested": 27, "constituency": 25, "arc": 23.5, "depth": 23.5}


@pytest.fixture(scope="module")
def grid():
    return Grid(get_scale("smoke"), list(PAPER))


def noise(job, size):
    return np.random.default_rng([len(job.labels["condition"]), job.labels["seed"]]).normal(0, size)


def trained(grid, section, perplexities, seeds=(0, 1, 2)):
    def tables(job):
        if job.kind != "finetune":
            return {}
        value = perplexities[job.labels["condition"]] * (1 + noise(job, 1e-3))
        return {"perplexity": [{"step": 1, "split": "test", "perplexity": value}]}

    return made_up(replicate(grid, section), tables, seeds)


def judged(grid, *results):
    sections = [trained(grid, section, *results).verdicts() for section in ("4.1", "4.2")]
    return {row.claim: row.verdict for rows in sections for row in rows.itertuples()}


def test_the_papers_ordering_would_make_every_tested_claim_hold(grid):
    verdicts = judged(grid, PAPER)
    assert verdicts.pop("crossing arcs explain arc's lead over constituency") == "not run"
    assert list(verdicts.values()) == ["holds"] * 8


def test_other_results_give_other_verdicts(grid):
    verdicts = judged(grid, PAPER | {"arc": 30})
    assert verdicts["arc beats constituency in perplexity"] == "reversed"
    assert verdicts["arc and depth are alike in perplexity"] == "reversed"
    assert set(judged(grid, PAPER, [0]).values()) == {"undecided", "not run"}


def test_no_claim_is_made_on_an_arm_that_was_left_out():
    verdicts = judged(Grid(get_scale("smoke"), ["random", "nested"]), PAPER)
    assert verdicts == {"nested beats random in perplexity": "holds"}


@pytest.mark.parametrize(("sign", "verdict"), [(1, "holds"), (-1, "reversed")])
def test_table_1_claims_average_the_accuracies_that_were_run(grid, sign, verdict):
    published = Table1.published()

    def tables(job):
        task = job.labels["task"] if job.kind == "task" else None
        if HEADINGS.get(task) not in set(published) - {"EWoK"}:
            return {}
        score = sign * published[HEADINGS[task]][job.labels["condition"]] + noise(job, 0.01)
        return {"tasks": [{"column": task, "protocol": "corrected", "score": score, "chance": 9}]}

    experiment = Table1.score_arms(trained(grid, "4.1", PAPER), grid, "4.1", None, [])
    study = made_up(replace(experiment, jobs=experiment.if_stored), tables)
    claim = study.verdicts().set_index("claim").loc["arc beats random in Table 1"]
    assert (claim.verdict, claim.seeds) == (verdict, 3)
    assert claim.ours == pytest.approx(sign * (4.19 + 6.39 + 12.68) / 3, abs=0.05)
    assert "BLiMP, supplement, entities." in claim.note
    assert claim.gate == ("open" if sign > 0 else "random has not learned the tasks")
