import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from support import ROOT, write_notebook
from toy_jobs import toy_notebook

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=100, database=None
)
settings.load_profile("seeded")

# `make corpora` has fetched the corpora; no test may go looking for them on another host.
os.environ["TREEBIAS_DATA_SOURCE"] = "local"


def pytest_collection_modifyitems(items):
    """The longest file starts first, while another process takes all the rest."""
    items.sort(key=lambda item: item.path.name != "test_run.py")


@pytest.fixture(autouse=True)
def own_jobs(tmp_path, monkeypatch):
    """No test reuses, or leaves, a job in the user's cache."""
    monkeypatch.setenv("TREEBIAS_JOBS", str(tmp_path / "jobs"))


@pytest.fixture
def real_data():
    if not (folder := os.environ.get("TREEBIAS_TEST_DATA")):
        pytest.skip("TREEBIAS_TEST_DATA does not name the folder of real treebanks")
    return Path(folder)


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """A copy of the project, which the commands that a test starts will use."""
    folder = tmp_path / "a clone"
    for part in ("lib", "notebooks", "data", "figures"):
        shutil.copytree(ROOT / part, folder / part)
    monkeypatch.setenv("PYTHONPATH", f"{folder / 'lib'}{os.pathsep}{ROOT / 'tests'}")
    return folder


@pytest.fixture
def toy_clone(clone):
    """With two notebooks of toy jobs in place of ours, and an empty store."""
    for part in ("notebooks", "data/results", "figures"):
        shutil.rmtree(clone / part)
    for name in ("1_first", "2_second"):
        write_notebook(clone, name, *toy_notebook(name))
    return clone
