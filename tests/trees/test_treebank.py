import gzip
import os
import subprocess

import pytest

from support import TREEBIAS, conllu, read_text
from treebias.api import FormatError, InputError, read_treebank
from treebias.data.corpora.punctuation import punctuation_tags


def test_a_folder_is_read_in_order_and_its_stray_files_are_named(tmp_path, capsys):
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "second.MRG.GZ").write_bytes(gzip.compress(b"(S (NN two))"))
    (tmp_path / "a.txt").write_bytes(b"(S\n  (NN one))")
    (tmp_path / "c.conllu").write_bytes(conllu(0).encode())
    (tmp_path / "empty.mrg").touch()
    (tmp_path / "README").write_bytes(b"(c) 1995, someone\n")
    (tmp_path / "logo.png").write_bytes(b"\x89PNG\0\0")
    (tmp_path / "._a.mrg").write_bytes(b"\0\5\x16\7")

    assert [tree.words[0] for tree in read_treebank(tmp_path)] == ["one", "two", "w1"]
    assert "skipped, as not treebanks: README, logo.png" in capsys.readouterr().err
    assert [tree.words[0] for tree in read_treebank(tmp_path, "dependency")] == ["w1"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("b.txt", "(S (NN b))".encode("utf-16"), "encoding"), ("b.mrg", b"oops", "unknown_format")],
)
def test_a_bad_treebank_in_a_folder_is_not_taken_for_a_stray(tmp_path, name, content, cause):
    (tmp_path / "a.mrg").write_bytes(b"(S (NN a))")
    (tmp_path / name).write_bytes(content)
    with pytest.raises(FormatError, match=f"{name}:1: {cause}"):
        list(read_treebank(tmp_path))


def test_sentences_come_before_the_rest_is_read(tmp_path):
    (tmp_path / "a").write_bytes(b"(S (NN good))\n(S (NN bad)))")
    sentences = iter(read_treebank(tmp_path / "a"))
    assert next(sentences).words == ("good",)
    with pytest.raises(FormatError):
        list(sentences)


@pytest.mark.skipif(os.name == "nt", reason="there is no /dev/stdin")
def test_a_pipe_is_read_from_its_start():
    trees = gzip.compress(b"(S (NN a))\n" * 20_000)
    done = subprocess.run([*TREEBIAS, "read", "/dev/stdin"], input=trees, capture_output=True)
    assert done.stdout.count(b'"a"') == 20_000


def test_a_cut_off_gzip_file_is_refused(tmp_path):
    with pytest.raises(FormatError, match="damaged_gzip"):
        read_text(tmp_path, gzip.compress(b"(S (NN a))\n" * 1000)[:-12])


def test_nothing_to_read_is_an_error(tmp_path):
    with pytest.raises(InputError, match=r"no file .* trees"):
        list(read_treebank(tmp_path))
    with pytest.raises(FormatError, match="no_trees"):
        read_text(tmp_path, "# only a comment\n")


def test_the_wrong_kind_of_tree_is_refused(tmp_path):
    (tmp_path / "a").write_bytes(b"\n(S (NN a))")
    with pytest.raises(FormatError, match=":2: wrong_formalism"):
        list(read_treebank(tmp_path / "a", "dependency"))


def test_gum_has_the_same_sentences_in_both_layers(real_data):
    trees = list(read_treebank(real_data / "gum", "constituency"))
    dependencies = list(read_treebank(real_data / "gum", "dependency"))
    assert (len(trees), sum(len(tree.words) for tree in trees)) == (14_485, 249_578)
    assert [len(tree.words) for tree in trees] == [len(tree.words) for tree in dependencies]
    tags = {"$", "''", ",", "-LRB-", "-RRB-", ".", ":", "HYPH", "``"}
    assert punctuation_tags(real_data / "gum", trees) == tags


def test_keyaki_reads_without_ids_or_empty_elements(real_data):
    trees = list(read_treebank(real_data / "treebanks" / "ja_keyaki"))
    assert len(trees) == 1_917
    assert not [w for t in trees for w in t.words if w.startswith("*") or "wikipedia_" in w]
    assert punctuation_tags(real_data, trees) == {"PU", "QUOT", "-LRB-", "-RRB-"}


@pytest.mark.parametrize(
    ("name", "sentences"),
    [("English-EWT", 2077), ("German-GSD", 977), ("Chinese-GSD", 500), ("Japanese-GSD", 543)],
)
def test_universal_dependencies_read(real_data, name, sentences):
    assert len(list(read_treebank(real_data / "treebanks" / "ud" / f"UD_{name}"))) == sentences
