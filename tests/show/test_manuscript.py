"""Figures and tables fit the column of a paper, and have the fonts that publishers ask for."""

import io
import re
import shutil

import pandas as pd
import pytest
from matplotlib.text import Text

from support import run
from treebias.api import audit_all, compare_pretraining
from treebias.branching.drawings import draw_trees
from treebias.notebook import Lesson, new_figure
from treebias.show.manuscript import as_pdf, for_column
from treebias.show.tables import as_latex


@pytest.fixture(scope="module")
def comparison():
    return compare_pretraining()


def test_a_pdf_has_real_fonts_whoever_saves_it(comparison):
    plot, drawing = comparison.plot(), draw_trees(["$a", "b$"], {"x": {(0, 2)}})
    plot.savefig(saved := io.BytesIO(), format="pdf")
    for pdf in (saved.getvalue(), as_pdf(plot), as_pdf(drawing)):
        assert (b"/FontFile2" in pdf, b"/Type3" in pdf) == (True, False)


@pytest.mark.parametrize("kind", ["comparison", "audits"])
def test_in_a_column_all_text_can_be_read_and_lies_on_the_page(comparison, kind):
    if kind == "comparison":
        figure = comparison.plot(column=True)
    else:
        figure = audit_all(["smultron"], ["symmetric-mart", "right"], seeds=1).plot(column=True)
    figure.draw_without_rendering()
    assert figure.get_figwidth() == 3.03
    assert min(text.get_fontsize() for text in figure.findobj(Text) if text.get_text()) >= 7
    box = figure.get_tightbbox()
    assert 0 <= box.x0 < box.x1 <= 3.03
    least = 0.3 if kind == "comparison" else 0.5  # Figure 4's curves go two to a row
    assert min(axes.get_position().width for axes in figure.axes) > least


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_a_wide_table_with_any_text_compiles_within_a_column(tmp_path):
    names = ["日本語 & 100%", "[é] ±_$", "Ελληνικά ′", "a@b#~^\\"]
    (tmp_path / "t.tex").write_text(
        as_latex(pd.DataFrame([names * 3], columns=[*"abcdefghijkl"])), "utf-8"
    )
    start = r"\documentclass[11pt,twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "p.tex").write_text(
        start + r"\begin{table}\centering\input{t}\end{table}\end{document}"
    )
    done = run(["pdflatex", "-halt-on-error", "p.tex"], cwd=tmp_path)
    assert (done.returncode, re.findall("Overfull.*", done.stdout)) == (0, [])


def test_a_table_keeps_its_labels_and_its_small_numbers(tmp_path):
    frame = pd.DataFrame({"arm": ["a", "b"], "p": [3e-9, 0.5]}).groupby("arm").mean()
    Lesson("mine", out_dir=tmp_path).table("t", frame, "")
    assert "a & 3.0e-09" in (tmp_path / "tables" / "mine_t.tex").read_text("utf-8")


def test_twin_axes_stay_one_panel():
    figure, (axes,) = new_figure()
    twin = axes.twinx()
    for_column(figure).draw_without_rendering()
    assert twin.get_position().bounds == pytest.approx(axes.get_position().bounds)
    assert axes.get_position().height > 0.7
