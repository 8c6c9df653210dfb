"""A researcher's arms, tokenizer and treebank, in the wrong form or in a promised one."""

from pathlib import Path

import pytest

from support import conllu
from treebias.api import Encoding, InputError, arc_shape, compare_pretraining
from treebias.engine.jobs.deferred import missing_for
from treebias.engine.values import literal
from treebias.parameters import check_parameters
from treebias.pretraining.grid import Grid


def scale_with(**overrides):
    return check_parameters({"scale": "smoke", "overrides": overrides})["scale"]


@pytest.mark.parametrize("arm", [arc_shape, [Encoding("mine", "dependency", arc_shape)]])
def test_an_arm_that_is_no_encoding_is_refused(arm):
    with pytest.raises(InputError, match=r"Encoding\(name, source"):
        compare_pretraining(arm, scale="smoke")


def test_a_missing_tokenizer_folder_is_not_taken_for_a_download():
    with pytest.raises(InputError, match=r"text_tokenizer: \./none: no such folder"):
        scale_with(text_tokenizer="./none")


def test_a_pretraining_treebank_may_have_named_splits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, sentences in {"a": 5, "b": 3, "c": 2}.items():
        (tmp_path / name).write_text(conllu(2, 0) * sentences)
    typed = literal('{"train": ["a"], "dev": "b", "test": "c"}')
    scale = scale_with(dependency_treebank=typed)
    assert scale == scale_with(dependency_treebank={"train": ["a"], "dev": "b", "test": Path("c")})
    grid = Grid(scale)
    assert len(grid.shapes("arc")) == 5
    assert [len(shapes) for shapes in grid.structure("arc").splits.values()] == [3, 2]
    assert missing_for(Grid(scale).pretraining_job("arc", 0)) == []
    with pytest.raises(InputError, match=r"dependency_treebank: .* no files for: train"):
        scale_with(dependency_treebank={"test": "c"})
