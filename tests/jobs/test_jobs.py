import os
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from toy_jobs import die, fail_once, meet, ran, slow, toy
from treebias.core.errors import InputError
from treebias.engine.jobs import files, hardware
from treebias.engine.jobs.files import replacing
from treebias.engine.jobs.job import JobError, Record
from treebias.engine.jobs.origins import ANY_FINISHED, FORCE_SETTING, PRESENT_CODE, Origins
from treebias.engine.jobs.paths import jobs_dir
from treebias.engine.jobs.scheduler import run_jobs, survey
from treebias.engine.jobs.workspace import CHECKPOINT, Workspace


def finish(job):
    """Do a job in this process, which is quicker than starting a worker."""
    return Workspace(jobs_dir(), job).run()


def test_the_key_hashes_what_the_result_depends_on_and_nothing_else():
    job = toy(1, parent=toy(2))
    changed = [
        replace(job, version=2),
        replace(job, settings={"value": 3}),
        replace(job, parents={"parent": toy(3)}),
        replace(job, data={"text": SimpleNamespace(digest="a")}),
        replace(job, data={"text": SimpleNamespace(digest="b")}),
    ]
    assert len({j.key for j in [job, *changed]}) == 6
    assert replace(job, labels={"seed": 1}, tokens=9, function=slow).key == job.key


def test_parents_run_first_and_nothing_runs_twice(capsys):
    jobs = [toy(10, parent=toy(1)), toy(20, parent=toy(1))]
    records = run_jobs(jobs)
    assert [records[job.key].tables["sums"][0]["total"] for job in jobs] == [11, 21]
    assert "3 to run" in capsys.readouterr().err
    assert run_jobs(jobs) == records
    assert capsys.readouterr().err == ""
    assert ran() == [1, 10, 20]


def test_a_reused_job_has_the_labels_of_the_run_that_asks_for_it():
    finish(replace(toy(1), labels={"changes": "width=8"}))
    (record,) = run_jobs([replace(toy(1), labels={"changes": ""})]).values()
    assert (record.labels, ran()) == ({"changes": ""}, [1])


def test_jobs_run_side_by_side_on_one_thread_each(monkeypatch):
    monkeypatch.setenv("TREEBIAS_WORKERS", "2")
    records = run_jobs([toy(0, meet), toy(1, meet)])
    assert [record.tables["sums"][0]["threads"] for record in records.values()] == ["1", "1"]


def test_a_forced_run_redoes_each_job_once(monkeypatch):
    finish(toy(1))
    monkeypatch.setenv(FORCE_SETTING, "this run")
    run_jobs([toy(1)])
    run_jobs([toy(1)])
    assert ran() == [1, 1]


def test_a_failure_loses_neither_other_jobs_nor_its_own_progress():
    jobs = [toy(3, parent=toy(1, fail_once)), toy(2)]
    with pytest.raises(JobError, match="toy: ZeroDivisionError: on purpose"):
        run_jobs(jobs)
    assert ran() == [2]
    run_jobs(jobs)
    assert ran() == [1, 2, 3]


def test_a_killed_worker_takes_no_other_job_with_it(monkeypatch):
    monkeypatch.setenv("TREEBIAS_WORKERS", "2")
    with pytest.raises(JobError, match="was killed"):
        run_jobs([toy(1, die), toy(2, slow), toy(3), toy(4)])
    assert ran() == [2, 3, 4]


def test_the_longest_chain_starts_first(monkeypatch):
    monkeypatch.setenv("TREEBIAS_WORKERS", "1")
    run_jobs([replace(toy(1), tokens=5), replace(toy(3, parent=toy(2)), tokens=9)])
    assert (jobs_dir() / "log").read_bytes().split() == [b"2", b"3", b"1"]


