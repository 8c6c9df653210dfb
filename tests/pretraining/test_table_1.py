"""Table 1: the stored scores, the jobs behind it, and its statistics."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest, ttest_rel
from treebias.pretraining.scoreboard import score_arms, score_model

from support import tiny_model
from treebias.api import InputError, compare_pretraining, evaluate
from treebias.evaluation.glue import GLUE_TASKS
from treebias.evaluation.tasks import load_task
from treebias.parameters import check_parameters
from treebias.pretraining import task_grid, task_readings, task_tables
from treebias.pretraining.grid import ARMS
from treebias.pretraining.table_1 import Table1, as_published, published_ranges
from treebias.study.claims import arms_differ
from treebias.study.scales import get_scale

WITHOUT_FILES = {"ewok_filtered", "comps", "boolq", "multirc"}
PAIRS = [
    {"sentence_good": good, "sentence_bad": bad}
    for good, bad in [("owls hunt", "mice hunt"), ("the box", "the cats"), ("cats", "cats")]
]


@pytest.fixture(scope="module")
def comparison():
    return compare_pretraining()


def test_the_stored_table_has_every_arm_and_task_and_needs_no_data(comparison, monkeypatch):
    monkeypatch.delattr(task_grid, "load_task")
    board = score_arms(comparison, None, [], recompute=False)
    assert set(board.scores.task) == set(task_grid.ALL_TASKS) - WITHOUT_FILES
    assert (set(board.scores.source), board.scores.score.isna().sum()) == ({"stored"}, 0)
    seeds = board.scores.groupby(["task", "condition", "protocol"]).seed.nunique().unstack([1, 2])
    assert {task: set(row) for task, row in seeds.iterrows()} == {
        task: {3 if task in GLUE_TASKS else 5} for task in seeds.index
    }
    shown = task_tables.table_1(Table1(board, ARMS)).set_index(["pretraining", "protocol"])
    assert set(shown.EWoK) == {"not run", ""}
    assert shown.entities["chance", "corrected"] == "20.0"


def test_a_task_with_one_seed_costs_the_claims_none_of_theirs(comparison):
    board = score_arms(comparison, None, [], recompute=False)
    before = Table1(board, ARMS)
    means, glue = before.mean_accuracy(), before.by_seed("glue", "may")
    first = board.scores.query("task == 'blimp' and seed == 0")
    more = [first.assign(task=task, column=task) for task in ("ewok_filtered", "boolq")]
    after = Table1(SimpleNamespace(scores=pd.concat([board.scores, *more])), ARMS)
    assert after.has("ewok_filtered")
    assert after.mean_accuracy().equals(means)
    assert after.by_seed("glue", "may").equals(glue)


def test_the_stored_scores_are_those_of_the_real_files(comparison, real_data):
    board, scale = score_arms(comparison, None, [], recompute=False), comparison.grid.scale
    for task in set(board.scores.task):
        folder = real_data / ("blimp" if task == "blimp" else "babylm_eval")
        data = load_task(task, folder, scale.glue_rows if task in GLUE_TASKS else scale.task_sample)
        assert data.digest == board.jobs[task][0].data["items"].digest, task


def test_jobs_give_what_evaluate_gives_and_count_by_the_items(tmp_path, monkeypatch):
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path))
    model, data = tiny_model(tmp_path / "model"), tmp_path / "supplement_filtered"
    data.mkdir()

    def board(text):
        (data / "a.jsonl").write_bytes(text.encode())
        return score_model(str(model), get_scale("smoke"), 50, data, [], recompute=True)

    plain = "".join(json.dumps(pair) + "\n" for pair in PAIRS)
    first = board(plain)
    assert dict(zip(first.scores.protocol, first.scores.score, strict=True)) == {
        name: round(evaluate(model, data, protocol=name)["supplement_filtered"].score, 4)
        for name in ("may", "final", "corrected")
    }
    assert list(first.table("first_token")["items"]) == [2, 1]
    ties = first.table("ties").iloc[0]
    assert (ties.ties, ties.official - ties.corrected) == (1, pytest.approx(100 / 6, abs=0.001))
    said = task_readings.coverage(first)
    assert all(advice in said for advice in ("Download the 67 files", "osf.io", "`glue = True`"))

    assert board("\ufeff" + plain.replace("\n", "\r\n\r\n")).results.fresh == first.results.fresh
    (data / "a.jsonl").write_bytes(plain.replace("the box", "the dogs").encode())
    edited = load_task("supplement_filtered", data, 50)
    assert edited.digest != first.jobs["supplement_filtered"][0].data["items"].digest


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("glue", "rtee", "Did you mean 'rte'"), ("task_data", "no/such", "no such folder")],
)
def test_wrong_parameters_are_refused_before_any_training(name, value, message, tmp_path):
    with pytest.raises(InputError, match=message):
        check_parameters({name: value})
    with pytest.raises(InputError, match="holds no task's files"):
        check_parameters({"task_data": tmp_path})


def test_the_f_test_is_the_paired_t_test_for_two_arms_and_calibrated_for_six():
    rng = np.random.default_rng(0)
    two = rng.normal(size=(5, 2))
    assert arms_differ(two) == pytest.approx(ttest_rel(*two.T).pvalue)
    alike = rng.normal(size=(500, 5, 6)) + 10 * rng.normal(size=(500, 5, 1))
    assert kstest([arms_differ(table) for table in alike], "uniform").pvalue > 0.01
    assert np.isnan(arms_differ(two[:1]))
    assert (arms_differ([[1, 1], [2, 2]]), arms_differ([[1, 2], [2, 3]])) == (1, 0)


def test_the_range_by_luck_is_what_simulated_models_give():
    rng, luck = np.random.default_rng(0), published_ranges().set_index("column").luck
    sizes, share = np.array([842, 64, 165, 3867, 280]), as_published().mean() / 100
    supplement = (rng.binomial(sizes, share.supplement_filtered, (4000, 5, 5)) / sizes).mean(axis=2)
    times, noise = rng.normal(size=(1696, 1)), rng.normal(size=(1696, 5000))
    surprisals = np.sqrt(share.eye_tracking) * times + noise
    gains = np.square((times * surprisals).mean(axis=0) / times.std() / surprisals.std(axis=0))
    for column, scores in (("supplement_filtered", supplement), ("eye_tracking", gains)):
        spans = np.ptp(100 * scores.reshape(-1, 5), axis=1)
        assert luck[column] == pytest.approx(np.quantile(spans, 0.95), rel=0.1)
