"""What a researcher can vary between pretraining and finetuning."""

import re
from functools import partial

import numpy as np
import pytest
import torch

from treebias.api import Encoding, InputError, depth_shape
from treebias.beyond import ControlGrid
from treebias.core.decoder import new_model
from treebias.core.loop import train
from treebias.core.settings import RECIPES, TRANSFERS, Architecture, RotaryArchitecture
from treebias.core.transfer import transfer
from treebias.data.models.saving import load_decoder
from treebias.engine.study.study import Study
from treebias.notebook.pretraining import Comparison, Grid, Run, compare
from treebias.presets.scales import get_scale

SIZES = [Architecture(2, 16, 2, 8, 0.0), RotaryArchitecture(2, 16, 2, 8, 0.0, 2)]


@pytest.fixture(scope="module")
def grid(small_text):
    return Grid(get_scale("smoke", {"text": small_text, "structure_steps": 3, "text_steps": 3}))


def shrink_and_perturb(name, pretrained, fresh, shrink=0.5):
    return shrink * pretrained + 0.1 * fresh


def first_update(size, optimizer, share):
    model = new_model(size, 10, seed=0)
    before = {name: weight.detach().clone() for name, weight in model.named_parameters()}
    recipe = RECIPES[optimizer](1, 4, 1e-2, 0, 0.95, 1e-8, 1)
    batch = np.random.default_rng(0).integers(10, size=(4, 8))
    train(model, lambda _: batch, recipe, lambda _: 0.0, seed=0, attention_share=share)
    return {name: weight.detach() - before[name] for name, weight in model.named_parameters()}


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("optimizer", RECIPES)
@pytest.mark.parametrize("share", [0, 0.25])
def test_attention_alone_moves_by_its_share_of_the_usual_update(size, optimizer, share):
    usual, slowed = first_update(size, optimizer, 1), first_update(size, optimizer, share)
    attention = [name for name in usual if re.search(TRANSFERS["attention"], name)]
    assert len(attention) == 6 * size.layers
    for name, update in usual.items():
        expected = share * update if name in attention else update
        torch.testing.assert_close(slowed[name], expected, rtol=0, atol=2e-7 if share else 0)


def test_a_share_of_zero_freezes_attention_through_a_whole_job(grid, without_workers):
    frozen = Comparison(Study(compare(grid.varied(text_attention_share=0), ["nested"])))
    before, after = (load_decoder(frozen.model("nested", finetuned=done)) for done in (False, True))
    for first, second in zip(before.transformer.h, after.transformer.h, strict=True):
        assert torch.equal(first.attn.c_attn.weight, second.attn.c_attn.weight)
        assert not torch.equal(first.mlp.c_fc.weight, second.mlp.c_fc.weight)


@pytest.mark.parametrize("size", SIZES)
def test_a_function_gets_each_weight_with_the_embeddings_already_copied(size):
    pretrained, fresh = new_model(size, 7, seed=1), new_model(size, 12, seed=2)
    whole = transfer(pretrained, new_model(size, 12, seed=2), 0)
    mixed = transfer(pretrained, new_model(size, 12, seed=2), 0, shrink_and_perturb)
    weights = zip(mixed.parameters(), whole.parameters(), fresh.parameters(), strict=True)
    for weight, kept, new in weights:
        torch.testing.assert_close(weight, 0.5 * kept + 0.1 * new)


def test_a_function_that_keeps_everything_trains_the_model_that_all_does(grid):
    kept = Run("nested", changes={"transfer": lambda name, pretrained, fresh: pretrained})
    shrunk = Run("nested", "shrunk", {"transfer": lambda name, pretrained, fresh: pretrained / 2})
    comparison = Comparison(Study(compare(grid, ["nested", kept, shrunk])))
    assert comparison.arms == ["nested", "nested, transfer=<lambda>", "nested, shrunk"]
    assert comparison.test_perplexity(kept) == comparison.test_perplexity("nested")
    assert comparison.test_perplexity(shrunk) != comparison.test_perplexity("nested")


