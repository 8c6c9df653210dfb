"""Broken code is not reproduced, whether or not sound code has filled the cache."""

import shutil

import pytest

from support import copy_project, treebias, write_notebook

pytestmark = pytest.mark.slow

# For each part: its file, the edit that breaks it, and a row that must be named.
BREAKS = {
    "encoding": (
        "pretraining/encodings.py",
        ("in sorted(events)]", "in events]"),
        "pretrain (arc, seed 0): the store has it from other data",
    ),
    "transfer": (
        "training/transfer.py",
        ("value = weight.detach().cpu()", "value = 3 * weight.detach().cpu()"),
        "perplexity (arc, seed 0, step 0, validation): fresh ",
    ),
    "parser": (
        "branching/parsers.py",
        ("partial(_by_rule, MART)", "partial(_by_rule, SYMMETRIC_MART)"),
        "chance original (English, mart, independent): fresh ",
    ),
}
EXPERIMENTS = """
from treebias.notebook import Lesson
from treebias.notebook.branching import Experiments
from treebias.notebook.pretraining import Grid, compare

lesson = Lesson("rerun", scale=scale, recompute=recompute, out_dir=out_dir)
if part != "parser":
    lesson.study(compare(Grid(lesson.scale), ["arc"]))
if part in ("parser", "all"):
    lesson.study(Experiments(lesson.scale).parsers())
"""


def rerun(project, part, jobs):
    """Of a notebook with just the jobs that this part bears on."""
    parameters = 'scale = "smoke"\nrecompute = False\nout_dir = None\npart = "all"'
    write_notebook(project, "rerun", parameters, EXPERIMENTS, "lesson.check()")
    options = ["--scale", "smoke", "--only", "rerun", "-p", "part", part, "--jobs-dir", jobs]
    done = treebias("run", *options, cwd=project, PYTHONPATH=project / "lib")
    return done, (project / "runs" / "smoke" / "index.html").read_text("utf-8").split("<h2")[0]


@pytest.fixture(scope="module")
def sound_jobs(tmp_path_factory):
    project = copy_project(tmp_path_factory.mktemp("sound"))
    done, top = rerun(project, "all", project / "jobs")
    assert done.returncode == 0, done.stderr
    assert done.stderr.splitlines()[-1].startswith("Reproduced: all ")
    assert "Reproduced: all " in top
    return project / "jobs"


@pytest.mark.parametrize("cache", ["cold", "warm"])
@pytest.mark.parametrize("part", BREAKS)
def test_a_broken_part_is_caught_and_its_rows_are_named(clone, sound_jobs, part, cache):
    file, (sound, broken), row = BREAKS[part]
    source = (path := clone / "lib" / "treebias" / file).read_text("utf-8")
    assert source.count(sound) == 1
    path.write_text(source.replace(sound, broken), encoding="utf-8")
    if cache == "warm":
        shutil.copytree(sound_jobs, clone / "jobs")
    done, top = rerun(clone, part, clone / "jobs")
    assert done.returncode == 1
    verdict = done.stderr[done.stderr.rindex("Not reproduced: ") :]
    assert row in verdict
    assert verdict.strip() in top
