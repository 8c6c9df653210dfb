import io

import pandas as pd
from matplotlib import rc_context

from treebias.show.figures import ARM_COLOURS, palette, plot_intervals


def test_a_name_that_looks_like_mathematics_is_plotted_as_text():
    table = pd.DataFrame({"name": ["$x^$"], "gap": [-1.0], "low": [-2.0], "high": [0.0]})
    with rc_context({"text.usetex": True}):  # a user's own setting
        figure = plot_intervals(table, "name", "gap", "$y^$")
        figure.savefig(io.BytesIO())
    assert figure.axes[0].get_yticklabels()[0].get_text() == "$x^$"


def test_each_panel_shows_its_own_rows_and_seeds():
    rows = [("a", "L", 1.0, 0.0, 2.0), ("b", "L", 4.0, 3.0, 5.0), ("b", "R", 7.0, 6.0, 8.0)]
    table = pd.DataFrame(rows, columns=["name", "side", "gap", "low", "high"])
    figure = plot_intervals(table, "name", "gap", "", seeds=table, panel="side", level=None)
    bars = [[line.get_xydata().tolist() for line in axes.lines[::2]] for axes in figure.axes]
    assert bars == [[[[0, 0], [2, 0]], [[3, 1], [5, 1]]], [[[6, 1], [8, 1]]]]
    assert [len(dots.get_offsets()) for dots in figure.axes[1].collections] == [0, 1]


def test_an_arm_keeps_its_colour_and_shares_it_with_no_other():
    colours = palette(["new", *reversed(ARM_COLOURS), "newer"])
    assert colours.items() >= ARM_COLOURS.items()
    assert len(set(colours.values())) == 8
