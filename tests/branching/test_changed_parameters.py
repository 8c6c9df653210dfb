"""A reader changes a notebook's parameters: it runs to the end, and what it says stays true."""

import nbformat
import pandas as pd
import pytest

from treebias.branching.experiments import Experiments
from treebias.engine.study.study import Study
from treebias.presets.scales import get_scale
from treebias.run.notebooks import find_notebooks

ENGLISH_ALONE = {"treebank": "own.mrg", "other_treebanks": {}, "overrides": {"random_seeds": 1}}


def test_a_caption_names_the_readers_treebank(says):
    assert "20 sentences of own.mrg (all files)" in says("branching/2", treebank="own.mrg")


def test_a_dependency_treebank_for_german_keeps_apart_from_the_derived_one(says):
    others = {"German": "own.conllu", "German, derived": "own.mrg"}
    says("3.3a", treebank="own.mrg", other_treebanks=others, overrides={"language": "English"})
    assert says.names["treebanks"].set_index("language").treebank.to_dict() == {
        "English": "own.mrg",
        "German (derived)": "own.conllu",
        "German, derived": "own.mrg",
    }
    gaps = says.names["rows"].query("name == 'RIGHT-B'").set_index("language").gap.round(2)
    german = says.names["claims"].set_index("claim").ours["German leans left"]
    assert german == gaps["German (derived)"] != gaps["German, derived"]


def test_english_alone_settles_no_claim_about_every_language(says):
    text = says("3.3a", **ENGLISH_ALONE)
    verdicts = says.names["claims"].set_index("claim").verdict
    assert verdicts["MART's gap has RIGHT-B's sign in every language"] == "not run"
    assert "no rows" in text
    assert "Empty DataFrame" not in text
    assert "1 seeds" not in text
    depths = says.names["depths"]
    assert depths.min(axis=1).tolist() == pytest.approx(depths["perfectly balanced"].tolist())


def test_a_redefined_parser_is_used_at_once_and_kept_apart_from_the_librarys(says):
    says("3.3a", **ENGLISH_ALONE)
    assert says.names["audits"]["MART"].gap > 0

    says.names["mart"] = says.names["symmetric_mart"]
    (notebook,) = find_notebooks(["3.3a"])
    for cell in nbformat.read(notebook.path, as_version=4).cells:
        if cell.cell_type == "code" and ("audit(" in cell.source or "mirror_check(" in cell.source):
            exec(cell.source, says.names)
    assert says.names["audits"]["MART"].gap == 0
    assert ("MART", "passes", "fails on 3 words") in says.names["outcomes"]


def test_only_prefix_distances_shrink_on_a_readers_treebank_too(says):
    says("3.3b", **ENGLISH_ALONE | {"overrides": {"random_seeds": 10}})
    assert says.names["shrinking"].contrast.high < -0.05
    full = says.names["cuts_by_kind"]["full-attention"].groupby("position").distance.mean()
    assert full.max() - full.min() < 0.03


def test_no_caption_counts_brackets_in_another_way_than_was_asked(says):
    text = says("3.3c", protocol="standard", level="sentence")
    assert "evalb" not in text + says.names["toy"].protocol


def test_no_untrained_model_takes_the_place_of_a_method_that_was_not_run(says, monkeypatch):
    table = Study.table

    def without_impact(study, name, **wanted):
        rows = table(study, name, **wanted)
        return rows[:0] if wanted.items() >= {("condition", "bert"), ("method", "mart")} else rows

    monkeypatch.setattr(Study, "table", without_impact)
    says("branching/3.2", out_dir="out")
    assert (
        says.names["claims"].set_index("claim").verdict["BERT with MART leans right"] == "not run"
    )
    methods = pd.read_csv("out/tables/branching_3.2_baselines.csv").method
    assert len(methods) == 5
    assert not methods.str.contains("untrained").any()


def test_the_table_says_how_many_sentences_a_model_left_out():
    paper = Experiments(get_scale("smoke"))
    rows = paper.by_seed(Study(paper.models()), ["gpt2"], ["hidden-dist"])
    table = paper.baselines(rows)
    assert (table["left out"] > 100).all()  # its context is 48 tokens
    assert set(table.sentences + table["left out"]) == {412}
