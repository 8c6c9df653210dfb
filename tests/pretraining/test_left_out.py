"""A user's study mentions no task that it did not ask for, and a failed download only once."""

import sys

import pytest

from file_server import serving
from support import run
from treebias.data.corpora.releases import Release
from treebias.engine.study.outcome import TASK, UNJUDGED, omissions
from treebias.engine.study.study import Study
from treebias.notebook.pretraining import Grid, Table1, replicate
from treebias.presets.scales import get_scale
from treebias.pretraining import task_grid
from treebias.run.runner import forced

READ_TASKS = """
from treebias.presets.scales import get_scale
from treebias.pretraining.task_grid import _Tasks

_Tasks(get_scale("smoke"), 5).downloads(lambda: True).prepare()
"""


@pytest.fixture
def empty_mirror(tmp_path, monkeypatch):
    with serving({}) as server:
        monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("TREEBIAS_DATA_SOURCE", server.url)
        yield server


def test_a_run_tries_a_download_and_gives_its_advice_once_in_all_its_processes(
    empty_mirror, capsys
):
    with forced(False):
        exec(READ_TASKS)
        said, tried = capsys.readouterr().err, list(empty_mirror.fetched)
        exec(READ_TASKS)
        kernel = run([sys.executable, "-c", READ_TASKS])
    assert (said.count("alexwarstadt/blimp"), said.count("phueb/Zorro")) == (1, 1)
    assert (kernel.returncode, kernel.stderr, capsys.readouterr().err) == (0, "", "")
    assert empty_mirror.fetched == tried != []


def test_outside_a_run_each_attempt_tries_again(empty_mirror, capsys):
    for _ in range(2):
        exec(READ_TASKS)
        assert "alexwarstadt/blimp" in capsys.readouterr().err


def test_stored_scores_are_not_read_if_another_arm_cannot_take_their_task(monkeypatch):
    monkeypatch.setattr(Release, "here", lambda _: None)
    monkeypatch.setattr(task_grid, "load_task", lambda *_: "not here")
    grid = Grid(get_scale("smoke"), ["none", "arc", "arc@japanese-dependencies"])
    models = Study(replicate(grid, "4.1"), [0])
    tasks = Study(Table1.score_arms(models, grid, "4.1", None, ()), models)
    assert tasks.shown(0) == []
    assert tasks.verdicts().empty
    table = Table1(tasks, is_users=True)
    assert (table.main, table.not_run) == ([], ["BLiMP", "Zorro"])


def test_chosen_arms_keep_their_stored_scores_and_are_not_asked_for_the_other_verdicts():
    grid = Grid(get_scale("laptop"), ["none", "arc"])
    models = Study(replicate(grid, "4.1"))
    tasks = Study(Table1.score_arms(models, grid, "4.1", None, ()), models)
    shown = Table1(tasks, is_users=True).table()
    assert "BLiMP" in shown
    assert not shown.eq("not run").any(axis=None)

    name = "pretraining/4.1_dependency_vs_constituency"
    kinds = set(omissions(name, [models, tasks], [], is_users=True).what)
    assert TASK in kinds  # those scores are shown, so the outcome says that they were only read
    assert set(omissions(name, [models, tasks], []).what) - kinds == {UNJUDGED}
