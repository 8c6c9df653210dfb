"""A rerun of broken code says "not reproduced", whether or not sound code has filled the cache."""

import pytest

pytestmark = pytest.mark.slow

EXPERIMENTS = """
from treebias.branching.experiments import EXPERIMENT
from treebias.notebook import Lesson
from treebias.notebook.pretraining import Grid, compare
lesson = Lesson("rerun", scale=scale, recompute=recompute, out_dir=out_dir)
lesson.study(compare(Grid(lesson.scale), ["arc"]))
lesson.study(PARSERS)
"""
BREAKS = {}
