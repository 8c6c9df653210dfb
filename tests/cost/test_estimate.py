"""The estimate is held to real models, to the stored times, and to what jobs leave on disk."""

import json
import sys
from collections import defaultdict
from dataclasses import replace
from statistics import median

import pytest

from support import ROOT, run
from toy_jobs import costly, sums
from treebias.branching.grid import MODELS, ModelGrid
from treebias.core.errors import InputError
from treebias.cost.estimate import (
    ARITHMETIC,
    CORE_OPERATIONS,
    STORED,
    Cost,
    operations_per_token,
    training_operations,
)
from treebias.cost.outline import Outline
from treebias.cost.stored_times import StoredTimes
from treebias.cost.telling import cost_of
from treebias.engine.jobs.messages import duration
from treebias.engine.jobs.scheduler import survey
from treebias.engine.study.store import Store
from treebias.engine.study.study import Study
from treebias.presets.scales import get_scale
from treebias.pretraining.grid import Grid
from treebias.run import runner
from treebias.run.plan import plan_run


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path / "cache"))


def cost_of_4_1(**given):
    return cost_of(plan_run(given, ["4.1"]).studies())


def real_weights(build):
    import torch

    with torch.device("meta"):  # which takes no memory
        return sum(weight.numel() for weight in build().parameters())


@pytest.mark.parametrize("name", ["laptop", "workstation", "paper"])
def test_the_weights_are_those_of_the_real_models(name):
    from treebias.core.bert import Bert
    from treebias.core.decoder import new_model
    from treebias.core.lstm import Lstm

    scale = get_scale(name, {"text": "babylm-10m"})
    job = Grid(scale).finetuning_job("none", 0)
    size = job.settings["architecture"]
    real = real_weights(lambda: new_model(size, scale.text_vocabulary, 0))
    assert job.weights == pytest.approx(real, rel=0.02)

    grid = ModelGrid(scale, "ptb-sample")
    size = grid.architecture("lstm")
    real = real_weights(lambda: Lstm(size, scale.gpt2_vocabulary, 0))
    assert size.weights(scale.gpt2_vocabulary) == pytest.approx(real, rel=0.02)
    size = grid.architecture("bert")
    real = real_weights(lambda: Bert(size, scale.bert_vocabulary, 0))
    assert size.weights(scale.bert_vocabulary) == pytest.approx(real, rel=0.2)


def test_the_operations_are_those_that_torch_counts():
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from treebias.core.decoder import new_model
    from treebias.core.settings import Architecture

    size = Architecture(2, 32, 2, 64, 0.0)
    model = new_model(size, 100, 0)
    model.set_attn_implementation("eager")  # torch does not count its fused attention on a CPU
    with FlopCounterMode(display=False) as counter:
        model(torch.zeros(1, 64, dtype=torch.long)).logits.sum().backward()
    assert 64 * operations_per_token(size, size.weights(100)) == counter.get_total_flops()


@pytest.mark.parametrize("name", ["laptop", "short-context", "workstation"])
def test_arithmetic_agrees_with_the_stored_times(name):
    scale, times = get_scale(name), StoredTimes()
    models = ModelGrid(scale, "ptb-sample")
    jobs = [Grid(scale).pretraining_job("nested", 0), Grid(scale).finetuning_job("none", 0)]
    jobs += [models.training_job(model, "original", 0) for model in MODELS]
    for job in jobs:
        seconds = training_operations(job) / CORE_OPERATIONS
        assert 0.6 < seconds / times.of_same_size(job) < 1.6, job.title


def test_pretraining_on_short_blocks_costs_what_each_of_its_parts_would():
    def operations(**settings):
        grid = Grid(get_scale("workstation", settings))
        return training_operations(grid.pretraining_job("arc", 0))

    short = operations(context=64, structure_batch=16)
    long = operations(structure_first_context=0)
    assert short < long
    assert operations() == pytest.approx(0.7 * short + 0.3 * long)


def test_the_laptop_estimate_is_near_the_stored_times_of_those_very_jobs():
    cost = cost_of_4_1(seeds="5")
    records = Store.of_scale("laptop").records
    stored = sum(records[job.key].provenance["seconds"] for job in cost.jobs)
    assert 0.7 < cost.core_seconds / stored < 1.4
    assert {part.source for part in cost.parts if part.weights} == {STORED}


