"""What a researcher may give in place of a saved model."""

import pytest
import torch

from treebias.api import InputError, evaluate, extract_trees


@pytest.fixture(autouse=True)
def pairs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "blimp").mkdir()
    (tmp_path / "blimp" / "a.jsonl").write_text('{"sentence_good": "a", "sentence_bad": "b"}\n')


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (torch.nn.Linear(1, 1), "Linear.*save_pretrained"),
        ("blimp", "blimp: .*config.json"),
        ("blimp/a.jsonl", "is a file.*folder"),
    ],
)
def test_what_is_no_saved_model_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        extract_trees(model, [["a", "b"]], layer=1)
    with pytest.raises(InputError, match=message):
        evaluate(model, "blimp")
