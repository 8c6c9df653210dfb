"""Results reach the store piece by piece, and nothing that is there is redone unasked."""

import shutil
from dataclasses import replace

import pandas as pd
import pytest

from support import treebias
from toy_jobs import ran
from treebias.core.errors import InputError
from treebias.engine.jobs.job import JobError, Record
from treebias.engine.jobs.paths import jobs_dir
from treebias.engine.study.store import Store
from treebias.run import storing
from treebias.run.dry_run import dry_run
from treebias.run.plan import plan_run
from treebias.run.runner import forced
from treebias.run.storing import store_from, store_jobs


@pytest.fixture
def project(toy_clone, monkeypatch):
    for module in ("engine.study.store", "run.notebooks"):
        monkeypatch.setattr(f"treebias.{module}.project_dir", lambda: toy_clone)
    return toy_clone


def store(*conditions, force=False, **given):
    return store_jobs(plan_run(given, [], recompute=False), conditions, force)


def stored():
    records = Store.of_scale("laptop").records.values()
    return {tuple(record.labels.values()): record for record in records}


def test_one_arm_and_seed_is_stored_by_itself_and_the_rest_later(project):
    assert (store("a", seeds="[1]"), list(stored())) == (1, [("a", 1)])
    assert (store(), len(stored()), ran()) == (3, 4, [10, 11, 20, 21])
    shutil.rmtree(jobs_dir())
    assert (store(), jobs_dir().exists()) == (0, False)
    with pytest.raises(InputError, match=r"unknown condition 'aa'\. Did you mean 'a'"):
        store("aa")


def test_a_stored_job_is_trained_again_only_when_asked_and_replaced_only_by_force(project):
    store("a", seeds="1")
    before = stored()["a", 0]
    shutil.rmtree(jobs_dir())
    with pytest.raises(InputError, match=r"weights of 1 stored ones, such as toy \(condition a"):
        store("b", seeds="1")
    assert not jobs_dir().exists()
    assert (store("b", seeds="1", recompute="true"), ran()) == (1, [10, 20])
    assert stored()["a", 0] == before
    dated = replace(before, provenance=before.provenance | {"finished": "long ago"})
    (key,) = (key for key, record in Store.of_scale("laptop").records.items() if record == before)
    Store.of_scale("laptop").merge({key: dated}, overwrite=True)
    with forced(True):
        assert store("a", seeds="1", force=True) == 1
    assert (stored()["a", 0].provenance["finished"] != "long ago", ran()) == (True, [10, 10, 20])


def test_each_job_is_stored_as_it_ends_though_a_later_one_fails(project, monkeypatch):
    def stop_after_one(jobs, origins, finished):
        def tell(key, record):
            finished(key, record)
            raise JobError("stopped")

        whole(jobs, origins, tell)

    whole = storing.run_jobs
    monkeypatch.setenv("TREEBIAS_WORKERS", "1")
    monkeypatch.setattr(storing, "run_jobs", stop_after_one)
    with pytest.raises(JobError):
        store()
    assert list(stored()) == [("a", 0)]


def test_another_machines_results_are_merged_but_not_those_of_another_scale(project, tmp_path):
    def record(seed, total):
        return Record({"condition": "a", "seed": seed}, {}, {}, {"sums": [{"total": total}]})

    Store.of_scale("laptop").merge({"0": record(0, 1)})
    Store(tmp_path / "far" / "data" / "results" / "laptop").merge(
        {"0": record(0, 9), "1": record(1, 2)}
    )
    assert store_from(tmp_path / "far", "laptop") == 1
    assert stored() == {("a", 0): record(0, 1), ("a", 1): record(1, 2)}
    Store(tmp_path / "run" / "results").merge({"other": record(0, 5)})
    with pytest.raises(InputError, match="would supersede a stored job"):
        store_from(tmp_path / "run", "laptop")
    assert store_from(tmp_path / "run", "laptop", force=True) == 1
    assert store_from(tmp_path / "far", "laptop") == 0  # it brings back no superseded job
    assert stored()["a", 0] == record(0, 5)
    with pytest.raises(InputError, match="holds no results"):
        store_from(tmp_path, "laptop")


def test_a_dry_run_counts_jobs_steps_and_tokens_and_knows_what_is_stored(project):
    store("a", seeds="1")
    shutil.rmtree(jobs_dir())
    said = dry_run(plan_run({"seeds": "2"}, []))
    assert "Jobs: 4, 0 done, 4 to run, with 10 steps of training on 100 tokens." in said
    said = dry_run(plan_run({"seeds": "[1]", "recompute": "false"}, []))
    assert ["toy", "1", "to", "run", "5", "50", "a,", "seed", "1"] in map(
        str.split, said.split("\n")
    )
    assert not jobs_dir().exists()


@pytest.mark.slow
def test_update_fills_the_store_and_refreshes_the_notebooks_figures_and_evidence(toy_clone):
    (toy_clone / "figures").mkdir()
    (toy_clone / "figures" / "mine.png").touch()
    done = treebias("run", "--update", "--only", "1", cwd=toy_clone)
    assert done.returncode == 0, done.stderr
    records = Store(toy_clone / "data" / "results" / "laptop").records
    assert len(records) == 4
    assert "the stored results were read" in (toy_clone / "notebooks/2_second.ipynb").read_text(
        "utf-8"
    )
    assert {path.name for path in (toy_clone / "figures").iterdir()} == {
        "1_dot.svg",
        "2_dot.svg",
        "mine.png",
    }
    evidence = pd.read_csv(toy_clone / "data" / "results" / "evidence.csv")
    assert list(evidence.notebook) == ["1_first", "2_second"]
    assert [records[key].labels["condition"] for key in evidence.jobs[0].split()] == ["b", "b"]
