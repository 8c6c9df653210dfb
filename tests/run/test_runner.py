"""`treebias run` on toy notebooks: what becomes of its folder, and how it ends."""

import re
import sys

import pandas as pd
import pytest

from support import ROOT, contents, earlier_folders, run, treebias, write_notebook
from toy_jobs import ran
from treebias.api import read_runs
from treebias.core.errors import InputError
from treebias.engine.jobs.paths import jobs_dir
from treebias.engine.study.store import Store
from treebias.run.notebooks import find_notebooks, notebooks_to_open
from treebias.run.plan import plan_run
from treebias.run.runner import check_folder


@pytest.mark.slow
def test_a_later_run_moves_the_earlier_one_aside_and_a_failed_one_replaces_nothing(toy_clone):
    out = toy_clone / "runs" / "laptop"
    first = treebias("run", cwd=toy_clone)
    assert (first.returncode, first.stdout) == (0, f"{out / 'index.html'}\n"), first.stderr
    assert first.stderr.splitlines()[-1].startswith("Not checked: no number")
    (out / "tables" / "2_sums.tex").write_bytes(b"my edit")
    before = contents(out)

    failed = treebias("run", "--only", "2", "-p", "last", "1 / 0", cwd=toy_clone)
    assert failed.returncode == 1
    assert "ZeroDivisionError" in failed.stderr
    assert "2_second stopped in cell [5], which starts `exec(last)`" in failed.stderr
    assert "Traceback" not in failed.stderr
    with_failure = contents(out)
    assert {name: text for name, text in with_failure.items() if "failed/" not in name} == before
    assert "This run failed" in with_failure["failed/index.html"]
    with pytest.raises(InputError, match="the latest run into this folder failed"):
        read_runs(out, "sums")

    assert treebias("run", "--only", "2", "-p", "seeds", "[1]", cwd=toy_clone).returncode == 0
    assert [name for name in contents(out) if "/1_" in name or "failed" in name] == []
    assert [*map(contents, earlier_folders(out))] == [with_failure]
    assert list(pd.read_csv(out / "tables" / "2_sums.csv").total) == [11, 32]
    assert list(read_runs(out, "sums").total) == [11, 32]
    assert len(Store(out / "results").records) == 2
    assert ran() == [10, 11, 20, 21]

    (out / "tables" / "1_mine.csv").write_bytes(b"mine")
    refused = treebias("run", "--force", cwd=toy_clone)
    assert refused.returncode == 2
    assert "1_mine.csv: not from a treebias run" in refused.stderr
    assert ran() == [10, 11, 20, 21]


def test_a_notebooks_own_failed_check_fails_the_run(toy_clone, command, monkeypatch):
    monkeypatch.setattr("treebias.run.runner.build_book", lambda *_, **__: {})  # which is slow
    last = (
        "from treebias.engine.study.outcome import *; raise NotReproduced('Not reproduced: row 7')"
    )
    notebook, out = toy_clone / "notebooks" / "1_first.ipynb", toy_clone / "out"
    done = command("run", "--only", notebook, "--out", out, "-p", "last", last)
    assert (done.returncode, done.stdout) == (1, f"{out / 'index.html'}\n")
    assert done.stderr.endswith("Not reproduced: row 7\n")


def test_plain_papermill_refuses_to_overwrite_a_users_file(toy_clone):
    (toy_clone / "out" / "tables").mkdir(parents=True)
    (users_file := toy_clone / "out" / "tables" / "1_sums.csv").write_bytes(b"mine")
    options = ["notebooks/1_first.ipynb", "done.ipynb", "-p", "out_dir", "out"]
    done = run([sys.executable, "-m", "papermill", *options], cwd=toy_clone)
    assert "1_sums.csv: not from a treebias run" in done.stderr
    assert (done.returncode, users_file.read_bytes(), jobs_dir().exists()) == (1, b"mine", False)


