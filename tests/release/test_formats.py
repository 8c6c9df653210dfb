"""Each format opens whole, as the release wrote it. `write_fixtures.py` made the files."""

import json

import pytest

from release import cases
from support import treebias
from treebias.api import parse_text, read_treebank
from treebias.data.models.saving import load_lstm
from treebias.data.parsing.corpus import is_wikipedia_parsed, parsed_wikipedia
from treebias.data.shards import Shards
from treebias.engine.jobs.scheduler import run_jobs
from treebias.engine.jobs.workspace import Workspace
from treebias.engine.study.store import Store
from treebias.presets.scales import get_scale
from treebias.pretraining.grid import Grid

LOSSES = [2.46002, 2.454744, 2.44983, 2.446687, 2.445725, 2.446334]
CLOSING = {"distance": 2, "tokens": 1788, "correct": 162, "copied": 153}


@pytest.fixture(scope="module")
def job():
    return cases.toy_job(Grid, get_scale)


def losses(record):
    return [row["loss"] for row in record.tables["structure"]]


def test_a_store(written, job):
    records = Store(written / "store").records
    assert len(records) == 3
    current, older = records[job.key], records["pretrain-0000000000000000"]
    assert losses(current) == losses(older) == LOSSES
    assert current.tables["closing"][1] == CLOSING
    assert (current.identity, current.labels["condition"]) == (job.identity, "nested")
    assert current.provenance["versions"]["treebias"] == "0.1.0"
    assert older.labels["changes"] == f"superseded, {current.labels['changes']}"
    guarded = records["task-0000000000000000"]
    assert guarded.labels == {"condition": "+mine", "seed": 1, "changes": ""}
    row = {"note": '=1+1, "naïve"', "score": -0.5, "items": 3, "chance": ""}
    assert guarded.tables == {"tasks": [row]}


def test_a_finished_job(written, job):
    record = Workspace(written / "finished", job).record()
    assert (losses(record), record.identity) == (LOSSES, job.identity)


def test_a_half_trained_job_ends_as_an_uninterrupted_one(written, job, monkeypatch):
    from safetensors.numpy import load_file

    monkeypatch.setenv("TREEBIAS_JOBS", str(written / "half_trained"))
    monkeypatch.setenv("TREEBIAS_DEVICE", "cpu")
    record = run_jobs([job])[job.key]
    assert record.provenance["resumed"]
    assert losses(record) == pytest.approx(LOSSES, abs=1e-5)
    resumed, whole = (
        load_file(written / name / job.key / "output" / "model.safetensors")
        for name in ("half_trained", "finished")
    )
    assert resumed.keys() == whole.keys()
    # The keys' bias has no gradient but rounding noise, which AdamW scales up.
    for name in (name for name in whole if not name.endswith("c_attn.bias")):
        assert resumed[name] == pytest.approx(whole[name], abs=1e-4)


def test_a_shard_of_shapes(written):
    (file,) = (written / "shapes").iterdir()
    shapes = Shards([file], [12]).shard(0)
    assert [list(shape) for shape in shapes] == [[0, 1, 1, 0], [0, 0], [0, 1, 0, 2, 1, 2]]
    assert shapes.digest == file.stem


def test_a_folder_of_parses_needs_neither_its_text_nor_the_models(written, monkeypatch):
    monkeypatch.setenv("TREEBIAS_CACHE", str(written))
    assert is_wikipedia_parsed(cases.PARSED_WORDS, None)
    folder = parsed_wikipedia(cases.PARSED_WORDS, None)
    trees, arcs = (list(read_treebank(folder, kind)) for kind in ("constituency", "dependency"))
    words = [tuple(sentence.replace(".", " .").split()) for sentence in cases.SENTENCES[:40]]
    assert [tree.words for tree in trees] == [tree.words for tree in arcs] == words
    assert ("NP", 3, 6) in trees[0].phrases
    assert arcs[0].heads == (3, 3, 6, 6, 6, 0, 6)


def test_a_folder_of_parses_is_known_to_hold_other_text(written, tmp_path):
    cases.write_data(tmp_path)
    (folder,) = (written / "parsed").iterdir()
    with pytest.raises(ValueError, match="holds the trees of other text"):
        parse_text(tmp_path / "book.txt", folder, tmp_path / "stanza")


def test_an_lstm(written):
    import torch

    from treebias.data.models.tokenizers import load_tokenizer

    expected = json.loads((written / "lstm_output.json").read_bytes())
    ids = load_tokenizer(written / "lstm").encode(cases.SENTENCES[0]).ids
    logits = load_lstm(written / "lstm").eval()(torch.tensor([ids])).logits
    assert ids == expected["ids"]
    assert logits[0, -1, :5].tolist() == pytest.approx(expected["last logits"], abs=1e-6)


def test_a_bundle(written, job, tmp_path):
    done = treebias("data", "--from", written / "bundle", TREEBIAS_CACHE=tmp_path / "cache")
    assert done.returncode == 0, done.stderr
    corpus = tmp_path / "cache" / "corpora" / "fables" / "owls.txt"
    assert corpus.read_bytes() == b"The owls hunt the old mice.\n"
    assert losses(Workspace(tmp_path / "jobs", job).record()) == LOSSES
