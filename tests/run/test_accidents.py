"""Runs that are stopped, and files that are damaged at any byte."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import torch
from treebias.show.manifest import Manifest

from support import ROOT, tiny_model, wait_for, zipped
from toy_jobs import toy
from treebias.corpora.catalogue import Package
from treebias.corpora.sources import SourceError, from_zip
from treebias.errors import FormatError, InputError
from treebias.jobs.paths import jobs_dir
from treebias.jobs.scheduler import run_jobs
from treebias.jobs.workspace import Workspace
from treebias.pretraining.shapes import Shapes, Shards
from treebias.run import runner
from treebias.training.checkpoint import Checkpoint
from treebias.training.hub import load_pretrained

needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


def stop(code, is_under_way, name):
    """Send the code's process this signal, and wait until all that it started has ended."""
    heeding = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    script = f"{heeding}\ntry: {code}\nexcept KeyboardInterrupt: pass"
    process = psutil.Popen(
        [sys.executable, "-c", script],
        cwd=ROOT / "tests",
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    wait_for(lambda: is_under_way() or process.poll() is not None)
    started = process.children(recursive=True)
    # A terminal sends Ctrl-C to the whole group.
    (os.killpg if name == "SIGINT" else os.kill)(process.pid, getattr(signal, name))

    def is_alive(child):
        with suppress(psutil.NoSuchProcess):
            return child.status() != psutil.STATUS_ZOMBIE

    wait_for(lambda: not any(map(is_alive, [process, *started])), seconds=100)
    return process.communicate()[1].decode()


@needs_signals
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_stopped_run_leaves_no_process_and_the_next_takes_up_the_rest(name):
    job = toy(2, "wait_for_a_program", parent=toy(1))
    code = "from toy_jobs import toy; from treebias.jobs.scheduler import run_jobs; "
    code += "run_jobs([toy(2, 'wait_for_a_program', parent=toy(1))])"
    said = stop(code, (jobs_dir() / job.key / "scratch" / "tried").exists, name)
    assert "Traceback" not in said
    run_jobs([job])
    assert (jobs_dir() / "log").read_bytes().split() == [b"1", b"2"]


@needs_signals
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_stopped_fetch_takes_conda_with_it(tmp_path, monkeypatch, name):
    (conda := tmp_path / "micromamba").write_bytes(b'#!/bin/sh\n: > "$0 runs"\nsleep 300\n')
    conda.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TREEBIAS_DATA_SOURCE", "conda")
    code = "from treebias.corpora.fetch import Package, fetch; fetch(Package('toy', 1, '', (), ''))"
    said = stop(code, (tmp_path / "micromamba runs").exists, name)
    assert "Taking conda-forge's nltk_data" in said
    assert "Traceback" not in said


def test_a_run_that_is_stopped_while_it_clears_its_folder_can_be_started_again(
    tmp_path, monkeypatch
):
    def plan():
        return runner.plan_run({"out_dir": str(tmp_path)}, ["00"], update=False)

    def interrupt(*_):
        raise KeyboardInterrupt

    Manifest(files=["notebooks/00_start_here.ipynb"]).save(tmp_path, "run")
    (tmp_path / "figures").mkdir()
    for name in ("mine.png", ".mine.tmp", ".half.png.0123abcd.tmp"):
        (tmp_path / "figures" / name).touch()
    monkeypatch.setattr(Manifest, "save", interrupt)
    with pytest.raises(KeyboardInterrupt):
        runner.execute_run(plan(), force=False, update=False)
    assert plan().out == tmp_path
    assert {path.name for path in tmp_path.glob("figures/*")} == {"mine.png", ".mine.tmp"}


def outcomes(path, read, refusal=(), bits=(1, 16, 128)):
    """What `read` gives as the file is cut short, and as each of its bytes is changed in turn."""
    whole, found = path.read_bytes(), []
    for place, byte in enumerate(whole):
        for end in [b"", *(bytes([byte ^ bit]) + whole[place + 1 :] for bit in bits)]:
            path.write_bytes(whole[:place] + end)
            try:
                found.append(read())
            except refusal as error:
                found.append(type(error))
    return set(found)


def test_a_damaged_checkpoint_gives_its_own_numbers_or_none(tmp_path):
    checkpoint = Checkpoint(tmp_path / "state", "key")
    checkpoint.save({"weights": torch.arange(4.0)})

    def read():
        return (state := checkpoint.load()) and tuple(state["weights"].tolist())

    assert outcomes(checkpoint.path, read, bits=(16, 128)) == {None, (0, 1, 2, 3)}


def test_a_damaged_shard_is_refused_and_only_such_a_one_is_written_again(tmp_path):
    def write():
        return Shards.write([Shapes.of([[0, 1, 0]])], tmp_path)

    def read():
        return tuple(shards.shard(0).symbols)

    (file,) = (shards := write()).files
    first = file.stat().st_ino
    assert write().files[0].stat().st_ino == first
    assert outcomes(file, read, InputError) == {InputError, FormatError, (0, 1, 0)}
    file.write_bytes(b"damaged")
    write()
    assert read() == (0, 1, 0)


def test_a_damaged_job_gives_its_own_result_or_none():
    space = Workspace(jobs_dir(), toy(1))
    whole = repr(space.run())
    found = outcomes(space.folder / "job.json", lambda: repr(space.record()), bits=(1,))
    assert found == {"None", whole}


def test_a_damaged_archive_is_a_source_that_failed(tmp_path):
    (path := tmp_path / "toy.zip").write_bytes(zipped({"toy/a": "text"}))
    package = Package("toy", 1, "", ("a",), "")
    found = outcomes(path, lambda: from_zip(package, path).get("a"), SourceError)
    assert found - {None} == {SourceError, b"text"}


def test_a_damaged_list_of_a_runs_files_says_what_to_do(tmp_path):
    Manifest().save(tmp_path, "run")
    path = tmp_path / ".treebias" / "run.json"
    path.write_bytes(path.read_bytes().replace(b"files", b"fjles"))
    with pytest.raises(FormatError, match=r"run\.json:1: damaged: remove .*, or choose another"):
        runner.plan_run({"out_dir": str(tmp_path)}, ["00"], update=False)


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("tokenizer.json", lambda b: b.replace(b'"vocab"', b'"vocob"'), "Missing vocab"),
        ("tokenizer.json", lambda b: b"{}", "KeyError"),
        ("config.json", lambda b: b.replace(b'"n_embd": 32', b'"n_embd": 34'), "do not fit config"),
        ("model.safetensors", lambda b: b[:-9], "cannot load this model"),
    ],
)
def test_a_damaged_model_is_named_with_the_cause(tmp_path, file, damage, cause):
    path = tiny_model(tmp_path) / file
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=cause) as refusal:
        load_pretrained(tmp_path, "AutoModelForCausalLM")
    assert Path(str(refusal.value).partition(": ")[0]) == tmp_path


def test_a_missing_windows_folder_is_not_taken_for_a_name_on_the_hub():
    with pytest.raises(InputError, match="no such folder"):
        load_pretrained(r"C:\no\model", "AutoModel")
