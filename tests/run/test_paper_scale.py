"""The `paper` scale: its plan with no data, and every stage at the size that fits a test."""

import json
import math
import os
import re

import pandas as pd
import pyarrow
import pytest
from pyarrow import parquet

from support import ROOT, WORDS, listed, tiny_model, treebias, zipped
from tiny_stanza import tiny_models
from treebias.branching.grid import MODELS, ModelGrid
from treebias.cost.outline import Outline
from treebias.data.corpora import text as texts
from treebias.data.corpora import wikipedia
from treebias.data.corpora.text import expected_words, load_text
from treebias.data.corpora.treebanks import read_treebank
from treebias.engine.jobs.job import JobError
from treebias.engine.jobs.paths import cache_dir
from treebias.engine.jobs.scheduler import run_jobs
from treebias.engine.study.store import Store
from treebias.presets.scales import get_scale
from treebias.pretraining import grid as grids
from treebias.pretraining import structure as structures
from treebias.pretraining.grid import Grid
from treebias.run import runner
from treebias.run.plan import plan_run


def save_wikipedia(cache, articles):
    (folder := cache / "corpora" / "wikipedia").mkdir(parents=True)
    parquet.write_table(pyarrow.table({"text": articles}), folder / "train-00000-of-00041.parquet")


def test_a_dry_run_lists_everything_and_touches_nothing(tmp_path):
    settings = dict.fromkeys(("TREEBIAS_CACHE", "HF_HOME"), tmp_path / "cache")
    settings |= {"STANZA_RESOURCES_DIR": tmp_path / "stanza", "HF_HUB_CACHE": tmp_path / "hub"}
    options = ["--scale", "paper", "-p", "precision", "fp32", "--dry-run"]
    done = treebias("run", *options, cwd=tmp_path, **settings)
    assert done.returncode == 0, done.stderr
    assert list(tmp_path.iterdir()) == []
    wanted = [
        r"pretrain +1 +to run +5,000 +1,310,720,000 +arc, seed 0, precision=fp32",
        r"finetune +1 +to run +\S+ +[23][\d,]{10} +arc, seed 0, precision=fp32, 2 epochs",
        r"language-model +1 +to run +200,000 .* bert, reversed",
        r"Missing data: Stanza's trees of 400,000,000 words.*babylm-100m.*ptb-sample",
        r"fetches what TREEBIAS_DATA_SOURCE=local allows",
        r"\nparse .* \d+ hours .* arithmetic",
        r"\nfinetune +13 +124,000,000 +\S+e\+18 .* arithmetic",
        r"\ntask +42 +124,000,000",  # seven tasks of (Super)GLUE for each arm
        r"\d+ hours on one GPU\nMemory: .* GB .*\nDisk: +\d+ GB",
    ]
    assert [pattern for pattern in wanted if not re.search(pattern, done.stdout)] == []
    assert "boolq" not in done.stderr  # the run would fetch it


@pytest.mark.parametrize("name", ["gutenberg", "brown"])
def test_the_catalogue_knows_the_size_of_a_text(name):
    assert expected_words(name) == load_text([name]).words("train")


def test_naming_steps_or_epochs_sets_the_other_aside():
    assert get_scale("paper", {"text_steps": 9}).text_epochs == 0
    assert get_scale("laptop", {"text_epochs": 2}).text_steps == 0


def test_a_dry_run_of_stored_results_fetches_and_parses_nothing(tmp_path, monkeypatch):
    """Without `recompute`, the seeds depend on the store, and so on the keys of missing data."""
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path / "cache"))
    monkeypatch.delattr(structures, "load_structure")
    monkeypatch.delattr(grids, "load_text")
    given = {"scale": "smoke", "recompute": "false", "dependency_treebank": "wikipedia"}
    outline = Outline(plan_run(given | {"text": "babylm-10m", "arms": "arc"}, ["4.1"]).studies())
    assert {"text", "pretrain", "finetune", "task"} <= {job.kind for job in outline.jobs}
    assert "babylm-10m" in outline.missing
    assert any("Stanza's trees" in name for name in outline.missing)
    assert outline.ready_jobs() == []


