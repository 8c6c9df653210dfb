"""A run's rows with their settings, and several runs as one table."""

import shutil

import pandas as pd
import pytest

from treebias.api import FormatError, InputError, read_runs
from treebias.beyond import ControlGrid
from treebias.engine.study.store import records_in_store
from treebias.notebook import Lesson
from treebias.notebook.pretraining import Grid, compare


def stored_run(out, name="pretraining/mine", scale="laptop", arms=("none", "arc"), **more):
    lesson = Lesson(name, scale=scale, out_dir=out, **more)
    lesson.study(compare(Grid(lesson.scale, arms), arms))
    lesson.check()


def test_stored_rows_come_as_numbers_with_their_own_settings_and_source(tmp_path):
    stored_run(tmp_path / "a", threshold=0.5, note="=1", width=5)
    stored_run(tmp_path / "a", "pretraining/other", arms=("arc", "depth"))
    stored_run(tmp_path / "b", scale="smoke")
    rows = read_runs(str(tmp_path / "*")).query("split == 'test'")
    seen = rows.groupby(["run", "condition", "width", "text_rate", "source"]).seed.agg(list)
    five = [*range(5)]
    assert seen.to_dict() == {
        ("a", "none", 96, 0.01, "stored"): five,
        ("a", "arc", 96, 0.02, "stored"): five,
        ("a", "depth", 96, 0.02, "stored"): five,
        ("b", "none", 32, 0.003, "stored"): [0, 1],
        ("b", "arc", 32, 0.003, "stored"): [0, 1],
    }
    first = rows.iloc[0]
    assert (
        first.perplexity
        == records_in_store("laptop")[first.job].tables["perplexity"][-1]["perplexity"]
    )
    assert (first.threshold, first.note, first.your_width) == (0.5, "=1", 5)
    assert set(read_runs([tmp_path / "a"], "closing").condition) == {"arc", "depth"}


def test_a_controls_rows_have_the_setting_that_it_changes_and_its_claims_are_rows(tmp_path):
    lesson = Lesson("pretraining/mine", scale="smoke", out_dir=tmp_path)
    study = lesson.study(ControlGrid(lesson.scale).questions(["shuffled"])["shuffled"])
    claims = lesson.claims(study, "")
    lesson.check()
    transfer = read_runs(tmp_path).groupby("condition").transfer.first()
    assert (transfer["arc"], transfer["arc, weights shuffled"]) == ("all", "shuffled")
    pd.testing.assert_series_equal(read_runs(tmp_path, "claims").ours, claims.ours)


def test_a_job_that_one_study_recomputes_and_another_reads_is_there_once(tmp_path):
    lesson = Lesson("pretraining/mine", scale="smoke", out_dir=tmp_path, seeds=[0])
    for recompute in (False, True):
        lesson.study(compare(Grid(lesson.scale, ["none"]), ["none"]), recompute=recompute)
    lesson.check()
    assert list(read_runs(tmp_path).query("split == 'test' and seed == 0").source) == ["fresh"]


def test_a_second_run_leaves_none_of_the_firsts_rows(tmp_path):
    stored_run(tmp_path, scale="smoke")
    stored_run(tmp_path, scale="smoke", arms=["none"])
    with pytest.raises(InputError, match="unknown table 'closing'"):
        read_runs(tmp_path, "closing")


def test_what_cannot_be_read_is_named(tmp_path):
    stored_run(tmp_path / "a", scale="smoke")
    with pytest.raises(InputError, match="Did you mean 'perplexity'"):
        read_runs(tmp_path / "a", "perplexities")
    with pytest.raises(InputError, match="no such folder"):
        read_runs([tmp_path / "a", tmp_path / "b*"])
    with pytest.raises(InputError, match="holds no rows/"):
        read_runs(tmp_path)
    (file := tmp_path / "a/rows/pretraining_mine/perplexity.csv").write_text("format\n2\n")
    with pytest.raises(InputError, match="format 2 by a newer treebias"):
        read_runs(tmp_path / "a")
    file.write_text("")
    with pytest.raises(FormatError, match=r"perplexity\.csv:1: damaged"):
        read_runs(tmp_path / "a")


@pytest.mark.parametrize("edit", ["rounded", "cut in a number", "cut after a row"])
def test_rows_that_are_not_the_runs_are_refused_and_the_next_runs_are_read(tmp_path, edit):
    stored_run(tmp_path, scale="smoke")
    file = tmp_path / "rows/pretraining_mine/perplexity.csv"
    text = file.read_text("utf-8")
    if edit == "rounded":
        pd.read_csv(file).round(1).to_csv(file, index=False)
    elif edit == "cut in a number":
        file.write_text(text[: text.rindex(",test,") + 8], "utf-8")
    else:
        file.write_text(text[: text.rindex("\n", 0, -1) + 1], "utf-8")
    with pytest.raises(FormatError, match=r"perplexity\.csv:1: "):
        read_runs(tmp_path)
    stored_run(tmp_path, scale="laptop")
    assert set(read_runs(tmp_path).scale) == {"laptop"}


def test_rows_read_the_same_with_other_line_ends_without_the_list_and_when_set_aside(tmp_path):
    stored_run(tmp_path / "a", scale="smoke")
    before = read_runs(tmp_path / "a").drop(columns="run")
    file = tmp_path / "a/rows/pretraining_mine/perplexity.csv"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    shutil.copytree(tmp_path / "a" / "rows", tmp_path / "copy" / "rows")
    stored_run(tmp_path / "a")
    for run in ("copy", "a/earlier/*"):
        pd.testing.assert_frame_equal(read_runs(tmp_path / run).drop(columns="run"), before)