def test_each_worker_gets_a_gpu_of_its_own(monkeypatch):
    monkeypatch.setattr(hardware, "local_gpus", lambda: ["3", "5"])
    records = run_jobs([replace(toy(value, meet), gpus=1) for value in (0, 1)])
    assert {record.tables["sums"][0]["gpu"] for record in records.values()} == {"3", "5"}
    monkeypatch.setenv("TREEBIAS_PROCESSES", "3")
    with pytest.raises(InputError, match="3 processes need a GPU each"):
        run_jobs([replace(toy(2), gpus=7)])


def test_a_forced_job_resumes_within_its_run(monkeypatch):
    monkeypatch.setenv(FORCE_SETTING, "one")
    with pytest.raises(JobError):
        run_jobs([toy(1, fail_once)])
    run_jobs([toy(1, fail_once)])
    assert ran() == [1]


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("output/total", lambda _: b"7"),
        ("job.json", lambda text: text[:40]),
        ("job.json", lambda text: text.replace(b'"total": 1', b'"total": 7')),
    ],
)
def test_a_damaged_job_runs_again(file, damage, capsys):
    finish(toy(1))
    path = jobs_dir() / toy(1).key / file
    path.write_bytes(damage(path.read_bytes()))
    run_jobs([toy(1)])
    assert ran() == [1, 1]
    assert "damaged" in capsys.readouterr().err


def test_a_forced_job_that_stops_leaves_the_earlier_result_whole():
    earlier = Workspace(jobs_dir(), toy(1))
    record = earlier.run()
    (earlier.output / "stray").touch()
    forced = Workspace(jobs_dir(), toy(1, fail_once), Origins(forced_run="this run"))
    with pytest.raises(ZeroDivisionError):
        forced.run()
    assert (earlier.record(), forced.record()) == (record, None)
    assert forced.run() == replace(forced, origins=ANY_FINISHED).record()
    assert ran() == [1, 1]
    assert [path.name for path in forced.output.iterdir()] == ["total"]


def test_a_job_from_a_newer_treebias_is_not_overwritten():
    finish(toy(1))
    path = jobs_dir() / toy(1).key / "job.json"
    path.write_bytes(path.read_bytes().replace(b'"format": 1', b'"format": 99'))
    with pytest.raises(InputError, match="newer treebias"):
        run_jobs([toy(1)])


def test_two_runs_share_a_folder():
    jobs = [toy(value, slow) for value in range(3)]
    with ThreadPoolExecutor(2) as runs:
        first, second = runs.map(run_jobs, [jobs, jobs])
    assert first == second
    assert ran() == [0, 1, 2]


def test_a_write_that_fails_leaves_the_old_file(tmp_path):
    (tmp_path / "file").write_bytes(b"old")
    with pytest.raises(OSError, match="disk full"), replacing(tmp_path / "file") as temporary:
        temporary.write_bytes(b"half")
        raise OSError("disk full")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("file", b"old")]


@pytest.mark.parametrize(("refusals", "content"), [(3, "new"), (99, "old")])
def test_a_write_waits_for_a_reader_as_on_windows(tmp_path, monkeypatch, refusals, content):
    (path := tmp_path / "file").write_bytes(b"old")
    pauses = []

    def replace_unless_open(source, target):
        if len(pauses) < refusals:
            raise PermissionError(13, "Access is denied", str(source))
        os.replace(source, target)  # noqa: PTH105

    monkeypatch.setattr(Path, "replace", replace_unless_open)
    monkeypatch.setattr(files, "time", SimpleNamespace(sleep=pauses.append))
    try:
        files.write_text(path, "new")
    except PermissionError as error:
        assert (error.filename, content) == (str(path), "old")
    assert [file.read_text("utf-8") for file in tmp_path.iterdir()] == [content]


@pytest.mark.skipif(sys.platform == "win32", reason="its paths are always Unicode")
def test_a_path_that_is_not_utf8_is_kept_in_json_and_refused_for_jobs(tmp_path, monkeypatch):
    path = str(tmp_path / os.fsdecode(b"caf\xe9"))
    files.write_json(tmp_path / "file", 1, {"path": path})
    assert files.read_json(tmp_path / "file", 1) == {"path": path}
    monkeypatch.setenv("TREEBIAS_JOBS", path)
    with pytest.raises(InputError, match="set TREEBIAS_JOBS"):
        run_jobs([toy(1)])