def test_a_failed_parse_holds_up_only_the_arms_that_need_it(monkeypatch):
    def fail(*_):
        raise JobError("parse (piece 7): on purpose")

    ran = []
    monkeypatch.setattr(structures, "parsed_wikipedia", fail)
    monkeypatch.setattr(runner, "run_jobs", lambda jobs, **_: ran.extend(jobs))
    with pytest.raises(JobError, match="on purpose"):
        runner.do_jobs(plan_run({"scale": "smoke", "dependency_treebank": "wikipedia"}, ["4.1"]))
    assert {job.labels.get("condition", "none") for job in ran} == {
        "none",
        "random",
        "nested",
        "constituency",
    }


def test_li_et_al_read_the_first_lines_of_wikipedia(tmp_path, monkeypatch):
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path))
    monkeypatch.setattr(texts, "WIKIPEDIA_LINES", 200)
    save_wikipedia(tmp_path, [f"{i}\n\n {i}b\n" for i in range(150)])
    splits = listed(wikipedia.NAME)
    assert (len(splits["train"]), splits["validation"]) == (200, ["100", "100b"])


def miniature_cache(cache, babylm):
    """Fill a cache with news sentences in the place of Wikipedia and of that release of BabyLM."""
    lines = [" ".join(tree.surface) for tree in read_treebank("ptb-sample")][:600]
    save_wikipedia(cache, ["\n".join(lines[i : i + 5]) for i in range(0, 600, 5)])
    release = {"train_100M": lines[:60], "dev": lines[60:70], "test": lines[70:80]}
    (cache / "corpora" / babylm).mkdir()
    for name, part in release.items():
        content = zipped({f"{name}/news.txt": "\n".join(part)})
        (cache / "corpora" / babylm / f"{name}.zip").write_bytes(content)
    (tasks := cache / "corpora" / "babylm-eval" / "supplement_filtered").mkdir(parents=True)
    pair = {"sentence_good": WORDS, "sentence_bad": WORDS[::-1]}
    (tasks / "a.jsonl").write_text(json.dumps(pair), encoding="utf-8")
    for name in ("universal_treebanks_v20", "treebank", "dependency_treebank"):  # for notebook 3.1
        (cache / "corpora" / name).symlink_to(cache_dir() / "corpora" / name)
    return cache


def afternoon_recipe():
    """Give the manual's section, its command without any `-p`, and the values of those."""
    page = (ROOT / "docs" / "scale.md").read_text("utf-8")
    section = page.split("## One GPU and one afternoon")[1].split("\n## ")[0]
    command = re.search(r"treebias (run .*?)```", section, re.DOTALL)[1].replace("\\\n", "")
    parameter = re.compile(r"-p (\S+) (\S+)")
    return section, parameter.sub("", command).split(), dict(parameter.findall(command))


def as_options(parameters):
    return [part for pair in parameters.items() for part in ("-p", *pair)]


def test_the_manual_gives_the_computed_cost_of_its_recipe(tmp_path, command):
    section, options, parameters = afternoon_recipe()
    # One GPU runs one job at a time, and each running job has a checkpoint on disk.
    options += [*as_options(parameters), "--dry-run", "--workers", "1"]
    said = command(*options, TREEBIAS_CACHE=str(tmp_path / "cache")).stdout
    figures = [
        r"\nfinetune +\d+ +([\d,]+) ",
        r"(\S+ hours) on one GPU",
        r"\nparse +(\S+ \w+)",
        r"Memory: +(\S+ GB)",
        r"Disk: +(\S+ GB)",
    ]
    row = " | ".join(re.search(figure, said)[1] for figure in figures)
    assert f"| {row} |" in section
    assert float(re.search(r"(\S+) hours on one GPU", said)[1]) < 5


@pytest.mark.slow
def test_the_manuals_recipe_runs_in_miniature(tmp_path):
    _, options, parameters = afternoon_recipe()
    parameters |= {"layers": 1, "width": 24, "context": 32, "wikipedia_words": 6000}
    parameters |= {"structure_steps": 4, "structure_batch": 4, "evaluations": 2, "seeds": 2}
    parameters |= {"stanza_models": tiny_models(), "text_vocabulary": 400, "precision": "fp32"}
    cache = miniature_cache(tmp_path / "cache", parameters["text"])
    done = treebias(*options, *as_options(parameters), cwd=tmp_path, TREEBIAS_CACHE=cache)
    assert done.returncode == 0, done.stderr
    tables = tmp_path / "runs" / "afternoon" / "tables"
    for name in ("perplexity", "tasks"):
        rows = pd.read_csv(tables / f"{name}.csv")
        assert len(rows.groupby(["condition", "seed"])) == 6 * 2


