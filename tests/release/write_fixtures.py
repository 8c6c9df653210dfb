"""Write `fixtures/` and `keys.json` with the code of the release, commit 0159692.

    python tests/release/write_fixtures.py CHECKOUT STANZA_MODELS

`python tests/tiny_stanza.py` prints a folder of models that will do. What this wrote stands for
the files that users hold, so do not write it again to make a test pass.
"""

# ruff: noqa: I001 (ruff takes the modules that have since moved for third parties)
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import cases

HERE = Path(__file__).resolve().parent
FIXTURES = HERE / "fixtures"


def write_jobs():
    """The same job twice: stopped after five of its eight steps, and finished."""
    from treebias.experiments.pretraining import Grid
    from treebias.experiments.scales import get_scale
    from treebias.jobs.workspace import Workspace
    from treebias.training.checkpoint import Checkpoint

    def stop(_, share):
        if share > 0.5:
            raise KeyboardInterrupt

    job = cases.toy_job(Grid, get_scale)
    with (
        patch.object(Checkpoint, "due", True),
        patch.object(Workspace, "report", stop),
        suppress(KeyboardInterrupt),
    ):
        Workspace(FIXTURES / "half_trained", job).run()
    record = Workspace(Path(os.environ["TREEBIAS_JOBS"]), job).run()
    shutil.copytree(Path(os.environ["TREEBIAS_JOBS"], job.key), FIXTURES / "finished" / job.key)
    return job, record


def write_store(job, record):
    """A real record, an older one that it supersedes, and one whose text needs guarding."""
    from treebias.experiments.store import Store

    rows = [{"note": '=1+1, "naïve"', "score": -0.5, "items": 3, "chance": ""}]
    labels = {"condition": "+mine", "seed": 1, "changes": ""}
    other = replace(record, labels=labels, identity={"kind": "task"}, tables={"tasks": rows})
    store = Store(FIXTURES / "store")
    store.merge({"pretrain-0000000000000000": record, "task-0000000000000000": other})
    store.merge({job.key: record})


def write_bundle(job, work):
    """With one invented corpus for the catalogue, and the toy job for the lessons' models."""
    from treebias.classroom import bundle
    from treebias.corpora.catalogue import Corpus, Package
    from treebias.corpora.sources import content_checksum
    from treebias.experiments.scales import get_scale

    (corpus := work / "cache" / "corpora" / "fables").mkdir()
    (corpus / "owls.txt").write_bytes(text := b"The owls hunt the old mice.\n")
    package = Package("fables", 0, "", ("*.txt",), content_checksum({"owls.txt": text}))
    catalogue = {"fables": Corpus("fables", "text", "", "MIT", "invented", package, None)}
    with patch.multiple(bundle, CATALOGUE=catalogue, _model_jobs=lambda _: ([job], [])):
        bundle.make_bundle(FIXTURES / "bundle", get_scale("smoke"))


def write_shard():
    from treebias.encoding.shapes import Shapes
    from treebias.encoding.shards import Shards

    Shards.write([Shapes.of([[0, 1, 1, 0], [0, 0], [0, 1, 0, 2, 1, 2]])], FIXTURES / "shapes")


def write_lstm():
    import torch

    from treebias.training.lstm import Lstm
    from treebias.training.settings import LstmArchitecture
    from treebias.training.tokenizer import train_tokenizer

    tokenizer = train_tokenizer(cases.SENTENCES, 270)
    model = Lstm(LstmArchitecture(2, 4, 6, 8, 3, 0.25), tokenizer.get_vocab_size(), 1).eval()
    (FIXTURES / "lstm").mkdir()
    model.save(tokenizer, FIXTURES / "lstm")
    ids = tokenizer.encode(cases.SENTENCES[0]).ids
    logits = model(torch.tensor([ids])).logits[0, -1, :5].tolist()
    save(FIXTURES / "lstm_output.json", {"ids": ids, "last logits": logits})


def write_parses(work):
    """Of an invented Wikipedia, since the folder would record the path of any other source."""
    import pyarrow
    from pyarrow.parquet import write_table

    from treebias.corpora import wikipedia
    from treebias.experiments.parsing import parse_text

    wikipedia.folder().mkdir(parents=True)
    articles = pyarrow.table({"text": cases.SENTENCES})
    write_table(articles, wikipedia.folder() / "train-00000-of-00041.parquet")
    out = work / "cache" / "parsed" / f"wikipedia-{cases.PARSED_WORDS}"
    parse_text(["wikipedia"], out, words=cases.PARSED_WORDS, shard_words=cases.PARSED_WORDS // 2)
    shutil.copytree(out, FIXTURES / "parsed" / out.name)


def write_run(work):
    """The pages and notebooks are cut short."""
    command = [sys.executable, "-m", "treebias", "run", "--only", "00", "--out", "run"]
    subprocess.run(command, cwd=work, check=True)
    shutil.copytree(work / "run", FIXTURES / "run")
    for path in (FIXTURES / "run").rglob("*"):
        if path.suffix in (".html", ".ipynb"):
            path.write_bytes(path.read_bytes()[:15])


def write_keys(work):
    from treebias.experiments import parsing, task_grid
    from treebias.experiments.language_models import ModelGrid
    from treebias.experiments.pretraining import Grid
    from treebias.experiments.scales import get_scale

    groups = {
        "pretraining": cases.pretraining_jobs(work, Grid, get_scale),
        "branching": cases.branching_jobs(work, ModelGrid, get_scale),
        "tasks": cases.task_jobs(work, Grid, get_scale, task_grid),
        "parsing": cases.parse_jobs(work, parsing),
    }
    save(HERE / "keys.json", {name: cases.keys(jobs) for name, jobs in groups.items()})


def save(path, content):
    path.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8", newline="\n")


def main(checkout, models, work):
    sys.path.insert(0, str(checkout / "lib"))
    settings = {"PYTHONPATH": checkout / "lib", "STANZA_RESOURCES_DIR": models}
    settings |= {"TREEBIAS_CACHE": work / "cache", "TREEBIAS_JOBS": work / "jobs"}
    settings |= {"TREEBIAS_DEVICE": "cpu", "TREEBIAS_DATA_SOURCE": "local"}
    os.environ.update({name: str(value) for name, value in settings.items()})
    shutil.rmtree(FIXTURES, ignore_errors=True)
    cases.write_data(work)
    job, record = write_jobs()
    write_store(job, record)
    write_bundle(job, work)
    write_shard()
    write_lstm()
    write_parses(work)
    write_keys(work)
    write_run(work)
    for lock in FIXTURES.rglob(".lock"):
        lock.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), Path(folder))
