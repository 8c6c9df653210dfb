"""Only the words of a tree are kept, and a format that cannot be read is refused by name."""

import pytest

from support import read_text
from treebias.api import FormatError, read_treebank


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("( (CODE (SYM SpeakerA1) (. .)))\n( (S (NN rain) (-DFL- E_S)))", "rain"),
        (
            r"(S (EDITED (RM (-DFL- \[)) (PRP we) (IP (-DFL- \+))) (PRP we) (RS (-DFL- \])))",
            "we we",
        ),
        ("(S (NP (-NONE-A-RAISE- *-1)) (VB go))", "go"),
        ("(S (WHNP 0) (C 0) (ADVP *T*-2) (CD 0))", "0"),
        ("( (METADATA (AUTHOR ANN:F) (LETTER 1)) (IP (N rain)) (ID A,1))", "rain"),
        ("( (IP (CODING-IP a:b) (N rain) (LB |) (BREAK 0) (CODE {ED:x})) (ID A,1))", "rain"),
        ("( (VERSION (FORMAT dash)))\n( (IP (NP *exp*-N) (TO 0) (NUM 0)) (ID A,1))", "0"),
        (
            "(S (META (NN sic)) (LB 被))",
            "sic 被",
        ),  # OntoNotes' and the Chinese Treebank's are words
        (
            "( (IP (N kona$-kona) (D $n-hinn) (N a-b-a-b) (, <dash/>-<dash/>)) (ID A,1))",
            "kona n a-b -",
        ),
        ("( (IP (N owls@l=owl@o=1) (VBP hunt@l=hunt) (. .)) (ID A,1))", "owls hunt ."),
        ("( (IP (ADJ well-fed) (N owls) (VBP hunt)) (ID A,1))", "well-fed owls hunt"),
        ("(S (W w-1) (W w-2) (W w_3))", "w-1 w-2 w_3"),
        ("(NP (JJ well-known) (JJ state-owned) (NN e-mail))", "well-known state-owned e-mail"),
        ("(S (N Học_sinh) (V nghiên_cứu) (N lịch_sử))", "Học_sinh nghiên_cứu lịch_sử"),
        ("(S (RRC *ICH*-1) (X *-2) (NN rain))", "rain"),
        ("( (META (NPR Enter)))\n( (IP (N US$) (N @ann))\n(ID\tA,1))", "US$ @ann"),
    ],
)
def test_only_words_are_kept(tmp_path, text, words):
    assert [" ".join(tree.words) for tree in read_text(tmp_path, text)] == [words]


@pytest.mark.parametrize("glue", "/|#_^~+-[")
def test_other_annotation_on_words_is_refused(tmp_path, glue):
    text = "(S (. .))\n(S (N owls?owl) (V hunted?hunt) (N mice?mouse) (R now))".replace("?", glue)
    with pytest.raises(FormatError, match=r":2: glued_annotation: .*'owls.owl'"):
        read_text(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("(S (VP (V 0) (A 2)) (N 1))\tis Ann rich", "discbracket"),
        ("(S (N 0=Ann) (V 1=sings))", "discbracket"),
        ("%% made here\r\n#BOS 1\r\nRegen NN -- SB 0\r\n#EOS 1", "NEGRA export.*treetools-cli"),
        ("( (IP (N (ORTHO owls) (META (LEMMA owl)))) (ID A,1))", "deep format"),
        ("1\tOwls\towl\towl\tNNS\tNNS\t_\t_\t0\t0\tROOT\tROOT\t_\t_\n", "CoNLL-2009.*cut -f"),
        ("#begin document (a); part 000\na 0 0 Owls NNS (TOP*)", "CoNLL-2012"),
        ('[\n {"tree": ["a", "b"]}]', "JSON"),
        ('<?xml version="1.0"?>\n<alpino_ds><node word="uil"/></alpino_ds>', "XML"),
        ("@UTF8\n@Begin\n*CHI:\tboat .", "CHAT"),
    ],
)
def test_a_rare_format_is_named_alone_or_in_its_folder(tmp_path, text, said):
    with pytest.raises(FormatError, match=f":1: unknown_format: .*{said}"):
        read_text(tmp_path, text)
    with pytest.raises(FormatError, match=said):
        list(read_treebank(tmp_path))


@pytest.mark.parametrize("names", ["ID FORM UPOS HEAD", "ID HEAD XPOS MISC FORM", "FORM HEAD UPOS"])
def test_conllu_plus_has_any_columns_in_any_order(tmp_path, names):
    rows = [
        {"ID": i, "FORM": word, "HEAD": head, "UPOS": tag, "XPOS": tag, "MISC": "_"}
        for i, word, head, tag in [("1", "Owls", "2", "N"), ("2", "hunt", "0", "V")]
    ]
    lines = ["\t".join(row[name] for name in names.split()) for row in rows]
    text = "\r\n".join([f"\ufeff# global.columns = {names}", "# text = Owls hunt", *lines])
    (tmp_path / "a.cupt").write_bytes(text.encode())
    (tree,) = read_treebank(tmp_path)
    assert (tree.words, tree.heads, tree.tags) == (("Owls", "hunt"), (2, 0), ("N", "V"))


def test_conllu_plus_needs_heads(tmp_path):
    with pytest.raises(FormatError, match=r":1: column_count: .*no HEAD"):
        read_text(tmp_path, "# global.columns = ID FORM\n1\tOwls\n")


def test_joined_files_of_conllu_plus_each_have_their_own_columns(tmp_path):
    text = "# a comment\n# global.columns = ID FORM HEAD\n1\tOwls \t0\n\n"
    text += "# global.columns = ID UPOS HEAD FORM\n1\tN\t0\tMice\n"
    assert [tree.words for tree in read_text(tmp_path, text)] == [("Owls",), ("Mice",)]