@pytest.mark.slow
def test_the_paper_scale_runs_from_wikipedia_and_babylm_to_table_1(tmp_path):
    models, cache = tiny_models(), miniature_cache(tmp_path / "cache", "babylm-100m")
    small = {"layers": 1, "width": 16, "heads": 2, "context": 32, "wikipedia_words": 6000}
    small |= {"structure_steps": 4, "structure_batch": 4, "text_batch": 32, "evaluations": 2}
    small |= {"stanza_models": models, "text_tokenizer": tiny_model(tmp_path / "tokenizer")}
    small |= {"own_sentence": "The old ferry left the harbor."}
    options = as_options(small)
    options += ["--only", "pretraining/3.1", "--only", "4.1", "--processes", 2, "--micro-batch", 8]
    done = treebias(
        "run",
        "--scale",
        "paper",
        *options,
        cwd=tmp_path,
        TREEBIAS_CACHE=cache,
        TREEBIAS_DEVICE="cpu",
    )
    assert done.returncode == 0, done.stderr

    out = tmp_path / "runs" / "paper"
    assert (out / "figures" / "pretraining_3.1_own_arcs.svg").exists()
    records = Store(out / "results").records
    (text,) = (record for record in records.values() if "text" in record.tables)
    steps = text.tables["text"][0]["tokens"] // 32 / 32  # in one epoch
    assert pd.read_csv(out / "tables" / "perplexity.csv").step.max() == math.ceil(5 * steps)
    scored = [
        records[r.identity["parents"]["model"]] for r in records.values() if "tasks" in r.tables
    ]
    assert [model.tables["perplexity"][-1]["step"] for model in scored] == [
        math.ceil(2 * steps)
    ] * 6


@pytest.mark.slow
@pytest.mark.skipif(
    not os.environ.get("TREEBIAS_TEST_MODELS"), reason="TREEBIAS_TEST_MODELS is not set"
)
def test_the_full_size_models_take_real_steps(tmp_path):
    """In fp32, since a CPU without bf16 would take minutes for each step."""
    (tmp_path / "train.txt").write_text("\n".join(listed("brown")["test"]), encoding="utf-8")
    for name in ("dev", "test"):
        (tmp_path / f"{name}.txt").write_text(f"{WORDS}\n" * 5, encoding="utf-8")
    (tmp_path / "trees").mkdir()
    for name in ("train", "dev", "test"):
        (tmp_path / "trees" / f"{name}.mrg").write_text(
            f"(S (X {name}) (Y owls) (Z hunt))\n" * 9, encoding="utf-8"
        )
    text = [tmp_path / f"{name}.txt" for name in ("train", "dev", "test")]
    small = dict.fromkeys(
        ("structure_batch", "text_batch", "lm_batch", "evaluations", "lm_evaluations"), 1
    )
    small |= {f"{name}_steps": 2 for name in ("structure", "text", *MODELS)}
    small |= {"text": text, "lm_text": text, "constituency_treebank": tmp_path / "trees"}
    scale = get_scale("paper", small | {"lstm_batch": 2, "lstm_rate": 1, "precision": "fp32"})
    models = ModelGrid(scale, tmp_path / "trees")
    jobs = [models.training_job(name, "reversed", 0) for name in ("bert", "lstm")]
    finetuning = Grid(scale).finetuning_job("constituency", 0)
    records = run_jobs([*jobs, finetuning])

    for job, table in [(jobs[0], "curves"), (jobs[1], "curves"), (finetuning, "perplexity")]:
        first, last = (row["perplexity"] for row in records[job.key].tables[table][:2])
        assert first != last < math.inf
    (weights,) = (tmp_path / "jobs").glob("finetune-*/output/model.safetensors")
    assert weights.stat().st_size / 4 == pytest.approx(124.0e6, rel=0.01)
