"""Which notebooks a run takes, and the names that it and they refuse."""

import errno
import os
import shutil
import sys

import pandas as pd
import pytest

from support import run, treebias, write_notebook
from treebias.core.errors import InputError
from treebias.engine.study.folder import Folder
from treebias.parameters import check_parameters
from treebias.run.notebooks import find_notebooks, notebooks_to_open
from treebias.run.plan import plan_run


def papermill(folder, name, *options):
    command = [sys.executable, "-m", "papermill", f"notebooks/{name}.ipynb", "done.ipynb"]
    return run([*command, *options], cwd=folder)


@pytest.mark.parametrize("place", [".", "treebias-notebooks"])
def test_the_readers_copies_run_where_they_are(tmp_path, monkeypatch, place):
    ours = [notebook.name for notebook in find_notebooks()]
    monkeypatch.chdir(tmp_path)
    copies = notebooks_to_open(tmp_path / place)
    shutil.copytree(copies / "branching", tmp_path / place / "runs" / "notebooks")
    (copies / "Untitled.ipynb").write_text("")
    notebooks = list(plan_run({}, []).parameters)
    assert [notebook.name for notebook in notebooks] == ours
    assert all(notebook.path.is_relative_to(copies) for notebook in notebooks)


@pytest.mark.slow
def test_a_copy_runs_only_when_named_and_beside_the_original(toy_clone):
    shutil.copy(toy_clone / "notebooks/1_first.ipynb", toy_clone / "notebooks/1_first-Copy1.ipynb")
    assert "Copy1" not in treebias("run", "--only", "1", "--dry-run", cwd=toy_clone).stderr
    done = treebias("run", "--only", "1", "--only", "1_first-Copy1", cwd=toy_clone)
    assert done.returncode == 0, done.stderr
    tables = toy_clone / "runs" / "laptop" / "tables"
    seeds = {path.name: set(pd.read_csv(path).seed) for path in tables.glob("*_sums.csv")}
    assert seeds == {"1_sums.csv": {0}, "own_1_first-Copy1_sums.csv": {0}}


@pytest.mark.slow
def test_two_notebooks_share_a_folder(toy_clone):
    for name, seeds in (("1_first", "[0]"), ("2_second", "[1]")):
        assert (
            papermill(toy_clone, name, "-p", "out_dir", "out", "-p", "seeds", seeds).returncode == 0
        )
    assert [set(pd.read_csv(toy_clone / f"out/tables/{n}_sums.csv").seed) for n in "12"] == [
        {0},
        {1},
    ]
    assert set(pd.read_csv(toy_clone / "out/results/sums.csv").seed) == {0, 1}


@pytest.mark.parametrize(
    ("name", "said"),
    [("seds", "unknown parameter 'seds'. Did you mean 'seeds'"), ("random_seeds", "-p overrides")],
)
def test_under_papermill_a_notebook_refuses_a_name_that_it_does_not_use(toy_clone, name, said):
    done = papermill(toy_clone, "1_first", "-p", name, "1")
    assert done.returncode == 1
    assert said in done.stderr


@pytest.mark.parametrize(
    ("name", "only"),
    [("seeds", "3.3a"), ("layers", "3.3c"), ("lm_layers", "4.1"), ("lm_width", "3.3a")],
)
def test_a_run_refuses_a_name_that_none_of_its_notebooks_uses(name, only):
    with pytest.raises(InputError, match=f"{name} is a .* --only leaves out"):
        plan_run({name: "3"}, [only])


def test_each_paper_gets_its_own_settings():
    plan = plan_run({"layers": "3", "lm_layers": "4"}, ["4.1", "3.3c"])
    assert [parameters["overrides"] for parameters in plan.parameters.values()] == [
        {"layers": 3},
        {"lm_layers": 4},
    ]


@pytest.mark.parametrize("name", ["out_dir", "treebank"])
def test_a_date_that_papermill_made_a_number_of_is_refused(name):
    with pytest.raises(InputError, match=r"start that with \./"):
        check_parameters({name: 2026_12_29})


def test_a_full_disk_is_named(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space left") as failure:
        Folder(tmp_path / "out").publish({"index.html": "a"})
    assert failure.value.filename.startswith(str(tmp_path / "out"))


@pytest.mark.slow
@pytest.mark.parametrize("inside", [True, False])
def test_a_plain_notebook_gets_its_parameters_and_reaches_the_report(toy_clone, inside):
    table = "pd.DataFrame({'a': ['<b>', 'y'], 'b': 1, 'n': [size, 2]}).set_index(['b', 'a'])"
    imports = "%matplotlib inline\nimport matplotlib.pyplot as plt, pandas as pd, helper"
    ((toy_clone / "notebooks" if inside else toy_clone.parent) / "helper.py").touch()
    write_notebook(
        toy_clone, "mine", "size: int = 1", imports, "plt.plot([1, size]); plt.show()", table
    )
    only = (
        []
        if inside
        else ["--only", shutil.move(toy_clone / "notebooks/mine.ipynb", toy_clone.parent)]
    )
    done = treebias("run", *only, "-p", "size", "77", cwd=toy_clone, MPLBACKEND="")
    assert done.returncode == 0, done.stderr
    out = toy_clone / "runs" / "laptop"
    assert not list(out.glob("tables/own_mine*"))  # pandas shows only some of a table's digits
    report = (out / "index.html").read_text("utf-8")
    assert "data:image/png" in report and "lesson.table" in report
    assert "<td>77</td>" in (out / "notebooks" / "mine.html").read_text("utf-8")


def test_a_notebooks_own_parameters_reach_it_whatever_their_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_notebook(tmp_path, "01_mine", "width = 5\nencoding = 'utf-8'\ntag = ''", "")
    given = {"width": "16", "tag": "1.10", "encoding": "latin-1"}
    (private,) = plan_run(given, ["notebooks/01_mine.ipynb"]).parameters.values()
    assert private == {"width": 16, "tag": "1.10", "encoding": "latin-1"}
    plan = plan_run({"width": "16"}, ["4.1", "notebooks/01_mine.ipynb"])
    ours, private = plan.parameters.values()
    assert (ours["overrides"], private) == ({"width": 16}, {"width": 16})


@pytest.mark.parametrize(
    ("arms", "said"), [('["none"]', "name an arm"), ("mine.py:arc", "another name")]
)
def test_arms_that_would_mislead_are_refused(tmp_path, monkeypatch, arms, said):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "mine.py").write_text(
        "from treebias.api import *\narc = Encoding('arc', 'dependency', depth_shape)"
    )
    with pytest.raises(InputError, match=said):
        plan_run({"arms": arms}, ["4.1"])
    sys.modules.pop("mine", None)
