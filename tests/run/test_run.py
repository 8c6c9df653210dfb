"""`treebias run` and plain papermill at `smoke` scale, really training."""

import re
import subprocess
import sys
from contextlib import suppress
from itertools import combinations

import nbformat
import pandas as pd
import psutil
import pytest

from support import ROOT, TREEBIAS, run, treebias, wait_for
from treebias.corpora.catalogue import CATALOGUE
from treebias.corpora.fetch import is_cached
from treebias.pretraining.grid import ARMS
from treebias.run.notebooks import find_notebooks
from treebias.study.claims import OURS
from treebias.study.store import Store

TOLERANCE = 1e-4  # relative; docs/development.md has the measurements behind it


def largest_difference(fresh):
    """Between a run's perplexity.csv and the stored rows, which must cover it."""
    stored = pd.read_csv(ROOT / "data" / "results" / "smoke" / "perplexity.csv")
    both = fresh.merge(stored[stored.changes.isna()], on=["condition", "seed", "step", "split"])
    assert len(both) == len(fresh) > 0
    return (both.perplexity_x / both.perplexity_y - 1).abs().max()


def assert_same_f1(drift):
    """Rounding can turn a near tie in a model's tree, or between two layers, but seldom does."""
    scores = drift[drift.measure.str.startswith("F1")]
    by_chance = scores.seed.isna()
    assert min(by_chance.sum(), (~by_chance).sum()) > 100
    assert (scores.fresh - scores.stored)[by_chance].abs().max() < 0.001
    assert ((scores.fresh - scores.stored)[~by_chance].abs() < 0.1).mean() > 0.9


def smoke(folder, *options, **settings):
    done = treebias(
        "run", "--scale", "smoke", "--jobs-dir", "jobs", *options, cwd=folder, **settings
    )
    assert done.returncode == 0, done.stderr
    return done


def table(folder, name):
    return pd.read_csv(folder / "runs" / "smoke" / "tables" / f"{name}.csv")


