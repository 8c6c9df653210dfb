"""Two processes that share a job. `training/test_devices.py` has them train a model."""

from dataclasses import replace

import pytest

from toy_jobs import toy
from treebias.errors import InputError, JobError
from treebias.jobs import hardware
from treebias.jobs.paths import jobs_dir
from treebias.jobs.scheduler import run_jobs


def test_the_first_gives_the_record_and_waits_for_no_partner_that_failed(monkeypatch):
    monkeypatch.setenv("TREEBIAS_PROCESSES", "2")
    good, bad = (replace(toy(value, "share"), gpus=2) for value in (0, 1))
    with pytest.raises(JobError, match="ZeroDivisionError: on purpose"):
        run_jobs([bad])
    assert run_jobs([good])[good.key].tables == {"ranks": [{"rank": "0"}]}


def test_each_process_takes_the_one_gpu_that_it_sees(monkeypatch):
    monkeypatch.setenv("TREEBIAS_PROCESSES", "2")
    monkeypatch.setattr(hardware, "local_gpus", lambda: ["5", "7"])
    run_jobs([replace(toy(0, "place"), gpus=2)])
    assert {path.name for path in jobs_dir().glob("* takes *")} == {"5 takes 0", "7 takes 0"}


def test_a_gpu_that_is_counted_but_runs_nothing_is_passed_over(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text(
        "import numpy\n"
        "class cuda: device_count = lambda: 3\n"
        "def ones(size, device): return numpy.ones(size) * {'cuda:0': 1, 'cuda:2': 1}[device]\n"
    )
    settings = {"PYTHONPATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": "4,5,6"}
    for name, value in (settings | {"TREEBIAS_DEVICE": "auto"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(hardware.shutil, "which", lambda name: name)
    monkeypatch.setattr(hardware, "_working_gpus", hardware._working_gpus.__wrapped__)
    assert hardware.local_gpus() == ["4", "6"]


def test_a_number_that_is_not_finite_is_never_cached():
    with pytest.raises(InputError, match="its table sums must be finite"):
        run_jobs([toy(0, "not_a_number")])
    assert not list(jobs_dir().glob("*/job.json"))
