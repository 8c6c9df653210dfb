"""A run's output appears whole or not at all, mixes with no earlier one, and loses nothing."""

import errno
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from support import ROOT, contents, earlier_folders
from treebias.core.errors import FormatError, InputError
from treebias.engine.jobs import changes
from treebias.engine.jobs.files import file_digest
from treebias.engine.jobs.job import Record
from treebias.engine.study.folder import Folder
from treebias.engine.study.store import Store

FIRST = {"index.html": "1", "tables/a.csv": "1", "tables/tasks.csv": "1", "rows/a/b.csv": "1"}
SECOND = {"index.html": "2", "tables/a.csv": "2", "figures/a.png": "2"}
TABLES = ["text", "perplexity"]


def records(*keys):
    return {key: Record({"seed": key}, {}, {}, {"text": [{"words": 1}]}) for key in keys}


def test_a_run_moves_all_of_the_last_one_aside_and_leaves_the_users_files(tmp_path):
    Folder(tmp_path).publish(FIRST)
    (tmp_path / "tables" / "a.csv").write_bytes(b"my edit")
    (tmp_path / "tables" / "mine.csv").write_bytes(b"mine")
    Folder(tmp_path).publish(SECOND)
    assert contents(tmp_path) == SECOND | {"tables/mine.csv": "mine"}
    assert not (tmp_path / "rows").exists()
    Folder(tmp_path).publish(FIRST)
    earlier = [contents(folder) for folder in earlier_folders(tmp_path)]
    assert earlier == [FIRST | {"tables/a.csv": "my edit"}, SECOND]


def test_a_runs_results_hold_no_earlier_runs(tmp_path):
    for key in "ab":
        Folder(tmp_path).publish(FIRST, records(key))
    assert Store(tmp_path / "results").records == records("b")
    assert Store(earlier_folders(tmp_path)[0] / "results").records == records("a")


def test_notebooks_share_a_folder_and_each_replaces_only_its_own_files(tmp_path):
    Folder(tmp_path, "a").publish({"a_1": "1", "a_2": "1"}, records("a"))
    Folder(tmp_path, "a_b").publish({"a_b_1": "1"}, records("b"))
    again = Folder(tmp_path, "a")
    for files in ({"a_1": "2"}, {"a_3": "2"}, {"a_3": "3"}):
        again.publish(files)
    assert Store(tmp_path / "results").records == records("a", "b")
    shutil.rmtree(tmp_path / "results")
    assert contents(tmp_path) == {"a_1": "2", "a_3": "3", "a_b_1": "1"}
    assert [*map(contents, earlier_folders(tmp_path))] == [{"a_1": "1", "a_2": "1"}]


def test_notebooks_that_write_at_the_same_time_lose_nothing(tmp_path):
    def write(name):
        for number in range(5):
            Folder(tmp_path, name).check([f"{name}_*"], TABLES)
            Folder(tmp_path, name).publish({f"{name}_1": ""}, records(f"{name}{number}"))

    with ThreadPoolExecutor() as threads:
        list(threads.map(write, "abc"))
    assert len(Store(tmp_path / "results").records) == 15
    assert {"a_1", "b_1", "c_1"} < contents(tmp_path).keys()


def test_a_notebook_does_not_mix_with_a_whole_run(tmp_path):
    Folder(tmp_path).publish(FIRST, records("a"))
    Folder(tmp_path, "a").publish({"tables/a.csv": "2"}, records("b"))
    assert contents(tmp_path).keys() == {"tables/a.csv", "results/jobs.json", "results/text.csv"}
    assert Store(tmp_path / "results").records == records("b")


@pytest.mark.parametrize("edit", [b"my sum,2\n", b"a,7,a\n"])
def test_a_file_that_is_edited_while_its_notebook_is_open_is_kept(tmp_path, edit):
    folder = Folder(tmp_path, "a")
    folder.publish({"a_1": "1"}, records("a"))
    for name in ("a_1", "results/text.csv"):
        with (tmp_path / name).open("ab") as file:
            file.write(edit)
    before = contents(tmp_path)
    folder.publish({"a_1": "2"}, records("b"))
    kept = contents(earlier_folders(tmp_path)[0])
    assert [kept[name] for name in ("a_1", "results/text.csv")] == [
        before["a_1"],
        before["results/text.csv"],
    ]
    assert "b" in Store(tmp_path / "results").records


