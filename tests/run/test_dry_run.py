"""What a dry run says of missing data. `test_paper_scale.py` runs a whole one."""

import pytest

from treebias.run.dry_run import _missing
from treebias.run.stand_ins import StandIns


@pytest.mark.parametrize(
    ("source", "name", "kind", "said"),
    [
        ("auto", "blimp", "task", "The run downloads these"),
        ("http://127.0.0.1/mirror", "blimp", "task", "The run downloads these"),
        ("conda", "blimp", "task", "Not run. They cannot be fetched while"),
        ("conda", "babylm-10m", "text", "The run needs these. They cannot be fetched while"),
        ("conda", "ptb-sample", "constituency", "The run downloads these"),
        ("local", "babylm-eval", "task", "TREEBIAS_DATA_SOURCE is local"),
    ],
)
def test_it_promises_only_downloads_that_may_happen(
    tmp_path, monkeypatch, source, name, kind, said
):
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path))
    monkeypatch.setenv("TREEBIAS_DATA_SOURCE", source)
    assert not (supply := StandIns()).has(name, kind)
    assert said in _missing(supply)
