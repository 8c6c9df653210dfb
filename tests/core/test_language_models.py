"""Training on a corpus and on its reversal: the text, the objectives and the optimisers."""

import math
import sys
from dataclasses import replace
from functools import partial
from itertools import permutations

import numpy as np
import pytest
import torch
from transformers import AutoModelForMaskedLM, AutoTokenizer

from support import run
from treebias.branching.grid import ModelGrid
from treebias.core.bert import Bert, MaskedTokens, masked_loss
from treebias.core.loop import train
from treebias.core.lstm import CarriedState, Lstm, carried_loss, in_turn
from treebias.core.optimizers import AveragedSGD, result_weights
from treebias.core.settings import Architecture, AveragingRecipe, LstmArchitecture, Recipe
from treebias.core.text import TextStream, tokenize_both_ways, train_tokenizer, train_wordpiece
from treebias.data.corpora.words import split_words
from treebias.data.models.saving import save_model
from treebias.engine.checkpoint import Checkpoint
from treebias.presets.scales import get_scale

LINES = [("the", "owl", "unexpectedly", "left"), ("[SEP]", "owls", "<|endoftext|>", "hunt", ".")]
LSTM = LstmArchitecture(layers=2, width=16, hidden=24, context=4, carry=3, dropout=0.2)
ADAMW = Recipe(steps=60, batch=8, rate=3e-2, warmup=0.1, beta2=0.98, epsilon=1e-6, evaluations=6)
COUNTING = (np.arange(2400) % 7).astype(np.int32)
MASK = 7


def test_text_is_split_as_the_treebank_is():
    text = "\"I can't,\" said Jo's well-known aunt--twice... It’s 1,000.5 (or 3) हिन्दी."
    assert " ".join(split_words(text)) == (
        "\" I ca n't , \" said Jo 's well-known aunt -- twice ... It ’s 1,000.5 ( or 3 ) हिन्दी ."
    )


@pytest.mark.parametrize("learn", [train_wordpiece, partial(train_tokenizer, space_first=True)])
def test_words_are_reversed_before_they_are_cut_into_pieces(learn):
    tokenizer = learn(["the owl left , and <|endoftext|> owls hunt unexpected [SEP] . ly"], 270)
    forward, backward = tokenize_both_ways(tokenizer, LINES)
    separator = forward[0]

    def plainly(lines):
        ids = (tokenizer.encode(" ".join(line)).ids for line in lines)
        return [separator, *(token for line in ids for token in (*line, separator))]

    assert forward.tolist() == plainly(LINES)
    assert backward.tolist() == plainly([line[::-1] for line in LINES[::-1]])
    assert backward.tolist() != forward[::-1].tolist()
    assert (forward == separator).sum() == 3


def test_berts_validation_masks_each_token_once():
    model, tokens = Bert(Architecture(1, 8, 2, 16, 0.0), 50, 0), np.arange(37, dtype=np.int32)
    masked = []
    model.register_forward_pre_hook(lambda _, given: masked.append(int((given[0] == 49).sum())))
    assert masked_loss(model, tokens, 16, 49) == pytest.approx(math.log(50), abs=0.1)
    assert sum(masked) == 37


def test_wordpiece_is_the_same_in_every_process():
    text = " ".join(map("".join, permutations("abcde", 3)))  # every merge is a tie
    script = (
        "import sys; from treebias.core.text import train_wordpiece as t;"
        "print(sorted(t(sys.argv[1:], 40).get_vocab().items()))"
    )
    outputs = {f"{sorted(train_wordpiece([text], 40).get_vocab().items())}\n" for _ in range(2)}
    assert outputs == {run([sys.executable, "-c", script, text]).stdout}
    assert "##" in outputs.pop()


def test_twins_read_the_same_text_at_every_step():
    tokens = np.arange(103, dtype=np.int32)
    forward, backward = (
        TextStream(tokens, 3, 5, 1),
        TextStream(tokens[::-1], 3, 5, 1, from_end=True),
    )
    for step in range(15):
        assert (forward(step) == backward(step)[:, ::-1]).all()


def test_the_lstm_reads_each_stretch_in_order():
    stream = TextStream(np.arange(120, dtype=np.int32), 2, 12, seed=0)
    parts = [in_turn(stream, 4)(step) for step in range(3, 6)]
    assert (np.hstack([parts[0], parts[1][:, 1:], parts[2][:, 1:]]) == stream(1)).all()


def test_masking_follows_berts_shares():
    seen = {}

    def model(shown, chosen):
        seen.update(shown=shown, chosen=chosen)
        return torch.zeros(int(chosen.sum()), 1000)

    torch.manual_seed(0)
    block = torch.full((400, 100), 5)
    objective = MaskedTokens(999, 1000)
    objective.begin(block, 0)
    assert objective.loss(model, block, slice(None)).item() == pytest.approx(math.log(1000))
    shown, chosen = seen["shown"], seen["chosen"]
    assert (chosen.sum(1) == 15).all()
    assert (shown[~chosen] == 5).all()
    shares = [(shown[chosen] == token).float().mean() for token in (999, 5)]
    assert shares == pytest.approx([0.8, 0.1], abs=0.02)


