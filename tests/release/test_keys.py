"""Jobs that are not in the store keep the keys that the release gave them."""

import json
import shutil
from pathlib import Path

import pytest

from release import cases
from treebias.branching.grid import ModelGrid
from treebias.parsing import corpus
from treebias.pretraining import task_grid
from treebias.pretraining.grid import Grid
from treebias.study.scales import get_scale

KEYS = json.loads(Path(__file__).with_name("keys.json").read_bytes())


@pytest.fixture
def data(tmp_path, written, monkeypatch):
    cases.write_data(tmp_path)
    shutil.move(written / "parsed", tmp_path / "cache")
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path / "cache"))
    return tmp_path


def test_pretraining_and_finetuning(data):
    assert cases.keys(cases.pretraining_jobs(data, Grid, get_scale)) == KEYS["pretraining"]


def test_language_models_and_extraction(data):
    assert cases.keys(cases.branching_jobs(data, ModelGrid, get_scale)) == KEYS["branching"]


def test_tasks(data):
    assert cases.keys(cases.task_jobs(data, Grid, get_scale, task_grid)) == KEYS["tasks"]


def test_parsing(data):
    assert cases.keys(cases.parse_jobs(data, corpus)) == KEYS["parsing"]