@pytest.fixture
def use_code(monkeypatch):
    def use(name):
        for module in ("job", "workspace"):
            monkeypatch.setattr(f"treebias.engine.jobs.{module}.code_digest", lambda *sources: name)

    return use


def test_another_codes_result_is_found_but_is_not_fresh_and_can_be_redone(use_code):
    use_code("old")
    assert Workspace(jobs_dir(), toy(1)).run().is_fresh
    use_code("new")
    assert not Workspace(jobs_dir(), toy(1)).run().is_fresh
    assert ran() == [1]
    assert Workspace(jobs_dir(), toy(1), PRESENT_CODE).run().is_fresh
    assert Workspace(jobs_dir(), toy(1), PRESENT_CODE).run().is_fresh
    assert ran() == [1, 1]


def test_what_is_built_on_another_codes_result_is_not_fresh(use_code):
    use_code("old")
    Workspace(jobs_dir(), toy(1)).run()
    use_code("new")
    child = Workspace(jobs_dir(), toy(2, parent=toy(1)))
    assert not child.run().is_fresh
    Workspace(jobs_dir(), toy(1), PRESENT_CODE).run()
    assert not child.record().is_fresh


@pytest.mark.parametrize(("code", "is_fresh"), [("old", True), ("new", False)])
def test_nor_is_what_resumes_from_another_codes_checkpoint(use_code, code, is_fresh):
    space = Workspace(jobs_dir(), toy(1, fail_once))
    use_code("old")
    with pytest.raises(ZeroDivisionError):
        space.run()
    (space.scratch / CHECKPOINT).touch()
    use_code(code)
    assert space.run().is_fresh == is_fresh


def test_a_run_that_needs_the_present_code_resumes_no_other_codes_work(use_code):
    for code in ("old", "new"):
        use_code(code)
        with pytest.raises(ZeroDivisionError):  # it fails only at a first try
            Workspace(jobs_dir(), toy(1, fail_once), PRESENT_CODE).run()


def test_a_stored_job_runs_only_if_its_files_are_needed():
    parent, child = toy(1), toy(2, parent=toy(1))
    origins = Origins({parent.key: Record({}, {}, {}, {})})

    def waiting(job):
        return [space.job.key for space in survey([job], origins)[1]]

    assert survey([parent], origins) == ({}, [])
    assert waiting(child) == [parent.key, child.key]
    finish(parent)
    finish(child)
    (jobs_dir() / parent.key / "job.json").unlink()
    assert waiting(child) == []


@pytest.mark.parametrize(
    ("choose", "again", "is_cheap", "done_with"),
    [
        (Origins.for_reading, False, True, ["stored", "of other code"]),
        (Origins.for_reading, True, True, []),
        (Origins.for_reading, True, False, ["of other code"]),
        (Origins.for_storing, False, True, ["stored"]),
        (Origins.for_storing, False, False, ["stored", "of other code"]),
        (Origins.for_storing, True, True, []),
    ],
)
def test_what_is_left_to_compute_follows_from_the_origins(
    use_code, choose, again, is_cheap, done_with
):
    jobs = {"stored": toy(1), "of other code": toy(2)}
    use_code("old")
    finish(jobs["of other code"])
    use_code("new")
    origins = choose({jobs["stored"].key: Record({}, {}, {}, {})}, again, is_cheap)
    waiting = [space.job for space in survey(jobs.values(), origins)[1]]
    assert [name for name, job in jobs.items() if job not in waiting] == done_with


def test_each_job_is_told_as_it_ends_and_whole_seeds_come_first(monkeypatch):
    monkeypatch.setenv("TREEBIAS_WORKERS", "1")
    jobs = [replace(toy(value), labels={"seed": value % 2}, tokens=value) for value in (1, 2, 3)]
    told = []
    run_jobs(jobs, finished=lambda key, record: told.append(ran()))
    assert told == [[2], [2, 3], [1, 2, 3]]
