"""A run's folder, when the run is stopped or its list of files is damaged."""

import pytest
from treebias.show.manifest import Manifest

from treebias.errors import FormatError
from treebias.run import runner


def test_a_run_that_is_stopped_while_it_clears_its_folder_can_be_started_again(
    tmp_path, monkeypatch
):
    def plan():
        return runner.plan_run({"out_dir": str(tmp_path)}, ["00"], update=False)

    def interrupt(*_):
        raise KeyboardInterrupt

    Manifest(files=["notebooks/00_start_here.ipynb"]).save(tmp_path, "run")
    (tmp_path / "figures").mkdir()
    for name in ("mine.png", ".mine.tmp", ".half.png.0123abcd.tmp"):
        (tmp_path / "figures" / name).touch()
    monkeypatch.setattr(Manifest, "save", interrupt)
    with pytest.raises(KeyboardInterrupt):
        runner.execute_run(plan(), force=False, update=False)
    assert plan().out == tmp_path
    assert {path.name for path in tmp_path.glob("figures/*")} == {"mine.png", ".mine.tmp"}


def test_a_damaged_list_of_a_runs_files_says_what_to_do(tmp_path):
    Manifest().save(tmp_path, "run")
    path = tmp_path / ".treebias" / "run.json"
    path.write_bytes(path.read_bytes().replace(b"files", b"fjles"))
    with pytest.raises(FormatError, match=r"run\.json:1: damaged: remove .*, or choose another"):
        runner.plan_run({"out_dir": str(tmp_path)}, ["00"], update=False)
