"""Stopping a masked model at the chosen layer saves work, and changes no impact."""

import shutil

import pytest
import transformers
from torch.utils.flop_counter import FlopCounterMode

from treebias.branching.models import LanguageModel

WORDS = ["the", "old", "ferry", "dawned", "at", "harbor"]
SIZE = {"hidden_size": 16, "intermediate_size": 64, "num_attention_heads": 2}
ARCHITECTURES = {
    "bert": SIZE,
    "roberta": SIZE,
    "distilbert": {"dim": 16, "hidden_dim": 64, "n_heads": 2},
    "modernbert": SIZE,
    "deberta-v2": SIZE,
    "albert": SIZE,  # its layers are one module, which runs several times
}


@pytest.fixture(params=ARCHITECTURES)
def model(request, folders, tmp_path):
    folder = shutil.copytree(folders["bert"], tmp_path / "model")
    settings = {"vocab_size": 99, "pad_token_id": 0, "num_hidden_layers": 3}
    settings |= ARCHITECTURES[request.param] | {"initializer_range": 0.3}
    config = transformers.AutoConfig.for_model(request.param, **settings)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return LanguageModel.load(folder)


def test_impact_is_the_same_at_any_depth(model):
    whole = model.impact(WORDS)
    assert whole[0].max() > 1e-3
    for depth in (1, 2, 3):
        assert model.impact(WORDS, depth=depth) == pytest.approx(whole[:depth], abs=1e-5)
    assert model.impact(WORDS) == pytest.approx(whole)  # no hook was left behind


@pytest.mark.parametrize("model", ["bert", "distilbert", "modernbert"], indirect=True)
def test_one_layer_of_three_takes_less_than_a_third_of_the_operations(model):
    def operations(depth):
        model.impact(WORDS[:2], depth=depth)  # the first call tests the shortcut
        with FlopCounterMode(display=False) as counter:
            model.impact(WORDS, depth=depth)
        return counter.get_total_flops()

    assert operations(1) < 0.28 * operations(3)
