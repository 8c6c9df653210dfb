"""Table 1: the stored scores, and the jobs behind them."""

import json
from dataclasses import replace

import pytest

from support import tiny_model
from treebias.api import FormatError, InputError, evaluate
from treebias.data.corpora.releases import Release
from treebias.engine.jobs.job import with_ancestors
from treebias.engine.study.study import Study
from treebias.evaluation.glue import GLUE_TASKS
from treebias.evaluation.tasks import load_task, stand_in_for_task
from treebias.notebook.pretraining import Grid, Table1, replicate
from treebias.parameters import check_parameters
from treebias.presets.scales import get_scale
from treebias.pretraining import task_grid

WITHOUT_FILES = {"ewok_filtered", "comps", *GLUE_TASKS}  # the last are stored at smoke only
PAIRS = "".join(
    json.dumps({"sentence_good": good, "sentence_bad": bad}) + "\n"
    for good, bad in [("owls hunt", "mice hunt"), ("the box", "the cats"), ("cats", "cats")]
)


@pytest.fixture(scope="module")
def grid():
    return Grid(get_scale("laptop"))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """One task's files, and no others anywhere."""
    monkeypatch.setattr(Release, "here", lambda _: None)
    monkeypatch.setattr("treebias.evaluation.tasks.corpus_files", lambda _: [])
    (task_folder := tmp_path / "supplement_filtered").mkdir()
    (task_folder / "a.jsonl").write_bytes(PAIRS.encode())
    return task_folder


def scored(grid, task_data=None, glue=(), recompute=False):
    """As in a notebook."""
    study = Study(replicate(grid, "4.1"), None, recompute, True)
    experiment = Table1.score_arms(study, grid, "4.1", task_data, glue)
    return Study(experiment, study, recompute, True)


def test_the_stored_table_has_every_arm_and_task_and_needs_no_data(grid, monkeypatch):
    monkeypatch.delattr(task_grid, "load_task")
    table = Table1(scored(grid))
    assert set(table.scores.task) == set(task_grid.ALL_TASKS) - WITHOUT_FILES
    assert (set(table.scores.source), table.scores.score.isna().sum()) == ({"stored"}, 0)
    seeds = table.scores.groupby(["task", "condition", "protocol"]).seed.nunique().unstack([1, 2])
    assert {task: set(row) for task, row in seeds.iterrows()} == {task: {5} for task in seeds.index}
    shown = table.table().set_index(["pretraining", "protocol"])
    assert set(shown.EWoK) == {"not run", ""}
    assert shown.entities["chance", "corrected"] == "20.0"
    trigram = shown.loc["trigram"]
    assert list(trigram.index) == ["corrected"]
    assert [name for name in trigram if trigram[name].any()] == ["BLiMP", "Zorro"]
    assert table.not_run == ["GLUE", "EWoK", "COMPS", *GLUE_TASKS]


def test_a_stored_model_without_scores_is_trained_again_only_on_request(folder):
    grid = Grid(get_scale("laptop", {"task_sample": 7}), ["random", "arc"])
    unasked = scored(grid)
    assert unasked.wanted == []
    assert set(Table1(unasked).table().BLiMP) == {"not run", ""}
    assert set(unasked.verdicts().verdict) == {"not run"}
    asked = scored(grid, folder).wanted
    assert [job.labels["seed"] for job in asked] == sorted([*range(5)] * 2)
    assert all(job.has_user_input for job in asked)


def test_a_rerun_of_blimp_alone_is_checked_and_shows_every_stored_column(grid, monkeypatch):
    stored = scored(grid)
    blimp = next(j for j in stored.experiment.if_stored(0)["arc"] if j.labels["task"] == "blimp")
    items = blimp.data["items"]
    monkeypatch.setattr(task_grid, "load_task", lambda task, *_: items if task == "blimp" else "no")
    rerun = scored(grid, recompute=True)
    assert [(j.labels["task"], j.labels["seed"], j.has_user_input) for j in rerun.wanted] == [
        ("blimp", 0, False)
    ] * 12  # each arm's, and with it the trigram's
    jobs = [job for job in with_ancestors(rerun.wanted) if job.key in rerun.stored]
    rerun.local = {job.key: rerun.stored[job.key] for job in jobs}
    assert "tasks score" in set(rerun.drift.measure)
    assert Table1(rerun).table().equals(Table1(stored).table())


def test_a_seed_that_one_arm_lacks_counts_for_none(grid):
    study = scored(grid)
    lost = study.table("tasks", task="blimp", condition="arc", seed=4).job[0]
    study = scored(grid)
    study.stored = {key: record for key, record in study.stored.items() if key != lost}
    table = Table1(study)
    assert [len(table.by_seed(column)) for column in ("BLiMP", "entities")] == [4, 5]


