"""Our models give the same logits under the transformers that BabyLM's pipeline pins."""

import sys

import pytest
import torch
import transformers

from support import run
from treebias.core.bert import Bert
from treebias.core.decoder import new_model
from treebias.core.settings import Architecture, RotaryArchitecture
from treebias.data.models.saving import save_model
from treebias.data.models.tokenizers import structure_tokenizer

PINNED = ["transformers==4.51.3", "tokenizers>=0.21,<0.22", "huggingface-hub>=0.30,<1"]
SCORE = """
import pathlib, sys, torch, transformers
assert transformers.__version__ == "4.51.3"
for folder in map(pathlib.Path, sys.argv[1:]):
    kind = "Masked" if "bert" in folder.name else "Causal"
    model = getattr(transformers, f"AutoModelFor{kind}LM").from_pretrained(folder)
    text = " ".join(map(str, range(150)))
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")
    torch.save(model(**tokens).logits, folder / "logits.pt")
"""


@pytest.mark.slow
def test_saved_models_give_the_same_logits_under_versions_4_and_5(tmp_path):
    old = tmp_path / "version 4"
    installed = run([sys.executable, "-m", "pip", "install", "--no-deps", "--target", old, *PINNED])
    assert installed.returncode == 0, installed.stderr
    sizes = Architecture(3, 32, 2, 160, 0.0), RotaryArchitecture(3, 32, 2, 160, 0.0, 2)
    tokenizer, tokens, expected = structure_tokenizer(160), torch.arange(150)[None], {}
    for name, size in zip(("gpt2", "rotary", "bert", "modernbert"), sizes * 2, strict=True):
        built = Bert(size, 160, seed=0) if "bert" in name else new_model(size, 160, seed=0)
        model = getattr(built, "whole", built).eval()
        for weight in model.parameters():
            weight.data.normal_(std=0.3)  # large enough for attention to matter
        save_model(built, tokenizer, tmp_path / name)
        expected[tmp_path / name] = model(tokens).logits
    scored = run([sys.executable, "-c", SCORE, *expected], PYTHONPATH=old)
    assert scored.returncode == 0, scored.stderr
    for folder, logits in expected.items():
        kind = "Masked" if "bert" in folder.name else "Causal"
        reloaded = getattr(transformers, f"AutoModelFor{kind}LM").from_pretrained(folder)
        for again in (torch.load(folder / "logits.pt"), reloaded(tokens).logits):
            assert (again - logits).abs().max() < 1e-4, folder.name
