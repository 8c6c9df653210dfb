"""A treebank that is not English gets no published figure, and settles no claim of a paper."""

import pandas as pd

from support import made_up
from treebias.pretraining.comparison import replicate
from treebias.pretraining.grid import Grid
from treebias.study.claims import OURS
from treebias.study.scales import get_scale


def test_li_et_al(says, tmp_path):
    parameters = {"treebank": "japanese-dependencies", "other_treebanks": {}, "out_dir": "out"}
    shown = says("3.3a", **parameters, overrides={"random_seeds": 1})
    assert "English" not in shown
    table = pd.read_csv(tmp_path / "out" / "tables" / "branching_3.3a_table_2.csv")
    assert table.filter(like="published").isna().all(axis=None)
    claims = says.names["claims"].query("verdict != 'not run'")
    assert (set(claims.paper), set(claims.published)) == ({OURS}, {""})
    assert "MART leans right, in japanese-dependencies" in set(claims.claim)


def test_ju_et_al():
    def tables(job):
        return {"perplexity": [{"split": "test", "perplexity": 100 + int(job.key[-2:], 16)}]}

    grid = Grid(get_scale("smoke", {"constituency_treebank": "smultron"}))
    claims = made_up(replicate(grid, "4.1"), tables).verdicts()
    ours = claims[claims.paper == OURS]
    assert [text.partition(" in perplexity, with ")[::2] for text in ours.claim] == [
        (text, "constituency_treebank=smultron")
        for text in (
            "constituency beats random",
            "arc beats constituency",
            "depth beats constituency",
        )
    ]
    assert set(ours.published) == {""}
