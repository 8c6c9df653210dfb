"""Treebanks and texts that users reported, and others of their kinds. All are invented."""

import json
import re

import pytest

from support import ROOT, listed, read_text
from treebias.api import FormatError, InputError, parse_tree, read_treebank
from treebias.data.corpora.punctuation import punctuation_tags
from treebias.data.corpora.words import mask_of

REPORTS = ROOT / "tests" / "reports" / "corpora"


def test_brackets_that_are_spelt_out_are_not_scored(command):
    done = command("audit", REPORTS / "bracket_words_a.prd", "--parser", "right", "--json")
    result = json.loads(done.stdout)
    assert result["protocol"].endswith("(tags: . LBKT RBKT)")
    numbers = [result[name] for name in ("sentences", "original", "reversed", "gap")]
    assert numbers == pytest.approx([3, 62.07, 27.59, 34.48], abs=0.005)


@pytest.mark.parametrize(
    ("leaves", "tags"),
    [
        ("(RBKT RBKT)", {"RBKT"}),
        ("(LRB LRB) (RRB RRB)", {"LRB", "RRB"}),
        ("(CH LBKT) (CH ,) (CH RBKT)", {"CH"}),
        ("(PAREN =LRB=) (PAREN =RRB=)", {"PAREN"}),
        ("(LBR LBR) (RBR RBR)", {"LBR", "RBR"}),
        ("(OPENP OPENP) (CLOSEP CLOSEP)", {"OPENP", "CLOSEP"}),
        ("(NNP LRB) (URL URL) (RBR more) (TO TO)", set()),
    ],
)
def test_other_spellings_of_brackets(leaves, tags):
    assert punctuation_tags("mine.mrg", [parse_tree(f"(S (N word) (. .) {leaves})")]) == {
        ".",
        *tags,
    }


def test_empty_elements_under_ordinary_tags_are_no_words():
    sentences = [" ".join(tree.words) for tree in read_treebank(REPORTS / "star_leaf_a.parsed")]
    assert sentences == ["I think it floats .", "They bade him sit ."]


@pytest.mark.parametrize(
    "leaf",
    ["(NN *)", "(PRP *pro*)", "(PRP *PRO*-2)", "(VB *?*)", "(WP *op*)", "(N *=1)", "(COMP 0)"],
)
def test_other_empty_elements(leaf):
    assert parse_tree(f"(S {leaf} (VB go))").words == ("go",)


@pytest.mark.parametrize(
    "leaf",
    [
        *["(SYM *)", "(NFP *)", "(PUNCT *)", "(: *)", "($( *)", "(X *)", "(2 *)", "(CD 0)"],
        *["(RB *very*)", "(UH *LOL*)", "(NN ***)", r"(NN \*)", "(KLAMMER *LRB*)"],
    ],
)
def test_real_asterisks_stay(leaf):
    assert len(parse_tree(f"(S {leaf} (VB go))").words) == 2


def test_asterisks_for_withheld_words_stay():
    tree = parse_tree("(S (NP (DT *) (NN *)) (VP (VB *)) (. .))")
    assert len(tree.words) == 4
    assert mask_of(tree)


def test_notes_with_the_trees_name_are_no_words():
    tree = parse_tree("( (META (ID-CORPUS demo.1) (URL x)) (S (N Rain) (V fell)))")
    assert tree.words == ("Rain", "fell")


@pytest.mark.parametrize(
    ("name", "cause", "false_advice"),
    [
        ("spaced_words_a.prd", ":2: .*'Ngư dân' .* space.* join", "needs a tag"),
        ("empty_note_a.gld", ":1: .*lemma.*Greynir", "-LRB-"),
        ("numbered_a.txt", ":1: .*'17' stands before the tree", "columns"),
    ],
)
def test_a_refused_treebank_is_told_the_true_cause(command, name, cause, false_advice):
    done = command("read", REPORTS / name)
    assert done.returncode == 2
    assert re.search(cause, done.stderr)
    assert false_advice not in done.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("( (META (COMMENT ))\n (S (N a)))", r"\(COMMENT \) .*delete it$"),
        ("(S (NP-SBJ ) (V go))", r"\(NP \) .*delete it$"),
        ("(S (LS 1) (PU )) (V go))", "-RRB-"),
        ("(S (N owls (gloss uglur)) (V hunt))", "'owls' .* annotation"),
        ("(S (N owls) (lemma owl))", "lemma"),
        ("(S (Np Hà Nội) (A đẹp))", "join .* _"),
    ],
)
def test_other_odd_nodes(tmp_path, text, cause):
    with pytest.raises(FormatError, match=cause):
        read_text(tmp_path, text)


@pytest.mark.parametrize("before", ["1 ", "1. ", "s1: ", "-41.5\t", "news\t7\t", "12\n"])
@pytest.mark.parametrize("name", ["b.txt", "b.mrg"])
def test_numbered_trees_are_not_passed_over_in_a_folder(tmp_path, before, name):
    (tmp_path / "a.mrg").write_bytes(b"(S (NN a))")
    (tmp_path / name).write_bytes(f"{before}( (S\n (NP (NN Rain)) (VBD fell)))".encode())
    with pytest.raises(FormatError, match=f"{name}:1: stray_text: .* before the tree"):
        list(read_treebank(tmp_path, "constituency"))


def test_a_conll_sentence_that_starts_with_brackets_is_no_numbered_tree(tmp_path):
    text = "1\t(\t(\tPUNCT\t(\t_\t2\tpunct\t_\t_\n2\t(a b)\t_\tX\t_\t_\t0\troot\t_\t_\n"
    assert [tree.heads for tree in read_text(tmp_path, text)] == [(2, 0)]


@pytest.mark.parametrize(
    ("name", "cause"), [("tab_table_a", "a table"), ("one_line_a.txt", "too few lines")]
)
def test_a_refused_text_is_told_the_true_cause(command, name, cause):
    done = command(
        "run", "--scale", "smoke", "--only", "4.1", "-p", "text", REPORTS / name, "--dry-run"
    )
    assert (done.returncode, cause in done.stderr) == (2, True)


def save_lines(path, line, above=""):
    path.write_bytes((above + "".join(line.format(n) + "\r\n" for n in range(30))).encode())
    return path


@pytest.mark.parametrize("above", ["", "My corpus\n\n"])
@pytest.mark.parametrize(
    "row",
    ["Owls hunt {}.\tEulen jagen.", "pos\tOwls hunt {}.", '{},"Owls hunt."', "s{};Owls", "{}|Owls"],
)
def test_a_table_is_no_text_whatever_it_is_called(tmp_path, row, above):
    with pytest.raises(FormatError, match="a table"):
        listed(save_lines(tmp_path / "a.txt", row, above))


@pytest.mark.parametrize(
    "line",
    [
        *["A:\tOwls hunt {}.", "*CHI:\towl {} .", "\tOwls hunt {}.", "Owls hunt {}.\t"],
        *["Well, owls hunt {}.", "1,000 owls hunt {}.", "你好,猫头鹰{}"],
    ],
)
def test_prose_with_tabs_or_commas_is_no_table(tmp_path, line):
    assert len(listed(save_lines(tmp_path / "a.txt", line))["train"]) == 28


@pytest.mark.parametrize("names", [["a", "b"], ["train", "test"], ["a.train", "b.train"]])
def test_other_texts_without_line_ends(tmp_path, names):
    for name in names:
        (tmp_path / f"{name}.txt").write_bytes(f"{name} owls hunt ".encode() * 500)
    with pytest.raises(InputError, match="too few lines"):
        listed(tmp_path)
