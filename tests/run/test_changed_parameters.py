"""A reader changes a notebook's parameters: it runs to the end, and what it says stays true."""

from pathlib import Path

import nbformat
import pandas as pd
import pytest
from treebias.show.manifest import Manifest

from support import conllu
from treebias.notebook import lesson
from treebias.run.notebooks import find_notebooks
from treebias.show import display

TREE = "(S (NP (DT The) (NNS owls)) (VP (VBP hunt) (NP (JJ grey) (NNS mice))) (. .))\n"


@pytest.fixture
def says(tmp_path, monkeypatch, capsys):
    """Runs a notebook's cells in this process, at the smoke scale, beside two small treebanks."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.mrg").write_text(TREE * 20)
    (tmp_path / "own.conllu").write_text(conllu(2, 3, 0, 5, 3) * 20)

    def run(name, **changed):
        (notebook,) = find_notebooks([name])
        cells = nbformat.read(notebook.path, as_version=4).cells
        run.names = notebook.defaults | {"scale": "smoke"} | changed
        for cell in cells:
            if cell.cell_type == "code" and "parameters" not in cell.metadata.get("tags", []):
                exec(cell.source, run.names)
        return capsys.readouterr().out

    monkeypatch.setattr(display, "display", lambda shown, raw: print(shown["text/plain"]))
    monkeypatch.setattr(lesson, "display", lambda *shown, **how: None)
    return run


def test_a_dependency_treebank_for_german_keeps_apart_from_the_derived_one(says):
    others = {"German": "own.conllu", "German, derived": "own.mrg"}
    says("3.3a", treebank="own.mrg", other_treebanks=others, out_dir="out")
    table = pd.read_csv("out/tables/branching_3.3a_treebanks.csv").set_index("language")
    assert table.treebank.to_dict() == {
        "English": "own.mrg",
        "German (derived)": "own.conllu",
        "German, derived": "own.mrg",
    }
    gaps = says.names["rows"].query("name == 'RIGHT-B'").set_index("language").gap
    claims = Manifest.load(Path("out"), "branching_3.3a").shared["claims"]
    (german,) = (claim for claim in claims if claim["claim"] == "German leans left")
    assert german["ours"] == round(gaps["German (derived)"], 2) != round(gaps["German, derived"], 2)


def test_english_alone_settles_no_claim_about_every_language(says):
    text = says("3.3a", treebank="own.mrg", other_treebanks={}, overrides={"random_seeds": 1})
    (line,) = (line for line in text.splitlines() if "sign in every language" in line)
    assert line.endswith("not run")
    assert "With these parameters, the table has no rows." in text
    assert "Empty DataFrame" not in text
    assert "1 seeds" not in text


def test_no_caption_counts_brackets_in_another_way_than_was_asked(says):
    text = says("3.3c", protocol="standard", level="sentence")
    assert "evalb" not in text + says.names["toy"].protocol
    assert "up to 281 do not fit" in text


def test_a_model_that_is_worse_than_counting_is_not_said_to_lower_the_perplexity(says):
    assert "changes the perplexity by +24% for BERT" in says("branching/3.1", seeds=[1])


def test_a_caption_names_the_readers_treebank(says):
    assert "20 sentences of own.mrg (all files)" in says("branching/2", treebank="own.mrg")


@pytest.mark.parametrize("changed", [{}, {"sample": 3}, {"glue": True}])
def test_what_only_a_readers_model_would_use_is_said_to_have_no_effect(says, changed):
    assert ("have no effect" in says("3.3", **changed)) == bool(changed)


def test_no_untrained_model_takes_the_place_of_a_method_that_was_not_run(says):
    Path("text").write_text(
        "".join(f"Owl {n} hunts the small grey mice.\n" for n in range(400)), "utf-8"
    )
    short = {f"{model}_steps": 1 for model in ("bert", "gpt2", "lstm")}
    overrides = short | {"lm_text": "text", "impact_words": 2}
    text = says("branching/3.2", treebank="own.mrg", overrides=overrides, out_dir="out")
    assert "BERT with MART was not run" in text
    methods = pd.read_csv("out/tables/branching_3.2_baselines.csv").method
    assert len(methods) == 5
    assert not methods.str.contains("untrained").any()
