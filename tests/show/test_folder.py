"""An output folder loses nothing of the user's."""

import os
import shutil
import time

import pytest

from support import ROOT
from treebias.errors import FormatError, InputError
from treebias.jobs.job import Record
from treebias.show import folder as folders
from treebias.show.folder import Folder
from treebias.study.store import Store


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".treebias" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in files}


def test_it_replaces_its_own_files_and_keeps_a_changed_one_each_time(tmp_path):
    Folder(tmp_path).write({"a.tex": "1", "b.tex": "1", "c.tex": "1"})
    (tmp_path / "a.tex").write_bytes(b"mine")
    for version in "23":
        Folder(tmp_path).check(["*.tex"])
        Folder(tmp_path).write({"a.tex": version, "b.tex": version})
    assert contents(tmp_path) == {"a.tex": "mine", "a.new.tex": "3", "b.tex": "3", "c.tex": "1"}


@pytest.mark.parametrize("name", ["tables/x_1.csv", "results/perplexity.csv"])
def test_a_users_file_with_one_of_our_names_is_refused_in_a_used_folder(tmp_path, name):
    Folder(tmp_path).write({"tables/y_1.csv": "", "results/mine.csv": ""})
    (tmp_path / "tables" / "mine.csv").touch()
    Folder(tmp_path).check(["tables/x_*.csv"])
    (tmp_path / name).touch()
    with pytest.raises(InputError, match=f"{name[-7:]}: not from a treebias run"):
        Folder(tmp_path).check(["tables/x_*.csv"])


def test_results_add_up_and_are_not_added_to_once_changed(tmp_path):
    records = {key: Record({"seed": key}, {}, {}, {"text": [{"words": 1}]}) for key in "ab"}
    for key in records:
        Folder(tmp_path).keep({key: records[key]})
    assert Store(tmp_path / "results").records == records
    with (tmp_path / "results" / "text.csv").open("ab") as file:
        file.write(b"my sum,2\n")
    with pytest.raises(InputError, match=r"text\.csv: was changed"):
        Folder(tmp_path).check([])


def test_a_write_that_is_stopped_halfway_leaves_only_files_that_count_as_ours(
    tmp_path, monkeypatch
):
    Folder(tmp_path).write({"c": "1"})
    whole = folders.replacing
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(folders, "replacing", lambda path: whole(path) if path.name == "a" else 1 / 0)
        Folder(tmp_path).write(dict.fromkeys("abc", "2"))
    assert contents(tmp_path) == {"a": "2", "c": "1"}
    Folder(tmp_path).check("abc")
    Folder(tmp_path).write(dict.fromkeys("abc", "3"))
    assert contents(tmp_path) == dict.fromkeys("abc", "3")


def test_removing_spares_what_the_user_changed_or_added(tmp_path):
    Folder(tmp_path).write(dict.fromkeys(["old/a/b", "old/c", "gone/a/b", "d"], "1"))
    for name in ("c", "mine"):
        (tmp_path / "old" / name).write_bytes(b"mine")
    Folder(tmp_path).remove("old"), Folder(tmp_path).remove("gone")
    assert contents(tmp_path) == {"old/c": "mine", "old/mine": "mine", "d": "1"}
    assert not (tmp_path / "gone").exists()


def test_a_folder_of_the_first_release_is_taken_over_with_the_users_edit(tmp_path):
    shutil.copytree(ROOT / "tests" / "release" / "fixtures" / "run", out := tmp_path / "run")
    before, edited = contents(out), "tables/00_settings.tex"
    for path in out.rglob("*"):
        os.utime(path, (time.time() - 60,) * 2)
    (out / edited).write_bytes(b"mine")
    Folder(out).check(before)
    Folder(out).write(dict.fromkeys(before, "new"))
    assert len(before) > 5
    renewed = {edited: "mine", "tables/00_settings.new.tex": "new"}
    assert contents(out) == dict.fromkeys(before, "new") | renewed
    assert (out / ".treebias" / "earlier" / "index.html").read_text("utf-8") == before["index.html"]


def test_a_damaged_or_newer_list_is_refused(tmp_path):
    Folder(tmp_path).write({"a": "1"})
    path = tmp_path / ".treebias" / "files.json"
    path.write_bytes(path.read_bytes().replace(b"files", b"fjles"))
    with pytest.raises(FormatError, match=r"files\.json:1: damaged: choose another"):
        Folder(tmp_path).check([])
    path.write_bytes(b'{"format": 3}')
    with pytest.raises(InputError, match="newer treebias"):
        Folder(tmp_path).write({"a": "2"})
