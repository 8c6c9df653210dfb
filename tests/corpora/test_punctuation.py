import pytest

from treebias.api import parse_tree, read_treebank
from treebias.corpora.catalogue import CATALOGUE
from treebias.corpora.locate import corpus_files
from treebias.corpora.punctuation import punctuation_tags


def recognised(leaves):
    return punctuation_tags("mine.mrg", [parse_tree(f"(S (N word) {leaves})")])


@pytest.mark.parametrize("name", [name for name in CATALOGUE if CATALOGUE[name].punctuation])
def test_a_users_copy_gets_the_catalogues_tags(name):
    copy = {"test": corpus_files(CATALOGUE[name])}
    assert punctuation_tags(copy, read_treebank(copy)) == punctuation_tags(name, []) != frozenset()


@pytest.mark.parametrize(
    "tag", ["$", "-LRB-", "PU", "PONCT", "$(", "$[", "$*LRB*", "yyDOT", "DASHCATEGORY"]
)
def test_a_well_known_tag_counts_whatever_its_words(tag):
    assert recognised(f"({tag} word)") == {tag}


def test_another_tag_counts_if_nearly_all_its_words_are_marks():
    assert recognised("(Z ,) (Z «) (Z -LRB-) (Z %) (Z 。) " * 4 + "(Z slip)") == {"Z"}
    assert recognised("(Z ,) (Z ,) (Z and)") == set()


def test_words_written_as_signs_are_not_punctuation():
    leaves = "(SYM -) (POS ') (CC &) (NN %) (Caa 、) (Konj &) (Gen ') (Unit %) (Op +) (PRP$ its)"
    assert recognised(leaves) == set()


@pytest.mark.parametrize(
    ("path", "tags"),
    [
        ("gum/const", "$ '' , -LRB- -RRB- . : HYPH ``"),
        ("treebanks/ja_keyaki", "PU QUOT -LRB- -RRB-"),
        ("treebanks/ud", "PUNCT"),
        ("treebanks/de_konvens2022_autoparsed/express_3.parsed", "$. $, $["),
    ],
)
def test_real_treebanks(real_data, path, tags):
    assert punctuation_tags(real_data / path, read_treebank(real_data / path)) == set(tags.split())
