from pathlib import Path

import pytest

from support import tiny_model
from treebias.core.errors import InputError
from treebias.data.models.hub import load_pretrained


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("tokenizer.json", lambda b: b.replace(b'"vocab"', b'"vocob"'), "Missing vocab"),
        ("tokenizer.json", lambda b: b"{}", "KeyError"),
        ("config.json", lambda b: b.replace(b'"n_embd": 32', b'"n_embd": 34'), "do not fit config"),
        ("model.safetensors", lambda b: b[:-9], "cannot load this model"),
    ],
)
def test_a_damaged_model_is_named_with_the_cause(tmp_path, file, damage, cause):
    path = tiny_model(tmp_path) / file
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=cause) as refusal:
        load_pretrained(tmp_path, causal=True)
    assert Path(str(refusal.value).partition(": ")[0]) == tmp_path


def test_a_missing_windows_folder_is_not_taken_for_a_name_on_the_hub():
    with pytest.raises(InputError, match="no such folder"):
        load_pretrained(r"C:\no\model", causal=False)