@pytest.mark.parametrize("name", ["tables/x_1.csv", "results/jobs.json", "results/perplexity.csv"])
def test_a_users_file_with_one_of_our_names_is_refused_before_a_run(tmp_path, name):
    Folder(tmp_path).publish({"tables/y_1.csv": "", "results/mine.csv": ""})
    (tmp_path / "tables" / "mine.csv").touch()
    Folder(tmp_path).check(["tables/x_*.csv"], TABLES)
    (tmp_path / name).touch()
    with pytest.raises(InputError, match=f"{name[-7:]}: not from a treebias run"):
        Folder(tmp_path).check(["tables/x_*.csv"], TABLES)


def test_one_that_appears_during_a_run_is_set_aside(tmp_path):
    (tmp_path / "index.html").write_bytes(b"mine")
    Folder(tmp_path).publish(SECOND)
    assert [*map(contents, earlier_folders(tmp_path))] == [{"index.html": "mine"}]


def publish_second(folder):
    Folder(folder).publish(SECOND, records("b"))


def merge_second(folder):
    changed = Record({"seed": "a"}, {}, {}, {"text": [{"words": 2}], "more": [{"words": 3}]})
    Store(folder / "results").merge({"a": changed} | records("b"), overwrite=True)


@pytest.mark.parametrize("change", [publish_second, merge_second])
@pytest.mark.parametrize("accident", ["full disk", "Ctrl-C", "kill"])
def test_an_accident_at_any_step_leaves_the_folder_as_it_was(
    tmp_path, monkeypatch, change, accident
):
    Folder(tmp_path).publish(FIRST, records("a"))
    before, name = contents(tmp_path), "fsync" if accident == "full disk" else "replace"
    working = getattr(os, name)
    for failing_step in count():
        steps = count()

        def step(*arguments, steps=steps, failing_step=failing_step):
            if next(steps) != failing_step:
                return working(*arguments)
            if accident == "kill":  # nothing is tidied up
                patch.setattr(changes, "_undo", lambda folder: None)
            raise OSError(errno.ENOSPC, "Full") if accident == "full disk" else KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(os, name, step)
            try:
                change(tmp_path)
                break
            except (OSError, KeyboardInterrupt):
                pass
        if accident == "kill":  # the next reader does it
            Folder(tmp_path).written()
        assert Store(tmp_path / "results").records == records("a")
        assert contents(tmp_path) == before
    assert failing_step > 3
    assert "b" in Store(tmp_path / "results").records


def test_a_folder_of_the_first_release_moves_aside_whole(tmp_path):
    shutil.copytree(ROOT / "tests" / "release" / "fixtures" / "run", out := tmp_path / "run")
    before = contents(out)
    Folder(out).check(before, TABLES)
    Folder(out).publish(SECOND)
    assert len(before) > 5
    assert (contents(out), contents(earlier_folders(out)[0])) == (SECOND, before)


def test_so_does_a_folder_whose_list_has_format_2(tmp_path):
    old = {"index.html": "mine", "index.new.html": "1", "failed/index.html": "1"}
    Folder(tmp_path).publish(old)
    listed = {name: [file_digest(tmp_path / "index.new.html")] for name in [*old, "gone.csv"]}
    (tmp_path / ".treebias" / "files.json").write_text(json.dumps({"format": 2, "files": listed}))
    Folder(tmp_path).check(old, TABLES)
    Folder(tmp_path).publish(SECOND)
    assert (contents(tmp_path), contents(earlier_folders(tmp_path)[0])) == (SECOND, old)


def test_a_list_cannot_name_a_file_outside_its_folder(tmp_path):
    Folder(out := tmp_path / "out").publish({"a": "1"})
    (outside := tmp_path / "mine").touch()
    listed = {"../mine": [""], str(outside): [""]}
    (out / ".treebias" / "files.json").write_text(json.dumps({"format": 2, "files": listed}))
    assert Folder(out).written() == {}


def test_a_damaged_or_newer_list_is_refused(tmp_path):
    Folder(tmp_path).publish({"a": "1"})
    path = tmp_path / ".treebias" / "files.json"
    path.write_bytes(path.read_bytes().replace(b"files", b"fjles"))
    with pytest.raises(FormatError, match=r"files\.json:1: damaged"):
        Folder(tmp_path).check([], TABLES)
    path.write_bytes(b'{"format": 4}')
    with pytest.raises(InputError, match="newer treebias"):
        Folder(tmp_path).publish({"a": "2"})
