import pytest

from treebias.api import FormatError, parse_tree, read_treebank
from treebias.data.corpora.punctuation import BY_SPELLING, kept_words, punctuation_tags


def recognised(leaves):
    return punctuation_tags("mine.mrg", [parse_tree(f"(S (N word) {leaves})")])


@pytest.mark.parametrize(
    "tag", ["-LRB-", "PU", "PONCT", "$(", "$[", "$*LRB*", "yyDOT", "DASHCATEGORY"]
)
def test_a_well_known_tag_counts_whatever_its_words(tag):
    assert recognised(f"({tag} word)") == {tag}


def test_another_tag_counts_if_nearly_all_its_words_are_marks():
    assert recognised("(Z ,) (Z «) (Z -LRB-) (Z %) (Z 。) " * 4 + "(Z slip)") == {"Z"}
    assert recognised("(Z ,) (Z ,) (Z and)") == {BY_SPELLING}


def test_words_written_as_signs_are_not_punctuation():
    leaves = "(SYM -) (POS ') (CC &) (NN %) (Caa 、) (Konj &) (Gen ') (Unit %) (Op +) (PRP$ its)"
    assert recognised(leaves) == set()


@pytest.mark.parametrize(
    ("path", "tags"),
    [
        ("treebanks/ud", "PUNCT"),
        ("treebanks/de_konvens2022_autoparsed/express_3.parsed", "$. $, $["),
    ],
)
def test_real_treebanks(real_data, path, tags):
    assert punctuation_tags(real_data / path, read_treebank(real_data / path)) == set(tags.split())


@pytest.mark.parametrize("tag", ["$", "PAD"])
def test_a_tag_that_means_something_else_over_words_is_no_punctuation(tag):
    assert recognised(f"({tag} his) ({tag} 's) (. .)") == {"."}
    assert recognised(f"({tag} US$) (. .)") == {tag, "."}


@pytest.mark.parametrize("blank", ["_", "___", "-", "***", "..."])
def test_withheld_words_say_nothing_of_their_tags(blank):
    tree = parse_tree(f"(S (DT {blank}) (JJ {blank}) (VB {blank}) (PUNCT {blank}))")
    assert punctuation_tags("mine.mrg", [tree]) == {"PUNCT"}


@pytest.mark.parametrize(
    "tags", ["X X X X", "XX XX XX XX", "NN NN NN NN", "2 3 2 4", "_ _ _ _", "PRP SYM VB SYM"]
)
def test_where_no_tag_tells_marks_go_by_their_spelling(tags):
    tree = parse_tree("(S ({} owls) ({} ,) ({} hunt) ({} !))".format(*tags.split()))
    assert kept_words(tree, punctuation_tags("mine.mrg", [tree])) == [True, False, True, False]


def test_withheld_words_under_unknown_tags_are_refused():
    with pytest.raises(FormatError, match=r"missing_word: .*punctuation"):
        punctuation_tags("mine.mrg", [parse_tree("(S (N _) (V _) (Z _))")])
