"""A treebank that is not English gets no published figure, and settles no claim of a paper."""

import pandas as pd
import pytest

from support import made_up
from treebias.branching.experiments import Experiments
from treebias.data.corpora.language import language_of
from treebias.engine.study.claims import OURS, Claim
from treebias.presets.scales import get_scale
from treebias.pretraining.comparison import replicate
from treebias.pretraining.grid import Grid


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


OWLS = "(S (NP (NNS Owls)) (VP (VBP hunt) (NP (NNS mice))) (. .))\n"
# German that quotes English words.
MIXED = "(S (NP (ART Die) (NN Eule)) (VP (VVFIN heißt) (NP (FM the) (FM owl))))\n"


@pytest.mark.parametrize("language", ["English", "english", "en"])
def test_a_small_treebank_that_is_said_to_be_english_keeps_the_published_figures(
    tmp_path, language
):
    (tmp_path / "owls.mrg").write_text(OWLS * 40, encoding="utf-8")
    paper = Experiments(get_scale("smoke", {"language": language}), str(tmp_path / "owls.mrg"))
    claim = Claim("MART leans right", paper="Li et al.", published="+10.70")
    assert (paper.main, paper.in_english(claim)) == ("English", claim)
    assert "published" in paper.random_row()


@pytest.mark.parametrize(("said", "is_asked"), [({}, True), ({"language": "German"}, False)])
@pytest.mark.parametrize("name", ["eule.mrg", "English", "German"])
def test_no_other_treebank_settles_a_claim_of_the_paper(tmp_path, said, is_asked, name):
    (tmp_path / name).write_text(MIXED * 40, encoding="utf-8")
    paper = Experiments(get_scale("smoke", said), str(tmp_path / name))
    claim = paper.in_english(Claim("MART leans right", paper="Li et al.", published="+10.70"))
    assert (claim.paper, claim.published, "`language`" in claim.note) == (OURS, "", is_asked)
    assert paper.main not in ("English", "German")
    assert "published" not in paper.random_row()


def test_the_language_of_a_known_corpus_needs_no_setting_and_takes_none(tmp_path):
    (tmp_path / "wsj_2301.mrg").write_text(OWLS, encoding="utf-8")
    for source in ("ptb-sample", "brown", "babylm-10m", "wikipedia", str(tmp_path)):
        assert language_of(source, "unknown") == "English"
    assert language_of("smultron", "English") == "German"


def test_saying_the_language_changes_no_job(tmp_path):
    book = tmp_path / "book.txt"
    book.write_text("".join(f"Owls hunt {n} mice.\n" for n in range(40)), encoding="utf-8")
    unsaid = Grid(get_scale("smoke", {"text": book}))
    said = Grid(get_scale("smoke", {"text": book, "language": "English"}))
    assert (list(unsaid.foreign(["none"]).values()), said.foreign(["none"])) == (["unknown"], {})
    first, second = (grid.finetuning_job("none", 0) for grid in (unsaid, said))
    assert (first.key, first.labels) == (second.key, second.labels)