def test_a_task_with_one_seed_costs_the_claims_none_of_theirs():
    grid = Grid(get_scale("smoke"))
    before, after = scored(grid), scored(grid)
    after.stored = dict(after.stored)
    for jobs in after.experiment.if_stored(0).values():
        by_task = {job.labels["task"]: job.key for job in jobs if job.kind == "task"}
        blimp = after.stored[by_task["blimp"]]
        for task in ("ewok_filtered", "boolq"):
            rows = [row | {"column": task} for row in blimp.tables["tasks"]]
            after.stored[by_task[task]] = replace(blimp, tables={"tasks": rows})
    assert {"EWoK", "boolq"} <= set(Table1(after).columns)
    assert after.verdicts().equals(before.verdicts())
    assert Table1(after).by_seed("GLUE", "may").equals(Table1(before).by_seed("GLUE", "may"))


def test_the_stored_scores_are_those_of_the_real_files(grid, real_data):
    study = scored(grid)
    jobs = [job for job in study.experiment.if_stored(0)["none"] if job.key in study.stored]
    assert len(jobs) == len(task_grid.ALL_TASKS) - len(WITHOUT_FILES) + 2
    for job in jobs:
        task = job.labels["task"]
        folder = real_data / (task if task in ("blimp", "zorro") else "babylm_eval")
        assert load_task(task, folder, job.settings["sample"]).digest == job.data["items"].digest


def test_jobs_give_what_evaluate_gives_and_count_by_the_items(folder, tmp_path):
    model = tiny_model(tmp_path / "model")

    def study_of(text):
        (folder / "a.jsonl").write_bytes(text.encode())
        return Study(Table1.score_model(get_scale("smoke"), str(model), 50, folder))

    study = study_of(PAIRS)
    table = Table1(study)
    assert table.arms == ["model"]
    assert dict(zip(table.scores.protocol, table.scores.score, strict=True)) == {
        name: round(evaluate(model, folder, protocol=name)["supplement_filtered"].score, 4)
        for name in ("may", "final", "corrected")
    }
    assert list(study.table("first_token")["items"]) == [2, 1]
    ties = study.table("ties").iloc[0]
    assert (ties.ties, ties.official - ties.corrected) == (1, pytest.approx(100 / 6, abs=0.001))

    (job,) = study.wanted
    assert study_of("\ufeff" + PAIRS.replace("\n", "\r\n\r\n")).wanted[0].key == job.key
    assert study_of(PAIRS.replace("the box", "the dogs")).wanted[0].key != job.key


def test_a_task_that_was_counted_on_says_how_to_get_its_files(folder, capsys):
    Study(Table1.score_model(get_scale("smoke"), str(folder), 50, folder, ["rte"])).jobs(0)
    said = dict(line.split(": ", 1) for line in capsys.readouterr().err.splitlines())
    assert list(said) == ["blimp", "zorro", "rte"]
    assert "alexwarstadt/blimp" in said["blimp"]
    assert "osf.io" in said["rte"]


def test_a_bad_line_shows_before_any_corpus_is_read(folder):
    (folder / "a.jsonl").write_bytes(b"{")
    with pytest.raises(FormatError, match=r"a\.jsonl:1: not_json"):
        scored(Grid(get_scale("paper")), folder)


def test_the_paper_scale_fetches_the_tasks_only_when_they_are_prepared(folder, monkeypatch):
    grid, fetched = Grid(get_scale("paper")), []
    monkeypatch.setattr(Release, "fetch", lambda release: fetched.append(release.name))
    monkeypatch.setattr(task_grid, "is_here", lambda _: False)
    study = Study(replicate(grid, "4.1"), recompute=True)
    (downloads,) = task_grid.score_arms(study, grid).needs
    assert (set(downloads.missing()), fetched) == ({"babylm-eval", "blimp", "zorro"}, [])
    downloads.prepare()
    assert fetched == ["babylm-eval"]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("glue", "rtee", "Did you mean 'rte'"), ("task_data", "no/such", "no such folder")],
)
def test_wrong_parameters_are_refused_before_any_training(name, value, message, tmp_path):
    with pytest.raises(InputError, match=message):
        check_parameters({name: value})
    with pytest.raises(InputError, match="holds no task's files"):
        check_parameters({"task_data": tmp_path})


def test_a_dry_run_finds_the_digest_that_reading_the_task_gives(real_data):
    folder = real_data / "zorro"
    for sample in (4, 4, 6):  # the second is remembered, and the third must not be
        stand_in = stand_in_for_task("zorro", folder, sample, fetches=False)
        assert stand_in.digest == load_task("zorro", folder, sample).digest
