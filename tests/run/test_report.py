"""What the report opens on, how it shows verdicts, and what it takes from users' notebooks."""

import re
from dataclasses import asdict, replace
from html import unescape

import nbformat
import pandas as pd
import pytest

from support import made_up
from treebias.api import Encoding, arc_shape
from treebias.engine.jobs.files import write_json
from treebias.engine.study.claims import Claim, Interval, above_zero, judge, within
from treebias.notebook.lesson import PAGE_FORMAT, Page, file_prefix, page_file
from treebias.notebook.pretraining import Grid, opening_rows, replicate
from treebias.presets.scales import get_scale
from treebias.run.notebooks import Notebook, find_notebooks
from treebias.run.outputs import report_plain_outputs
from treebias.run.report import Execution, Report

MINE = "<b>mine"


def report_on(folder, tables_by_notebook, scale=None):
    """Make the report of a run in which each notebook has shared these tables."""
    report = Report(scale or get_scale("laptop"), folder)
    for notebook, tables in tables_by_notebook.items():
        if isinstance(notebook, str):
            (notebook,) = find_notebooks([notebook])
        page = Page(shared={name: table.to_dict("records") for name, table in tables.items()})
        write_json(page_file(folder, file_prefix(notebook.lesson_name)), PAGE_FORMAT, asdict(page))
        report.executions.append(Execution(notebook, 1, ""))
    return report


def html_of(report):
    return report.files(str)["index.html"]


def text_of(html):
    return " ".join(unescape(re.sub("<.*?>", " ", html.partition("<body>")[2] or html)).split())


def readings(panel):
    return {bar.label: bar.reading for bar in panel.bars}


def shared_by_4_1(perplexities, is_users=True, seeds=(0, 1, 2), bigram=1e9):
    """Give the tables that 4.1 shares if its arms end near these perplexities."""
    mine = Encoding(MINE, "dependency", lambda tree: arc_shape(tree)[::-1])
    grid = Grid(get_scale("smoke"), [mine if arm == MINE else arm for arm in perplexities])

    def tables(job):
        if job.kind != "finetune":
            return {}
        arm, seed = job.labels["condition"], job.labels["seed"]
        value = perplexities[arm] + 0.01 * len(arm) * (seed - 1)
        return {"perplexity": [{"step": 1, "split": "test", "perplexity": value}]}

    study = made_up(replicate(grid, "4.1"), tables, seeds, bigram)
    return {"opening": opening_rows(study, grid, is_users), "claims": study.verdicts()}


def test_a_users_study_opens_on_their_arms_and_names_no_claim_that_was_not_run(tmp_path):
    tables = shared_by_4_1({"none": 100, "arc": 110, MINE: 90})
    tables["tasks"] = pd.DataFrame(
        {"condition": arm, "seed": seed, "score": score + seed * len(arm) / 10}
        | {"task": "pairs", "protocol": "corrected", "items": 40}
        for arm, score in {"none": 50, "arc": 40, MINE: 70}.items()
        for seed in range(3)
    )
    report = report_on(tmp_path, {"4.1": tables})
    (answer,) = report.answers
    assert MINE in answer.headline and "arc" not in answer.headline
    assert [readings(panel) for panel in answer.panels] == [
        {MINE: "better", "arc": "worse"},
        {f"{MINE} against arc": "better"},
        {"arc": "worse", MINE: "better"},
    ]
    assert answer.panels[2].bars[1].interval.mean == pytest.approx(20.3)

    # The opening and the verdict give one and the same interval.
    (claim,) = tables["claims"].itertuples()
    interval = f"{claim.ours:+.1f}% ({claim.low:+.1f} to {claim.high:+.1f})"
    html = html_of(report)
    assert claim.ours == -10
    assert interval in report.users_result
    assert interval in html.partition("</section>")[0]
    assert html.count(interval) == 2
    assert "not run" not in text_of(html).replace("was not run at these settings", "")
    assert MINE not in html


@pytest.mark.parametrize(
    ("arc", "settings", "headline"),
    [
        (90, {}, "helps with the arm “arc”"),
        (110, {}, "no gain"),
        (90, {"seeds": [0]}, "One seed"),
        (90, {"bigram": 50}, "too weak"),
    ],
)
def test_the_answer_to_the_first_question_follows_the_rows(tmp_path, arc, settings, headline):
    tables = shared_by_4_1({"none": 100, "random": 95, "arc": arc}, is_users=False, **settings)
    report = report_on(tmp_path, {"4.1": tables})
    (answer,) = report.answers
    assert headline in answer.headline
    if headline == "no gain":
        assert "positive control" in " ".join(answer.limits)
    assert ("random tokens" in " ".join(answer.limits)) == headline.startswith("helps")
    assert report.users_result == ""
    assert not re.search(r"\bnan\b", html_of(report))