def test_a_failed_run_sends_on_no_private_folder_and_no_password(toy_clone):
    (private := toy_clone.parent / "secret clïent").mkdir()
    (private / "trees.mrg").write_bytes(b"(S (NN a) (NN b))")
    (private / "book.txt").write_bytes(b"Owls hunt mice.")
    fail = "raise OSError(f'{treebank} from http://me:' + 'hunter%d@127.0.0.1/x' % 2)"
    options = ["-p", "treebank", private / "trees.mrg", "-p", "text", private / "book.txt"]
    done = treebias("run", "--only", "1", *options, "-p", "last", fail, cwd=toy_clone)
    assert done.returncode == 1
    written = contents(toy_clone / "runs" / "laptop" / "failed")
    assert "OSError: trees.mrg from http://127.0.0.1/x" in written["index.html"]
    assert "laptop (text=('book.txt',))" in written["tables/claims.csv"]
    assert [name for name, text in written.items() if re.search("secret|hunter2", text)] == []


def test_a_users_notebook_sends_on_no_folder_no_token_and_no_live_title(tmp_path):
    (private := tmp_path / "secret clïent").mkdir()
    write_notebook(
        private,
        "mine",
        'place = ""\nurl = ""\nout_dir = None',
        "import pandas as pd\nfrom treebias.notebook import Lesson\n"
        'lesson = Lesson("mine", place=place, url=url, out_dir=out_dir)',
        'lesson.table("shown", pd.DataFrame({place: [url]}), url)\npd.DataFrame({place: [url]})',
    )
    path = private / "notebooks" / "mine.ipynb"
    path.write_bytes(path.read_bytes().replace(b"# mine", b"# Mine <script>alert(1)</script>"))
    options = ["-p", "place", private / "new.csv", "-p", "url", "http://127.0.0.1/x?token=hunter2"]
    done = treebias("run", "--only", path, *options, "--out", "out", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    written = contents(tmp_path / "out")
    assert written["tables/own_mine_shown.csv"] == "new.csv\nhttp://127.0.0.1/x\n"
    assert [name for name, text in written.items() if re.search("secret|hunter2", text)] == []
    pages = {name: text for name, text in written.items() if name.endswith(".html")}
    assert "&lt;script&gt;alert(1)" in pages["notebooks/index.html"]
    assert [name for name, text in pages.items() if "<script>alert" in text] == []


@pytest.mark.slow
def test_a_dead_kernel_is_named_with_its_cell_and_force_does_each_job_once_more(toy_clone):
    done = treebias("run", "--only", "1", "-p", "last", "import os; os._exit(1)", cwd=toy_clone)
    assert done.returncode == 1
    assert re.search(r"Kernel died\n1_first stopped in cell \[5\]", done.stderr)
    assert "This run failed" in (toy_clone / "runs/laptop/failed/index.html").read_text("utf-8")
    assert treebias("run", "--force", cwd=toy_clone).returncode == 0
    assert ran() == [10, 10, 20, 20]


@pytest.mark.slow
def test_a_bad_treebank_found_inside_a_notebook_is_bad_input(tmp_path):
    bad = ROOT / "tests" / "cases" / "bad_unclosed.trees"
    done = treebias("run", "--only", "branching/2", "-p", "treebank", bad, cwd=tmp_path)
    assert done.returncode == 2
    assert f"{bad}:2: unclosed_bracket" in done.stderr


def test_a_run_overwrites_no_notebook_that_it_did_not_write(tmp_path):
    notebooks_to_open(tmp_path / "notebooks")
    with pytest.raises(InputError, match=r"00_start_here\.ipynb: not from a treebias run"):
        check_folder(plan_run({"out_dir": str(tmp_path)}, ["00"]))


def test_lab_copies_the_notebooks_and_keeps_a_readers_edits(tmp_path):
    copies = {p.relative_to(tmp_path).as_posix() for p in notebooks_to_open(tmp_path).rglob("*")}
    assert {f"{notebook.name}.ipynb" for notebook in find_notebooks()} < copies
    assert {"classroom/README.md", "classroom/1_structure.ipynb"} < copies
    (tmp_path / "00_start_here.ipynb").write_bytes(b"edited")
    assert (notebooks_to_open(tmp_path) / "00_start_here.ipynb").read_bytes() == b"edited"
