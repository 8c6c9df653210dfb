"""Broken code is not reproduced, whether or not sound code has filled the cache."""

import re
import shutil

import pytest

from support import copy_project, treebias, write_notebook

pytestmark = pytest.mark.slow

# These lines are added at the end of a module, where they replace one of its public names.
SORTED_ARCS = """
_sound_arc_shape = arc_shape

def arc_shape(tree):
    return sorted(_sound_arc_shape(tree))
"""
TRIPLED_WEIGHTS = """
_sound_transfer = transfer

def transfer(*arguments, **options):
    model = _sound_transfer(*arguments, **options)
    for weight in model.parameters():
        weight.data *= 3
    return model
"""
SYMMETRIC_MART = """
PARSERS["mart"] = PARSERS["symmetric-mart"]
"""
# For each part: its file, the lines that break it, and a row that must be named.
BREAKS = {
    "encoding": ("core/encodings.py", SORTED_ARCS, r"pretrain \(arc, seed 0\): .*other data"),
    "transfer": ("core/transfer.py", TRIPLED_WEIGHTS, r"perplexity \(arc, seed 0, step 0, valid"),
    "parser": ("core/parsers.py", SYMMETRIC_MART, r"chance original \(English, mart, independent"),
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
    """Run a notebook with just the jobs that this part bears on."""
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
    assert "match our stored results" in top
    return project / "jobs"


@pytest.mark.parametrize("cache", ["cold", "warm"])
@pytest.mark.parametrize("part", BREAKS)
def test_a_broken_part_is_caught_and_its_rows_are_named(clone, sound_jobs, part, cache):
    file, breaking_lines, row = BREAKS[part]
    with (clone / "lib" / "treebias" / file).open("a", encoding="utf-8") as source:
        source.write(breaking_lines)
    if cache == "warm":
        shutil.copytree(sound_jobs, clone / "jobs")
    done, top = rerun(clone, part, clone / "jobs")
    assert done.returncode == 1
    verdict = done.stderr[done.stderr.rindex("Not reproduced: ") :]
    assert re.search(row, verdict)
    assert verdict.strip() in top
