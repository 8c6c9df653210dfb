import csv
import io
import math
from xml.etree import ElementTree

import pandas as pd
from hypothesis import given
from matplotlib import rc_context

from support import bare_trees, bracketed, dependency_trees
from treebias.api import DependencyTree, arc_shape, constituency_shape, parse_tree
from treebias.branching.drawings import draw_reversal, draw_trees
from treebias.pretraining import drawings
from treebias.pretraining import figures as plots
from treebias.run.notebooks import find_notebooks, notebooks_to_open
from treebias.show import formats
from treebias.show.figures import ARM_COLOURS, palette

ODD = ["<script>", "$x^$", "=1+1", "a&b_c%"]


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_words_stay_text_in_drawings():
    tree = parse_tree("(S " + " ".join(f"(W {word})" for word in ODD) + ")")
    dependencies = DependencyTree(tuple(ODD), (0, 1, 1, 1))
    for svg in (
        drawings.draw_constituency(tree, range(12)),
        drawings.draw_arcs(dependencies, range(6)),
        drawings.draw_depths(dependencies, range(4)),
        draw_reversal(tree),
        draw_trees(ODD, {"<b>": {(0, 4), (1, 4), (2, 4)}}),
    ):
        assert set(ODD) <= set(texts(svg))


@given(bare_trees, dependency_trees())
def test_any_tree_is_drawn_with_all_its_words_and_ids(bare, dependencies):
    tree = parse_tree(bracketed(bare))
    for draw, sentence, shape in (
        (drawings.draw_constituency, tree, constituency_shape(tree)),
        (drawings.draw_arcs, dependencies, arc_shape(dependencies)),
        (drawings.draw_depths, dependencies, dependencies.depths),
    ):
        shown = texts(draw(sentence, [499] * len(shape)))
        assert (shown.count("w"), shown.count("499")) == (len(sentence.words), len(shape))
    assert texts(draw_reversal(tree)).count("w") == 2 * len(tree.words)


def test_words_stay_text_in_tables(tmp_path):
    table = pd.DataFrame({"<b>": ODD, "change %": [-1.5, 2.25, math.nan, 0.0]})
    html = ElementTree.fromstring(formats.as_html(table))
    assert [[cell.text for cell in row] for row in html.iter("tr")][:2] == [
        ["<b>", "change %"],
        ["<script>", "-1.50"],
    ]
    as_csv, as_tex = (p.read_text("utf-8") for p in formats.write_table(table, tmp_path, "t"))
    rows = list(csv.reader(io.StringIO(as_csv)))
    assert (rows[1], rows[3]) == (["<script>", "-1.5"], ["'=1+1", ""])
    assert all(part in as_tex for part in (r"change \%", r"a\&b\_c\%", r"\$x"))


def test_headings_stay_text_too_and_latex_takes_no_cell_for_an_option(tmp_path):
    table = pd.DataFrame({"=A1": ["[MASK]", "*T*", "<a|b>", "\\x--y\n", "L′ ✓"]})
    as_csv, as_tex = (p.read_text("utf-8") for p in formats.write_table(table, tmp_path, "t"))
    assert as_csv.startswith("'=A1\n")
    assert as_tex.splitlines()[4:9] == [
        r"{[}MASK] \\",
        r"{*}T{*} \\",
        r"\textless{}a\textbar{}b\textgreater{} \\",
        r"\textbackslash{}x-{}-y  \\",
        r"L$'$ $\surd$ \\",
    ]


def test_a_word_that_xml_cannot_hold_is_still_drawn():
    assert "a\ufffd\ufffd" in texts(draw_trees(["a\x1b\udce9", "b"], {"x": {(0, 2)}}))


def test_a_name_that_looks_like_mathematics_is_plotted_as_text():
    table = pd.DataFrame(
        [["$x^$", "none", -1.0, -2.0, 0.0]], columns=["condition", "against", *"abc"]
    )
    with rc_context({"text.usetex": True}):  # a user's own setting
        figure = plots.differences(table)
        figure.savefig(io.BytesIO())
    assert figure.axes[0].get_yticklabels()[0].get_text() == "$x^$ against none"


def test_an_arm_keeps_its_colour_and_shares_it_with_no_other():
    colours = palette(["mine", *reversed(ARM_COLOURS), "yours"])
    assert colours.items() >= ARM_COLOURS.items()
    assert len(set(colours.values())) == 8


def test_lab_copies_the_notebooks_and_keeps_a_readers_edits(tmp_path):
    copies = {p.relative_to(tmp_path).as_posix() for p in notebooks_to_open(tmp_path).rglob("*")}
    assert {f"{notebook.name}.ipynb" for notebook in find_notebooks()} < copies
    assert {"classroom/README.md", "classroom/1_structure.ipynb"} < copies
    (tmp_path / "00_start_here.ipynb").write_bytes(b"edited")
    assert (notebooks_to_open(tmp_path) / "00_start_here.ipynb").read_bytes() == b"edited"
