# ruff: noqa: RUF001
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import bare_trees, bracketed, read_text
from treebias.api import FormatError, parse_tree, read_treebank
from treebias.data.trees.sinica import read_sinica
from treebias.engine import limits

TREE = "S(agent:NP(property:Nab:花|Head:Nab:貓)|Head:VA4[+ASP]:跑了)"
LINE = f"#1:1.[7] {TREE}#。(PERIODCATEGORY)"


def read(line):
    return list(read_sinica(iter([(1, line)]), "file"))


def test_roles_and_features_go_and_the_closing_mark_is_under_the_root(tmp_path):
    (tree,) = read_text(tmp_path, f"# a comment\r\n\r\n{LINE}\r\n")
    assert tree == parse_tree("( (S (NP (Nab 花) (Nab 貓)) (VA4 跑了)) (PERIODCATEGORY 。))")
    assert tree.origin.endswith(":3")


@pytest.mark.parametrize(
    ("line", "marks"),
    [
        (f"#1:.[7] {TREE}#", ()),
        (f"#1:1..[7] {TREE}#\u3000，(COMMACATEGORY) ", ("，",)),
        (f"#1:1.[7]{TREE}#)(PARENTHESISCATEGORY)。(PERIODCATEGORY)", (")", "。")),
        (TREE, ()),
    ],
)
def test_beginnings_and_endings(tmp_path, line, marks):
    (tree,) = read_text(tmp_path, line)
    assert tree.words == ("花", "貓", "跑了", *marks)


def test_odd_leaves():
    (tree,) = read("NP(head:Head:Nac:圓|Head:Nd:10:30|Head:Caa[P1}:又|Head:FW:#)")
    assert (tree.words, tree.tags) == (("圓", "10:30", "又", "#"), ("Nac", "Nd", "Caa", "FW"))


def test_a_folder_tells_it_from_comments_above_brackets(tmp_path):
    (tmp_path / "a").write_bytes(LINE.encode())
    (tmp_path / "b").write_bytes(b"#1: first (of two)\n(S (NN b))")
    assert [tree.words[0] for tree in read_treebank(tmp_path, "constituency")] == ["花", "b"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("#2:2.[8] S(Head:NP(Head:Nab:貓)#。(PERIODCATEGORY)", "unclosed_bracket"),
        ("#2:2.[8] S(Head:Nab:貓", "unclosed_bracket"),
        ("#2:2.[8] S(Head:Nab:貓))#", "unexpected_close"),
        ("#2:2.[8] S(Head:貓)#", "malformed_node"),
        ("#2:2.[8] S()#", "malformed_node"),
        ("#2:2.[8] S(a:NP(Head:Nab:貓)Head:VA4:跑)#", "malformed_node"),
        ("(S (NN a))", "malformed_node"),
        ("#2:2.[8]", "stray_text"),
        (f"#2:2.[8] {TREE}#。(PERIOD", "stray_text"),
        (LINE + LINE, "stray_text"),
        pytest.param("S(" + "a:S(" * limits.LEVELS, "too_large", id="deep"),
        pytest.param("S(" + "a:N:w|" * (limits.WORDS + 1), "too_large", id="long"),
    ],
)
def test_faults(tmp_path, line, cause):
    with pytest.raises(FormatError) as raised:
        read_text(tmp_path, f"{LINE}\n{line}\n")
    assert (raised.value.line, raised.value.cause) == (2, cause)


def written(bare):
    return f"r:P({'|'.join(map(written, bare))})" if bare else "r:W:w"


@given(bare_trees)
def test_any_tree_reads_as_its_brackets_do(bare):
    assert read(f"#1:1.[1] {written([bare])[2:]}#") == [parse_tree(bracketed([bare]))]


@given(st.lists(st.sampled_from(["S(", "(", ")", "|", "a:N:w", ":", "#", " ", "[", ".(P)"])))
def test_any_line_gives_a_tree_or_a_format_error(pieces):
    try:
        (tree,) = read("#1:1.[1] " + "".join(pieces))
    except FormatError as error:
        assert error.line == 1
    else:
        assert all(0 <= start < end <= len(tree.words) for _, start, end in tree.phrases)


def test_the_whole_sample_reads():
    trees = list(read_treebank("sinica"))
    assert (len(trees), sum(len(tree.words) for tree in trees)) == (10_000, 101_623)
    assert sum(not tree.tags[-1].endswith("CATEGORY") for tree in trees) == 11
