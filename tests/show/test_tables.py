import csv
import io
import math
import re
from xml.etree import ElementTree

import pandas as pd
import pytest

from treebias.engine.study import csv_files
from treebias.engine.study.claims import Claim, judge
from treebias.notebook import Lesson
from treebias.show import tables

ODD = ["<script>", "$x^$", "=1+1", "a&b_c%"]


def test_words_stay_text_in_tables():
    table = pd.DataFrame({"<b>": ODD, "change %": [-1.5, 2.25, math.nan, 0.0]})
    html = ElementTree.fromstring(tables.as_html(table))
    assert [[cell.text for cell in row] for row in html.iter("tr")][:2] == [
        ["<b>", "change %"],
        ["<script>", "-1.50"],
    ]
    as_csv, as_tex = csv_files.as_csv(table), tables.as_latex(table)
    rows = list(csv.reader(io.StringIO(as_csv)))
    assert (rows[1], rows[3]) == (["<script>", "-1.5"], ["'=1+1", ""])
    assert all(part in as_tex for part in (r"change \%", r"a\&b\_c\%", r"\$x"))


def test_headings_stay_text_too_and_latex_takes_no_cell_for_an_option():
    table = pd.DataFrame({"=A1": ["[MASK]", "*T*", "<a|b>", "\\x--y\n", "L′ ✓"]})
    as_csv, as_tex = csv_files.as_csv(table), tables.as_latex(table)
    assert as_csv.startswith("'=A1\n")
    cells = [line.removesuffix("\\\\").strip() for line in as_tex.splitlines()]
    assert {
        "{[}MASK]",
        "{*}T{*}",
        r"\textless{}a\textbar{}b\textgreater{}",
        r"\textbackslash{}x-{}-y",
        r"L$'$ $\surd$",
    } <= set(cells)


def test_a_signed_number_is_read_back_as_a_number_and_only_text_is_guarded():
    table = pd.DataFrame({"gap": ["+0.03", "-12"], "text": ["+0.03 (1 to 2)", "-1+A1"]})
    read = pd.read_csv(io.StringIO(csv_files.as_csv(table)))
    assert read.to_dict("list") == {"gap": [0.03, -12], "text": ["'+0.03 (1 to 2)", "'-1+A1"]}


def test_the_manuals_rule_gives_back_any_text():
    texts = ["=1", "'=1", "''+a", "'a", "-1", "'-1", "@a", "\tb", 'a,"b"\nc']
    rows = list(csv.reader(io.StringIO(csv_files.as_csv(pd.DataFrame({"text": texts})))))
    assert [re.sub("^'(?='*[=+@\t\r-])", "", text) for (text,) in rows[1:]] == texts


TWO = pd.DataFrame({"a": ["x", "y"], "b": [1, 2]})


@pytest.mark.parametrize(
    ("table", "saved"),
    [
        (pd.DataFrame({"a": [[1, 2], []], "b": [{3}, None]}), 'a,b\n"[1, 2]",{3}\n[],\n'),
        (TWO.set_index("a", drop=False), "a,b\nx,1\ny,2\n"),
        (TWO.set_index("a").set_axis(["a"], axis=1), "a,a\nx,1\ny,2\n"),
        (TWO.groupby("a").agg(["min", "max"]), "a,b min,b max\nx,1,1\ny,2,2\n"),
        (TWO.set_index("a").b, "a,b\nx,1\ny,2\n"),
        (TWO[:0], "a,b\n"),
        (pd.DataFrame({"a": [123456789.123, 1e-7]}), "a\n123456789.123\n1e-07\n"),
    ],
)
def test_a_lesson_shows_and_saves_any_table_with_its_values(tmp_path, table, saved):
    Lesson("mine", out_dir=tmp_path).table("t", table, "")
    assert (tmp_path / "tables" / "mine_t.csv").read_text("utf-8") == saved


def test_each_interval_says_whether_it_is_corrected_for_multiple_comparisons():
    families = {"a": "several", "b": "several", "c": "one", "d": ""}
    claims = judge([Claim(text, [1, 2, -1], family=of) for text, of in families.items()], "")
    assert ["uncorrected" in interval for interval in claims.interval] == [False, False, True, True]
    assert claims.high[0] > claims.high[2] == claims.high[3]
    table, footnotes = tables.claims_table(claims)
    assert [ours.endswith("°") for ours in table.ours] == [True, True, False, False]
    assert "°" in footnotes


def test_an_untested_claim_says_why_in_plain_words():
    reasons = "arc has not learned its structure; none has not learned the text"
    table, footnotes = tables.claims_table(judge([Claim("a", [1, 1.1], gate=reasons)], ""))
    assert table.columns[-1] == "untested because"
    assert table.iloc[0, -1].endswith("the model without pretraining has not learned the text")
    assert "could not test such a claim" in footnotes