def trained(kind, recipe=ADAMW, stop=2.0, validate=None, **options):
    def progress(step, loss):
        if step / recipe.steps > stop:
            raise KeyboardInterrupt

    if kind == "bert":
        model, objective = Bert(Architecture(1, 32, 2, 6, 0.0), 8, 0), MaskedTokens(MASK, 8)
        same = np.repeat(COUNTING[:280], 6).reshape(-1, 6)  # a masked token is like its neighbours
        batches, check = (
            TextStream(same.ravel(), 32, 6, 0),
            partial(masked_loss, tokens=same.ravel(), context=6, mask=MASK),
        )
    else:
        model, objective = Lstm(LSTM, 7, 0), CarriedState(3)
        batches = in_turn(TextStream(COUNTING, 8, 12, 0), 4)
        check = partial(carried_loss, tokens=COUNTING[:50])
    options |= {"seed": 0, "objective": objective, "progress": progress}
    return model, train(model, batches, recipe, validate or check, **options), check


CASES = [
    ("bert", replace(ADAMW, rate=1e-2)),
    ("lstm", ADAMW),
    ("lstm", AveragingRecipe(steps=240, batch=8, rate=8.0, evaluations=60, patience=1)),
]


@pytest.mark.parametrize(("kind", "recipe"), CASES)
def test_it_learns_and_resumes_exactly(kind, recipe, tmp_path):
    whole, curve, check = trained(kind, recipe, keep_best=True)
    assert curve[0] > 1.8
    assert check(whole) == pytest.approx(min(curve.values()))
    assert check(whole) < 1

    def checkpoint():
        return Checkpoint(tmp_path / "checkpoint.pt", "key", seconds=0)

    for stop in (0.3, 0.81):
        saving = checkpoint()
        saving.save = lambda state, s=saving: (Checkpoint.save(s, state), setattr(s, "_next", 0))
        with pytest.raises(KeyboardInterrupt):
            trained(kind, recipe, stop, keep_best=True, checkpoint=saving)
    resumed, same_curve, _ = trained(kind, recipe, keep_best=True, checkpoint=checkpoint())
    assert same_curve == curve
    assert all(map(torch.equal, whole.parameters(), resumed.parameters()))


def test_the_checkpoint_with_the_lowest_validation_loss_is_kept():
    losses, weights = iter([3, 2, 1, 2, 2, 2, 2]), []

    def validate(model):
        weights.append(model.bias.detach().clone())
        return next(losses)

    model, _, _ = trained("lstm", validate=validate, keep_best=True)
    assert [torch.equal(model.bias, bias) for bias in weights] == [i == 2 for i in range(7)]


def test_sgd_averages_from_the_point_where_validation_stalls():
    weight = torch.nn.Parameter(torch.zeros(1))
    optimizer = AveragedSGD([weight], AveragingRecipe(9, 1, 1.0, 9, patience=2, decay=0.0))
    losses, judged = [5, 4, 4.5, 4.4, 4.3, 1, 1], []
    for step in range(7):
        weight.grad = -torch.ones(1)
        optimizer.step()
        optimizer.observe(losses[: step + 1])
        with result_weights(optimizer):
            judged.append(weight.item())
    assert (judged, weight.item()) == ([1, 2, 3, 4, 5, 5.5, 6], 7)


def test_the_lstms_dropouts_hold_across_time_and_reach_its_recurrent_weights():
    model = Lstm(replace(LSTM, dropout=1.0), 7, 0)
    output = model(torch.from_numpy(COUNTING[:60].astype(np.int64)).view(6, 10))
    zeros = output.dropped == 0
    assert (zeros.all(dim=1) == zeros.any(dim=1)).all()
    assert zeros.float().mean() == pytest.approx(0.4, abs=0.15)
    output.logits.square().sum().backward()
    assert (model.layers[0].weight_hh_l0.grad == 0).float().mean() == pytest.approx(0.5, abs=0.05)


def test_the_lstms_carried_state_is_that_of_reading_on():
    model, tokens = Lstm(LSTM, 7, 0).eval(), torch.from_numpy(COUNTING[:9].astype(np.int64))[None]
    later = model(tokens[:, 4:], model(tokens[:, :4]).state).logits
    torch.testing.assert_close(later, model(tokens).logits[:, 4:])


def test_a_saved_bert_loads_in_transformers(tmp_path):
    tokenizer = train_wordpiece(["the owl left"], 40)
    model = Bert(Architecture(1, 8, 2, 16, 0.0), tokenizer.get_vocab_size(), 0)
    save_model(model, tokenizer, tmp_path)
    tokens = AutoTokenizer.from_pretrained(tmp_path)("the [MASK] left", return_tensors="pt")
    chosen = tokens.input_ids == tokenizer.token_to_id("[MASK]")
    theirs = AutoModelForMaskedLM.from_pretrained(tmp_path)(**tokens).logits[chosen]
    assert len(theirs) == 1
    torch.testing.assert_close(theirs, model(tokens.input_ids, chosen))


def test_the_paper_scale_has_the_papers_sizes():
    grid = ModelGrid(scale := get_scale("paper"), "ptb-sample")
    assert (
        grid.architecture("bert")
        == grid.architecture("gpt2")
        == Architecture(12, 768, 12, 512, 0.1)
    )
    assert grid.architecture("lstm").layer_sizes == [(400, 1150), (1150, 1150), (1150, 400)]
    assert (scale.bert_vocabulary, scale.gpt2_vocabulary) == (22_000, 35_000)
    assert (grid.recipe("lstm").rate, grid.recipe("lstm").clip) == (30, 0.25)