def snapshot(*folders):
    return {p: p.read_bytes() for folder in folders for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a run é {x}")
    tracked = [ROOT / "data", ROOT / "figures", ROOT / "notebooks"]
    before = snapshot(*tracked)
    done = smoke(folder)
    assert done.stdout.strip() == str(folder / "runs" / "smoke" / "index.html")
    assert snapshot(*tracked) == before
    (folder / "log").write_text(done.stderr, encoding="utf-8")
    return folder


def test_the_planned_jobs_are_those_that_the_notebooks_ask_for(first_run):
    first, *others = re.findall(
        r"Jobs: \d+ reused, (\d+) to run", (first_run / "log").read_text("utf-8")
    )
    records = Store(first_run / "runs" / "smoke" / "results").records.values()
    # Only bring_your_own knows its own encoding, which takes two jobs.
    assert [count for count in others if count != "0"] == ["2"]
    assert sum(record.labels.get("condition") != "siblings" for record in records) == int(first)
    said = smoke(first_run, "--dry-run").stdout
    assert f", {first} done, " in said
    # A dry run expects to download BLiMP, which tests may not do.
    left = re.findall(r"^(\w+) .*  to run", said, re.MULTILINE)
    assert left == ([] if is_cached(CATALOGUE["blimp"].package) else ["task"] * len(ARMS))


def test_fresh_numbers_are_the_stored_ones(first_run):
    fresh = table(first_run, "perplexity")
    assert list(fresh) == ["condition", "seed", "step", "split", "perplexity"]
    assert (set(fresh.condition), set(fresh.seed)) == (set(ARMS), {0})
    assert largest_difference(fresh) < TOLERANCE
    drift = table(first_run, "fresh_vs_stored")
    largest = drift["difference %"].abs().groupby(drift.measure).max()
    assert (
        largest[["perplexity", "structure loss", "validation perplexity"]].max() < 100 * TOLERANCE
    )
    assert {"heads", "mirrored, reversed words"} < set(drift.condition)
    finetuned = list((first_run / "jobs").glob("finetune-*"))
    assert len(finetuned) > len(ARMS)
    assert all((job / "output" / "model.safetensors").exists() for job in finetuned)


def test_fresh_trees_score_as_the_stored_ones(first_run):
    assert_same_f1(table(first_run, "fresh_vs_stored"))


def test_fresh_closing_counts_are_the_stored_ones(first_run):
    stored = Store.of_scale("smoke").records
    fresh = Store(first_run / "runs" / "smoke" / "results").records
    counts = [
        [
            row[column]
            for key in fresh
            for row in records[key].tables.get("closing", [])
            for column in row
        ]
        for records in (fresh, stored)
    ]
    assert len(counts[0]) > 50
    assert counts[0] == pytest.approx(counts[1], abs=3)  # rounding can turn a near tie


@pytest.mark.parametrize(("a", "b"), list(combinations(ARMS, 2)))
def test_the_tolerance_notices_two_swapped_arms(first_run, a, b):
    swapped = table(first_run, "perplexity").replace({"condition": {a: b, b: a}})
    assert largest_difference(swapped) > 10 * TOLERANCE


def test_one_fresh_seed_leaves_the_claims_to_the_stored_seeds(first_run):
    claims = table(first_run, "claims").query("verdict != 'not run' and scale != 'workstation'")
    trained = claims[(claims.paper != "Li et al.") | claims.claim.str.match("BERT|GPT-2|LSTM")]
    assert dict(trained.paper.value_counts()) == {"Ju et al.": 13, "Li et al.": 9, OURS: 49}
    assert (set(trained.source), set(trained.seeds)) == ({"stored"}, {2})
    assert set(claims.source.drop(trained.index)) == {"fresh"}


def test_the_report_carries_its_figures_and_all_its_links_work(first_run):
    out = first_run / "runs" / "smoke"
    page = (out / "index.html").read_text(encoding="utf-8")
    links = re.findall(r'href="([^#"]+)"', page)
    assert {f"notebooks/{notebook.name}.html" for notebook in find_notebooks()} <= set(links)
    assert [link for link in links if not (out / link).exists()] == []
    assert page.count('<img src="data:') == len(list((out / "figures").iterdir())) > 5
    assert all(
        part in page
        for part in ("arc beats constituency", "MART leans right", "2 stored seeds", "torch 2.")
    )
    assert {p.stem for p in out.glob("tables/*.csv")} == {p.stem for p in out.glob("tables/*.tex")}


def test_a_second_run_reuses_every_job_and_replaces_only_the_first_ones_files(first_run):
    jobs = snapshot(first_run / "jobs")
    out = first_run / "again"
    smoke(first_run, "--only", "00", "--out", out)
    (out / "tables" / "mine.csv").touch()
    done = smoke(first_run, "--only", "4.1", "--out", out)
    assert "12 reused, 0 to run" in done.stderr
    assert snapshot(first_run / "jobs") == jobs
    assert not list(out.rglob("00*"))
    assert (out / "tables" / "mine.csv").exists()


def test_plain_papermill_runs_from_any_folder_and_judges_fresh_seeds(first_run):
    notebook = ROOT / "notebooks" / "pretraining" / "4.2_natural_vs_synthetic.ipynb"
    parameters = {"scale": "smoke", "seeds": "[0,1]", "recompute": "true", "out_dir": "plain"}
    options = [part for pair in parameters.items() for part in ("-p", *pair)]
    command = [sys.executable, "-m", "papermill", notebook, "out.ipynb", *options]
    done = run(command, cwd=first_run, TREEBIAS_JOBS=first_run / "jobs")
    assert done.returncode == 0, done.stderr
    assert "Fresh results, scale smoke, 2 seeds" in (first_run / "out.ipynb").read_text("utf-8")
    drift = pd.read_csv(first_run / "plain" / "tables" / "pretraining_4.2_fresh_vs_stored.csv")
    assert (len(drift), drift["difference %"].abs().max()) == (8, 0)
    # No stored score may pass for that of a fresh seed.
    table_1 = pd.read_csv(first_run / "plain" / "tables" / "pretraining_4.2_table_1.csv")
    assert set(table_1.GLUE.dropna()) == {"not run"}


def test_fresh_task_scores_are_the_stored_ones(first_run, real_data):
    options = ["-p", "task_data", real_data / "babylm_eval", "-p", "glue", "rte"]
    smoke(first_run, "--only", "4.2", "--out", "tasks", *options)
    drift = pd.read_csv(first_run / "tasks" / "tables" / "fresh_vs_stored.csv")
    drift = drift[drift.measure.str.endswith("corrected")]
    assert {"rte, corrected", "self_paced, corrected"} < set(drift.measure)
    assert ((drift.fresh - drift.stored).abs() < 0.01).mean() > 0.9  # rounding can turn a near tie


@pytest.mark.parametrize(
    ("source", "cause"), [("1 / 0", "ZeroDivisionError"), ("import os; os._exit(1)", "Kernel died")]
)
def test_a_failing_notebook_is_named_with_its_cell(clone, source, cause):
    path = clone / "notebooks" / "00_start_here.ipynb"
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(source))
    nbformat.write(notebook, path)
    done = treebias("run", "--only", "00", cwd=clone)
    assert done.returncode == 1
    assert cause in done.stderr
    assert re.search(
        rf"00_start_here stopped in cell \[\d+\], which starts `{re.escape(source)}`", done.stderr
    )
    assert "Traceback" not in done.stderr
    assert "This run failed" in (clone / "runs" / "laptop" / "index.html").read_text("utf-8")


