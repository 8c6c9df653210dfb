import re

import pytest

from support import ROOT
from treebias.core.errors import FormatError, InputError
from treebias.engine.jobs.job import Record
from treebias.engine.study.store import Store


def record(value, condition="arc"):
    rows = [{"step": 1, "split": "test", "perplexity": value}]
    return Record({"condition": condition, "seed": 0}, {}, {}, {"perplexity": rows, "closing": []})


@pytest.mark.parametrize(("overwrite", "kept"), [(False, 2.0), (True, 3.0)])
def test_merging_replaces_a_key_only_when_told_and_drops_no_other(tmp_path, overwrite, kept):
    odd = record(0.1 + 0.2, 'a "name",\nin two lines')
    Store(tmp_path).merge({"a": odd, "b": record(2.0)})
    new = {"b": record(3.0), "c": record(1e-7, "depth")}
    assert Store(tmp_path).merge(new, overwrite) == 1 + overwrite
    assert Store(tmp_path).records == {"a": odd, "b": record(kept), "c": record(1e-7, "depth")}


@pytest.mark.parametrize("name", ["=1+1", "'=1+1", "@x", "-x"])
def test_a_name_is_no_formula_in_the_file_and_comes_back_whole(tmp_path, name):
    Store(tmp_path).merge({"a": record(-2.5, name)})
    assert f"\n'{name},0,1,test,-2.5," in (tmp_path / "perplexity.csv").read_text("utf-8")
    assert Store(tmp_path).records == {"a": record(-2.5, name)}


@pytest.mark.parametrize("text", ["2.40", "7", "-0.05", "1e5", "NaN", "'-1", "\t=1"])
def test_text_that_looks_like_a_number_reads_back_as_that_text(tmp_path, text):
    records = {"a": record(text), "b": record(2.4, "depth")}
    Store(tmp_path).merge(records)
    assert Store(tmp_path).records == records


@pytest.mark.parametrize(
    ("old", "new"), [(b",a\n", b",a\nmy mean,,,,2.5,\n"), (b",a\n", b",a,my remark\n")]
)
def test_a_merge_does_not_lose_what_someone_added_to_a_table(tmp_path, old, new):
    Store(tmp_path).merge({"a": record(2.5)})
    table = tmp_path / "perplexity.csv"
    table.write_bytes(edited := table.read_bytes().replace(old, new))
    with pytest.raises(FormatError, match=r"perplexity.csv:\d: changed_rows"):
        Store(tmp_path).merge({"b": record(3.0, "depth")})
    assert table.read_bytes() == edited


def test_a_result_of_older_code_is_kept_and_marked(tmp_path):
    Store(tmp_path).merge({"old": record(1.0)})
    Store(tmp_path).merge({"new": record(2.0)})
    old, new = (Store(tmp_path).records[key] for key in ("old", "new"))
    assert (old.labels["changes"], old.tables) == ("superseded", record(1.0).tables)
    assert new == record(2.0)


def test_a_job_without_rows_can_be_stored_alone(tmp_path):
    Store(tmp_path).merge({"a": Record({}, {}, {}, {"closing": []})})
    assert Store(tmp_path).records["a"].tables == {"closing": []}


@pytest.mark.parametrize(("old", "new"), [(b"2.5", b"2.4"), (b"arc", b"depth"), (b",a\n", b",b\n")])
def test_edited_rows_are_refused(tmp_path, old, new):
    Store(tmp_path).merge({"a": record(2.5)})
    table = tmp_path / "perplexity.csv"
    table.write_bytes(table.read_bytes().replace(old, new))
    with pytest.raises(FormatError, match=r"perplexity.csv:\d: changed_rows"):
        _ = Store(tmp_path).records


def test_a_checkout_with_crlf_reads_the_same(tmp_path):
    Store(tmp_path).merge({"a": record(2.5)})
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert Store(tmp_path).records == {"a": record(2.5)}


def test_a_newer_format_is_refused_and_not_merged_into(tmp_path):
    (tmp_path / "jobs.json").write_bytes(b'{"format": 2}')
    with pytest.raises(InputError, match="newer treebias"):
        Store(tmp_path).merge({"a": record(1.0)})


@pytest.mark.parametrize(
    "scale", [path.parent.name for path in sorted(ROOT.glob("data/results/*/jobs.json"))]
)
def test_each_stored_job_names_its_commit(scale):
    commits = {record.provenance["commit"] for record in Store.of_scale(scale).records.values()}
    assert commits
    assert all(re.fullmatch("[0-9a-f]{7,}", commit) for commit in commits)
