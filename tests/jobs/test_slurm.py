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
from toy_jobs import (
    devices,
    die,
    fail_once,
    learn,
    meet,
    ran,
    refuse,
    slow,
    stubborn,
    toy,
    wait_to_be_requeued,
)
from treebias.core.errors import InputError
from treebias.engine.jobs import hardware, slurm
from treebias.engine.jobs.job import JobError
from treebias.engine.jobs.sbatch import sbatch_options
from treebias.engine.jobs.scheduler import run_jobs, workspaces
from treebias.engine.jobs.slurm import Slurm

IS_REAL = bool(os.environ.get("TREEBIAS_TEST_SLURM"))
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Slurm needs POSIX")


@pytest.fixture(autouse=True)
def cluster(tmp_path, monkeypatch):
    monkeypatch.delenv("TREEBIAS_WORKERS", raising=False)
    monkeypatch.setenv("TREEBIAS_SLURM", "{}")
    monkeypatch.setenv("TREEBIAS_DEVICE", "cpu")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=os.pathsep)
    monkeypatch.setattr(slurm, "POLL_SECONDS", 0.5 if IS_REAL else 0.2)
    monkeypatch.setattr(slurm, "LAG_SECONDS", 1 if IS_REAL else 0)
    if not IS_REAL:
        (folder := tmp_path / "slurm").mkdir()
        for name in COMMANDS:
            command = shlex.join([sys.executable, str(ROOT / "tests" / "mock_slurm.py"), name])
            (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n', encoding="utf-8")
            (folder / name).chmod(0o755)
        monkeypatch.setenv("MOCK_SLURM", str(folder))
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


def script_of(space):
    """Find the job's script, whose name starts with Slurm's number for the job."""
    (script,) = (space.folder / "slurm").glob("*_submission.sh")
    return script


def test_failed_jobs_are_explained_and_lose_no_other():
    child = toy(10, parent=toy(1))
    with pytest.raises(JobError) as failure:
        run_jobs([toy(2, die), toy(4, parent=toy(3, refuse)), toy(5, fail_once), child])
    causes = ("a.txt:3: on purpose", "its log is in", "ZeroDivisionError: on purpose")
    assert [cause for cause in causes if cause not in str(failure.value)] == []
    assert ran() == [1, 10]
    assert run_jobs([child])[child.key].tables["sums"][0]["threads"] == "1"


def test_what_slurm_refuses_is_bad_input(monkeypatch):
    monkeypatch.setenv("TREEBIAS_SLURM", '{"partition": "nowhere"}')
    with pytest.raises(InputError, match=r"invalid partition.*2 more failed"):
        run_jobs([toy(1), toy(2), toy(3)])


@pytest.mark.parametrize("cause", ["time limit", "pre-emption"])
def test_a_stopped_job_is_requeued_and_resumes(cause):
    if cause == "pre-emption" and not IS_REAL:
        pytest.skip("Slurm itself requeues these, so it takes a real one")
    (space,) = workspaces([toy(1, wait_to_be_requeued)])
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(run_jobs, [space.job])
        wait_for((space.scratch / "tried").exists)
        urgent = ["--partition=urgent", "--exclusive", "--output=/dev/null", "--wrap=sleep 1"]
        warning = ["--signal=USR2", script_of(space).name.partition("_")[0]]
        command = ["sbatch", *urgent] if cause == "pre-emption" else ["scancel", *warning]
        subprocess.run(command, check=True)
        assert run.result(timeout=250)[space.job.key].tables["sums"][0]["total"] == 1


def test_a_new_run_adopts_the_jobs_of_a_killed_one():
    jobs = [toy(0, meet), toy(1, meet)]
    (first,) = workspaces(jobs[:1])
    killed = Slurm(jobs, {})
    assert (killed.start(first), killed.ended()) == (True, [])
    script = script_of(first)
    run_jobs(jobs)
    assert script_of(first) == script
    assert ran() == [0, 1]


@pytest.mark.slow
def test_two_tasks_share_a_model(monkeypatch):
    job = replace(toy(("gpt2", 0.0), learn), gpus=7)
    monkeypatch.setenv("TREEBIAS_PROCESSES", "2")
    assert run_jobs([job])[job.key].provenance["processes"] == 2


@pytest.mark.skipif(IS_REAL, reason="a real limit needs an accounting database")
def test_jobs_beyond_a_limit_on_submissions_wait_their_turn(monkeypatch, capsys):
    monkeypatch.setenv("SBATCH_MOCK_LIMIT", "1")
    run_jobs([toy(1, slow), toy(2)])
    assert ran() == [1, 2]
    assert capsys.readouterr().err.count("takes no more jobs") == 1


@pytest.mark.skipif(IS_REAL, reason="replaces squeue")
def test_trouble_with_the_queue_is_told_once_and_submits_nothing_twice(tmp_path, capsys):
    (space,) = workspaces([toy(1)])
    backend = Slurm([space.job], {})
    backend.start(space)
    (name,) = backend._tasks
    for answer in ("echo no controller >&2; exit 1", f"echo '7|Nodes are DOWN, or DRAINED|{name}'"):
        (tmp_path / "slurm" / "squeue").write_text(f"#!/bin/sh\n{answer}\n", encoding="utf-8")
        assert backend.ended() == backend.ended() == []
    said = capsys.readouterr().err
    assert said.count("tried again: no controller") == said.count("are DOWN, or DRAINED") == 1
    assert not space.folder.exists()


def test_each_job_asks_for_the_gpus_that_it_can_use(monkeypatch):
    monkeypatch.setenv("TREEBIAS_DEVICE", "auto")
    monkeypatch.setenv("TREEBIAS_PROCESSES", "4")
    monkeypatch.setenv("TREEBIAS_NODES", "2")
    jobs = [replace(toy(1), gpus=gpus) for gpus in (0, 1, 3, 512)]

    def asked(name, **given):
        return [sbatch_options(job, given).get(name) for job in jobs]

    assert [hardware.nodes(job) for job in jobs] == [1, 1, 1, 2]
    assert asked("gpus_per_node") == [None, "1", "3", "4"]
    assert asked("gres", gres="gpu:a100:8") == [None, "gpu:a100:1", "gpu:a100:3", "gpu:a100:4"]
    assert set(asked("gpus_per_node", gres="gpu") + asked("mem", mem_per_cpu="8G")) == {None}
    assert asked("partition", **{"cpu:partition": "a", "partition": "b"}) == ["a", "b", "b", "b"]
    times = [asked("time", time=time)[0] for time in (90, "1:30", "2:00:00", "1-2", "1-0:30")]
    assert times == [90, 2, 120, 1560, 1470]


@pytest.mark.skipif(IS_REAL, reason="that Slurm has no GPU to give")
def test_a_job_must_use_the_gpu_that_it_asked_for_and_others_see_none(monkeypatch):
    monkeypatch.setenv("TREEBIAS_DEVICE", "auto")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    jobs = [replace(toy(gpus, devices), gpus=gpus) for gpus in (0, 1)]
    records = run_jobs(jobs)
    assert [records[job.key].tables["devices"][0] for job in jobs] == [
        {"visible": "-1", "device": "cpu"},
        {"visible": "None", "device": "cuda"},
    ]


def test_options_that_only_look_like_ours_pass_whole(monkeypatch):
    monkeypatch.setenv("TREEBIAS_DEVICE", "auto")
    given = {"gres": "scratch:100,gpu:a100:8", "gres_flags": "enforce-binding", "mem_bind": "local"}
    given |= {"cpus_per_gpu": "8", "mem_per_gpu": "9G"}
    on_gpu, on_cpu = (sbatch_options(replace(toy(1), gpus=gpus), given) for gpus in (1, 0))
    usual = {"requeue": True, "time": 720, "mem_bind": "local"}
    assert on_gpu == usual | given | {"gres": "gpu:a100:1,scratch:100"}
    assert on_cpu == usual | {"gres": "scratch:100", "cpus_per_task": 1, "mem": "3G"}


def test_a_time_limit_ends_a_job_that_catches_every_error():
    (space,) = workspaces([toy(1, stubborn)])
    with ThreadPoolExecutor(1) as pool, pytest.MonkeyPatch.context() as patch:
        patch.setenv("TREEBIAS_SLURM", '{"time": 5}')  # submitit then takes any signal for it
        run = pool.submit(run_jobs, [space.job])
        wait_for((space.scratch / "tried").exists)
        number = script_of(space).name.partition("_")[0]
        subprocess.run(["scancel", "--signal=USR2", number], check=True)
        with pytest.raises(JobError, match="at Slurm's time limit"):
            run.result(timeout=250)
