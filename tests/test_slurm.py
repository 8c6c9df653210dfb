"""Jobs through the real submitit: on a mock of Slurm's commands, or with TREEBIAS_TEST_SLURM on
the Slurm that `one_node_slurm.sh` starts."""

import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from mock_slurm import COMMANDS
from support import ROOT, wait_for
from toy_jobs import toy
from treebias.errors import InputError, JobError
from treebias.jobs import slurm
from treebias.jobs.paths import jobs_dir
from treebias.jobs.scheduler import run_jobs, workspaces
from treebias.jobs.slurm import Slurm, sbatch_options

IS_REAL = bool(os.environ.get("TREEBIAS_TEST_SLURM"))
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Slurm needs POSIX")


@pytest.fixture(autouse=True)
def cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("TREEBIAS_SLURM", "{}")
    monkeypatch.setenv("TREEBIAS_DEVICE", "cpu")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=os.pathsep)
    monkeypatch.setattr(slurm, "POLL_SECONDS", 0.5)
    monkeypatch.setattr(slurm, "LAG_SECONDS", 1)
    if not IS_REAL:
        (folder := tmp_path / "slurm").mkdir()
        for name in COMMANDS:
            command = shlex.join([sys.executable, str(ROOT / "tests" / "mock_slurm.py"), name])
            (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n', encoding="utf-8")
            (folder / name).chmod(0o755)
        monkeypatch.setenv("MOCK_SLURM", str(folder))
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


def ran():
    return sorted(map(int, (jobs_dir() / "log").read_bytes().split()))


def test_failed_jobs_are_explained_and_lose_no_other():
    child = toy(10, parent=toy(1))
    with pytest.raises(JobError) as failure:
        run_jobs([toy(2, "die"), toy(4, parent=toy(3, "refuse")), toy(5, "fail_once"), child])
    causes = ("a.txt:3: on purpose", "its log is in", "ZeroDivisionError: on purpose")
    assert [cause for cause in causes if cause not in str(failure.value)] == []
    assert ran() == [1, 10]
    assert run_jobs([child])[child.key].tables["sums"][0]["threads"] == "1"


def test_what_slurm_refuses_is_bad_input(monkeypatch):
    monkeypatch.setenv("TREEBIAS_SLURM", '{"partition": "nowhere"}')
    with pytest.raises(InputError, match="invalid partition"):
        run_jobs([toy(1)])


@pytest.mark.parametrize("cause", ["time limit", "pre-emption"])
def test_a_stopped_job_is_requeued_and_resumes(cause):
    if cause == "pre-emption" and not IS_REAL:
        pytest.skip("Slurm itself requeues these, so it takes a real one")
    (space,) = workspaces([toy(1, "wait_to_be_requeued")])
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(run_jobs, [space.job])
        wait_for((space.scratch / "tried").exists)
        urgent = ["--partition=urgent", "--exclusive", "--output=/dev/null", "--wrap=sleep 1"]
        warning = ["--signal=USR2", slurm._queue()[slurm._name(space)]]
        command = ["sbatch", *urgent] if cause == "pre-emption" else ["scancel", *warning]
        subprocess.run(command, check=True)
        assert run.result(timeout=250)[space.job.key].tables["sums"][0]["total"] == 1


def test_a_new_run_adopts_the_jobs_of_a_killed_one():
    jobs = [toy(0, "meet"), toy(1, "meet")]
    (first,) = workspaces(jobs[:1])
    Slurm(jobs, {}).start(first)
    (script,) = (first.folder / "slurm").glob("*_submission.sh")
    run_jobs(jobs)
    assert list((first.folder / "slurm").glob("*_submission.sh")) == [script]
    assert ran() == [0, 1]


def test_two_tasks_share_a_model(monkeypatch):
    job = replace(toy(("gpt2", 0.0), "learn"), gpus="many")
    monkeypatch.setenv("TREEBIAS_PROCESSES", "2")
    assert run_jobs([job])[job.key].provenance["processes"] == 2


def test_only_jobs_with_models_ask_for_gpus(monkeypatch):
    monkeypatch.setenv("TREEBIAS_DEVICE", "auto")
    monkeypatch.setenv("TREEBIAS_PROCESSES", "4")
    asked = [sbatch_options(replace(toy(1), gpus=gpus), {}) for gpus in ("none", "one", "many")]
    assert [options.get("gpus_per_node") for options in asked] == [None, 1, 4]
    own = {"gres": "gpu:a100:4", "mem_per_cpu": "8G"}
    assert {"gres", "mem"}.isdisjoint(sbatch_options(toy(1), own))
    assert "gpus_per_node" not in sbatch_options(replace(toy(1), gpus="many"), own)
