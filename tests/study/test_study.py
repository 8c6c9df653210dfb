"""What a Study runs, whose rows it shows, and how it judges them by the stored results."""

import math
import re
from dataclasses import replace
from itertools import combinations

import pytest

from toy_jobs import add
from treebias.engine.jobs.code import code_digest
from treebias.engine.jobs.job import Job, Record, with_ancestors
from treebias.engine.study.claims import Claim, Interval, above_zero
from treebias.engine.study.drift import compare, is_stored_under_another_key
from treebias.engine.study.outcome import outcome
from treebias.engine.study.store import Store
from treebias.engine.study.study import Experiment, Study
from treebias.presets.scales import SCALES, get_scale
from treebias.presets.tolerances import CHOICES, TABLES


def job(arm, seed, version=1, **options):
    labels = {"condition": arm, "seed": seed}
    parent = Job("pretrain", version, add, labels, labels=labels, **options)
    return Job("finetune", 1, add, {}, parents={"pretrained": parent}, labels=labels)


def record(done, factor=1.0, code=""):
    if done.parents:
        value = factor * (100 + done.labels["seed"])
        tables = {"perplexity": [{"step": 9, "split": "test", "perplexity": value}]}
    else:
        tables = {"closing": [{"distance": 1, "tokens": 9, "correct": 3}]}
    return Record(done.labels, done.identity, {"code": code}, tables)


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Make studies of two arms, whose seeds 0 to 2 are stored. `study.ran` lists what they run."""
    monkeypatch.setattr("treebias.engine.study.store.project_dir", lambda: tmp_path)
    jobs = with_ancestors(job(arm, seed) for arm in "ab" for seed in range(3))
    Store.of_scale("smoke").merge({done.key: record(done) for done in jobs})

    def make(seeds=None, recompute=False, factor=1.0, code=None, jobs=None, **options):
        def run_jobs(wanted, origins):
            make.ran = [(*asked.labels.values(), origins.needs_present_code) for asked in wanted]
            return {j.key: record(j, factor, code or code_digest()) for j in with_ancestors(wanted)}

        make.ran = []
        monkeypatch.setattr("treebias.engine.study.study.run_jobs", run_jobs)
        jobs = jobs or (lambda seed: {arm: job(arm, seed) for arm in "ab"})
        return Study(Experiment(get_scale("smoke"), jobs, 3, **options), seeds, recompute, True)

    return make


def shown(study, table="perplexity"):
    return [*study.table(table, condition="a")[["seed", "source"]].itertuples(False, None)]


def test_stored_seeds_are_only_read_and_a_parents_table_is_found(study):
    read = study()
    assert shown(read) == shown(read, "closing") == [(seed, "stored") for seed in range(3)]
    assert (study.ran, outcome(read.drift)[0]) == ([], None)
    assert read.basis("perplexity") == "Stored results, scale smoke, 3 seeds"


def test_only_what_the_store_lacks_is_run(study):
    assert shown(study([0, 7])) == [(0, "stored"), (7, "fresh")]
    assert study.ran == [("a", 7, False), ("b", 7, False)]


def test_one_fresh_seed_that_agrees_leaves_the_tables_to_the_stored_seeds(study):
    rerun = study(recompute=True, factor=1 + 1e-6)
    assert shown(rerun) == [(seed, "stored") for seed in range(3)]
    assert study.ran == [("a", 0, True), ("b", 0, True)]
    assert set(rerun.rerun("perplexity").source) == {"fresh"}
    is_reproduced, text = outcome(rerun.drift)
    assert is_reproduced is True
    assert text.startswith("Reproduced: all 6 ")


@pytest.mark.parametrize("factor", [1.01, 0.99, 1e181, math.nan, math.inf])
def test_one_that_differs_is_named_and_no_stored_seed_speaks_for_it(study, factor):
    rerun = study(recompute=True, factor=factor)
    is_reproduced, text = outcome(rerun.drift)
    assert is_reproduced is False
    assert text.startswith("Not reproduced: 2 of 6 ")
    assert "perplexity (b, seed 0, step 9, test): fresh " in text
    assert shown(rerun) == [(0, "fresh")]


@pytest.mark.parametrize("recompute", [True, False])
def test_a_job_that_is_stored_under_another_key_fails_unless_it_has_a_users_input(study, recompute):
    def changed(**options):
        jobs = {"a": job("a", 0), "b": job("b", 0, version=2, **options), "c": job("c", 0)}
        return outcome(study([0], recompute, jobs=lambda seed: jobs).drift)

    assert changed()[0] is False
    assert re.search(r"pretrain \(b, seed 0\): .*other data", changed()[1])
    assert "(c, " not in changed()[1]
    assert changed(has_user_input=True)[0] is not False


def test_a_run_with_jobs_that_the_store_never_had_is_not_checked_in_full(study):
    jobs = {"a": job("a", 0), "c": job("c", 0)}
    is_reproduced, text = outcome(study([0], True, jobs=lambda seed: jobs).drift)
    assert is_reproduced is None
    assert re.match(r"Not checked in full: 3 .*no stored result\D+2\b", text)


def test_a_difference_after_training_on_a_gpu_neither_fails_nor_certifies(study):
    rerun = study(recompute=True, factor=1.1)
    for arm in "ab":
        rerun.local[job(arm, 0).parents["pretrained"].key].provenance["device"] = "a GPU"
    assert outcome(rerun.drift)[0] is None
    assert "differ on this device: 2;" in outcome(rerun.drift)[1]


def test_a_job_that_another_scale_shares_with_the_laptop_is_missed_there_too(study):
    def parsers(seeds, version):
        return Job("parsers", version, add, {"seeds": seeds}, labels={"condition": "a", "seed": 0})

    Store.of_scale("laptop").merge({parsers(10, 1).key: record(parsers(10, 1))})
    assert is_stored_under_another_key(parsers(10, 2), SCALES["paper"])
    assert not is_stored_under_another_key(parsers(2, 2), SCALES["paper"])


def test_another_codes_numbers_are_reused_and_certify_nothing(study):
    rerun = study([0, 1], recompute=True, code="other")
    assert shown(rerun) == [(0, "reused"), (1, "reused")]
    assert outcome(rerun.drift)[0] is None


def test_jobs_that_are_shown_if_stored_are_never_run(study):
    extra = study(
        [0, 5],
        jobs=lambda seed: {"b": job("b", seed)},
        if_stored=lambda seed: {"a": job("a", seed)},
    )
    assert (shown(extra), study.ran) == ([(0, "stored")], [("b", 5, False)])


def test_a_claim_says_what_it_rests_on(study):
    read = study()
    rows = read.table("perplexity", condition="a")
    claims = read.verdicts(
        Claim("high", rows.perplexity, above_zero, rows=[rows]),
        Claim("low", Interval(1, 0.5, 2), draws=10),
        Claim("left out"),
    )
    assert claims[["verdict", "source", "seeds"]].to_numpy().tolist() == [
        ["holds", "stored", 3],
        ["reversed", "fresh", 10],
        ["not run", "", 0],
    ]
    assert claims.jobs[0].split() == [job("a", seed).key for seed in range(3)]


def rerun_of(scale, key, tables):
    """Give the drift of a stored job, had it given these tables."""
    stored = Store.of_scale(scale).records[key]
    again = Job("", 1, add, {}, labels=stored.labels)
    vars(again)["key"] = key
    fresh = replace(stored, tables=tables, provenance={"code": code_digest()})
    return compare([again], {key: fresh}, SCALES[scale])


@pytest.fixture
def cached_stores(monkeypatch):
    stores = {scale: Store.of_scale(scale) for scale in SCALES.keys() - {"paper"}}
    monkeypatch.setattr(Store, "of_scale", stores.get)
    return stores


def test_a_wrong_number_or_a_lost_row_is_caught_in_every_stored_table(cached_stores):
    one_of_each = {
        table: (scale, key, record.tables)
        for scale, store in cached_stores.items()
        for key, record in store.records.items()
        for table, rows in record.tables.items()
        if rows
    }
    assert one_of_each.keys() == TABLES.keys() - {"rates"}  # only a user's search has it
    for table, (scale, key, tables) in one_of_each.items():
        assert set(rerun_of(scale, key, tables).status) == {"agrees"}
        first, *rest = tables[table]
        assert "no twin" in set(rerun_of(scale, key, tables | {table: rest}).status)
        for column in first.keys() - {"chosen", "ties", "note", "p", *CHOICES}:
            if isinstance(value := first[column], str):
                wrongs = {re.sub(r"\d+", "999", value), f"{value} and more"} - {value}
            else:
                wrongs = {2 * abs(value) + 500}
            for wrong in wrongs:
                drift = rerun_of(scale, key, tables | {table: [first | {column: wrong}, *rest]})
                assert outcome(drift)[0] is False, (table, column, wrong)


@pytest.mark.parametrize("scale", ["smoke", "laptop", "short-context"])
def test_the_tolerances_notice_any_two_arms_swapped(cached_stores, scale):
    arms = ("none", "random", "nested", "constituency", "arc", "depth")
    wanted = [{"condition": arm, "seed": 0, "changes": ""} for arm in arms]
    records = cached_stores[scale].records
    keys = [
        key
        for key, stored in records.items()
        if stored.labels in wanted and "perplexity" in stored.tables
    ]
    assert len(keys) == 6
    for one, other in combinations(keys, 2):
        drifts = [rerun_of(scale, a, records[b].tables) for a, b in ((one, other), (other, one))]
        assert False in [outcome(drift)[0] for drift in drifts]


def test_the_tolerances_are_smaller_than_the_main_findings(cached_stores):
    def moved(scale, condition, table, change):
        wanted = {"condition": condition, "seed": 0, "changes": ""}
        records = cached_stores[scale].records.items()
        key, record = next((k, r) for k, r in records if r.labels == wanted and table in r.tables)
        rows = [row | change(row) for row in record.tables[table]]
        return outcome(rerun_of(scale, key, record.tables | {table: rows}))[0]

    def as_none(row):
        return {"perplexity": row["perplexity"] / 1.043}

    assert moved("short-context", "random", "perplexity", as_none) is False
    assert moved("laptop", "gpt2", "extraction", lambda row: {"gap": row["gap"] + 2.33}) is False


def test_f1_that_moves_further_where_another_head_won_is_not_called_reproduced(cached_stores):
    records = cached_stores["smoke"].records
    key = next(key for key, record in records.items() if "extraction" in record.tables)
    first, *others = records[key].tables["extraction"]

    def agrees(points, **choice):
        row = first | {"reversed": first["reversed"] + points} | choice
        return outcome(rerun_of("smoke", key, {"extraction": [row, *others]}))[0]

    other = {"reversed_choice": "another"}
    answers = [agrees(0.5, **other), agrees(2), agrees(2, **other), agrees(6, **other)]
    assert answers == [True, False, None, False]
