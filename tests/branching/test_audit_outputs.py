"""An audit's outputs overwrite neither each other nor its inputs, and name nothing private."""

import sys

import pytest

from treebias.api import InputError, audit, audit_all

TREES = "".join(f"(S (W owls{n}) (P (W hunt) (P (W grey) (W mice))))\n" for n in range(8))
SECRET = "https://ann:s3cret@example.org/s3cret/trees.mrg?token=s3cret#s3cret"


@pytest.fixture
def files(tmp_path):
    """Give a function that reads every file. Some treebanks are named like outputs."""
    (tmp_path / "bank").mkdir()
    for name in ("gold.mrg", "trees.csv", "bank/a.tex"):
        (tmp_path / name).write_text(TREES)
    (tmp_path / "here").symlink_to(tmp_path)
    (tmp_path / "link.mrg").symlink_to(tmp_path / "trees.csv")
    (tmp_path / "folder.csv").mkdir()
    return lambda: {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "arguments",
    [
        "gold.mrg --parser right --table t.csv --scores t.csv",
        "gold.mrg --parser right --table t.csv --scores bank/../t.csv",
        "gold.mrg --parser right --table t.csv --scores here/t.csv",
        "gold.mrg --parser right --table t.csv --scores T.CSV",
        "gold.mrg --parser right --table t.csv --plot t.csv/gap.png",
        "gold.mrg --parser right --table t.csv --export t.csv",
        "gold.mrg --parser right --table folder.csv --scores s.csv",
        "trees.csv --parser right --scores trees.csv",
        "gold.mrg link.mrg --parser right --table trees.csv",
        "bank --parser right --table bank/a.tex",
        "gold.mrg --predicted gold.mrg trees.csv --scores here/trees.csv",
        "gold.mrg --predicted bank gold.mrg --table bank/a.tex",
    ],
)
def test_a_collision_is_refused_before_anything_is_written(command, files, arguments):
    before = files()
    done = command("audit", *arguments.split())
    assert (done.returncode, done.stdout, files()) == (2, "", before)
    assert "--table" in done.stderr or "--scores" in done.stderr


def test_a_table_does_not_replace_the_file_that_is_printed_to(
    command, files, tmp_path, monkeypatch
):
    with (tmp_path / "t.csv").open("w") as printed, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", printed)
        done = command("audit", "gold.mrg", "--parser", "right", "--table", "t.csv")
    assert (done.returncode, "printed" in done.stderr) == (2, True)


def test_an_earlier_table_is_replaced_even_in_the_treebanks_folder(command, files, tmp_path):
    for parser in ("left", "right"):
        outputs = ["--table", "bank/t.csv", "--export", "out", "--scores", "out/s.csv"]
        assert command("audit", "bank", "--parser", parser, "--seeds", 1, *outputs).returncode == 0
    assert "RIGHT-B" in (tmp_path / "bank" / "t.csv").read_text()


def test_no_output_has_the_folder_of_a_treebank_or_a_function(command, tmp_path):
    (private := tmp_path / "s3cret").mkdir()
    (private / "gold.mrg").write_text(TREES)
    (private / "private_feature.py").write_text("def first(states):\n    return states[1:, 0]")
    options = ["--feature", f"{private}/private_feature.py:first", "--weights", "hidden"]
    options += ["--table", "t.tex", "--scores", "s.csv", "--plot", "p.svg", "--seeds", 1]
    for treebanks in ([private / "gold.mrg"], [private / "gold.mrg", "s3cret/gold.mrg"]):
        done = command("audit", *treebanks, *options)
        assert "first + DIST" in done.stdout
        written = [(tmp_path / name).read_text("utf-8") for name in ("t.tex", "s.csv", "p.svg")]
        assert "s3cret" not in "".join([done.stdout, *written])


def test_paths_and_urls_that_serve_as_names_are_cut_and_stay_apart(files, tmp_path):
    gold = tmp_path / "gold.mrg"
    treebanks = {gold: gold, "/s3cret/gone/gold.mrg": gold, SECRET: gold}
    every = audit_all(treebanks, {"left/right": {"parser": "left"}}, seeds=1)
    assert list(every.table().treebank) == ["gold.mrg (1)", "gold.mrg (2)", "https://example.org"]
    assert set(every.table().method) == {"left/right"}


@pytest.mark.parametrize(
    "arguments",
    [
        [SECRET, "--parser", "right"],
        [SECRET, "--export", "out"],
        ["gold.mrg", "--model", SECRET],
        ["gold.mrg", "--parser", f"{SECRET}:parse"],
        ["gold.mrg", "--predicted", "gold.mrg", SECRET],
        ["gold.mrg", "--parser", "right", "--table", f"{SECRET}.csv"],
    ],
)
def test_a_url_is_refused_without_its_secrets(command, files, arguments):
    done = command("audit", *arguments)
    assert done.returncode == 2
    assert done.stderr.startswith("https://example.org/… is a URL")
    assert "s3cret" not in done.stderr


def test_a_url_among_named_splits_is_refused_too():
    with pytest.raises(InputError, match=r"^https://example\.org/… is a URL"):
        audit({"test": [SECRET]}, parser="right")
