"""`make test-gpu`: a GPU gives the CPU's numbers, resumes after a kill, and shares a model.

TREEBIAS_TEST_DEVICE names it. With `cpu` there, the tests themselves can be tried anywhere.
"""

import os
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch

from support import ROOT, tiny_model
from toy_jobs import learn, learn_and_be_killed, toy
from toy_training import MODELS, RECIPE, counting, fingerprint, setup
from treebias.api import evaluate
from treebias.branching.models import LanguageModel
from treebias.core.loop import train
from treebias.core.settings import AveragingRecipe, CosineRecipe, MuonRecipe
from treebias.engine.jobs.job import JobError
from treebias.engine.jobs.scheduler import run_jobs

DEVICE = os.environ.get("TREEBIAS_TEST_DEVICE", "")
pytestmark = pytest.mark.skipif(not DEVICE, reason="`make test-gpu` runs these")

RECIPES = {
    "adamw": RECIPE,
    "muon": MuonRecipe(**asdict(RECIPE)),
    "averaged-sgd": AveragingRecipe(8, 7, 0.5, 4, patience=0),
    "cosine": CosineRecipe(8, 7, 1e-3, 2),
}
TOLERANCES = {"fp32": 2e-3, "bf16": 0.1, "fp16": 0.1}


@pytest.fixture
def on(monkeypatch):
    def call(device, function, *arguments, **options):
        monkeypatch.setenv("TREEBIAS_DEVICE", device)
        return function(*arguments, **options)

    return call


def trained(name, recipe, dropout=0.0):
    model, _, validate, objective = setup(name, dropout)
    curve = train(
        model, counting, recipe, validate, seed=0, objective=objective, progress=lambda *_: 0
    )
    assert next(model.parameters()).device.type == os.environ["TREEBIAS_DEVICE"]
    return fingerprint(model, curve)


def numbers(job):
    record = run_jobs([job])[job.key]
    return [row["value"] for row in record.tables["numbers"]], record.provenance


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("optimizer", RECIPES)
@pytest.mark.parametrize("name", MODELS)
def test_training_ends_where_the_cpus_does(on, name, optimizer, precision):
    if (DEVICE, precision) == ("cpu", "fp16"):
        pytest.skip("fp16 needs a GPU")
    wanted = on("cpu", trained, name, RECIPES[optimizer])
    found = on(DEVICE, trained, name, replace(RECIPES[optimizer], precision=precision))
    tolerance = TOLERANCES[precision]
    # fp16 may skip its first steps, while it finds the scale of the loss.
    assert found == pytest.approx(
        wanted, rel=tolerance, abs=tolerance * (1 + 9 * (precision == "fp16"))
    )


@pytest.mark.parametrize("name", MODELS)
def test_a_killed_job_resumes_to_the_numbers_of_an_unbroken_one(on, name):
    job = replace(toy((name, 0.2), learn_and_be_killed), gpus=1)
    with pytest.raises(JobError, match="was killed"):
        on(DEVICE, numbers, job)
    found, provenance = on(DEVICE, numbers, job)
    assert provenance["resumed"]
    assert found == pytest.approx(on(DEVICE, trained, name, RECIPE, 0.2), rel=1e-3, abs=1e-4)


@pytest.mark.skipif(DEVICE == "cuda" and torch.cuda.device_count() < 2, reason="needs two GPUs")
@pytest.mark.parametrize("name", MODELS)
def test_two_processes_give_the_numbers_of_one(on, name, monkeypatch):
    monkeypatch.setenv("TREEBIAS_PROCESSES", "2")
    found, provenance = on(DEVICE, numbers, replace(toy((name, 0.0), learn), gpus=7))
    assert provenance["processes"] == 2
    assert found == pytest.approx(on("cpu", trained, name, RECIPE), rel=2e-3, abs=2e-3)


def test_tasks_and_features_are_the_cpus(on, tmp_path):
    def measured():
        score = evaluate(model, ROOT / "tests" / "field" / "bird_pairs", "blimp")["blimp"].score
        ((_, weights),) = LanguageModel.load(model).read([["owls", "hunt", "mice"]], "mean")
        return np.concatenate([[score], weights.hidden.ravel(), weights.attention.ravel()])

    model = tiny_model(tmp_path)
    assert on(DEVICE, measured) == pytest.approx(on("cpu", measured), abs=1e-3)
