"""Li et al.'s drawings, plots and tables, in which a user's words and names stay text."""

import math
from xml.etree import ElementTree

import matplotlib
import pandas as pd
import pytest
from hypothesis import given
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg

from support import bare_trees, bracketed
from treebias.api import audit, parse_tree
from treebias.branching import dist
from treebias.branching.drawings import draw_reversal, draw_trees
from treebias.branching.figures import gap_table, over_seeds, plot_languages

ODD = ["<script>", "$x^$", "=1+1", "a&b_c%"]
NAMES = ["$x$", "_mine"]  # matplotlib sets one as mathematics, and leaves one out of legends


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_words_stay_text_in_drawings():
    tree = parse_tree("(S " + " ".join(f"(W {word})" for word in ODD) + ")")
    for svg in (draw_reversal(tree), draw_trees(ODD, {"<b>": {(0, 4), (1, 4), (2, 4)}})):
        assert set(ODD) <= set(texts(svg))


@given(bare_trees)
def test_any_tree_is_drawn_with_all_its_words_on_both_sides(bare):
    tree = parse_tree(bracketed(bare))
    assert texts(draw_reversal(tree)).count("w") == 2 * len(tree.words)


def test_a_word_that_xml_cannot_hold_is_still_drawn():
    assert "a\ufffd\ufffd" in texts(draw_trees(["a\x1b\udce9", "b"], {"x": {(0, 2)}}))


def test_gaps_over_seeds_have_a_t_interval_unless_there_is_one_seed():
    seeds = pd.DataFrame({"name": list("bbab"), "original": [21, 22, 9, 23], "reversed": 20})
    rows = over_seeds(seeds.assign(gap=seeds.original - seeds.reversed))
    assert gap_table(rows, "model").to_numpy().tolist() == [
        ["b", 22, 20, "+2.00 (-0.47 to +4.47)"],
        ["a", 9, 20, "-11.00"],
    ]


@pytest.fixture
def drawn(monkeypatch):
    """The plain texts that drawing a figure puts on the page."""
    plain_texts = []

    def note(renderer, context, x, y, text, font, angle, ismath=False, mtext=None):
        if not ismath:
            plain_texts.append(text)

    def texts_of(figure):
        FigureCanvasAgg(figure).draw()
        return plain_texts

    monkeypatch.setattr(RendererAgg, "draw_text", note)
    return texts_of


@pytest.fixture
def treebank(tmp_path):
    (path := tmp_path / "one.mrg").write_text("(S (N owls) (VP (V hunt) (N mice)))", "utf-8")
    return path


def test_the_names_of_languages_are_in_the_ticks(drawn):
    gaps = pd.DataFrame({"language": NAMES, "name": "MART", "published": math.nan})
    assert set(NAMES) <= set(drawn(plot_languages(gaps.assign(gap=1.0, low=0.5, high=1.5))))


@pytest.mark.parametrize("name", NAMES)
def test_an_audits_plot_has_the_parsers_name(drawn, treebank, name):
    def parser(distances):
        return dist(distances)

    parser.__name__ = name
    result = audit(treebank, parser=parser, takes="distances", seeds=1)
    assert f"{name} on random distances" in drawn(result.plot())


def test_an_audits_plot_leaves_the_callers_style_alone(treebank):
    with matplotlib.rc_context({"axes.facecolor": "pink"}):
        figure = audit(treebank, parser="right", seeds=1).plot()
        assert matplotlib.rcParams["axes.facecolor"] == "pink"
    assert figure.axes[0].get_facecolor() == (1, 1, 1, 1)
