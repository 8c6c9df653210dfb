"""In drawings and plots, a user's words and names stay text."""

from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg

from support import bare_trees, bracketed, dependency_trees
from treebias.api import DependencyTree, InputError, compare_pretraining, parse_tree
from treebias.beyond import plot_models
from treebias.core.shapes import Shapes
from treebias.notebook import plot_intervals
from treebias.notebook.pretraining import draw, shape_statistics
from treebias.pretraining.encodings import ENCODINGS

ODD = ["<script>", "$x^$", "=1+1", "a&b_c%"]
NAMES = ["$x$", "_mine"]  # matplotlib sets one as mathematics, and leaves one out of a legend


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_words_stay_text_in_drawings():
    tree = parse_tree("(S " + " ".join(f"(W {word})" for word in ODD) + ")")
    arcs = DependencyTree(tuple(ODD), (0, 1, 1, 1))
    for name, sentence, tokens in (
        ("constituency", tree, 12),
        ("arc", arcs, 6),
        ("depth", arcs, 4),
    ):
        assert set(ODD) <= set(texts(draw(name, sentence, *[range(tokens)] * 2)))
    with pytest.raises(InputError, match="Did you mean 'arc'"):
        draw("arcs", arcs, [], [])


@given(bare_trees, dependency_trees())
def test_any_tree_is_drawn_with_all_its_words_and_ids(bare, arcs):
    tree = parse_tree(bracketed(bare))
    for name, sentence in (("constituency", tree), ("arc", arcs), ("depth", arcs)):
        shape = ENCODINGS[name].shape(sentence)
        shown = texts(draw(name, sentence, shape, [499] * len(shape)))
        assert (shown.count("w"), shown.count("499")) == (len(sentence.words), len(shape))


@pytest.fixture(scope="module")
def comparison():
    # Jobs are keyed by shapes, so these have stored results.
    arms = [replace(ENCODINGS["arc"], name="$x$"), replace(ENCODINGS["nested"], name="_mine")]
    return compare_pretraining(*arms, baselines=[], scale="smoke")


def test_an_encodings_name_is_in_every_legend_tick_and_title(comparison, monkeypatch):
    differences = comparison.differences([NAMES])
    for figure, times in [
        (comparison.plot(), [2, 2]),
        (plot_models(comparison), [1, 1]),
        (plot_intervals(differences, "condition", "change %", "_mine"), [1, 1]),
    ]:
        drawn, canvas = [], FigureCanvasAgg(figure)
        figure.draw_without_rendering()
        figure.set_layout_engine("none")  # a layout would draw everything once more

        def note(renderer, context, x, y, text, font, angle, ismath=False, mtext=None, to=drawn):
            if not ismath:
                to.append(text)

        with monkeypatch.context() as patch:
            patch.setattr(RendererAgg, "draw_text", note)
            canvas.draw()
        assert [*map(drawn.count, NAMES)] == times


def test_the_share_of_far_pairs_closed_is_pooled_over_seeds(comparison):
    far = comparison.closing.query("condition == '_mine' and distance > 1")
    share = 100 * far.correct.sum() / far.tokens.sum()
    assert comparison.closed()["all beyond 1"]["_mine"] == pytest.approx(share)
    assert list(comparison.closed("copied")["1"]) == [100, 100]


def test_a_block_hides_the_pairs_that_it_cuts():
    shapes = {"mine": Shapes.of([[0, 1, 0, 1], [0, 1, 1, 0]])}
    whole, cut = (shape_statistics(shapes, context).iloc[0] for context in (None, 6))
    assert list(whole)[1:] == [8, 0.5, 1, 2.0, 25.0, 50.0]
    assert (cut["mean distance"], cut["adjacent pairs %"]) == (2.0, 0.0)
