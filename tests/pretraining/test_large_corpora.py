"""Corpora that are never held whole: BabyLM's layouts, tokens on disk, and shards of shapes."""

import re
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from support import conllu, listed, zipped
from treebias.branching import work as language_model_jobs
from treebias.core.errors import FormatError, InputError
from treebias.core.shapes import Shapes
from treebias.data import shards
from treebias.data.corpora.text import load_text
from treebias.data.corpora.words import Sentences
from treebias.data.shards import Shards
from treebias.data.token_files import load_tokens, save_tokens
from treebias.engine.jobs.files import digest
from treebias.engine.jobs.job import Job
from treebias.engine.jobs.workspace import Workspace
from treebias.presets.scales import get_scale
from treebias.pretraining import structure as structures
from treebias.pretraining.encodings import ENCODINGS
from treebias.pretraining.structure import Structure, deferred_structure, load_structure

RELEASE = {
    "train_100M/childes.train": "a\nb",
    "train_100M/gutenberg.train": "c",
    "train_10M/childes.train": "a",
    "dev/childes.dev": "d",
    "test/childes.test": "e",
}
WHOLE = {"train": ["a", "b", "c"], "validation": ["d"], "test": ["e"]}


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def zips(extra=()):
    tops = {name.partition("/")[0] for name in RELEASE}
    return {
        f"{top}.zip": zipped(
            {n: t for n, t in RELEASE.items() if n.startswith(f"{top}/")} | dict(extra)
        )
        for top in tops
    }


@pytest.mark.parametrize(
    "files",
    [
        RELEASE,
        zips(),
        zips({"__MACOSX/dev/._childes.dev": "\0", "dev/.DS_Store": "\0"}),
        RELEASE | zips(),
        {"text_data.ZIP": zipped(RELEASE)},
        {
            f"{name}.txt": "\ufeff" + text.replace("\n", "\r\n\r\n")
            for name, text in RELEASE.items()
        },
    ],
)
def test_every_layout_of_babylm_gives_the_same_text(tmp_path, files):
    assert listed(save(tmp_path, files)) == WHOLE


def test_sources_named_for_their_splits_are_one_corpus(tmp_path):
    save(tmp_path, zips() | {"more.txt": "x\ny\nz"})
    names = ["train_10M.zip", "dev.zip", "test.zip", "more.txt"]
    splits = listed(*(tmp_path / name for name in names))
    assert splits == {"train": ["a", "x"], "validation": ["d", "y"], "test": ["e", "z"]}


def test_training_files_alone_each_give_up_their_end(tmp_path):
    files = {f"{n}.train.txt": "\n".join(f"{n}{i}" for i in range(20)) for n in "ab"}
    splits = listed(save(tmp_path, files | {"README.md": "about", "c.train.txt": "c0"}))
    assert (splits["validation"], splits["test"]) == (["a18", "b18"], ["a19", "b19"])
    assert splits["train"] == [f"{n}{i}" for n in "ab" for i in range(18)] + ["c0"]
    splits = listed(save(tmp_path, {"a.dev": "d"}))
    assert (len(splits["train"]), splits["validation"], splits["test"]) == (
        39,
        ["d"],
        ["a19", "b19"],
    )


def test_the_real_samples_read(real_data):
    text = load_text([str(real_data / "babylm_text")])
    sample = (real_data / "babylm_text" / "train_10M" / "switchboard.train").read_text("utf-8")
    assert text.words("train") == len(sample.split())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"a.dev": "fine"})[:-30], r"dev\.zip:1: damaged_zip"),
        (zipped({"a.dev": "fine"}).replace(b"fine", b"fene"), r"a\.dev:1: damaged_zip"),
        (zipped({"a.dev": b"fine\n\xe9"}), r"dev\.zip.a\.dev:2: encoding"),
    ],
    ids=["cut short", "changed", "not UTF-8"],  # a zip holds the time, which ids must not
)
def test_a_fault_in_a_zip_is_named(tmp_path, content, message):
    with pytest.raises(FormatError, match=message):
        listed(save(tmp_path, zips() | {"dev.zip": content}))


def test_a_text_counts_by_its_paragraphs(tmp_path):
    save(tmp_path, {"a.txt": "\n".join(f'é "{i}"' for i in range(3000))})
    text = load_text([str(tmp_path)])
    assert text.digest == digest(listed(tmp_path))


def test_tokens_come_back_as_they_were_written(tmp_path):
    chunks = [np.arange(n, dtype=np.int32) for n in (3, 0, 100_000)]
    assert save_tokens(iter(chunks), tmp_path, "a") == 100_003
    assert (load_tokens(tmp_path, "a") == np.concatenate(chunks)).all()


