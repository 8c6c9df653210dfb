"""The report counts each claim once at each scale, and shows what users' notebooks plotted."""

import re

import nbformat
import pandas as pd

from treebias.engine.study.claims import Claim, judge
from treebias.presets.scales import get_scale
from treebias.run.notebooks import Notebook
from treebias.run.outputs import report_plain_outputs
from treebias.run.report import Execution, Report


def test_claims_at_two_scales_are_tallied_apart(tmp_path):
    ju = {"paper": "Ju et al.", "published": "yes"}
    small = [Claim("a beats b", [1, 1.1], gate="b has not learned", **ju), Claim("c", **ju)]
    large = [Claim("a beats b, at workstation", [-1, -1.1], **ju)]
    report = Report(get_scale("laptop", {"layers": 3}), tmp_path)
    report.shared = {
        "claims": pd.concat([judge(small, "laptop (layers=3)"), judge(large, "workstation")])
    }
    page = " ".join(re.sub("<.*?>", "", report.files(str)["index.html"]).split())
    assert re.search(r"laptop\D+2 claims\D+1 behind\D+1 not run", page)
    assert re.search(r"workstation\D+1 claim\b\D+1 holds\D+a beats b\.", page)
    assert re.findall(r"scale (\w+): (\d+) layers", page) == [("laptop", "3"), ("workstation", "6")]


def test_without_a_lesson_a_plot_is_saved_and_a_table_is_only_pointed_to(tmp_path):
    frame = pd.DataFrame({"loss": [123456]})
    shown = [{"image/png": "cGxvdA=="}, {"text/html": frame.to_html()}]
    shown.append({"text/html": frame.style.to_html()})
    cells = [
        nbformat.v4.new_code_cell(
            execution_count=number, outputs=[nbformat.v4.new_output("display_data", data)]
        )
        for number, data in enumerate(shown, 1)
    ]
    notebook = Notebook("plain", tmp_path / "plain.ipynb")
    nbformat.write(nbformat.v4.new_notebook(cells=cells), notebook.path)
    report_plain_outputs(notebook.path.read_text("utf-8"), notebook, tmp_path)

    report = Report(get_scale("laptop"), tmp_path, executions=[Execution(notebook, 1, "")])
    page = report.files(str)["index.html"]
    assert [path.read_bytes() for path in tmp_path.glob("figures/*")] == [b"plot"]
    assert "base64,cGxvdA==" in page
    assert re.findall(r"\[(\d)\][^<]*lesson\.table", page) == ["2", "3"]
    assert "123456" not in page
