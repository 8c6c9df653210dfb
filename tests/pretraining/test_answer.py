"""Both experiments as one give the verdicts of the paper's two sections, and ours against none."""

from treebias.beyond import both_experiments, both_tables
from treebias.engine.study.study import Study
from treebias.presets.scales import get_scale
from treebias.pretraining.arms import ARMS
from treebias.pretraining.comparison import replicate
from treebias.pretraining.grid import Grid


def test_they_have_each_tested_claim_once_under_a_name_of_its_own(monkeypatch):
    monkeypatch.delattr("treebias.engine.study.study.run_jobs")
    grid = Grid(get_scale("laptop"))
    study = Study(both_experiments(grid))
    together = study.verdicts().set_index("claim")
    apart = [Study(replicate(grid, section)).verdicts() for section in ("4.1", "4.2")]
    tested = [row for claims in apart for row in claims.itertuples() if row.verdict != "not run"]
    assert len(tested) == 8
    for row in tested:
        same = together.loc[f"{row.claim}, at laptop"]
        assert (same.low, same.verdict, same.gate) == (row.low, row.verdict, row.gate)
    assert list(together.index[8:]) == [f"{arm} beats none" for arm in ARMS[1:]]
    assert list(Study(both_tables(study, grid)).verdicts().section) == ["4.1"] * 3 + ["4.2"] * 2
