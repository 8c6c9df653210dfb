"""The example that measures a gap with the core alone agrees with the job behind Table 2."""

import runpy

import pytest

from support import ROOT
from treebias.api import read_treebank
from treebias.branching.grid import ModelGrid
from treebias.branching.languages import Language
from treebias.core.scoring import Gap, Scoring
from treebias.engine.jobs.workspace import Workspace
from treebias.presets.scales import get_scale


def test_the_example_gives_the_jobs_gap_and_interval(tmp_path):
    branching_gap = runpy.run_path(ROOT / "examples" / "branching_gap.py")["branching_gap"]
    trees = list(read_treebank("ptb-sample"))[:500]
    grid = ModelGrid(get_scale("smoke", {"random_seeds": 2}), "ptb-sample")
    job = grid.chance_job("parsers", Language.of("English", trees, source="ptb-sample"), Scoring())
    rows = Workspace(tmp_path, job).run().tables["chance"]
    by_parser = {row["name"]: row for row in rows if row["draws"] == "independent"}

    for parser in ("mart", "dist"):
        of_job = [by_parser[parser][name] for name in Gap._fields]
        assert branching_gap(trees, parser, seeds=2) == pytest.approx(of_job, abs=1e-4)
    assert by_parser["mart"]["low"] > 5
