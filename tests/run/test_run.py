"""`treebias run` and plain papermill at `smoke` scale, really training."""

import re
import shutil
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil
import pytest
from markupsafe import escape

from support import ROOT, TREEBIAS, run, treebias, wait_for, write_notebook
from treebias.api import compare_pretraining
from treebias.engine.jobs.paths import cache_dir
from treebias.engine.study.claims import OURS, screened
from treebias.engine.study.outcome import UNJUDGED
from treebias.engine.study.store import Store
from treebias.pretraining.arms import ARMS
from treebias.run.notebooks import find_notebooks

pytestmark = pytest.mark.slow


def smoke(folder, *options, **settings):
    done = treebias(
        "run", "--scale", "smoke", "--jobs-dir", "jobs", *options, cwd=folder, **settings
    )
    assert done.returncode == 0, done.stderr
    return done


def table(folder, name):
    return pd.read_csv(folder / "runs" / "smoke" / "tables" / f"{name}.csv")


def copy_jobs(source, target, but):
    """Let the run in `target` start with the jobs of the run in `source`, but for some."""
    shutil.copytree(source / "jobs", target / "jobs", ignore=shutil.ignore_patterns(but))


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


def test_the_notebooks_ask_for_no_job_but_those_that_were_started_together(first_run):
    first, *others = re.findall(
        r"Jobs: \d+ done, (\d+) to run", (first_run / "log").read_text("utf-8")
    )
    records = Store(first_run / "runs" / "smoke" / "results").records.values()
    assert others == ["3"]  # bring_your_own shows the public function, which trains when called
    assert sum(record.labels.get("condition") != "siblings" for record in records) == int(first)
    planned = smoke(first_run, "--dry-run").stdout
    missing_tasks = re.findall(r"(?:data:|;) (?:blimp|zorro)\b", planned)
    left = len(missing_tasks) * len([*ARMS, "hu-dyck", "copying", "trigram"])
    assert f"Jobs: {int(first) + left}, {first} done, {left} to run" in planned


def test_it_reproduces_every_kind_of_stored_number(first_run):
    fresh = table(first_run, "perplexity")
    assert list(fresh) == ["condition", "seed", "step", "split", "perplexity"]
    assert (set(fresh.condition), set(fresh.seed)) == (set(ARMS), {0})
    drift = table(first_run, "fresh_vs_stored")
    assert set(drift.status) == {"agrees"}
    assert set(drift.job.dropna()) == set(Store(first_run / "runs" / "smoke" / "results").records)
    counts = drift.measure.value_counts()
    measures = ["perplexity", "structure loss", "closing correct", "extraction gap", "chance gap"]
    assert counts[measures].min() > 50
    assert {"copying", "mirrored"} < set(drift.condition)
    said = (first_run / "log").read_text("utf-8").splitlines()[-1]
    verdicts = counts["verdict"]
    assert said.startswith(f"Reproduced: all {len(drift) - verdicts:,} fresh numbers lie within")
    assert verdicts > 50
    assert f"{verdicts} verdicts and their intervals" in said
    not_checked = table(first_run, "not_checked")
    assert {"ewok", "rte"} & set(not_checked["name"])
    # Any other would be left over from a claim that has been renamed or removed.
    assert list(not_checked["name"][not_checked.what == UNJUDGED]) == ["crossed 0.3 beats arc"]
    assert str(escape(said)) in (first_run / "runs" / "smoke" / "index.html").read_text("utf-8")
    finetuned = list((first_run / "jobs").glob("finetune-*"))
    assert len(finetuned) > len(ARMS)
    assert all((job / "output" / "model.safetensors").exists() for job in finetuned)


def test_no_file_of_the_run_shows_a_folder_of_this_machine(first_run):
    files = snapshot(first_run / "runs" / "smoke")
    for folder in (first_run.parent, ROOT, cache_dir()):
        assert [path for path, data in files.items() if str(folder).encode() in data] == []


def test_one_fresh_seed_leaves_the_claims_to_the_stored_seeds(first_run):
    claims = table(first_run, "claims").query("verdict != 'not run'")
    trained = claims[(claims.paper != "Li et al.") | claims.claim.str.match("BERT|GPT-2|LSTM")]
    assert dict(trained.paper.value_counts()) == {"Ju et al.": 26, "Li et al.": 9, OURS: 48}
    assert (set(trained.source), set(trained.seeds)) == ({"stored"}, {2})
    assert set(claims.source.drop(trained.index)) == {"fresh"}
    assert list(claims)[-2:] == ["gate", "interval"]
    assert "open" not in set(trained.gate)  # after 30 steps
    assert list(table(first_run, "yardsticks")) == ["model", "tokens", "perplexity"]


def test_the_report_carries_its_figures_and_all_its_links_work(first_run):
    out = first_run / "runs" / "smoke"
    page = (out / "index.html").read_text(encoding="utf-8")
    links = re.findall(r'href="([^#"]+)"', page)
    assert {f"notebooks/{notebook.name}.html" for notebook in find_notebooks()} <= set(links)
    assert [link for link in links if not (out / link).exists()] == []
    drawn = {path.stem for path in out.glob("figures/*")}
    assert page.count('<img src="data:') == len(drawn) > 5
    assert drawn == {path.stem for path in out.glob("figures/*.pdf")}
    assert all(
        part in page
        for part in ("arc beats constituency", "MART leans right", "2 stored seeds", "torch 2.")
    )
    assert {p.stem for p in out.glob("tables/*.csv")} == {p.stem for p in out.glob("tables/*.tex")}


