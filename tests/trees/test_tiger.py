import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import bare_trees, bracketed, read_text
from treebias.api import FormatError, parse_tree, read_treebank
from treebias.engine import limits


def sentence(words, *phrases):
    """`words` are word/tag with ids from 0. A phrase is its id, label and children's ids."""
    lines = ["<s><graph><terminals>"]
    for i, token in enumerate(words.split()):
        word, tag = token.split("/")
        lines.append(f'<t id="{i}" word="{word}" pos="{tag}"/>')
    lines.append("</terminals><nonterminals>")
    for name, label, *children in map(str.split, phrases):
        edges = "".join(f'<edge label="HD" idref="{child}"/>' for child in children)
        lines.append(f'<nt id="{name}" cat="{label}">{edges}</nt>')
    return "\n".join([*lines, "</nonterminals></graph></s>\n"])


def corpus(*sentences, prolog=""):
    return f"{prolog}<corpus><body>\n{''.join(sentences)}</body></corpus>\n"


BEAR = sentence("der/ART Bär/NN schläft/VVFIN ./$.", "s S np 2", "np NP 0 1")
BEAR_TREE = parse_tree("( (S (NP (ART der) (NN Bär)) (VVFIN schläft)) ($. .))")


def declared(encoding):
    return corpus(BEAR, prolog=f'<?xml version="1.0" encoding="{encoding}"?>\n')


@pytest.mark.parametrize(
    "content",
    [
        corpus(BEAR).encode(),
        corpus(BEAR).replace("\n", "").replace('"', "'").replace("ä", "&#228;").encode(),
        declared("ISO-8859-1").encode("latin-1"),
        declared("ISO-8859-1").encode("utf-8-sig"),
        declared("UTF-16").encode("utf-16"),
        declared("GB18030").encode("gb18030"),
        gzip.compress(declared("ISO-8859-1").replace("\n", "\r\n").encode("latin-1")),
    ],
    ids=["plain", "one line", "latin-1", "saved anew", "utf-16", "gb18030", "gzip"],
)
def test_the_same_tree_however_it_is_saved(tmp_path, content):
    assert read_text(tmp_path, content) == [BEAR_TREE]


def test_a_long_header_and_secondary_edges_change_nothing(tmp_path):
    head = (
        '<head><feature name="pos" domain="T">' + '<value name="x"/>' * 9000 + "</feature></head>"
    )
    text = corpus(BEAR).replace("<body>", f"{head}<body>")
    assert read_text(tmp_path, text.replace("</nt>", '<secedge idref="0"/></nt>')) == [BEAR_TREE]


@pytest.mark.parametrize("top", [[], ["v VROOT s 1 3"]])
def test_loose_punctuation_makes_no_gap(tmp_path, top):
    text = corpus(sentence("ja/ITJ ,/$, gut/ADJD !/$.", "s S 0 2", *top))
    assert read_text(tmp_path, text) == [parse_tree("( (S (ITJ ja) ($, ,) (ADJD gut)) ($. !))")]


def test_a_phrase_with_a_gap_is_left_out_and_counted_in_each_pass(tmp_path):
    words = "den/ART Kuchen/NN hat/VAFIN sie/PPER gebacken/VVPP"
    text = corpus(sentence(words, "np NP 0 1", "vp VP np 4", "s S vp 2 3"), BEAR)
    (tmp_path / "a.xml").write_bytes(text.encode())
    treebank = read_treebank(tmp_path / "a.xml")
    for _ in range(2):
        first, _second = treebank
        assert first.phrases == (("ROOT", 0, 5), ("S", 0, 5), ("NP", 0, 2))
        assert treebank.discontinuous_phrases == 1


def test_empty_elements_go_and_a_chain_stays_in_order(tmp_path):
    text = corpus(
        sentence("--/-NONE- go/VB", "n NP 0", "v VP 1", "s S n v"),
        sentence("--/-NONE-"),
        sentence("Hallo/ITJ"),
    )
    assert read_text(tmp_path, text) == [parse_tree("(S (VP (VB go)))"), parse_tree("(ITJ Hallo)")]


