"""The measures of copying give known answers, and leave training as it is."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from treebias.core.decoder import new_model
from treebias.core.loop import train
from treebias.core.settings import Architecture, Recipe
from treebias.engine.checkpoint import Checkpoint
from treebias.engine.jobs.workspace import Workspace
from treebias.engine.study.study import Study
from treebias.notebook.pretraining import Comparison, Grid, Run, compare
from treebias.presets.scales import get_scale
from treebias.pretraining.probes import CopyingProbe, loss_by_kind, repeated_pairs
from treebias.pretraining.relearning import relearning_jobs
from treebias.pretraining.shipped import shipped_model
from treebias.pretraining.work import relearn

VOCABULARY, CONTEXT = 1000, 32
TEXT = np.random.default_rng(0).integers(VOCABULARY, size=500, dtype=np.int32)


class Copier:
    """Is sure that what followed a token before will follow it again, and otherwise guesses."""

    device = torch.device("cpu")
    config = SimpleNamespace(vocab_size=VOCABULARY, hidden_size=1, max_position_embeddings=CONTEXT)

    def eval(self):
        pass

    def __call__(self, input_ids, use_cache):
        logits = torch.zeros(*input_ids.shape, VOCABULARY)
        for row, tokens in enumerate(input_ids.tolist()):
            for place, token in enumerate(tokens):
                if token in tokens[:place]:
                    logits[row, place, tokens[tokens.index(token) + 1]] = 20
        return SimpleNamespace(logits=logits)


def test_a_pair_is_repeated_only_within_its_block_and_in_its_order():
    blocks = np.array([[1, 2, 3, 1, 2, 1], [1, 2, 7, 7, 7, 7]])
    assert repeated_pairs(blocks).astype(int).tolist() == [[0, 0, 0, 1, 0], [0, 0, 0, 1, 1]]


def test_the_loss_of_a_model_that_only_copies_lies_in_the_other_tokens():
    other, repeated = loss_by_kind(Copier(), np.tile(np.arange(10, dtype=np.int32), 7))
    assert (other.tokens, repeated.tokens) == (10 + 10 + 7, 21 + 21)
    assert other.total == pytest.approx(27 * math.log(VOCABULARY))
    assert repeated.total == pytest.approx(0, abs=1e-3)


def test_a_passage_is_easier_the_second_time_only_for_a_model_that_copies():
    probe, guess = CopyingProbe(np.arange(500, dtype=np.int32) * 2, CONTEXT), math.log(VOCABULARY)
    copier = probe.measure(Copier())
    assert copier["seen"] == pytest.approx(guess / 16, abs=1e-3)  # the first token is a guess
    assert copier["unseen"] == pytest.approx(guess, abs=1e-3)
    untrained = probe.measure(new_model(Architecture(1, 16, 2, CONTEXT, 0.0), VOCABULARY, 0))
    assert untrained["seen"] == pytest.approx(untrained["unseen"], abs=0.01)


def test_an_interrupted_run_keeps_the_measures_from_before(tmp_path, monkeypatch):
    monkeypatch.setattr(Checkpoint, "due", True)

    def measured(checkpoint=None, stop=None):
        def progress(step, loss):
            if step == stop:
                raise KeyboardInterrupt

        model = new_model(Architecture(1, 16, 2, CONTEXT, 0.1), VOCABULARY, 0)
        probe, recipe = CopyingProbe(TEXT, CONTEXT), Recipe(4, 2, 1e-2, 0, 0.95, 1e-8, 4)
        batch = TEXT[: 2 * CONTEXT].reshape(2, -1).astype(np.int64)
        options = {"monitor": probe, "checkpoint": checkpoint, "progress": progress}
        train(model, lambda _: batch, recipe, lambda _: 0.0, seed=0, **options)
        return probe.rows

    with pytest.raises(KeyboardInterrupt):
        measured(Checkpoint(tmp_path / "c", "key"), stop=2)
    resumed = measured(Checkpoint(tmp_path / "c", "key"))
    assert [row["step"] for row in resumed] == [0, 1, 2, 3, 4]
    assert resumed == measured()


def test_probes_add_their_tables_and_change_no_perplexity(small_text, without_workers):
    grid = Grid(get_scale("smoke", {"text": small_text, "text_steps": 3, "dropout": 0.1}))
    probed = Run("none", "probed", {"text_probes": True})
    comparison = Comparison(Study(compare(grid, ["none", probed])))
    assert comparison.test_perplexity(probed) == comparison.test_perplexity("none")
    assert list(comparison.copying.step) == [0, 1, 2, 3]
    repeats = comparison.repeats
    assert set(repeats.condition) == {"none, probed"}
    whole = math.exp(np.average(repeats.loss, weights=repeats.tokens))
    assert [whole] == pytest.approx(comparison.test_perplexity(probed), rel=1e-5)


@pytest.mark.slow
def test_relearning_finds_the_circuit_of_a_shipped_model_only_if_it_has_one(tmp_path):
    """With 60 steps in place of 400, which is enough to tell the two models apart."""
    grid = Grid(get_scale("workstation"))
    job, _ = relearning_jobs(grid, grid.finetuning_job("nested", 0))
    settings = job.settings | {"recipe": replace(job.settings["recipe"], steps=60)}

    def closed(arm):
        space = Workspace(tmp_path / arm, job)
        space.parent = lambda name: shipped_model(arm)
        (row,) = relearn(space, **settings, **job.data)["relearning"]
        return row["correct"] / row["tokens"]

    assert closed("nested") > 0.5 > 0.2 > closed("copying")
