import math
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from support import conllu
from treebias.api import Encoding, InputError, compare_pretraining
from treebias.data.corpora.text import load_text
from treebias.engine.jobs.job import with_ancestors
from treebias.engine.jobs.paths import jobs_dir
from treebias.presets.scales import get_scale
from treebias.pretraining.arms import ARMS
from treebias.pretraining.grid import Grid


@pytest.fixture(scope="module")
def grid():
    return Grid(get_scale("smoke"))


@pytest.mark.parametrize(("scale", "seeds"), [("laptop", 5), ("smoke", 2)])
def test_stored_results_match_the_code_and_are_read_without_training(scale, seeds):
    comparison = compare_pretraining(scale=scale)
    assert (set(comparison.perplexity.source), len(comparison.seeds)) == ({"stored"}, seeds)
    assert len(comparison.perplexity.query("split == 'test'")) == 6 * seeds
    assert not jobs_dir().exists()


def test_a_comparison_prints_its_summary_and_its_empty_tables_have_their_columns():
    comparison = compare_pretraining(baselines=["none"], scale="smoke")
    basis, _, row, *ngrams = repr(comparison).splitlines()
    assert [line.split()[0] for line in ngrams] == ["bigram,", "trigram,"] * 2
    assert basis == comparison.basis
    assert row.split()[:2] == ["none", f"{comparison.summary().perplexity[0]:.1f}"]
    full = compare_pretraining(scale="smoke", baselines=["arc"])
    assert list(comparison.rates) == ["condition", "rate", "perplexity", "chosen", "source"]
    for name in ("structure", "closing"):
        empty, filled = getattr(comparison, name), getattr(full, name)
        assert empty.empty and filled.notna().all(axis=None) and not filled.empty
        assert list(empty) == list(filled)


def test_the_arms_of_a_seed_are_finetuned_alike(grid):
    jobs = [grid.finetuning_job(arm, 3) for arm in ARMS]
    assert all(job.settings == jobs[0].settings for job in jobs)
    assert len({job.parents["text"].key for job in jobs}) == 1
    assert len({job.key for job in jobs}) == 6


@pytest.mark.parametrize(
    "change",
    [
        {"structure_steps": 9},
        {"text_steps": 9},
        {"text_vocabulary": 300},
        {"width": 8},
        {"initialisation": "mimetic"},
        {"structure_optimizer": "muon"},
        {"transfer": "mlp"},
        {"text_share": 0.5},
        {"text_optimizer": "muon"},
    ],
)
def test_a_job_is_labelled_as_changed_exactly_when_its_key_is(grid, change):
    arms, other = ["none", "nested"], Grid(get_scale("smoke", change))
    jobs = (with_ancestors(each.finetuning_job(arm, 0) for arm in arms) for each in (grid, other))
    for main, changed in zip(*jobs, strict=True):
        assert (main.key != changed.key) == bool(changed.labels["changes"])


def test_an_encoding_counts_by_the_shapes_it_gives(tmp_path):
    (treebank := tmp_path / "trees.conllu").write_text((conllu(2, 0, 2, 3) + conllu(0, 1, 1)) * 20)
    scale = get_scale("smoke", {"dependency_treebank": treebank})

    def key(source, function):
        grid = Grid(scale, [Encoding("mine", source, function)])
        return grid.pretraining_job("mine", 0).key

    heads = key("dependency", lambda tree: tree.heads)
    assert heads == key("dependency", lambda tree: [head + 1 for head in tree.heads])
    assert heads != key("dependency", lambda tree: tree.heads[::-1])
    assert key("generator", lambda n, rng: [0] * n) != key("generator", lambda n, rng: range(n))


def test_an_encodings_function_may_be_an_object_that_cannot_be_hashed():
    @dataclass
    class Constant:
        symbol: int

        def __call__(self, length, rng):
            return [self.symbol] * length

    grid = Grid(get_scale("smoke"), [Encoding("mine", "generator", Constant(3))])
    assert not grid.shapes("mine").symbols.any()


def test_two_arms_cannot_share_a_name():
    with pytest.raises(InputError, match="two are called 'arc'"):
        compare_pretraining(Encoding("arc", "dependency", lambda tree: tree.heads), scale="smoke")


@pytest.mark.slow
def test_a_users_encoding_is_trained_beside_stored_arms_and_its_model_gives_its_perplexity():
    echo = Encoding("echo", "generator", lambda length, rng: np.arange(length) // 2)
    comparison = compare_pretraining(echo, baselines=["none"], scale="smoke")
    rows = comparison.perplexity
    assert set(zip(rows.condition, rows.source, strict=True)) == {
        ("none", "stored"),
        ("echo", "fresh"),
    }

    # From the raw test text and the saved model, through transformers alone.
    folder = comparison.model("echo", comparison.seeds[0])
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(folder),
        AutoTokenizer.from_pretrained(folder),
    )
    text = "".join(tokenizer.eos_token + p for p in load_text(["brown"]).paragraphs["test"])
    tokens = torch.tensor(tokenizer(text, verbose=False).input_ids)
    blocks = [tokens[i : i + 32] for i in range(0, len(tokens) - 1, 31)]
    total = 0.0
    with torch.no_grad():
        for batch in [*torch.stack(blocks[:-1]).split(256), blocks[-1][None]]:
            total += model(batch, labels=batch).loss.item() * batch[:, 1:].numel()
    independent = math.exp(total / (len(tokens) - 1))
    assert comparison.test_perplexity("echo")[0] == pytest.approx(independent, rel=1e-5)