def test_the_largest_models_answer_and_the_figure_shows_those_very_rows(tmp_path):
    small = shared_by_4_1({"none": 100, "arc": 90}, is_users=False)["opening"]
    large = small.assign(scale="short-context", ours=20.0, low=10.0, high=40.0, verdict="reversed")
    report = report_on(tmp_path, {"4.1": {"opening": small}, "5": {"opening": large}})
    opening = html_of(report).partition("</section>")[0]
    assert "no gain" in opening and "+20.0% (+10.0 to +40.0)" in opening
    assert "-10.0%" not in opening
    zero, _, low, high, mean = map(float, re.findall(r' (?:x1|x2|cx)="([\d.]+)%"', opening))
    assert [(x - zero) / (mean - zero) for x in (low, high)] == pytest.approx([0.5, 2], abs=0.01)


@pytest.mark.parametrize(("arc", "headline"), [(90, "only its attention"), (110, "no clear gain")])
def test_a_result_with_attention_alone_stands_beside_the_papers_transfer(tmp_path, arc, headline):
    as_paper = shared_by_4_1({"none": 100, "arc": 120}, is_users=False)["opening"]
    alone = shared_by_4_1({"none": 100, "arc": arc, "copying": 80}, is_users=False)["opening"]
    alone = alone.assign(scale="workstation", is_attention_alone=True)
    report = report_on(tmp_path, {"4.1": {"opening": as_paper}, "5": {"opening": alone}})
    (answer,) = report.answers
    assert headline in answer.headline and "copying" not in answer.headline
    assert any("need not come from syntax" in limit for limit in answer.limits) == (arc < 100)
    assert "cannot rule out a gain" in answer.limits[-1]  # the paper's transfer has no control
    changes = [[bar.interval.mean for bar in panel.bars] for panel in answer.panels]
    assert changes == [pytest.approx([arc - 100, -20], abs=0.2), pytest.approx([20], abs=0.2)]


@pytest.mark.parametrize(
    ("mart", "gate", "reading", "headline"),
    [
        (Interval(10, 9, 11), "open", "biased", "Some methods do."),
        (Interval(-10, -11, -9), "open", "biased", "Some methods do."),
        (Interval(1, -9, 11), "open", "undecided", "This run cannot tell."),
        (Interval(10, 9, 11), "it has not learned", "untested", "This run cannot tell."),
    ],
)
def test_the_answer_to_the_second_question_follows_the_verdicts(
    tmp_path, mart, gate, reading, headline
):
    claims = [
        Claim("MART leans right", mart, above_zero, gate=gate),
        Claim("DIST has no bias", Interval(0, -0.1, 0.1), within(1)),
        Claim("German leans left", Interval(-7, -8, -6)),
        Claim("COO leans right"),
    ]
    rows = judge([replace(claim, paper="Li et al.") for claim in claims], "laptop")
    (answer,) = report_on(tmp_path, {"3.3a": {"claims": rows}}).answers
    assert answer.headline == headline
    assert readings(*answer.panels) == {"MART": reading, "DIST": "unbiased"}


def test_the_claims_of_a_users_notebook_come_first(tmp_path):
    notebook = Notebook("plain", tmp_path / "plain.ipynb")
    nbformat.write(nbformat.v4.new_notebook(), notebook.path)
    mine = judge([Claim("slower is better", [-1, -1.1])], "laptop")
    ours = judge([Claim("MART leans right", [1, 1.1], above_zero, paper="Li et al.")], "laptop")
    report = report_on(tmp_path, {"3.3a": {"claims": ours}, notebook: {"claims": mine}})
    assert [list(readings(*answer.panels)) for answer in report.answers] == [
        ["slower is better"],
        ["MART"],
    ]
    assert re.search(r"slower is better +-1\.05 .* holds", report.users_result)
    assert "MART" not in report.users_result


def test_verdicts_are_tallied_by_scale_link_to_their_notebooks_and_number_their_notes(tmp_path):
    ju = {"paper": "Ju et al.", "published": "yes"}
    small = [
        Claim("a beats b", [1, 1.1], gate="b has not learned", note="First note.", **ju),
        Claim("c", **ju),
    ]
    large = [Claim("a beats b, at workstation", [-1, -1.1], note="Second note.", **ju)]
    tables = {
        "4.1": {"claims": judge(small, "laptop (layers=3)")},
        "5": {"claims": judge(large, "workstation")},
    }
    html = html_of(report_on(tmp_path, tables, get_scale("laptop", {"layers": 3})))
    page = text_of(html)
    assert re.search(r"laptop, with 3 layers.{,30}2 claims, 1 is untested and 1 was not run", page)
    assert re.search(r"workstation, with 6 layers.{,30}one claim holds", page)
    assert re.findall(r'/([\d.]+)_\w+\.html">([\w ]+)</a>(?: <sup>\[(\d))?', html)[:3] == [
        ("4.1", "a beats b", "1"),
        ("4.1", "c", ""),
        ("5", "a beats b", "2"),
    ]
    assert re.findall(r'<li value="(\d)">(\w+)', html) == [("1", "First"), ("2", "Second")]
    assert not re.search(r"\b(gate|widened|yardstick|fair)\b", page.partition("Provenance")[0])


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
