"""These test Penn Treebank folders, named splits, and which part of a treebank is scored."""

import pytest

from support import conllu
from treebias.core.errors import InputError
from treebias.data.corpora.treebanks import (
    check_treebank,
    evaluation_trees,
    read_one_kind,
    read_treebank,
    split_treebank,
)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    def write(name, word="w", text=None):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes((text or f"( (S (NN {word})))").encode())

    return write


@pytest.fixture
def penn(write):
    def penn(sections, name="ptb/parsed/mrg/wsj/{0:02}/wsj_{0:02}01.mrg"):
        for section in sections:
            write(name.format(section), section)

    return penn


def words(trees):
    return " ".join(tree.words[0] for tree in trees)


def split(source, formalism=None):
    return [words(part) for part in split_treebank(source, formalism).values()]


def scored(source):
    trees, which = evaluation_trees(source)
    return words(trees), which


@pytest.mark.parametrize(
    "name", ["ptb/parsed/mrg/wsj/{0:02}/wsj_{0:02}01.mrg", "ptb/WSJ_{0:02}01.MRG"]
)
def test_a_penn_release_gives_its_sections_and_nothing_else(penn, write, name, capsys):
    penn(range(25), name)
    for other in ("prd/wsj_2301.prd", "brown/cf01.mrg", "MERGE.LOG", "test/a.mrg", "train/a.mrg"):
        write(f"ptb/{other}", text="( (S broken")
    assert split("ptb") == [" ".join(map(str, range(2, 22))), "22", "23"]
    assert capsys.readouterr().err.endswith("22 for validation and 23 for test\n")
    assert scored("ptb") == ("23", "section 23")
    assert (
        words(read_treebank("ptb")) == words(read_one_kind("ptb")) == " ".join(map(str, range(25)))
    )


def test_missing_sections_are_named(penn, capsys):
    penn([*range(2, 20), 22])
    with pytest.raises(InputError, match="missing here: 20, 21, 23"):
        split("ptb")
    assert scored("ptb")[1] == "all files"
    assert "section 23 is missing" in capsys.readouterr().err
    penn([23])
    assert split("ptb")[1:] == ["22", "23"]
    assert "missing here: 20, 21" in capsys.readouterr().err


def test_a_second_copy_of_a_section_is_not_counted(penn, capsys):
    penn([23])
    penn([23], "ptb/spare/wsj_{0}01.mrg")
    assert scored("ptb") == ("23", "section 23")
    assert "second copies" in capsys.readouterr().err


def test_the_sample_and_a_users_own_division_follow_the_general_rules(penn, write):
    penn(range(90, 110), "sample/wsj_{0:04}.mrg")
    assert split("sample")[1:] == ["108", "109"]
    assert scored("sample")[1] == "all files"
    for part, section in (("train", 23), ("dev", 2), ("test", 22)):
        write(f"own/{part}/wsj_{section:02}01.mrg", section)
    assert split("own") == ["23", "2", "22"]
    assert scored("own") == ("22", "test files")


def test_dependencies_beside_a_penn_release_can_be_asked_for(penn, write):
    penn([23])
    write("ptb/converted.conllu", text=conllu(0))
    assert words(read_treebank("ptb", "dependency")) == "w1"


def test_named_splits_take_files_folders_and_lists(write, tmp_path):
    for name in ("a", "more/b", "more/c", "d", "e"):
        write(name, name[-1])
    source = {"test": tmp_path / "e", "dev": "d", "training": ["a", "more"]}
    check_treebank(source)
    assert split(source) == ["a b c", "d", "e"]
    assert words(read_treebank(source)) == "a b c d e"


def test_scoring_needs_and_reads_only_the_test_files(write):
    write("a", text="( (S broken")
    write("b", "b")
    assert scored({"test": "b"}) == scored({"train": "a", "test": "b"}) == ("b", "test files")
    check_treebank({"test": "a"})
    with pytest.raises(InputError, match="no files for: train"):
        split({"test": "b"})


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({}, "no files for: test"),
        ({"train": "a"}, "no files for: test"),
        ({"tset": "a"}, "Did you mean 'test'"),
        ({"dev": "a", "valid": "f/b"}, "validation split is named twice"),
        ({"test": ["a", "gone"]}, "gone: no such file or folder, for the test split"),
        ({"test": []}, "must be a file"),
        ({"test": ""}, "must be a file"),
        ({"test": 23}, "must be a file"),
        ({"train": "a", "test": "f/../a"}, "a: named for both train and test"),
        ({"test": "f/b", "train": "f"}, "b: named for both train and test"),
        ({"test": ["a", "a"]}, "a: named twice for test"),
        (["a"], "a name, a path or a dictionary"),
        ("sinika", "Did you mean 'sinica'"),
    ],
)
def test_mistakes_are_explained(write, source, message):
    write("a")
    write("f/b")
    for function in (check_treebank, evaluation_trees):
        with pytest.raises(InputError, match=message):
            function(source)


def test_checking_a_name_fetches_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path / "cache"))
    check_treebank("sinica")
    assert not (tmp_path / "cache").exists()


def test_a_folder_with_both_kinds_counts_each_sentence_once(write, capsys):
    for name in "abc":
        write(f"both/const/{name}.ptb", name)
        write(f"both/dep/{name}.conllu", text=conllu(0))
    assert split("both") == ["a", "b", "c"]
    assert "taking the constituency files" in capsys.readouterr().err
    assert scored("both") == ("a b c", "all files")
    assert words(read_one_kind("both")) == "a b c"
    assert words(read_treebank("both")) == "a b c w1 w1 w1"
    assert words(read_one_kind("both/dep")) == "w1 w1 w1"
