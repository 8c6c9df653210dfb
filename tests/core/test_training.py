import math
from dataclasses import asdict, replace
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from treebias.core.decoder import mean_loss, new_model
from treebias.core.errors import DivergenceError, InputError
from treebias.core.kernels import fast_products
from treebias.core.loop import Objective, train
from treebias.core.optimizers import new_optimizer
from treebias.core.settings import Architecture, MuonRecipe, Recipe, RotaryArchitecture
from treebias.core.text import TextStream, tokenize, train_tokenizer
from treebias.core.transfer import transfer
from treebias.data.models.saving import save_model
from treebias.data.models.tokenizers import structure_tokenizer
from treebias.engine import checkpoint as checkpoints
from treebias.engine.checkpoint import Checkpoint
from treebias.engine.training import train_here

TINY = Architecture(layers=2, width=16, heads=2, context=8, dropout=0.1)
RECIPE = Recipe(steps=40, batch=8, rate=2e-2, warmup=0.2, beta2=0.95, epsilon=1e-8, evaluations=4)
MUON = MuonRecipe(**asdict(RECIPE))


def counting(step):
    return (np.random.default_rng(step).integers(10, size=(8, 1)) + np.arange(8)) % 10


def trained(recipe=RECIPE, checkpoint=None, stop=2.0, architecture=TINY):
    def progress(step, loss):
        if step / recipe.steps > stop:
            raise KeyboardInterrupt

    def validate(model):
        return mean_loss(model, counting(999))

    model = new_model(architecture, 10, seed=0)
    curve = train(
        model, counting, recipe, validate, seed=0, checkpoint=checkpoint, progress=progress
    )
    return model, curve


def test_the_status_has_the_loss_and_a_time_from_the_steps_of_this_attempt(tmp_path, monkeypatch):
    monkeypatch.setattr(Checkpoint, "due", True)
    checkpoint, told, clock = Checkpoint(tmp_path / "c", "key"), [], count(step=60)
    with pytest.raises(KeyboardInterrupt):
        trained(checkpoint=checkpoint, stop=0.49)
    monkeypatch.setattr(
        "treebias.engine.training.time", SimpleNamespace(monotonic=lambda: next(clock))
    )
    options = {
        "seed": 0,
        "checkpoint": checkpoint,
        "report": lambda _, status: told.append(status),
    }
    train_here(new_model(TINY, 10, seed=0), counting, RECIPE, lambda model: 0.0, **options)
    assert [status.partition(", ")[2] for status in told] == [
        f"{n:02}:00 to go" for n in range(19, -1, -1)
    ]
    first, *_, last = (float(status[5:9]) for status in told)
    assert last < first < np.log(10)


def same_weights(first, second):
    return all(map(torch.equal, first.parameters(), second.parameters()))


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_the_loop_learns_to_count(precision):
    _, curve = trained(replace(RECIPE, precision=precision))
    assert list(curve) == [0, 10, 20, 30, 40]
    assert curve[0] == pytest.approx(math.log(10), abs=0.1)
    assert curve[40] < 0.5


def test_the_loop_is_plain_adamw_on_transformers_own_loss():
    plain, recipe = replace(TINY, dropout=0.0), replace(RECIPE, steps=5, warmup=0.4, epsilon=1e-4)
    ours, _ = trained(recipe, architecture=plain)
    model = new_model(plain, 10, seed=0)
    groups = [
        {"params": [p], "weight_decay": 0.0 if "bias" in name or ".ln_" in name else 0.1}
        for name, p in model.named_parameters()
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.95), eps=1e-4)
    for step, share in enumerate([1 / 2, 1, 1, 2 / 3, 1 / 3]):
        block = torch.from_numpy(counting(step))
        model(block, labels=block).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for group in optimizer.param_groups:
            group["lr"] = share * recipe.rate
        optimizer.step()
        optimizer.zero_grad()
    torch.testing.assert_close(ours.cpu().state_dict(), model.state_dict(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("recipe", [RECIPE, MUON])
def test_an_interrupted_run_ends_like_an_unbroken_one(tmp_path, recipe):
    whole, whole_curve = trained(recipe)
    with pytest.raises(KeyboardInterrupt):
        trained(recipe, Checkpoint(tmp_path / "state", "key", seconds=0), stop=0.6)
    checkpoint = Checkpoint(tmp_path / "state", "key")
    assert 0 < checkpoint.load()["step"] < RECIPE.steps
    resumed, curve = trained(recipe, checkpoint)
    assert curve == whole_curve
    assert same_weights(resumed, whole)


def test_a_checkpoint_of_other_settings_or_a_newer_format_is_refused(tmp_path, monkeypatch):
    Checkpoint(tmp_path / "state", "key").save({})
    with pytest.raises(InputError, match="other settings"):
        Checkpoint(tmp_path / "state", "another").load()
    monkeypatch.setattr(checkpoints, "FORMAT", 0)
    with pytest.raises(InputError, match="newer treebias"):
        Checkpoint(tmp_path / "state", "key").load()


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-99], lambda b: b.replace(b"\0\0\x80?", b"oops", 1)]
)
def test_a_damaged_checkpoint_is_not_used(tmp_path, capsys, damage):
    checkpoint = Checkpoint(tmp_path / "state", "key")
    checkpoint.save({"weights": torch.ones(100)})
    checkpoint.path.write_bytes(damage(checkpoint.path.read_bytes()))
    assert checkpoint.load() is None
    assert "damaged" in capsys.readouterr().err


