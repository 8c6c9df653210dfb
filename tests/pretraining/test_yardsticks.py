"""The n-grams read what the models read, and are scored as they are."""

import numpy as np
import pytest

from treebias.api import compare_pretraining
from treebias.core.ngram import KneserNey
from treebias.core.text import TextStream
from treebias.data.models.tokenizers import load_tokenizer
from treebias.data.token_files import load_tokens
from treebias.engine.jobs.job import Job
from treebias.engine.jobs.scheduler import output_of, run_jobs
from treebias.evaluation.tasks import read_task
from treebias.presets.scales import get_scale
from treebias.pretraining.grid import Grid
from treebias.pretraining.yardsticks import score_trigram


@pytest.fixture
def grid(tmp_path):
    lines = (f"Owls hunt {n} mice. Cats fear {n % 7} dogs.\n" for n in range(900))
    (text := tmp_path / "a.txt").write_text("".join(lines))
    return Grid(get_scale("smoke", {"text": text, "text_vocabulary": 300, "text_steps": 3}))


def test_they_are_fitted_on_a_seeds_batches_and_on_all_the_text(grid):
    jobs = [grid.yardstick_job(1), grid.varied(text_epochs=2).yardstick_job(1)]
    records, text = run_jobs(jobs), output_of(grid.text_job)
    some, epochs = (records[job.key].tables["yardsticks"] for job in jobs)
    stream = TextStream(load_tokens(text, "train"), 16, 32, seed=1)
    read = np.concatenate([stream(step) for step in range(3)])
    model = KneserNey(read, load_tokenizer(text).get_vocab_size(), 3)
    expected = round(model.perplexity(load_tokens(text, "test")[None]), 4)
    assert {
        "model": "trigram",
        "tokens": read.size,
        "split": "test",
        "perplexity": expected,
    } in some
    assert [row["tokens"] for row in epochs] == [stream.blocks.size] * 4
    assert some[4:] == epochs


def test_the_trigram_prefers_the_order_that_it_has_read(grid, tmp_path):
    pairs = ["hunt Owls 5 mice.", "Owls hunt 5 mice."] * 3 + ["Owls hunt"] * 2
    (file := tmp_path / "order.txt").write_text("\n".join(pairs))
    job = Job(
        kind="trigram",
        version=1,
        function=score_trigram,
        settings={"context": 32, "blocks": 0, "share": 1.0, "seed": 0, "sample": 9},
        data={"items": read_task("zorro", [file], 9)},
        parents={"text": grid.text_job},
    )
    assert run_jobs([job])[job.key].tables["trigram"] == [{"column": "zorro", "score": 87.5}]


def test_the_stored_laptop_baseline_is_well_under_its_bigram():
    comparison = compare_pretraining(baselines=["none"])
    ngrams = comparison.yardsticks()
    assert list(ngrams) == ["model", "tokens", "perplexity"]
    assert list(ngrams.model) == ["bigram", "trigram"] * 2
    assert ngrams.tokens[0] == 1000 * 16 * 64
    assert max(comparison.test_perplexity("none")) < 0.85 * ngrams.perplexity[0]