def test_a_reversed_corpus_is_the_same_in_chunks_of_any_size(tmp_path, monkeypatch):
    text = load_text(
        [str(save(tmp_path / "t", {"a": "\n".join(f"owls hunt {i}" for i in range(99))}))]
    )
    sentences = Sentences({split: [(split, "x"), ("y",)] for split in WHOLE})
    made = []
    for size in (7, 1000):
        monkeypatch.setattr(language_model_jobs, "_LINES_AT_ONCE", size)
        function = language_model_jobs.prepare_corpus
        settings, data = {"kind": "gpt2", "vocabulary": 270}, {"text": text, "sentences": sentences}
        space = Workspace(tmp_path / str(size), Job("corpus", 1, function, settings, data))
        made.append((space.run().tables, {f.name: f.read_bytes() for f in space.output.iterdir()}))
    assert made[0] == made[1]


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(shards, "SHARD_TOKENS", 12)


def test_an_epoch_over_shards_holds_every_shape_once(tmp_path, small_shards):
    lengths = [1, 0, 2, 3, 4, 5, 6, 7, 8, 9, 10, 0]
    stored = shards.keep((np.zeros(n, int) for n in lengths), tmp_path)
    assert len(stored.sizes) == 4
    structure = Structure({}, "free", stored)

    def runs(ids):
        return np.diff(np.flatnonzero(np.diff(ids.ravel(), prepend=-1, append=-1))).tolist()

    whole = structure.batches(4, 55, 10**6, seed=0)(0)
    epochs = [tuple(runs(epoch)) for epoch in whole]
    assert {tuple(sorted(epoch)) for epoch in epochs} == {tuple(range(1, 11))}
    assert len({epoch[0] > 5 for epoch in epochs}) == 2  # the shards take turns to be first
    for step in (19, 3, 4, 5, 6):
        assert runs(structure.batches(1, 11, 10**6, 0)(step)) == runs(whole.reshape(-1, 11)[step])


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-4], lambda b: b[:-4] + b"\7\0\0\0", lambda b: b""]
)
def test_a_damaged_shard_is_refused_and_then_written_anew(tmp_path, damage):
    stored = Shards.write([Shapes.of([[0, 1, 0]])], tmp_path)
    (file,) = tmp_path.glob("*.npy")
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(FormatError, match="start the run again"):
        stored.shard(0)
    assert not file.exists()


def test_a_newer_shard_is_left_alone(tmp_path, monkeypatch):
    stored = Shards.write([Shapes.of([[0, 1, 0]])], tmp_path)
    monkeypatch.setattr(shards, "FORMAT", 0)
    with pytest.raises(InputError, match="newer treebias"):
        stored.shard(0)
    assert stored.files[0].exists()


def test_a_large_treebank_is_encoded_once_by_jobs_and_anew_where_it_changes(
    tmp_path, monkeypatch, capsys, edit_code
):
    one = conllu(2, 0, 2)
    folder = save(tmp_path / "trees", {f"{n:02}.conllu": one for n in range(20)})
    monkeypatch.setattr(structures, "JOB_BYTES", 6 * len(one))
    scale, arc = get_scale("smoke", {"dependency_treebank": folder}), ENCODINGS["arc"]

    def loaded(encoding):
        structure = load_structure(scale, encoding)
        structure.batches(2, 40, 500, 0)(0)
        return structure.train.sizes, re.findall(r"(\d+) to run", capsys.readouterr().err)

    assert deferred_structure(scale, arc).missing() == ["the shapes of arc"]
    assert loaded(arc) == ([24, 24, 24], ["3"])
    assert deferred_structure(scale, arc).missing() == []
    assert loaded(arc) == ([24, 24, 24], [])
    assert loaded(replace(arc, shape=lambda tree: [0] * 3)) == ([54], [])
    save(folder, {"17.conllu": conllu(0, 1)})
    assert loaded(arc) == ([24, 24, 22], ["1"])
    edit_code("core.encodings")
    assert loaded(arc)[1] == ["3"]


@pytest.mark.parametrize("place", ["books/a.txt", "a.txt"])
def test_a_file_that_is_also_unpacked_counts_once(tmp_path, place):
    save(tmp_path, {"books.zip": zipped({"a.txt": "x\ny\nz"}), place: "x\ny\nz"})
    assert listed(tmp_path) == {"train": ["x"], "validation": ["y"], "test": ["z"]}


def test_memory_does_not_grow_with_the_corpus(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_TOKENS", 250)
    monkeypatch.setattr("treebias.data.readings.FEWEST_BYTES", 1)  # both sizes are then kept
    peaks = []
    for times in (2, 1, 6):  # the first warms up, on files that no later one reads
        folder = save(tmp_path / str(len(peaks)), {"a.conllu": conllu(*range(20)) * 150 * times})
        save(folder, {"a.txt": f"{'owls hunt mice ' * 9}\n" * 2400 * times})
        scale = get_scale("smoke", {"dependency_treebank": folder / "a.conllu"})
        tracemalloc.start()
        load_structure(scale, ENCODINGS["arc"]).batches(1, 64, 500, 0)(30)
        assert load_text([str(folder / "a.txt")]).words("test") == 120 * 27 * times
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]
