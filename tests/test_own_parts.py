"""What a researcher brings, in the wrong form or in one that the docs promise."""

from pathlib import Path

import pytest
import torch

from support import conllu, tiny_model
from treebias.api import (
    Encoding,
    InputError,
    arc_shape,
    audit,
    compare_pretraining,
    evaluate,
    extract_trees,
)
from treebias.parameters import check_parameters, setting_value
from treebias.pretraining.grid import Grid
from treebias.run.stand_ins import StandIns


@pytest.fixture(autouse=True)
def pairs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "blimp").mkdir()
    (tmp_path / "blimp" / "a.jsonl").write_text('{"sentence_good": "a", "sentence_bad": "b"}\n')


def scale_with(**overrides):
    return check_parameters({"scale": "smoke", "overrides": overrides})["scale"]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (torch.nn.Linear(1, 1), "a name or a folder, not a Linear; call its save_pretrained"),
        ("blimp", "blimp: holds no config.json"),
        ("blimp/a.jsonl", "is a file, where a model's folder is needed"),
    ],
)
def test_what_is_no_saved_model_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        extract_trees(model, [["a", "b"]], layer=1)
    with pytest.raises(InputError, match=message):
        evaluate(model, "blimp")


def test_a_layer_from_the_end_is_not_pointed_to_the_first(tmp_path):
    with pytest.raises(InputError, match=r"-1\. Choose from: 1$"):
        extract_trees(tiny_model(tmp_path / "model"), [["owls", "hunt"]], layer=-1)


def test_an_audit_says_where_a_hub_model_goes():
    with pytest.raises(InputError, match=r"must be a function.*`models` in the notebook"):
        audit(model="distilbert/distilgpt2")


@pytest.mark.parametrize("arm", [arc_shape, [Encoding("mine", "dependency", arc_shape)]])
def test_an_arm_that_is_no_encoding_is_refused(arm):
    with pytest.raises(InputError, match=r"each arm is a name or an Encoding\(name, source"):
        compare_pretraining(arm, scale="smoke")


def test_a_missing_tokenizer_folder_is_not_taken_for_a_download():
    with pytest.raises(InputError, match=r"text_tokenizer: \./none: no such folder"):
        scale_with(text_tokenizer="./none")


def test_a_pretraining_treebank_may_have_named_splits(tmp_path):
    for name, sentences in {"a": 5, "b": 3, "c": 2}.items():
        (tmp_path / name).write_text(conllu(2, 0) * sentences)
    typed = setting_value("dependency_treebank", '{"train": ["a"], "dev": "b", "test": "c"}')
    scale = scale_with(dependency_treebank=typed)
    assert scale == scale_with(dependency_treebank={"train": ["a"], "dev": "b", "test": Path("c")})
    grid = Grid(scale)
    assert len(grid.shapes("arc")) == 5
    assert [len(own) for own in grid.structure("arc").splits.values()] == [3, 2]
    assert StandIns().has_trees(scale, "dependency")
    with pytest.raises(InputError, match=r"dependency_treebank: .* no files for: train"):
        scale_with(dependency_treebank={"test": "c"})