def test_a_loss_that_is_not_finite_stops_training():
    with pytest.raises(DivergenceError, match=r"loss is nan at step \d.*learning rate"):
        trained(replace(RECIPE, rate=1e30))


def test_transfer_samples_rows_and_keeps_all_else():
    old = new_model(TINY, 10, seed=0)
    new = transfer(old, new_model(TINY, 300, seed=5), seed=0)
    rows = [{tuple(row) for row in m.transformer.wte.weight.tolist()} for m in (old, new)]
    assert rows[0] == rows[1]
    assert new.lm_head.weight is new.transformer.wte.weight
    assert (len(new.lm_head.weight), old.config.vocab_size) == (300, 10)
    assert same_weights(new.transformer.h, old.transformer.h)
    assert same_weights(new.transformer.wpe, old.transformer.wpe)
    assert same_weights(new, transfer(old, new_model(TINY, 300, seed=6), seed=0))
    assert not same_weights(new, transfer(old, new_model(TINY, 300, seed=5), seed=1))


@pytest.mark.parametrize(
    ("part", "kept"),
    [
        ("attention", {"ln_1", "attn"}),
        ("mlp", {"ln_2", "mlp"}),
        ("positions", {"wpe"}),
        ("embeddings", {"wte"}),
        ("all-but-embeddings", {"ln_1", "attn", "ln_2", "mlp", "wpe", "ln_f"}),
    ],
)
def test_a_partial_transfer_leaves_all_other_weights_fresh(part, kept):
    old, _ = trained()
    new, fresh = (new_model(TINY, 300, seed=0) for _ in range(2))
    transfer(old, new, seed=0, how=part)
    for name, weight in new.named_parameters():
        assert torch.equal(weight, fresh.get_parameter(name)) != bool(kept & set(name.split(".")))


def test_a_share_of_the_text_is_spread_over_it_and_read_again():
    stream = TextStream(np.arange(400), batch=5, context=4, seed=0, share=0.1)
    starts = [block[0] for step in range(4) for block in stream(step)]
    assert sorted(starts[:10]) == sorted(starts[10:]) == list(range(0, 400, 40))


