import os
import shutil
import subprocess
import sys
import uuid
from pathlib import Path
from unittest.mock import patch

import nbformat
import pytest
from hypothesis import settings

from support import ROOT, conllu, copy_project, write_notebook
from toy_jobs import toy_notebook
from treebias.cli import main
from treebias.engine.jobs import code
from treebias.notebook import lesson
from treebias.run.notebooks import find_notebooks
from treebias.show import display

TREE = "(S (NP (DT The) (NNS owls)) (VP (VBP hunt) (NP (JJ grey) (NNS mice))) (. .))\n"

collect_ignore = ["release/fixtures"]  # nbval would run the notebook there

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=100, database=None
)
settings.load_profile("seeded")

# `make corpora` has fetched the corpora; no test may go looking for them on another host.
os.environ["TREEBIAS_DATA_SOURCE"] = "local"
os.environ["TREEBIAS_DEVICE"] = "cpu"  # whose numbers the tests expect


def pytest_collection_modifyitems(items):
    """The longest file starts first, while another process takes all the rest."""
    items.sort(key=lambda item: item.path.name != "test_run.py")


@pytest.fixture(autouse=True)
def own_jobs(tmp_path, monkeypatch):
    """No test reuses, or leaves, a job in the user's cache."""
    monkeypatch.setenv("TREEBIAS_JOBS", str(tmp_path / "jobs"))


@pytest.fixture(autouse=True)
def own_readings(tmp_path_factory, monkeypatch):
    """What a test has read, perhaps with patched code, is kept for no other test and no user."""
    folder = tmp_path_factory.getbasetemp() / "readings" / uuid.uuid4().hex
    monkeypatch.setattr("treebias.data.readings.cache_dir", lambda: folder)
    return folder


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run the command in this process and in an empty folder, without its opening line."""
    monkeypatch.setattr("treebias.cli.OPENING_LINES", {})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def command(*arguments, **settings):
        monkeypatch.setattr(sys, "argv", ["treebias", *map(str, arguments)])
        with patch.dict(os.environ, settings), pytest.raises(SystemExit) as ended:
            main()
        return subprocess.CompletedProcess(arguments, ended.value.code, *capsys.readouterr())

    return command


@pytest.fixture
def edit_code(tmp_path, monkeypatch):
    """Make a module look as if lines had been added to it. Its file stays as it is.

    By default they were added before this process started, and else `while_running`.
    """

    original_sources = dict(code._SOURCES)

    def forget():
        code.code_digest.cache_clear()
        code._parsed.cache_clear()

    def edit(module, *, adding="EDITED = True", while_running=False):
        name = f"treebias.{module}"
        edited = tmp_path / f"{name}.py"
        edited.write_bytes(original_sources[name] + f"\n{adding}\n".encode())
        monkeypatch.setitem(code._FILES, name, edited)
        if not while_running:
            monkeypatch.setitem(code._SOURCES, name, edited.read_bytes())
        forget()

    yield edit
    forget()


@pytest.fixture
def real_data():
    if not (folder := os.environ.get("TREEBIAS_TEST_DATA")):
        pytest.skip("TREEBIAS_TEST_DATA does not name the folder of real treebanks")
    return Path(folder)


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """Make a copy of the project, which the commands that a test starts will use."""
    folder = copy_project(tmp_path / "a clone")
    monkeypatch.setenv("PYTHONPATH", f"{folder / 'lib'}{os.pathsep}{ROOT / 'tests'}")
    return folder


@pytest.fixture
def toy_clone(clone):
    """Make a clone with two notebooks of toy jobs in place of ours, and an empty store."""
    for part in ("notebooks", "data/results", "figures"):
        shutil.rmtree(clone / part)
    for name in ("1_first", "2_second"):
        write_notebook(clone, name, *toy_notebook(name))
    return clone


@pytest.fixture
def says(tmp_path, monkeypatch, capsys):
    """Run a notebook's cells in this process, at the smoke scale, beside two small treebanks."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.mrg").write_text(TREE * 20)
    (tmp_path / "own.conllu").write_text(conllu(2, 3, 0, 5, 3) * 20)

    def run(name, **changed):
        (notebook,) = find_notebooks([name])
        cells = nbformat.read(notebook.path, as_version=4).cells
        run.names = notebook.defaults | {"scale": "smoke"} | changed
        for cell in cells:
            if cell.cell_type == "code" and "parameters" not in cell.metadata.get("tags", []):
                exec(cell.source, run.names)
        return capsys.readouterr().out

    monkeypatch.setattr(display, "display", lambda shown, raw: print(shown["text/plain"]))
    monkeypatch.setattr(lesson, "display", lambda *shown, **how: None)
    return run