def test_other_xml_in_a_folder_is_a_stray(tmp_path, capsys):
    (tmp_path / "de.xml").write_bytes(declared("ISO-8859-1").encode("latin-1"))
    (tmp_path / "links.xml").write_bytes(b'<treealign>\n<node node_id="s1"/>\n</treealign>')
    (tmp_path / "t.xsd").write_bytes(b'<schema>\n<element name="terminals"/>\n</schema>')
    assert list(read_treebank(tmp_path)) == [BEAR_TREE]
    assert "not treebanks: links.xml, t.xsd" in capsys.readouterr().err
    with pytest.raises(FormatError, match="wrong_formalism"):
        list(read_treebank(tmp_path / "de.xml", "dependency"))


DEEP = sentence("a/N", "p0 P 0", *(f"p{i + 1} P p{i}" for i in range(limits.LEVELS)))
FAULTS = [
    (corpus(BEAR).replace("</terminals>", ""), 10, "broken_xml"),
    (corpus(BEAR).partition("<nt")[0], 8, "broken_xml"),
    (corpus(BEAR, prolog='<!DOCTYPE corpus [\n<!ENTITY a "b">]>'), 2, "xml_entity"),
    (corpus(sentence("B&auml;r/N"), prolog='<!DOCTYPE corpus SYSTEM "a.dtd">'), 3, "xml_entity"),
    (declared("UTF-8").encode("latin-1"), 5, "encoding"),
    (declared("runes"), 1, "encoding"),
    (corpus(BEAR).encode("utf-16-le"), 1, "encoding"),
    (declared("UTF-7").encode("utf-7") + b"+2D0-", 13, "encoding"),
    (gzip.compress(corpus(BEAR).encode())[:-12], 1, "damaged_gzip"),
    (corpus(sentence("a/N", "p P 7")), 5, "unknown_id"),
    (corpus(sentence("a/N", "0 P 0")), 5, "duplicate_id"),
    (corpus(sentence("a/N", "p P 0", "q P 0")), 6, "two_parents"),
    (corpus(sentence("a/N", "p P 0", "q P p q")), 6, "edge_cycle"),
    (corpus(sentence("")), 2, "no_terminals"),
    (corpus(sentence("/N")), 3, "missing_word"),
    (corpus(BEAR).replace('id="0"', ""), 3, "malformed_node"),
    (corpus(BEAR).replace("<s>", "<s><s>"), 2, "malformed_node"),
    (corpus(sentence("a/N " * (limits.WORDS + 1))), 2, "too_large"),
    (corpus(DEEP), 2, "too_large"),
]


@pytest.mark.parametrize(("content", "line", "cause"), FAULTS, ids=[f[2] for f in FAULTS])
def test_faults(tmp_path, content, line, cause):
    with pytest.raises(FormatError) as raised:
        read_text(tmp_path, content)
    assert (raised.value.line, raised.value.cause) == (line, cause)


def test_sentences_come_before_the_rest_is_read(tmp_path):
    (tmp_path / "a").write_bytes(corpus(BEAR * 1000, "<broken").encode())
    assert next(iter(read_treebank(tmp_path / "a"))) == BEAR_TREE


@given(bare=bare_trees, rng=st.randoms())
def test_any_tree_reads_as_its_brackets_do_whatever_the_order_of_nodes(tmp_path_factory, bare, rng):
    words, phrases = [], []

    def add(node):
        if not node:
            words.append("w/W")
            return str(len(words) - 1)
        children = [add(child) for child in node]
        rng.shuffle(children)
        phrases.append(f"p{len(phrases)} P {' '.join(children)}")
        return f"p{len(phrases) - 1}"

    add(bare)
    rng.shuffle(phrases)
    text = corpus(sentence(" ".join(words), *phrases))
    assert read_text(tmp_path_factory.getbasetemp(), text) == [parse_tree(bracketed(bare))]


def test_smultron_reads():
    treebank = read_treebank("smultron")
    kept = [len(tree.phrases) - 1 for tree in treebank]
    assert (len(kept), sum(kept), treebank.discontinuous_phrases) == (86, 1264, 39)