def test_a_job_that_was_slowed_or_ran_elsewhere_does_not_move_the_estimate(tmp_path, monkeypatch):
    job = costly(get_scale("laptop"), 1).jobs(0)["a"]
    provenances = [{"seconds": seconds} for seconds in (10, 12, 5000)]
    for unlike in ({"device": "H100"}, {"resumed": True}, {"threads": 8}, {"processes": 2}):
        provenances += 2 * [{"seconds": 1} | unlike]
    entries = {
        f"toy-{number}": {"identity": job.identity, "labels": {}, "provenance": provenance}
        for number, provenance in enumerate(provenances)
    }
    (tmp_path / "jobs.json").write_text(json.dumps({"format": 1, "jobs": entries}), "utf-8")
    monkeypatch.setattr(Store, "of_scale", lambda name: Store(tmp_path))
    assert StoredTimes().of_same_size(job) == 12
    assert StoredTimes().of_same_size(replace(job, steps=7)) is None


@pytest.mark.parametrize(
    "change", [{"layers": "3"}, {"text_vocabulary": "9000"}, {"text_epochs": "1"}]
)
def test_a_size_that_is_not_stored_is_worked_out(change, empty_cache):
    cost = cost_of_4_1(scale="workstation", **change)
    assert {part.source for part in cost.parts if part.kind == "finetune"} == {ARITHMETIC}


def test_seeds_that_are_not_stored_take_the_times_of_another_seed(empty_cache):
    cost = cost_of_4_1(scale="workstation", seeds="[77]")
    stored = defaultdict(list)
    for record in Store.of_scale("workstation").records.values():
        stored[record.identity["kind"]].append(record.provenance["seconds"])
    for part in cost.parts:
        if part.weights:
            assert part.source == STORED
            assert part.core_seconds == pytest.approx(median(stored[part.kind]), rel=0.1)


def test_stored_results_cost_nothing_even_before_their_data_are_downloaded(empty_cache):
    assert cost_of_4_1(recompute="false").parts == []
    other_trees = cost_of_4_1(recompute="false", dependency_treebank="german-dependencies")
    trained = {job.labels["condition"] for job in other_trees.jobs if job.kind == "pretrain"}
    assert trained == {"arc", "depth"}


def test_only_what_is_left_is_counted_and_the_study_is_as_before():
    scale = get_scale("laptop")
    study = Study(experiment := sums(scale), [0, 1])
    assert len(Outline([study]).waiting) == 4
    assert study.experiment is experiment
    Study(sums(scale), [0]).table("sums")
    assert {job.labels["seed"] for job in cost_of([study]).jobs} == {1}
    assert list(study.table("sums", condition="b").total) == [30, 32]

    _, (space,) = survey([costly(scale, 1).jobs(0)["a"]])
    whole = Cost([space]).core_seconds
    space.scratch.mkdir(parents=True)
    space.report(0.75)
    assert Cost([space]).core_seconds == pytest.approx(whole / 4)


def test_more_workers_cannot_beat_the_longest_chain(monkeypatch, empty_cache):
    monkeypatch.setenv("TREEBIAS_WORKERS", "100")
    cost = cost_of_4_1()
    training = {part.kind: part.core_seconds for part in cost.parts if part.weights}
    assert sum(training.values()) < cost.seconds_here < cost.core_seconds / 3


def test_a_run_tells_the_cost_before_it_fetches_its_text(capsys, empty_cache):
    with pytest.raises(InputError, match="cannot get babylm-100m"):
        runner.do_jobs(plan_run({"scale": "paper"}, ["4.1"]))
    assert "hours on one GPU" in capsys.readouterr().err


def test_the_estimate_does_not_import_torch(empty_cache):
    script = (
        "import sys; from treebias.run.dry_run import dry_run; from treebias.run.plan import "
        "plan_run; print(dry_run(plan_run({}, ['4.1']))); assert 'torch' not in sys.modules"
    )
    done = run([sys.executable, "-c", script], cwd=ROOT)
    assert (done.returncode, "on one core" in done.stdout) == (0, True), done.stderr


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0, "1 second"), (119, "120 seconds"), (5000, "83 minutes"), (4e8, "13 years")],
)
def test_a_time_is_rounded_and_has_a_fitting_unit(seconds, text):
    assert duration(seconds) == text
