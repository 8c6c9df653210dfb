"""A preset's tuned values are the best of its stored search, and give way to an override."""

import pytest

from support import released
from treebias.api import Comparison, Encoding, arc_shape
from treebias.beyond import search, tried
from treebias.engine.study.store import records_in_store
from treebias.engine.study.study import Study
from treebias.presets.scales import SCALES, get_scale
from treebias.pretraining.arms import ARMS
from treebias.pretraining.grid import Grid
from treebias.pretraining.main_experiment import shorter_baseline
from treebias.pretraining.search import SEED, common_tries


@pytest.mark.parametrize("scale", ["laptop", "short-context"])
def test_each_arm_has_the_rate_and_the_baseline_the_initialisation_that_did_best(scale):
    grid = Grid(get_scale(scale))
    rows = tried(study := Study(search(grid, trains=False)))
    best = rows.loc[rows.groupby("condition").perplexity.idxmin()].set_index("condition")
    assert grid.scale.stored_seeds <= SEED
    assert list(rows.condition.value_counts()[list(ARMS)]) == [4 + 2] + [4] * 5
    assert {arm: grid.finetuning(arm).rate for arm in ARMS} == dict(best.rate[list(ARMS)])
    assert grid.scale.paper_recipe()["text_rate"] == best.rate["none, the paper's recipe"]
    learned = Comparison(study).learning()
    assert list(learned.condition) == list(ARMS[1:])
    assert grid.tuned("none").initialisation == best.start["none"]


def test_what_is_not_transferred_starts_as_the_baseline_does():
    tuned = {"tuned": (("none", "initialisation", "large-embeddings"),)}
    grid = Grid(get_scale("workstation", {"transfer": "mlp"}).model_copy(update=tuned))
    job = grid.finetuning_job("arc", 0)
    assert job.parents["pretrained"].settings["initialisation"] == "mimetic"
    assert job.settings["initialisation"] == "large-embeddings"


def test_an_override_holds_for_every_arm_and_marks_the_jobs(monkeypatch):
    tuned = SCALES["smoke"].model_copy(update={"tuned": (("arc", "text_rate", 0.5),)})
    monkeypatch.setitem(SCALES, "smoke", tuned)
    usual = Grid(tuned, ["none", "arc", Encoding("mine", "dependency", arc_shape)])
    level = usual.varied(text_rate=tuned.text_rate)
    assert [usual.finetuning(arm).rate for arm in usual.arms] == [3e-3, 0.5, 0.5]
    assert {level.finetuning(arm).rate for arm in usual.arms} == {3e-3}
    assert usual.varied(layers=1).finetuning("arc").rate == 0.5
    assert usual.varied(text_optimizer="muon").finetuning("arc").rate == 3e-3
    labels = [grid.finetuning_job("arc", 0).labels["changes"] for grid in (usual, level)]
    assert labels == ["", "text_rate=0.003"]


def test_the_changelogs_overrides_bring_back_the_jobs_of_the_released_laptop_preset():
    grid = Grid(get_scale("laptop", released("laptop")))
    keys = [grid.finetuning_job(arm, 1).key for arm in ("none", "arc")]
    assert keys == ["finetune-a25ba81c5d2c8a69", "finetune-cf9c25fb74b86756"]


@pytest.fixture(scope="module")
def workstation():
    grid = Grid(get_scale("workstation")).with_further_arms()
    return grid, search(grid).jobs(0), tried(Study(search(grid, trains=False)))


def test_at_workstation_every_arm_has_the_same_three_tries(workstation):
    grid, jobs, _ = workstation
    assert list(jobs) == [*ARMS, "copying", "hu-dyck"]
    for arm, of_arm in jobs.items():
        common = common_tries(grid, arm)
        assert {job.key for job in common} <= {job.key for job in of_arm}
        assert grid.finetuning_job(arm, SEED).key in {job.key for job in common}
        tries = [job.settings for job in common]
        assert [given.get("attention_share", 1) for given in tries] == [1, 1, 0.5]
        assert {given["recipe"].rate for given in tries} == {0.01}
        if arm != "none":
            assert [given.get("transfer") for given in tries] == [None, "attention", "attention"]
        finetunings = [job.settings for job in of_arm if job.kind == "finetune"]
        tokens = {given["recipe"].batch * given["architecture"].context for given in finetunings}
        assert tokens == {1024}


def test_the_second_baseline_is_the_best_try_without_pretraining(workstation):
    grid, _, rows = workstation
    best = rows.query("condition == 'none'").sort_values("perplexity").iloc[0]
    assert grid.jobs(shorter_baseline(grid), SEED)[-1].key == best.job


def test_at_workstation_no_stored_try_beats_the_values_of_the_preset(workstation):
    grid, _, rows = workstation
    rows = rows.query("context == 512")
    assert {"none", "copying"} <= set(rows.condition)
    for best in rows.loc[rows.groupby("condition").perplexity.idxmin()].itertuples():
        chosen = grid.tuned(best.condition)
        values = (chosen.text_rate, chosen.text_attention_share, chosen.initialisation)
        assert values == (best.rate, best.share, best.start), best.condition
        assert chosen.transfer == best.transfer, best.condition


def test_no_reported_seed_is_stored_before_its_arms_search_is_whole(workstation):
    grid, _, _ = workstation
    jobs = {arm: common_tries(grid, arm) for arm in grid.arms}
    stored = records_in_store("workstation")
    unfinished = {arm for arm in jobs if any(job.key not in stored for job in jobs[arm])}
    all_labels = [record.labels for record in stored.values()]
    reported = [labels for labels in all_labels if labels.get("seed", SEED) != SEED]
    assert not unfinished & {labels.get("condition") for labels in reported}