def test_a_bad_treebank_found_inside_a_notebook_is_bad_input(tmp_path):
    bad = ROOT / "tests" / "cases" / "bad_unclosed.trees"
    done = treebias(
        "run", "--only", "pretraining/3.1", "-p", "constituency_treebank", bad, cwd=tmp_path
    )
    assert done.returncode == 2
    assert f"{bad}:2: unclosed_bracket" in done.stderr


@pytest.mark.slow
def test_the_tolerance_holds_with_other_kernels_and_threads(tmp_path):
    only = [part for name in ("4.1", "4.2", "3.3a", "3.3c") for part in ("--only", name)]
    # With more threads than cores, those that wait must sleep.
    threads = {"TREEBIAS_THREADS": 3, "OMP_NUM_THREADS": 3, "OMP_WAIT_POLICY": "passive"}
    smoke(tmp_path, *only, ATEN_CPU_CAPABILITY="default", **threads)
    records = Store(tmp_path / "runs" / "smoke" / "results").records.values()
    threads = {record.provenance.get("threads") for record in records} - {None}
    assert threads
    assert 1 not in threads
    assert largest_difference(table(tmp_path, "perplexity")) < TOLERANCE
    assert_same_f1(table(tmp_path, "fresh_vs_stored"))


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_numbers_of_an_unbroken_one(tmp_path):
    options = ["--only", "4.2", "-p", "text_steps", "1000", "-p", "dropout", "0.1"]
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    whole.mkdir(), broken.mkdir()
    smoke(whole, *options)

    command = [*TREEBIAS, "run", "--scale", "smoke", "--jobs-dir", "jobs", *options]
    with subprocess.Popen(command, cwd=broken, stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: list(broken.glob("jobs/finetune-*/scratch/checkpoint.pt")))
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()

    def alive(child):
        with suppress(psutil.NoSuchProcess):
            return child.status() != psutil.STATUS_ZOMBIE

    wait_for(lambda: not any(map(alive, children)), seconds=60)
    smoke(broken, *options)
    records = Store(broken / "runs" / "smoke" / "results").records.values()
    assert any(record.provenance.get("resumed") for record in records)
    assert table(broken, "perplexity").equals(table(whole, "perplexity"))
    # Nothing is stored for these settings, so no stored number may stand in.
    assert set(table(broken, "claims").source.dropna()) == {"fresh"}


@pytest.mark.slow
def test_force_trains_each_job_again_once(tmp_path):
    smoke(tmp_path, "--only", "4.1")
    done = smoke(tmp_path, "--only", "4.1", "--only", "4.2", "--force")
    counts = re.findall(r"Jobs: (\d+) reused, (\d+) to run", done.stderr)
    assert counts[0][0] == "0"
    assert {to_run for _, to_run in counts[1:]} == {"0"}


@pytest.mark.slow
def test_a_diverging_job_stops_the_run_with_its_cause(tmp_path):
    done = treebias(
        "run", "--scale", "smoke", "--only", "4.2", "-p", "text_rate", "1e30", cwd=tmp_path
    )
    assert done.returncode == 1
    # Which arm fails first depends on the order of the jobs.
    job = r"finetune \(condition \w+, seed 0, changes text_rate=1e\+30\)"
    assert re.search(f"{job}: training diverged", done.stderr)


@pytest.mark.slow
def test_update_adds_to_the_store_and_refreshes_notebooks_and_figures(clone):
    store, path = clone / "data" / "results" / "smoke", clone / "notebooks" / "00_start_here.ipynb"
    before, committed = Store(store).records, path.read_bytes()
    path.write_bytes(committed.replace(b"[0, 1, 2, 3, 3", b"[9, 9, 9, 9, 9"))
    assert path.read_bytes() != committed
    (clone / "figures" / "pretraining_4.1_figure_4.png").unlink()

    smoke(clone, "--only", "4.2", "-p", "seeds", "[7]", "--update")
    after = Store(store).records
    assert len([key for key in after.keys() - before if not key.startswith("task")]) == 7
    assert all(after[key].tables == record.tables for key, record in before.items())
    assert path.read_bytes() == committed
    assert (clone / "figures" / "pretraining_4.1_figure_4.png").exists()
