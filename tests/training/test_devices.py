"""A batch gives the same update however it is divided."""

from dataclasses import replace

import pytest
import torch

from toy_jobs import learn, learn_halfway, toy
from toy_training import MODELS, counting, fingerprint, setup
from treebias.core.devices import blocks_that_fit
from treebias.core.errors import InputError
from treebias.engine import devices
from treebias.engine.checkpoint import Checkpoint
from treebias.engine.devices import best_device
from treebias.engine.jobs.scheduler import run_jobs
from treebias.engine.training import train_with_bar
from treebias.presets.scales import get_scale
from treebias.pretraining.grid import Grid


def trained(name, dropout=0.0, precision="fp32", **options):
    model, recipe, validate, objective = setup(name, dropout)
    recipe = replace(recipe, precision=precision)
    curve = train_with_bar(
        model, counting, recipe, validate, seed=0, objective=objective, **options
    )
    return fingerprint(model, curve)


@pytest.mark.parametrize("name", MODELS)
def test_accumulation_gives_the_whole_batchs_updates(name, monkeypatch):
    whole = trained(name)
    monkeypatch.setenv("TREEBIAS_MICRO_BATCH", "3")
    kind, sizes = type(setup(name, 0.0)[-1]), set()
    loss = kind.loss
    monkeypatch.setattr(kind, "loss", lambda *a: sizes.add(len(a[2][a[3]])) or loss(*a))
    assert trained(name) == pytest.approx(whole, rel=1e-4, abs=1e-5)
    assert sizes == {2, 3}
    assert trained(name, precision="bf16") == pytest.approx(whole, rel=0.1, abs=0.1)


def test_only_what_would_not_fit_is_divided():
    cpu, laptop, paper = torch.device("cpu"), Grid(get_scale("laptop")), Grid(get_scale("paper"))
    assert blocks_that_fit(cpu, laptop.architecture.block_bytes(2048)) > laptop.scale.text_batch
    assert blocks_that_fit(cpu, paper.architecture.block_bytes(50_257)) == 1


@pytest.mark.slow
def test_two_processes_give_the_loss_of_one_which_can_resume_what_they_began(tmp_path, monkeypatch):
    cases = [(name, dropout) for name in MODELS for dropout in (0.0, 0.2)]
    jobs = [replace(toy(case, learn), gpus=7) for case in cases]
    halfway = replace(toy(str(tmp_path / "state"), learn_halfway), gpus=7)
    monkeypatch.setenv("TREEBIAS_PROCESSES", "2")
    records = run_jobs([*jobs, halfway])
    for (name, dropout), job in zip(cases, jobs, strict=True):
        # With dropout, one process must take the same two pieces to draw the same masks.
        monkeypatch.setenv("TREEBIAS_MICRO_BATCH", "4" if dropout else "7")
        shared = [row["value"] for row in records[job.key].tables["numbers"]]
        assert shared == pytest.approx(trained(name, dropout), rel=1e-4, abs=1e-5)
        assert records[job.key].provenance["processes"] == 2

    monkeypatch.delenv("TREEBIAS_MICRO_BATCH")
    checkpoint = Checkpoint(tmp_path / "state", "key")
    assert checkpoint.load()["step"] == 4  # within a stretch over which the state is carried
    assert trained("lstm", checkpoint=checkpoint) == pytest.approx(
        trained("lstm"), rel=1e-4, abs=1e-5
    )


def test_what_the_device_cannot_do_is_refused(monkeypatch):
    with pytest.raises(InputError, match="fp16 needs a GPU"):
        trained("gpt2", precision="fp16")
    monkeypatch.setenv("TREEBIAS_DEVICE", "mps" if torch.cuda.is_available() else "cuda")
    with pytest.raises(InputError, match="finds no"):
        best_device()


@pytest.fixture
def cards(monkeypatch):
    """Mock GPUs that each raise the given error, or work, and list those that are touched."""

    def install(*errors):
        touched = []

        def ones(size, device):
            touched.append(device.index)
            if errors[device.index]:
                raise RuntimeError(errors[device.index])
            return torch.zeros(size)

        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(errors))
        monkeypatch.setattr(torch, "ones", ones)
        return touched

    monkeypatch.setenv("TREEBIAS_DEVICE", "auto")
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    devices._note_once.cache_clear()
    return install


def test_a_gpu_is_taken_unasked_only_if_it_is_nvidias(cards, monkeypatch, capsys):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    cards()
    assert (best_device().type, capsys.readouterr().err) == ("cpu", "")
    cards(None)
    assert (best_device().type, torch.backends.cudnn.allow_tf32) == ("cuda", False)


@pytest.mark.parametrize("error", ["no kernel image is available", "The NVIDIA driver is too old"])
def test_a_gpu_that_this_build_cannot_use_gets_advice(cards, monkeypatch, capsys, error):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    cards(error)
    assert (best_device().type, best_device().type) == ("cpu", "cpu")
    assert capsys.readouterr().err.count(error) == 1
    monkeypatch.setenv("TREEBIAS_DEVICE", "cuda")
    with pytest.raises(InputError, match="TORCH=cu126"):
        best_device()


def test_a_full_gpu_is_not_taken_for_an_old_one(cards):
    cards("CUDA error: out of memory")
    with pytest.raises(InputError, match="Another program holds the GPU"):
        best_device()


def test_each_process_touches_only_its_own_gpu(cards, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "2")
    touched = cards("device is busy or unavailable", "device is busy or unavailable", None)
    assert (best_device(), touched) == (torch.device("cuda", 2), [2])
    cards(None)  # some clusters show each process only its own card
    assert best_device() == torch.device("cuda", 0)
