import copy
import pickle
from itertools import chain, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import read_text
from treebias.api import FormatError, constituency_shape, parse_tree
from treebias.data.trees.brackets import read_brackets, read_untagged
from treebias.engine import limits


def test_function_tags_are_cut_but_dashed_tags_are_whole():
    tree = parse_tree("(S (NP-SBJ-1 (NN-HD a)) (NP=2 (-LRB- -LRB-)))")
    assert [phrase.label for phrase in tree.phrases] == ["ROOT", "S", "NP", "NP"]
    assert tree.tags == ("NN", "-LRB-")


@pytest.mark.parametrize(
    "wrapper",
    [
        "{}",
        "( {})",
        "(ROOT {})",
        "(TOP {})",
        "(S1 {})",
        "(VROOT {})",
        "( (TOP {}))",
        "(ROOT {} (ID a))",
        "(\nROOT\n{})",
    ],
)
def test_every_wrapper_gives_the_same_tree(wrapper):
    tree = parse_tree(wrapper.format("(S (NN a) (VB b))"))
    assert tree.phrases == (("ROOT", 0, 2), ("S", 0, 2))


def test_spmrl_features_are_cut_and_the_tag_for_pounds_stays():
    tree = parse_tree(
        "(VROOT##_## (NP-SB##x=y## (NN##lem=Haus|case=nom## Haus) (NN-HD##lem=a-b## Tor))"
        " (# #) (###lem=#|_## #) (-LRB-##lem=--## -LRB-) ($.##lem=--|_## .))"
    )
    assert tree.tags == ("NN", "NN", "#", "#", "-LRB-", "$.")
    assert tree.phrases == (("ROOT", 0, 6), ("NP", 0, 2))


def test_the_german_tag_with_a_bracket_in_it():
    tree = parse_tree('(S ($( ") (NN Tor) ($(-PUNC##lem=--## ") ($ $))')
    assert (tree.words, tree.tags) == (('"', "Tor", '"', "$"), ("$(", "NN", "$(", "$"))


def test_the_chinese_treebanks_markup(tmp_path):
    text = (
        "<DOC>\n<DOCID>XIN.1</DOCID>\n<HEADER>\n<DATE>1996-01-02</DATE>\n</HEADER>\n<BODY>\n"
        "<HEADLINE>\n<S ID=1>\n( (IP-HLN (NN 猫)\n\t (VV 跑)) ) \n</S>\n</HEADLINE>\n"
        '<su id=p1su2>\n( (FRAG (PU <) (NN 完) (PU >)))\n<segment id="3">\n</BODY>\n</DOC>\n'
    )
    assert [tree.words for tree in read_text(tmp_path, text)] == [("猫", "跑"), ("<", "完", ">")]


def test_a_wrapper_with_several_children_is_the_root():
    assert parse_tree("( (S (NN a)) (. .))").phrases == (("ROOT", 0, 2), ("S", 0, 1))


def test_keyaki_loses_its_id_and_its_untagged_empty_elements():
    tree = parse_tree(
        "( (IP-MAT (NP-SBJ *pro*) (PP (NP (N 本)) (P を)) (NP-OB1 *を*) (CONJ *) (PP *ICH*-1)"
        " (SYM *) (NUM 0) (VB 読む)) (ID 1_example;JP))"
    )
    assert tree.words == ("本", "を", "*", "0", "読む")
    assert [phrase.label for phrase in tree.phrases] == ["ROOT", "IP", "PP", "NP"]


def test_historical_corpora_lose_their_codes_and_silent_words(tmp_path):
    text = "( (CODE <P_2>))\n(IP (CP (C 0) (PRO he)) (ID BOOK,1.2))"
    assert [tree.words for tree in read_text(tmp_path, text)] == [("he",)]


def test_stars_and_id_are_ordinary_words_elsewhere():
    assert parse_tree("(S (SYM *) (RB *very*) (ID card))").words == ("*", "*very*", "card")


