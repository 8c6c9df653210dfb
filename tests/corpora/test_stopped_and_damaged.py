import os

import pytest

from accidents import needs_signals, outcomes, stop
from support import zipped
from treebias.data.corpora.catalogue import Package
from treebias.data.corpora.sources import SourceError, from_zip


@needs_signals
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_stopped_fetch_takes_conda_with_it(tmp_path, monkeypatch, name):
    (conda := tmp_path / "micromamba").write_bytes(b'#!/bin/sh\n: > "$0 runs"\nsleep 300\n')
    conda.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TREEBIAS_DATA_SOURCE", "conda")
    code = (
        "from treebias.data.corpora.fetch import Package, fetch; fetch(Package('toy', 1, (), ''))"
    )
    said = stop(code, (tmp_path / "micromamba runs").exists, name)
    assert "Taking conda-forge's nltk_data" in said
    assert "Traceback" not in said


def test_a_damaged_archive_is_a_source_that_failed(tmp_path):
    (path := tmp_path / "toy.zip").write_bytes(zipped({"toy/a": "text"}))
    package = Package("toy", 1, ("a",), "")
    results = outcomes(path, lambda: from_zip(package, path).get("a"), SourceError)
    assert results - {None} == {SourceError, b"text"}
