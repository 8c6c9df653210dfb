"""Jobs and scoring use the GPU. Unlike `test_core.py`, these need all of treebias."""

import os
from dataclasses import replace

import numpy as np
import pytest
import torch

from gpu.test_core import trained
from support import ROOT, tiny_model
from toy_jobs import learn, learn_and_be_killed, toy
from toy_training import MODELS
from treebias.api import evaluate
from treebias.branching.models import LanguageModel
from treebias.engine.jobs.job import JobError
from treebias.engine.jobs.scheduler import run_jobs

DEVICE = os.environ.get("TREEBIAS_TEST_DEVICE", "")
pytestmark = pytest.mark.skipif(not DEVICE, reason="`make test-gpu` runs these")


@pytest.fixture
def on(monkeypatch):
    def call(device, function, *arguments, **options):
        monkeypatch.setenv("TREEBIAS_DEVICE", device)
        return function(*arguments, **options)

    return call


def numbers(job):
    record = run_jobs([job])[job.key]
    return [row["value"] for row in record.tables["numbers"]], record.provenance


@pytest.mark.parametrize("name", MODELS)
def test_a_killed_job_resumes_to_the_numbers_of_an_unbroken_one(on, name):
    job = replace(toy((name, 0.2), learn_and_be_killed), gpus=1)
    with pytest.raises(JobError, match="was killed"):
        on(DEVICE, numbers, job)
    found, provenance = on(DEVICE, numbers, job)
    assert provenance["resumed"]
    assert found == pytest.approx(trained(DEVICE, name, dropout=0.2), rel=1e-3, abs=1e-4)


@pytest.mark.skipif(DEVICE == "cuda" and torch.cuda.device_count() < 2, reason="needs two GPUs")
@pytest.mark.parametrize("name", MODELS)
def test_two_processes_give_the_numbers_of_one(on, name, monkeypatch):
    monkeypatch.setenv("TREEBIAS_PROCESSES", "2")
    found, provenance = on(DEVICE, numbers, replace(toy((name, 0.0), learn), gpus=7))
    assert provenance["processes"] == 2
    assert found == pytest.approx(trained("cpu", name), rel=2e-3, abs=2e-3)


def test_tasks_and_features_are_the_cpus(on, tmp_path):
    def measured():
        score = evaluate(model, ROOT / "tests" / "field" / "bird_pairs", "blimp")["blimp"].score
        ((_, weights),) = LanguageModel.load(model).read([["owls", "hunt", "mice"]], "mean")
        return np.concatenate([[score], weights.hidden.ravel(), weights.attention.ravel()])

    model = tiny_model(tmp_path)
    assert on(DEVICE, measured) == pytest.approx(on("cpu", measured), abs=1e-3)