def test_plain_papermill_runs_from_any_folder_and_judges_fresh_seeds(first_run):
    notebook = ROOT / "notebooks" / "pretraining" / "4.2_natural_vs_synthetic.ipynb"
    parameters = {"scale": "smoke", "seeds": "[0,1]", "recompute": "true", "out_dir": "plain"}
    options = [part for pair in parameters.items() for part in ("-p", *pair)]
    command = [sys.executable, "-m", "papermill", notebook, "out.ipynb", *options]
    done = run(command, cwd=first_run, TREEBIAS_JOBS=first_run / "jobs")
    assert done.returncode == 0, done.stderr
    executed = (first_run / "out.ipynb").read_text("utf-8")
    assert "Fresh results, scale smoke, 2 seeds" in executed
    assert "Reproduced: all" in executed
    # No stored score may pass for that of a fresh seed.
    assert re.search(r"percentages of right answers\. Stored( and fresh)? results", executed)


def test_fresh_task_scores_are_the_stored_ones(first_run, real_data):
    options = ["-p", "task_data", real_data / "babylm_eval", "-p", "glue", "rte"]
    smoke(first_run, "--only", "4.2", "--out", "tasks", *options)
    drift = pd.read_csv(first_run / "tasks" / "tables" / "fresh_vs_stored.csv")
    scores = drift[drift.measure == "tasks score"]
    assert {"rte, rte, corrected", "reading, self_paced, corrected"} < set(scores.row)
    assert set(scores.status) == {"agrees"}


def test_the_tolerance_holds_with_other_kernels_and_threads(tmp_path):
    only = [part for name in ("4.2", "3.3c") for part in ("--only", name)]
    # With more threads than cores, those that wait must sleep.
    threads = {"TREEBIAS_THREADS": 3, "OMP_NUM_THREADS": 3, "OMP_WAIT_POLICY": "passive"}
    smoke(tmp_path, *only, ATEN_CPU_CAPABILITY="default", **threads)
    records = Store(tmp_path / "runs" / "smoke" / "results").records.values()
    threads = {record.provenance.get("threads") for record in records} - {None}
    assert threads
    assert 1 not in threads
    assert set(table(tmp_path, "fresh_vs_stored").status) == {"agrees"}


ONE_CLAIM = """
from treebias.notebook import Lesson
from treebias.notebook.pretraining import Grid, replicate

lesson = Lesson("short", scale=scale, overrides=overrides, recompute=recompute, out_dir=out_dir)
study = lesson.study(replicate(Grid(lesson.scale, ["random", "nested"]), "4.2"))
"""


@pytest.fixture
def short(clone):
    """Give the options that run 4.2's first claim alone."""
    parameters = 'scale = "smoke"\noverrides = {}\nrecompute = False\nout_dir = None'
    shown = 'lesson.share("perplexity", study.table("perplexity")), lesson.claims(study, "")'
    write_notebook(clone, "short", parameters, ONE_CLAIM, shown, "lesson.check()")
    return ["--only", "short"]


def test_a_killed_run_resumes_to_the_numbers_of_an_unbroken_one(tmp_path, first_run, short):
    options = [*short, "-p", "text_steps", "1000", "-p", "dropout", "0.1"]
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    copy_jobs(first_run, whole, but="finetune-*")
    smoke(whole, *options)
    records = Store(whole / "runs" / "smoke" / "results").records
    copy_jobs(whole, broken, but=next(key for key in records if key.startswith("finetune-")))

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


def test_a_diverging_job_stops_the_run_with_its_cause(tmp_path, first_run, short):
    copy_jobs(first_run, tmp_path, but="finetune-*")
    options = [*short, "--jobs-dir", "jobs", "-p", "text_rate", "1e30"]
    done = treebias("run", "--scale", "smoke", *options, cwd=tmp_path)
    assert done.returncode == 1
    # Which arm fails first depends on the order of the jobs.
    job = r"finetune \(condition \w+, seed 0, changes text_rate=1e\+30\)"
    assert re.search(f"{job}: training diverged", done.stderr)
    assert done.stderr.endswith("Not reproduced: the run failed.\n")


def test_the_report_opens_on_each_arm_against_no_pretraining(tmp_path):
    options = ["--scale", "short-context", "--only", "5", "-p", "recompute", "false"]
    done = treebias("run", *options, "--out", "out", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    opening = (tmp_path / "out" / "index.html").read_text("utf-8").split("</section>")[0]
    larger = compare_pretraining(scale="short-context")
    baseline = np.array(larger.test_perplexity("none"))
    corrected = screened([np.log(larger.test_perplexity(arm) / baseline) for arm in ARMS[1:]])
    shown = re.findall(r'"label">(\w+).*\n<span>(\S+)% \((\S+) to (\S+)\)', opening)
    intervals = np.array([interval for _, *interval in shown], dtype=float)
    assert intervals.tolist() == (100 * np.expm1(corrected)).round(1).tolist()
    assert [arm for arm, *_ in shown] == list(ARMS[1:])
