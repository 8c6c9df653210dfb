"""Two processes that share a job. `training/test_devices.py` has them train a model."""

import errno
import os
from dataclasses import replace
from unittest.mock import patch

import pytest

from toy_jobs import devices, not_a_number, place, share, toy
from treebias.cli.options import place_jobs
from treebias.core.errors import InputError
from treebias.engine.jobs import hardware
from treebias.engine.jobs.files import locked
from treebias.engine.jobs.job import JobError
from treebias.engine.jobs.paths import jobs_dir
from treebias.engine.jobs.scheduler import run_jobs
from treebias.engine.study.study import Experiment, Study
from treebias.presets.scales import get_scale


def test_the_first_gives_the_record_and_waits_for_no_partner_that_failed(monkeypatch):
    monkeypatch.setenv("TREEBIAS_PROCESSES", "2")
    good, bad = (replace(toy(value, share), gpus=2) for value in (0, 1))
    with pytest.raises(JobError, match="ZeroDivisionError: on purpose"):
        run_jobs([bad])
    assert run_jobs([good])[good.key].tables == {"ranks": [{"rank": "0"}]}


def test_each_process_takes_the_one_gpu_that_it_sees(monkeypatch):
    monkeypatch.setenv("TREEBIAS_PROCESSES", "2")
    monkeypatch.setattr(hardware, "local_gpus", lambda: ["5", "7"])
    run_jobs([replace(toy(0, place), gpus=2)])
    assert {path.name for path in jobs_dir().glob("* takes *")} == {"5 takes 0", "7 takes 0"}


@pytest.fixture
def cards(tmp_path, monkeypatch):
    """Mock GPUs that each raise the given error, or work, in the process that probes them."""

    def install(*errors):
        (tmp_path / "torch.py").write_text(
            "import numpy\n"
            f"ERRORS = {errors}\n"
            "class cuda: device_count = lambda: len(ERRORS)\n"
            "def ones(size, device):\n"
            "    if error := ERRORS[int(device[-1])]: raise RuntimeError(error)\n"
            "    return numpy.ones(size)\n"
        )

    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("TREEBIAS_DEVICE", "auto")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6")
    monkeypatch.setattr(hardware.shutil, "which", lambda name: name)
    monkeypatch.setattr(hardware, "_probe_gpus", hardware._probe_gpus.__wrapped__)
    return install


def test_a_gpu_that_is_counted_but_runs_nothing_is_passed_over(cards, capsys):
    cards(None, "no kernel image", None)
    assert hardware.local_gpus() == ["4", "6"]
    cards("The driver is too old")
    assert hardware.local_gpus() == []
    assert "TORCH=cu126" in capsys.readouterr().err


def devices_at(scale):
    job = replace(toy(0, devices), gpus=1)
    study = Study(Experiment(get_scale(scale), lambda seed: {"toy": job}))
    return study.local[job.key].tables["devices"][0]


@pytest.mark.parametrize(
    ("errors", "cause"), [([], "finds no GPU"), (["The driver is too old"], "TORCH=cu126")]
)
def test_the_papers_scale_takes_the_cpu_only_when_asked(cards, monkeypatch, errors, cause):
    cards(*errors)
    with pytest.raises(InputError, match=f"{cause}.*--device cpu"):
        devices_at("paper")
    assert hardware.local_gpus() == []  # outside that scale, the CPU will do
    monkeypatch.setenv("TREEBIAS_DEVICE", "cpu")
    assert devices_at("paper") == {"visible": "-1", "device": "cpu"}


@pytest.mark.parametrize(
    ("name", "work"),
    [("run", "treebias.run.runner.execute_run"), ("store", "treebias.run.storing.store_jobs")],
)
def test_the_commands_refuse_the_papers_scale_on_a_cpu(cards, command, monkeypatch, name, work):
    cards()
    monkeypatch.setattr(work, lambda *_: run_jobs([replace(toy(0), gpus=1)]))
    done = command(name, "--scale", "paper", "--only", "4.1")
    assert (done.returncode, "needs a GPU" in done.stderr) == (2, True)


def test_a_worker_that_is_given_a_gpu_may_not_fall_back_to_the_cpu(cards):
    cards(None)
    assert devices_at("paper") == {"visible": "4", "device": "cuda"}


def test_a_run_on_the_cpu_hides_the_gpus_from_its_notebooks_too():
    with patch.dict(os.environ, CUDA_VISIBLE_DEVICES="0"):
        place_jobs(None, None, "cpu", False, None)
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "-1"


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_is_refused(tmp_path, monkeypatch, number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    with pytest.raises(InputError, match="cannot lock files") as refusal, locked(tmp_path):
        pytest.fail("the folder was held without a lock")
    assert str(tmp_path) in str(refusal.value)


def test_a_number_that_is_not_finite_is_never_cached():
    with pytest.raises(InputError, match="its table sums must be finite"):
        run_jobs([toy(0, not_a_number)])
    assert not list(jobs_dir().glob("*/job.json"))