def test_spaces_inside_words_are_kept():
    assert parse_tree("(NP (CD 10 000) (PU \u3000))").words == ("10 000", "\u3000")


def test_a_line_may_end_anywhere_in_a_tree():
    text = "( ( S ( NP ( CD 10 000 ) ) ( # # ) ( VB b ) ) )"
    tree = parse_tree(text)
    assert tree.words == ("10 000", "#", "b")
    for place in (i for i, letter in enumerate(text) if letter == " "):
        assert parse_tree(f"{text[:place]}\n\n {text[place:]}") == tree


@pytest.mark.parametrize(
    ("text", "labelled"),
    [("((a b) (c (d e f)) g)", False), ("(S (X a b) (X c\n(X d e\nf)) (X g))", True)],
)
def test_words_without_tags(text, labelled):
    (tree,) = read_untagged(enumerate(text.split("\n"), 1), "file", labelled)
    assert (tree.words, tree.spans) == (tuple("abcdefg"), [(0, 2), (2, 6), (3, 6)])


def test_markup_and_comments_around_trees_on_one_line(tmp_path):
    text = "<DATE> 1996 (May) </DATE>\n<S ID=1> (S (NN a)) </S>\n(S (NN b)) # odd (\n"
    assert [tree.words for tree in read_text(tmp_path, text)] == [("a",), ("b",)]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("(S\n(NP the dog) (VP barks))", 2, "malformed_node"),
        ("(SENT (GN le chat))", 1, "malformed_node"),
        ("(S (NN a)\nb)", 2, "malformed_node"),
        ("(S a (NN b))", 1, "malformed_node"),
        ("(S (NN a)\n ( (NN b)))", 2, "malformed_node"),
        ("(S (NN a))\n(S (NN))", 2, "malformed_node"),
        ("(S (NN a))\nParsing done.", 2, "stray_text"),
        ("( (S (NN a))\n( (S (NN b)))", 1, "unclosed_bracket"),
        ("(ROOT (S (NN a))\n(ROOT (S (NN b))))", 1, "unclosed_bracket"),
        (b"(S (NN a))\n(S (NN caf\xe9))", 2, "encoding"),
        ("(S (NN a))".encode("utf-16-le"), 1, "encoding"),
    ],
)
def test_faults(tmp_path, text, line, cause):
    with pytest.raises(FormatError) as raised:
        read_text(tmp_path, text)
    assert (raised.value.line, raised.value.cause) == (line, cause)


def test_a_tree_at_the_limits_needs_no_recursion():
    deep = parse_tree("(P " * (limits.LEVELS - 1) + "(W w)" + ")" * (limits.LEVELS - 1))
    assert len(constituency_shape(deep)) == 2 * (limits.LEVELS + 1)
    assert pickle.loads(pickle.dumps(deep)) == copy.deepcopy(deep) == deep
    assert repr(deep).count("Phrase") == limits.LEVELS
    assert len(parse_tree("(S" + " (W w)" * limits.WORDS + ")").words) == limits.WORDS


@pytest.mark.parametrize(
    "line", ["(P", "word", "(W w)", "(P (-NONE- *))", "(P " * 50 + "(W w)" + ")" * 50]
)
def test_an_endless_tree_is_refused_without_reading_on(line, monkeypatch):
    monkeypatch.setattr("treebias.engine.limits.BRACKETS", 5000)
    with pytest.raises(FormatError, match=r"endless:1: too_large"):
        list(read_brackets(enumerate(chain(["(S"], repeat(line)), 1), "endless"))


@given(st.lists(st.sampled_from(["(", ")", " ", "\n", "S", "ID", "-NONE-", "*", "#", "<", ">"])))
def test_any_text_gives_a_tree_or_a_format_error(pieces):
    text = "".join(pieces)
    try:
        tree = parse_tree(text)
    except FormatError as error:
        assert 1 <= error.line <= text.count("\n") + 1
    else:
        assert tree.phrases[0] == ("ROOT", 0, len(tree.words))
