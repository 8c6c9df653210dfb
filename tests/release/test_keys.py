"""Jobs that are not in the store keep the keys that the release gave them."""

import json
import shutil
from pathlib import Path

import pytest

from release import cases
from support import released
from treebias.branching.grid import ModelGrid
from treebias.data.parsing import corpus
from treebias.engine.study.study import Study
from treebias.presets.scales import get_scale
from treebias.pretraining.comparison import compare
from treebias.pretraining.grid import Grid
from treebias.pretraining.task_grid import score_arms, score_model

KEYS = json.loads(Path(__file__).with_name("keys.json").read_bytes())


@pytest.fixture
def data(tmp_path, written, monkeypatch):
    cases.write_data(tmp_path)
    shutil.move(written / "parsed", tmp_path / "cache")
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path / "cache"))
    return tmp_path


def test_pretraining_and_finetuning(data):
    jobs = cases.pretraining_jobs(data, Grid, get_scale, released("laptop"))
    assert cases.keys(jobs) == KEYS["pretraining"]


def test_language_models_and_extraction(data):
    assert cases.keys(cases.branching_jobs(data, ModelGrid, get_scale)) == KEYS["branching"]


def test_tasks(data):
    scale, asked = cases.paper_scale(data, get_scale), (data / "tasks", ["rte"])
    grid = Grid(scale, ["arc"])
    experiments = {
        "arc": score_arms(Study(compare(grid, grid.arms)), grid, *asked),
        "model folder": score_model(scale, str(data / "model"), scale.task_sample, *asked),
    }
    jobs = {
        f"{name} on {job.labels['task']}": job
        for name, experiment in experiments.items()
        for _, job in Study(experiment).jobs(0)
        if job.kind == "task" and job.labels["task"] not in ("blimp", "zorro")
    }
    # The release chose GLUE's epoch on the rows that it scored, so those results are not reused.
    kept = {name: key for name, key in cases.keys(jobs).items() if key == KEYS["tasks"][name]}
    assert KEYS["tasks"].keys() - kept.keys() == {"arc on rte", "model folder on rte"}


def test_parsing(data):
    assert cases.keys(cases.parse_jobs(data, corpus)) == KEYS["parsing"]


def test_the_changelogs_overrides_bring_back_li_et_als_released_laptop_jobs():
    grid = ModelGrid(get_scale("laptop", released("branching")), "ptb-sample")
    keys = [grid.extraction_job(model, 1).key for model in ("bert", "gpt2", "lstm")]
    assert keys == [
        "extract-45338b47698b90cd",
        "extract-0f93ae2983a0684e",
        "extract-24b29d344bce1179",
    ]
