"""matplotlib sets $x$ as mathematics, and leaves _mine out of a legend. A user's name is text."""

from dataclasses import replace

import matplotlib
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg

from treebias.api import audit, compare_pretraining
from treebias.branching import dist
from treebias.branching import figures as branching_plots
from treebias.pretraining import figures as plots
from treebias.pretraining.encodings import ENCODINGS

NAMES = ["$x$", "_mine"]


@pytest.fixture
def drawn(monkeypatch):
    """The plain texts that drawing a figure puts on the page."""

    def texts_of(figure):
        texts = []
        canvas = FigureCanvasAgg(figure)
        figure.draw_without_rendering()
        figure.set_layout_engine("none")  # a layout would draw everything once more

        def note(renderer, context, x, y, text, font, angle, ismath=False, mtext=None):
            texts.extend([] if ismath else [text])

        with monkeypatch.context() as patch:
            patch.setattr(RendererAgg, "draw_text", note)
            canvas.draw()
        return texts

    return texts_of


def test_an_encodings_name_is_in_every_legend_tick_and_title(drawn):
    # Jobs are keyed by shapes, so these have stored results.
    arms = [replace(ENCODINGS["arc"], name="$x$"), replace(ENCODINGS["nested"], name="_mine")]
    comparison = compare_pretraining(*arms, baselines=[], scale="smoke")
    shapes = {name: comparison.grid.shapes(name) for name in NAMES}
    for figure, times in [
        (plots.shape_statistics(shapes), 1),
        (plots.figure_4(comparison), 2),
        (plots.structure_loss(comparison), 1),
        (plots.closing_accuracy(comparison), 1),
    ]:
        assert [*map(drawn(figure).count, NAMES)] == [times, times]
    assert "$x$ against _mine" in drawn(plots.differences(comparison.differences([NAMES])))
    curve = {0: 6.0, 1: 5.0}
    assert "Pretraining on $x$" in drawn(plots.one_model("$x$", curve, 3.0, curve, 5.5))


def test_the_names_of_languages_and_models_are_in_ticks_and_titles(drawn):
    gaps = pd.DataFrame({"language": NAMES, "name": "MART", "punctuation": "removed"})
    gaps = gaps.assign(gap=1.0, low=0.5, high=1.5, published=float("nan"))
    layers = pd.DataFrame({"condition": NAMES, "method": "DIST", "layer": 1, "f1": 20.0})
    for figure in [
        branching_plots.gaps_by_language(gaps),
        branching_plots.punctuation(gaps),
        branching_plots.layers(layers),
    ]:
        assert set(NAMES) <= set(drawn(figure))


@pytest.mark.parametrize("name", NAMES)
def test_an_audits_plot_has_the_parsers_name(drawn, tmp_path, name):
    def parser(distances):
        return dist(distances)

    parser.__name__ = name
    (treebank := tmp_path / "one.mrg").write_text("(S (N owls) (VP (V hunt) (N mice)))", "utf-8")
    found = audit(treebank, parser=parser, takes="distances", seeds=1)
    assert f"{name} on random distances" in drawn(found.plot())


def test_an_audits_plot_leaves_the_callers_style_alone():
    with matplotlib.rc_context({"axes.facecolor": "pink"}):
        figure = audit(parser="right", split="test", seeds=1).plot()
        assert matplotlib.rcParams["axes.facecolor"] == "pink"
    assert figure.axes[0].get_facecolor() == (1, 1, 1, 1)
