"""A GPU gives the CPU's numbers, resumes from a checkpoint, and shares a model with another.

These need only pytest, the core and its dependencies, so they can run on a bare machine:

    TREEBIAS_TEST_DEVICE=cuda PYTHONPATH=lib pytest --noconftest tests/gpu/test_core.py

With `cpu` as the device, the tests themselves can be tried anywhere.
"""

import json
import os
import subprocess
import sys
from copy import deepcopy
from dataclasses import asdict, replace
from pathlib import Path

import pytest
import torch

from toy_training import MODELS, RECIPE, counting, fingerprint, setup
from treebias.core.loop import train
from treebias.core.settings import AveragingRecipe, CosineRecipe, MuonRecipe

DEVICE = os.environ.get("TREEBIAS_TEST_DEVICE", "")
pytestmark = pytest.mark.skipif(not DEVICE, reason="`make test-gpu` runs these")

RECIPES = {
    "adamw": RECIPE,
    "muon": MuonRecipe(**asdict(RECIPE)),
    "averaged-sgd": AveragingRecipe(8, 7, 0.5, 4, patience=0),
    "cosine": CosineRecipe(8, 7, 1e-3, 2),
}
TOLERANCES = {"fp32": 2e-3, "bf16": 0.1, "fp16": 0.1}


def trained(device, name, recipe=RECIPE, dropout=0.0, **options):
    torch.backends.cudnn.allow_tf32 = False  # or cuDNN's LSTM would keep 10 bits of 23
    model, _, validate, objective = setup(name, dropout)
    model.to(device)
    curve = train(model, counting, recipe, validate, seed=0, objective=objective, **options)
    assert next(model.parameters()).device.type == torch.device(device).type
    return fingerprint(model, curve)


class StopsHalfway:
    """This is a checkpoint in memory, which interrupts the run that saves step 4 to it."""

    due, state = True, None

    def save(self, state):
        if state["step"] == 4:
            self.state = deepcopy(state)
            raise KeyboardInterrupt

    def load(self):
        return self.state


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("optimizer", RECIPES)
@pytest.mark.parametrize("name", MODELS)
def test_training_ends_where_the_cpus_does(name, optimizer, precision):
    if (DEVICE, precision) == ("cpu", "fp16"):
        pytest.skip("fp16 needs a GPU")
    on_cpu = trained("cpu", name, RECIPES[optimizer])
    on_device = trained(DEVICE, name, replace(RECIPES[optimizer], precision=precision))
    tolerance = TOLERANCES[precision]
    # fp16 may skip its first steps, while it finds the scale of the loss.
    slack = 10 * tolerance if precision == "fp16" else tolerance
    assert on_device == pytest.approx(on_cpu, rel=tolerance, abs=slack)


@pytest.mark.parametrize("name", MODELS)
def test_an_interrupted_run_resumes_to_the_numbers_of_an_unbroken_one(name):
    checkpoint, steps = StopsHalfway(), []
    with pytest.raises(KeyboardInterrupt):
        trained(DEVICE, name, dropout=0.2, checkpoint=checkpoint)
    options = {"checkpoint": checkpoint, "progress": lambda step, loss: steps.append(step)}
    resumed = trained(DEVICE, name, dropout=0.2, **options)
    assert steps == [5, 6, 7, 8]
    assert resumed == pytest.approx(trained(DEVICE, name, dropout=0.2), rel=1e-3, abs=1e-4)


@pytest.mark.skipif(DEVICE == "cuda" and torch.cuda.device_count() < 2, reason="needs two GPUs")
@pytest.mark.parametrize("name", MODELS)
def test_two_processes_give_the_numbers_of_one(name, tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command = [*launch, "--master-addr=127.0.0.1", __file__, name, tmp_path / "numbers.json"]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, check=True)
    shared = json.loads((tmp_path / "numbers.json").read_bytes())
    assert shared == pytest.approx(trained("cpu", name), rel=2e-3, abs=2e-3)


if __name__ == "__main__":  # this is one of those two processes
    rank = int(os.environ["LOCAL_RANK"])
    numbers = trained(f"cuda:{rank}" if DEVICE == "cuda" else DEVICE, sys.argv[1])
    if rank == 0:
        Path(sys.argv[2]).write_text(json.dumps(numbers), encoding="utf-8")
