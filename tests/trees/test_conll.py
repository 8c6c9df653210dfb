import pytest

from support import conllu, read_text
from treebias.api import FormatError
from treebias.engine import limits


@pytest.mark.parametrize("extra", ["", "\trel", "\t"])
def test_word_tag_head_columns_may_start_with_a_hash_or_a_bracket(tmp_path, extra):
    for first in ("#", "(", "<", "1"):
        text = f"# a comment\n{first}\tSYM\t2{extra}\nfive\tCD\t0{extra}\n\n#\t#\t0{extra}\n"
        trees = read_text(tmp_path, text)
        assert [(t.words, t.heads) for t in trees] == [((first, "five"), (2, 0)), (("#",), (0,))]


def test_conll_x_may_have_several_roots_and_only_fine_tags(tmp_path):
    (tree,) = read_text(
        tmp_path, "1\ta\t_\t_\tNN\t_\t0\tROOT\t0\tROOT\n2\tb\t_\tV\tVB\t_\t0\tROOT\t\t\n"
    )
    assert (tree.heads, tree.tags) == ((0, 0), ("NN", "V"))


def test_joined_files_keep_their_byte_order_marks_to_themselves(tmp_path):
    assert len(read_text(tmp_path, ("\ufeff" + conllu(0)) * 2)) == 2


def test_lines_may_end_in_cr_alone(tmp_path):
    text = "# a comment\n" + conllu(2, 0) + conllu(0)
    assert read_text(tmp_path, text.replace("\n", "\r")) == read_text(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (conllu(0, "_"), 2, "head_not_a_number"),
        (conllu(0, "9" * 5000), 2, "head_not_a_number"),
        (conllu(0, -1), 2, "head_out_of_range"),
        (conllu(0, 2), 2, "head_cycle"),
        (conllu(4, 0, 4, 3), 3, "head_cycle"),
        (conllu(0, 1).replace("w2", ""), 2, "missing_word"),
        (conllu(0).replace("\t", " "), 1, "column_count"),
        (conllu(0).replace("\n", "\textra\n", 1), 1, "column_count"),
        ("1\ta\t2\trel\n2\tb\t0\troot\n", 1, "column_count"),
        (conllu(0) + "1-2" + "\t_" * 9, 3, "id_sequence"),
        ("a\tNN\t0\nb\tNN\n", 2, "column_count"),
    ],
)
def test_faults(tmp_path, text, line, cause):
    with pytest.raises(FormatError) as raised:
        read_text(tmp_path, text)
    assert (raised.value.line, raised.value.cause) == (line, cause)


def test_the_longest_chain_reads_and_one_more_word_is_refused(tmp_path):
    (tree,) = read_text(tmp_path, conllu(*range(2, limits.WORDS + 1), 0))
    assert tree.depths[0] == limits.WORDS - 1
    with pytest.raises(FormatError, match=":1: too_large"):
        read_text(tmp_path, conllu(*range(limits.WORDS + 1)))