def test_a_jobs_key_follows_what_the_function_does(grid, tmp_path):
    def job(function, arm="nested"):
        return grid.varied(transfer=function).finetuning_job(arm, 0)

    def from_file(source):
        (tmp_path / "mine.py").write_text(source)
        return job(f"{tmp_path / 'mine.py'}:shrink")

    source = "KEPT = 0.5\ndef shrink(name, old, new):\n    return KEPT * old + 0.1 * new\n"
    usual = from_file(source)
    assert usual.key == from_file(f"# A comment.\n{source}").key
    # Made-up weights are never as small as this, so only the definition tells these two apart.
    rare = "SMALL = 0.05\ndef shrink(name, old, new):\n    return old * (old.std() > SMALL)\n"
    assert from_file(source).labels["changes"].endswith(", transfer=shrink, text_steps=3")
    others = [
        from_file(source.replace("0.5", "0.51")),
        from_file(source.replace("* old", "* old.clamp(-3, 3)")),
        from_file(rare),
        from_file(rare.replace("0.05", "0.1")),
        job(partial(shrink_and_perturb, shrink=0.2)),
        job(lambda name, old, new: old + torch.randn_like(new)),
        job("all"),
    ]
    assert len({usual.key, *(other.key for other in others)}) == 1 + len(others)
    assert usual.rests_on_user_input
    assert usual.parents["pretrained"].key == job("all").parents["pretrained"].key
    assert job(shrink_and_perturb, "none").key == job("all", "none").key


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda name, old, new: None, "must return a tensor.*None"),
        (lambda name, old, new: old[:1], r"wte\.weight.*shape \(512, 32\)"),
        (lambda old, new: old, "takes 2 positional arguments"),
        (lambda name, old, new: old * np.random.default_rng().random(), "other weights each time"),
        ("attension", "attention"),
        ("math:pi", "must be a function"),
        ("absent.py:shrink", "no such file"),
    ],
)
def test_a_faulty_function_is_refused_before_any_training(grid, function, cause):
    with pytest.raises(InputError, match=cause):
        _ = grid.varied(transfer=function).finetuning_job("nested", 0).key


def test_weights_that_are_not_finite_are_blamed_on_the_function():
    pretrained, fresh = new_model(SIZES[0], 7, seed=1), new_model(SIZES[0], 12, seed=2)
    with pytest.raises(InputError, match="from <lambda> must be finite"):
        transfer(pretrained, fresh, 0, lambda name, old, new: old.sqrt())


def test_a_users_encoding_works_in_a_control_as_ours_do(tmp_path):
    grid = ControlGrid("smoke")
    encoding = Encoding("mine", "dependency", depth_shape, ids="distinct")
    (tmp_path / "theirs.py").write_text(
        "from treebias.api import Encoding, depth_shape\n"
        "mine = Encoding('mine', 'dependency', depth_shape, ids='distinct')\n"
    )
    expected = grid.of(Run("depth", "", {"transfer": "mlp"})).finetuning_job("depth", 0)
    for arm in (encoding, f"{tmp_path / 'theirs.py'}:mine"):
        partly = Run(arm, "MLPs only", {"transfer": "mlp"})
        jobs = grid.ask({"all of it is better": (Run(arm), partly)}).jobs(0)
        assert list(jobs) == ["mine", "mine, MLPs only"]
        assert jobs["mine, MLPs only"][-1].key == expected.key
        assert jobs["mine"][-1].rests_on_user_input
    with pytest.raises(InputError, match="two are called 'arc'"):
        grid.of(Run(Encoding("arc", "dependency", depth_shape)))


def test_any_grid_takes_the_arm_of_a_control_by_its_name():
    arms = ["copying", "hu-dyck", "shuffle-dyck", "bigram", "crossed 0.3"]
    grid, controls = Grid(get_scale("smoke"), arms), ControlGrid("smoke")
    for arm in arms:
        job = grid.finetuning_job(arm, 0)
        assert (job.key, job.rests_on_user_input) == (controls.finetuning_job(arm, 0).key, False), (
            arm
        )
