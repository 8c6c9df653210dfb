"""Every file in cases/ gives the reading that cases/expected.json holds for it."""

import gzip
import json

import pytest

from support import CASES
from treebias.api import FormatError, read_treebank

EXPECTED = json.loads((CASES / "expected.json").read_text(encoding="utf-8"))["cases"]


def test_every_file_has_an_expected_reading():
    files = {path.name for path in CASES.iterdir()} - {"expected.json", ".gitattributes"}
    assert files == set(EXPECTED)


@pytest.mark.parametrize("packed", [False, True], ids=["plain", "gzip"])
@pytest.mark.parametrize("name", EXPECTED)
def test_case(name, packed, tmp_path):
    case, path = EXPECTED[name], CASES / name
    if packed:  # and under a name that says nothing about the format
        path = tmp_path / "FILE"
        path.write_bytes(gzip.compress((CASES / name).read_bytes()))
    treebank = read_treebank(path)
    if error := case.get("error"):
        with pytest.raises(FormatError) as raised:
            list(treebank)
        assert str(raised.value).startswith(f"{path}:{error['line']}: {error['cause']}: ")
        return
    for tree, expected in zip(treebank, case["sentences"], strict=True):
        for field in expected.keys() - {"projective"}:
            assert json.loads(json.dumps(getattr(tree, field))) == expected[field]
    assert treebank.empty_trees == case.get("skipped_empty_trees", 0)
