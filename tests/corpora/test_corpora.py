import re
from itertools import accumulate

import pytest

from support import conllu, listed
from treebias.api import InputError, read_treebank
from treebias.data.corpora.catalogue import CATALOGUE
from treebias.data.corpora.locate import corpus_files, is_here, split_files
from treebias.data.corpora.punctuation import punctuation_tags
from treebias.data.corpora.text import load_text
from treebias.data.corpora.treebanks import evaluation_trees, split_treebank, treebank_parts


@pytest.fixture(scope="module")
def text():
    return load_text(["gutenberg", "brown"])


@pytest.mark.parametrize("name", [name for name in CATALOGUE if CATALOGUE[name].split])
def test_each_file_is_in_exactly_one_split(name):
    splits = split_files(CATALOGUE[name]).values()
    assert all(splits)
    assert sorted(path for split in splits for path in split) == corpus_files(CATALOGUE[name])


@pytest.mark.parametrize(
    ("name", "sizes"), [("sinica", [9000, 500, 500]), ("smultron", [78, 4, 4])]
)
def test_a_corpus_of_one_file_holds_out_its_end(name, sizes, capsys):
    parts = treebank_parts(name, None).values()
    assert [part.stop - part.start for part in parts] == sizes
    assert [part.start for part in parts] == [0, *accumulate(sizes[:2])]
    assert not capsys.readouterr().err


def test_the_parts_make_up_the_whole():
    parts = split_treebank("smultron").values()
    assert [tree for part in parts for tree in part] == list(read_treebank("smultron"))


@pytest.mark.parametrize(
    ("name", "count", "which"),
    [
        ("ptb-sample", 3914, "all files"),
        ("sinica", 10_000, "all files"),
        ("smultron", 86, "all files"),
        ("german-dependencies", 1000, "test files"),
        ("japanese-dependencies", 299, "test files"),
        ("korean-dependencies", 299, "test files"),
    ],
)
def test_only_an_official_test_part_is_scored_alone(name, count, which, capsys):
    trees, said = evaluation_trees(name)
    assert (len(trees), said) == (count, which)
    assert not capsys.readouterr().err


def test_the_two_english_treebanks_hold_the_same_sentences_in_each_split():
    trees = split_treebank("ptb-sample", "constituency")
    dependencies = split_treebank("ptb-sample", "dependency")
    assert sum(map(len, trees.values())) == 3914
    for split in trees:
        assert [t.words for t in trees[split]] == [t.words for t in dependencies[split]]


SENTENCES = {
    "ptb-sample": 3914,
    "ptb-sample-dependencies": 3914,
    "sinica": 10_000,
    "smultron": 86,
    "german-dependencies": 15_918,
    "japanese-dependencies": 9494,
    "korean-dependencies": 6339,
}


@pytest.mark.parametrize("name", [name for name in CATALOGUE if CATALOGUE[name].punctuation])
def test_a_treebank_reads_whole_and_a_users_copy_gets_the_catalogues_punctuation(name):
    trees = list(read_treebank(name))
    assert len(trees) == SENTENCES[name]
    assert punctuation_tags("my/copy", trees) == punctuation_tags(name, []) != frozenset()


def test_no_paragraph_of_any_length_leaks_into_the_held_out_text(text):
    train, validation, test = (
        {p for p in part if len(p) > 60} for part in text.paragraphs.values()
    )
    assert len(test) > 1000
    assert not (train & validation or train & test or validation & test)


def test_the_text_is_plain_prose(text):
    everything = "\n".join(text.paragraphs["train"])
    assert 1.8e6 < text.words("train") < 2.2e6
    assert not re.search(r"/nn\b", everything)
    for leftover in ("``", "; ;", "? ?", "Project Gutenberg", "\r"):
        assert everything.count(leftover) == 0


def test_own_files_are_split_by_their_names(tmp_path):
    for name, words in (("x-ud-train", 1), ("x-ud-dev", 2), ("x-ud-test", 3)):
        (tmp_path / f"{name}.conllu").write_bytes(conllu(*range(words)).encode())
    splits = split_treebank(tmp_path, "dependency")
    assert {split: len(tree.words) for split, (tree,) in splits.items()} == {
        "train": 1,
        "validation": 2,
        "test": 3,
    }


def test_named_files_keep_their_split_beside_their_own_sources(tmp_path, capsys):
    for name, text in (("train", "a\nb\nc"), ("test", "d"), ("raw/all", "a\nd"), ("README", "x")):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.txt").write_bytes(text.encode())
    paragraphs = listed(tmp_path)
    assert paragraphs == {"train": ["a", "b"], "validation": ["c"], "test": ["d"]}
    assert re.search(r"(?s)README.txt.*named for no split: raw/all.txt", capsys.readouterr().err)


def test_own_documents_stay_whole(tmp_path):
    for i in range(20):
        (tmp_path / f"{i:02}.txt").write_bytes(f"first of {i}\r\n\r\nsecond of {i}".encode())
    paragraphs = listed(tmp_path)
    assert paragraphs["validation"] == ["first of 18", "second of 18"]
    assert paragraphs["test"] == ["first of 19", "second of 19"]


def test_one_file_is_cut_into_consecutive_parts(tmp_path):
    (tmp_path / "a.txt").write_bytes("\n".join(map(str, range(40))).encode())
    assert listed(tmp_path / "a.txt")["test"] == ["38", "39"]
    (tmp_path / "a.txt").write_bytes(b"one line")
    with pytest.raises(InputError, match="too few lines"):
        load_text([str(tmp_path / "a.txt")])


def test_an_empty_file_is_refused_beside_other_sources_too(tmp_path):
    (tmp_path / "train.txt").write_bytes(b"a\nb\nc")
    (empty := tmp_path / "test.txt").write_bytes(b"\n")
    for sources in ([empty], [tmp_path / "train.txt", empty]):
        with pytest.raises(InputError, match=r"test\.txt: there is no text here"):
            listed(*sources)


def test_wrong_names_are_explained():
    with pytest.raises(InputError, match="Did you mean 'ptb-sample'"):
        read_treebank("ptb_sample")
    with pytest.raises(InputError, match="brown is a text corpus"):
        read_treebank("brown")


def test_what_is_here_is_told_without_a_download(tmp_path, monkeypatch):
    assert is_here("ptb-sample")
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path))
    monkeypatch.setattr("treebias.data.corpora.sources.nltk_folders", list)
    places = ["treebank.zip", "babylm-10m/a.train", "wikipedia/train-00000-of-00041.parquet"]
    files = [tmp_path / "corpora" / place for place in places]
    sources = ["ptb-sample", "babylm-10m", "wikipedia", files[0], {"test": [tmp_path, files[0]]}]
    assert not any(map(is_here, sources))
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    assert all(map(is_here, sources))
