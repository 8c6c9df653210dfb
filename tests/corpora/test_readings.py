"""What was found in a corpus is used again, but never after the corpus or the code has changed."""

import os
import time
from dataclasses import replace
from itertools import islice

import pytest

from support import conllu, zipped
from treebias.data import readings, shards
from treebias.data.corpora import text
from treebias.data.corpora.splits import Part, in_turn
from treebias.data.corpora.text import load_text
from treebias.data.trees.treebank import Treebank
from treebias.engine.jobs import code
from treebias.engine.jobs.paths import jobs_dir
from treebias.presets.scales import get_scale
from treebias.pretraining.arms import find_encoding
from treebias.pretraining.encodings import Encoding
from treebias.pretraining.structure import load_structure

TREES = conllu(2, 0, 2) * 40
OTHER_TREES = conllu(0, 1, 1) * 40  # of the same size in bytes
PROSE = "".join(f"owls hunt {number}\n" for number in range(40))


@pytest.fixture(autouse=True)
def keep_small_files(monkeypatch):
    monkeypatch.setattr(readings, "FEWEST_BYTES", 1)
    monkeypatch.setattr(code, "_LAST_EDIT", 0)  # the start of a process is known only to a second


@pytest.fixture
def treebank(tmp_path):
    (tmp_path / "trees.conllu").write_text(TREES)
    return tmp_path / "trees.conllu"


@pytest.fixture
def passes(monkeypatch):
    """List the passes that are made over any treebank."""
    made, read = [], Treebank.__iter__

    def counted(self):
        for number, tree in enumerate(read(self)):
            if number == 1:  # to look at the first tree is no pass
                made.append(self)
            yield tree

    monkeypatch.setattr(Treebank, "__iter__", counted)
    return made


def structure_of(treebank, encoding="arc", **settings):
    scale = get_scale("smoke", {"dependency_treebank": treebank, **settings})
    return load_structure(scale, find_encoding(encoding) if type(encoding) is str else encoding)


def rewrite_unnoticed(path, content):
    """Change a file, but neither its size nor its time."""
    before = path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


@pytest.mark.parametrize("encoding", ["arc", "depth", "crossed 0.3"])
def test_a_treebank_is_read_once_and_gives_the_same_shapes(treebank, passes, encoding):
    first = structure_of(treebank, encoding)
    assert len(passes) == 2  # one counts the trees, and one encodes all three splits
    again = structure_of(treebank, encoding)
    assert len(passes) == 2
    assert (again.digest, again.labels) == (first.digest, first.labels)
    assert (again.batches(2, 8, 500, 0)(3) == first.batches(2, 8, 500, 0)(3)).all()


def test_each_encoding_has_its_own_shapes(treebank):
    assert (
        structure_of(treebank, "arc").train.digest != structure_of(treebank, "depth").train.digest
    )


def test_a_changed_treebank_is_noticed_by_its_bytes(treebank):
    before = structure_of(treebank).digest
    rewrite_unnoticed(treebank, OTHER_TREES.encode())
    assert structure_of(treebank).digest != before


@pytest.mark.parametrize("while_running", [False, True])
@pytest.mark.parametrize("module", ["core.encodings", "data.trees.conll"])
def test_edited_code_reads_the_treebank_again(treebank, passes, edit_code, module, while_running):
    structure_of(treebank)
    edit_code(module, while_running=while_running)
    structure_of(treebank)
    assert len(passes) == 4


def test_code_that_is_newer_than_the_process_keeps_nothing(treebank, own_readings, monkeypatch):
    monkeypatch.setattr(code, "_LAST_EDIT", time.time())
    structure_of(treebank)
    assert not own_readings.exists()


LENGTH = 2


def flat_shape(tree):
    return [0] * LENGTH


def test_a_users_encoding_is_called_anew(treebank, monkeypatch):
    mine = Encoding("arc", "dependency", flat_shape)
    assert structure_of(treebank, mine).train.tokens == 36 * 2
    monkeypatch.setitem(globals(), "LENGTH", 3)
    assert structure_of(treebank, mine).train.tokens == 36 * 3


def test_a_damaged_reading_is_made_again(treebank, passes, own_readings):
    before = structure_of(treebank).digest
    for file in own_readings.rglob("*.cached"):
        file.write_bytes(file.read_bytes()[:-1] + b"7")
    assert structure_of(treebank).digest == before
    assert len(passes) == 4


@pytest.mark.parametrize("fault", ["deleted", "cut", "swapped"])
def test_a_lost_shard_is_written_again(treebank, passes, monkeypatch, fault):
    monkeypatch.setattr(shards, "SHARD_TOKENS", 100)
    first, again = structure_of(treebank), structure_of(treebank)
    assert (again.digest, again.train.sizes, len(passes)) == (first.digest, [100, 44], 2)
    one, other = (jobs_dir() / "shapes").glob("*.npy")
    whole = one.read_bytes()
    if fault == "deleted":
        one.unlink()
    else:
        one.write_bytes(whole[:-4] if fault == "cut" else other.read_bytes())
    assert structure_of(treebank).digest == first.digest
    assert one.read_bytes() == whole


@pytest.mark.parametrize("name", ["a.txt", "a.zip"])
def test_a_text_is_hashed_once_and_again_when_it_changes(tmp_path, monkeypatch, name):
    def content(prose):
        return zipped({"a.txt": prose}) if name == "a.zip" else prose.encode()

    (tmp_path / name).write_bytes(content(PROSE))
    sources = [str(tmp_path / name)]
    before = load_text(sources).digest
    with monkeypatch.context() as patch:
        patch.setattr(text, "in_batches", None)  # hashing would fail
        assert (load_text(sources).digest, load_text(sources).words("train")) == (before, 36 * 3)
    (tmp_path / name).write_bytes(content(PROSE.replace("owls", "cats")))
    assert load_text(sources).digest != before


def test_a_file_that_changes_while_it_is_read_leaves_nothing(treebank, own_readings, monkeypatch):
    def changing(self):
        treebank.write_text(OTHER_TREES)
        yield "a tree"

    monkeypatch.setattr(Treebank, "__iter__", changing)
    assert Part(Treebank, [treebank]).count() == 1
    assert not own_readings.exists()


def test_splits_of_one_file_are_whole_even_if_one_is_left_unfinished():
    whole = Part(lambda files: range(10), ["a"])
    parts = {
        "train": replace(whole, stop=6),
        "validation": replace(whole, start=6, stop=8),
        "test": replace(whole, start=8),
    }
    firsts = {split: list(islice(items, 3)) for split, items in in_turn(parts)}
    assert firsts == {"train": [0, 1, 2], "validation": [6, 7], "test": [8, 9]}