def test_muon_is_torchs_on_the_blocks_and_adamw_on_the_rest():
    ours, theirs = (new_model(TINY, 10, seed=0) for _ in range(2))
    inner = [p for p in theirs.transformer.h.parameters() if p.ndim == 2]
    rest = [p for p in theirs.parameters() if all(p is not matrix for matrix in inner)]
    groups = [{"params": [p], "weight_decay": 0.1 * (p.ndim == 2)} for p in rest]
    optimizers = [
        new_optimizer(ours, MUON),
        torch.optim.Muon(inner, MUON.rate, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(groups, MUON.rate, (0.9, 0.95)),
    ]
    for _ in range(3):
        for first, second in zip(ours.parameters(), theirs.parameters(), strict=True):
            first.grad = torch.randn_like(first)
            second.grad = first.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    starts = new_model(TINY, 10, seed=0).parameters()
    for start, first, second in zip(starts, ours.parameters(), theirs.parameters(), strict=True):
        assert (first - second).norm() < 0.05 * (second - start).norm()  # torch's is in bfloat16


def test_large_embeddings_change_nothing_else():
    usual, large = (
        dict(new_model(TINY, 10, seed=0, initialisation=name).named_parameters())
        for name in ("gpt2", "large-embeddings")
    )
    assert torch.equal(large.pop("transformer.wte.weight"), 3.5 * usual["transformer.wte.weight"])
    assert all(torch.equal(weights, usual[name]) for name, weights in large.items())


def test_a_mimetic_start_attends_to_repeats():
    block = torch.tensor([[1, 2, 3, 4, 5, 6, 3]])
    shares = {}
    for name in ("gpt2", "mimetic"):
        model = new_model(Architecture(1, 256, 8, 8, 0.0), 10, seed=0, initialisation=name)
        model.set_attn_implementation("eager")
        last = model(block, output_attentions=True).attentions[0][0, :, -1, :-1].mean(0)
        shares[name] = last[2] / last.sum()
    assert shares["gpt2"] < 0.25 < 0.5 < shares["mimetic"]
    attention = model.transformer.h[0].attn
    passed_on = attention.c_attn.weight[:, -256:] @ attention.c_proj.weight
    torch.testing.assert_close(passed_on, -0.3 * torch.eye(256))


def test_paragraphs_start_with_the_end_of_text_token():
    tokenizer = train_tokenizer(["owls hunt mice"] * 9, 300)
    tokens = next(tokenize(tokenizer, ["owls hunt", "café"])).tolist()
    assert tokenizer.decode(tokens, False) == "<|endoftext|>owls hunt<|endoftext|>café"


@pytest.mark.parametrize("kind", ["text", "structure"])
def test_the_auto_classes_load_what_is_saved(tmp_path, kind):
    line = "owls hunt" if kind == "text" else "7 499 499 7"
    tokenizer = train_tokenizer([line], 300) if kind == "text" else structure_tokenizer(500)
    model = new_model(TINY, tokenizer.get_vocab_size(), seed=0).eval()
    save_model(model, tokenizer, tmp_path)

    loaded = AutoTokenizer.from_pretrained(tmp_path)
    inputs = loaded(line, return_tensors="pt")
    assert len(loaded) == model.config.vocab_size
    assert inputs.input_ids.tolist() == [tokenizer.encode(line).ids]
    assert loaded.decode(inputs.input_ids[0]) == line
    again = AutoModelForCausalLM.from_pretrained(tmp_path)
    assert again.config.bos_token_id == loaded.bos_token_id
    torch.testing.assert_close(again(**inputs).logits, model(inputs.input_ids).logits)


ROTARY = RotaryArchitecture(layers=2, width=16, heads=2, context=8, dropout=0.0, mlp=2)


def test_a_rotary_decoder_learns_and_is_saved_as_the_stock_class(tmp_path):
    model, curve = trained(MUON, architecture=ROTARY)
    assert curve[40] < curve[0] / 4
    assert sum(w.numel() for w in model.parameters() if w.ndim > 1) == ROTARY.weights(10)
    save_model(model, structure_tokenizer(10), tmp_path)
    stock, block = AutoModelForCausalLM.from_pretrained(tmp_path), torch.from_numpy(counting(0))
    torch.testing.assert_close(stock(block).logits, model(block).logits)


@pytest.mark.parametrize(
    "size", [RotaryArchitecture(2, 64, 2, 32, 0.1, 2), Architecture(2, 64, 2, 32, 0.1)]
)
def test_the_faster_products_keep_float32_and_leave_the_model_as_it_was(size):
    model, block = new_model(size, 50, seed=0), torch.randint(50, (16, 32))

    def gradients():
        torch.manual_seed(0)
        return torch.autograd.grad(Objective().loss(model, block, slice(None)), model.parameters())

    with fast_products(model):
        fast = gradients()
    assert model.config._attn_implementation == "sdpa"
    assert torch.backends.mkldnn.matmul.fp32_precision != "bf16"
    torch.testing.assert_close(fast, gradients(), rtol=1e-4, atol=1e-6)


def test_a_mimetic_rotary_decoder_starts_with_queries_equal_to_keys():
    attention = new_model(ROTARY, 10, 0, initialisation="mimetic").gpt_neox.layers[0].attention
    states = torch.randn(5, 16)
    queries, keys, values = attention.query_key_value(states).view(5, 2, -1).chunk(3, dim=-1)
    assert torch.equal(queries, keys)
    torch.testing.assert_close(attention.dense(values.flatten(1)), -0.3 * states)


@pytest.mark.parametrize(
    ("part", "kept"),
    [
        ("attention", "input_layernorm attention"),
        ("mlp", "post_attention_layernorm mlp"),
        ("embeddings", "embed_in"),
    ],
)
def test_a_rotary_decoder_transfers_the_same_parts(part, kept):
    pretrained, fresh = new_model(ROTARY, 7, seed=1), new_model(ROTARY, 10, seed=0)
    for weight in pretrained.parameters():
        weight.data += 1
    for name, weight in transfer(pretrained, fresh, 0, part).named_parameters():
        start = new_model(ROTARY, 10, seed=0).get_parameter(name)
        assert torch.equal(weight, start) != bool(set(kept.split()) & set(name.split(".")))


@pytest.mark.parametrize("size", [TINY, ROTARY])
def test_shuffling_keeps_each_matrixs_entries_and_not_their_places(size):
    pretrained = new_model(size, 10, seed=1)
    shuffled = transfer(pretrained, new_model(size, 12, seed=0), 0, "shuffled")
    for old, new in zip(pretrained.parameters(), shuffled.parameters(), strict=True):
        assert torch.isin(new, old).all()
        if old.shape == new.shape:
            assert torch.equal(old.flatten().sort()[0], new.flatten().sort()[0])
            assert torch.equal(old, new) == (old.ndim == 1)
