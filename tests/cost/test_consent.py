"""In a real kernel, long work waits for the reader's consent, if there is a reader."""

import os
from typing import NamedTuple

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel

from support import ROOT
from treebias.run.notebooks import find_notebooks

TWO_STUDIES = """
from toy_jobs import costly, sums
from treebias.notebook import Lesson
lesson = Lesson("mine", scale="laptop")
first, second = (lesson.study(costly(lesson.scale, value)) for value in (1, 2))
"""


class Reply(NamedTuple):
    error: str
    questions: int
    told: str  # on standard error


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    path = os.pathsep.join([str(ROOT / "lib"), str(ROOT / "tests")])
    manager, client = start_new_kernel(
        startup_timeout=300,
        env=os.environ | {"PYTHONPATH": path},
        cwd=tmp_path_factory.mktemp("kernel"),
    )
    yield client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture
def cell(kernel, tmp_path):
    """Execute a cell with an empty cache. Without an `answer` it is run as papermill would."""

    def execute(source, answer=None):
        questions, told = [], []

        def reply(request):
            questions.append(request)
            kernel.input(answer)

        def read(message):
            if message["content"].get("name") == "stderr":
                told.append(message["content"]["text"])

        hooks = {"stdin_hook": reply, "output_hook": read}
        done = kernel.execute_interactive(
            source, allow_stdin=answer is not None, timeout=600, stop_on_error=False, **hooks
        )
        return Reply(done["content"].get("evalue", ""), len(questions), "".join(told))

    folders = {"TREEBIAS_CACHE": str(tmp_path / "cache"), "TREEBIAS_JOBS": str(tmp_path / "jobs")}
    execute(f"import os; os.environ.update({folders!r})")
    return execute


def set_up_4_1(cell, parameters):
    (notebook,) = find_notebooks(["4.1"])
    cells = nbformat.read(notebook.path, 4).cells
    defaults, experiment, *_ = (part.source for part in cells if part.cell_type == "code")
    assert cell(f"{defaults}\n{parameters}\n{experiment}", "n")[:2] == ("", 0)


@pytest.mark.parametrize(
    "parameters", ['scale = "workstation"; overrides = {"layers": 3}', 'scale = "paper"']
)
def test_a_refusal_starts_nothing_and_downloads_nothing(cell, tmp_path, parameters):
    set_up_4_1(cell, parameters)
    for source, answer in [("Comparison(study).summary()", "n"), ("tasks.table('tasks')", "")]:
        reply = cell(source, answer)
        assert "not started" in reply.error
        assert reply.questions == 1
        assert all(word in reply.told for word in ("pretrain", "finetune", "on one core"))
    assert list(tmp_path.iterdir()) == []


def test_one_consent_covers_all_studies_and_may_follow_a_refusal(cell, tmp_path):
    cell(TWO_STUDIES)
    assert "not started" in cell("first.table('sums')", "no").error
    assert not (tmp_path / "jobs").exists()
    reply = cell("first.table('sums')", " Y ")
    assert reply[:2] == ("", 1)
    assert ["toy", "2"] in [line.split()[:2] for line in reply.told.splitlines()]
    assert cell("assert list(second.table('sums').total) == [2]", "n")[:2] == ("", 0)

    # What is finished costs nothing, and short work is not asked about.
    cell(TWO_STUDIES + "third = lesson.study(sums(lesson.scale))")
    assert cell("first.table('sums'), third.table('sums')", "n")[:2] == ("", 0)


def test_a_later_study_is_asked_about_though_it_builds_on_an_earlier_one(cell):
    cell(TWO_STUDIES)
    assert cell("first.jobs(0)", "y")[:2] == ("", 1)
    later = """
from dataclasses import replace
jobs = lambda seed: {"a": [job for _, job in first.jobs(5)]}
lesson.study(replace(first.experiment, jobs=jobs)).table("sums")
"""
    reply = cell(later, "n")
    assert ("not started" in reply.error, reply.questions) == (True, 1)


def test_without_a_reader_the_cost_is_told_and_the_work_starts(cell):
    cell(TWO_STUDIES)
    reply = cell("assert list(first.table('sums').total) == [1]")
    assert reply[:2] == ("", 0)
    assert "on one core" in reply.told


@pytest.mark.parametrize(
    "call",
    [
        "compare_pretraining(scale='workstation', seeds=[77])",
        "Grid(get_scale('paper', {'wikipedia_words': 7_000_000})).shapes('arc')",
    ],
)
def test_long_work_without_a_lesson_waits_too(cell, tmp_path, call):
    imports = (
        "from treebias.api import compare_pretraining\n"
        "from treebias.presets.scales import get_scale\n"
        "from treebias.pretraining.grid import Grid\n"
    )
    reply = cell(imports + call, "n")
    assert ("not started" in reply.error, reply.questions) == (True, 1)
    assert "on one GPU" in reply.told
    assert list(tmp_path.iterdir()) == []
