"""`treebias run` on toy notebooks: what becomes of its folder, and how it ends."""

import re
import sys

import pandas as pd
import pytest

from support import ROOT, run, treebias
from treebias.errors import InputError
from treebias.jobs.paths import jobs_dir
from treebias.run.notebooks import find_notebooks, notebooks_to_open
from treebias.run.plan import plan_run
from treebias.run.runner import check_folder
from treebias.show.folder import Folder
from treebias.study.store import Store


def files(out):
    paths = (path for path in out.rglob("*") if path.is_file() and ".treebias" not in path.parts)
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in paths}


def ran():
    return sorted(map(int, (jobs_dir() / "log").read_bytes().split()))


@pytest.mark.slow
def test_a_later_run_replaces_only_what_it_makes_again_and_a_failed_one_nothing(toy_clone):
    out = toy_clone / "runs" / "laptop"
    first = treebias("run", cwd=toy_clone)
    assert (first.returncode, first.stdout) == (0, f"{out / 'index.html'}\n"), first.stderr
    assert first.stderr.splitlines()[-1].startswith("Not checked: no fresh number has")
    for name in ("1_sums", "2_sums"):
        (out / "tables" / f"{name}.tex").write_bytes(b"my edit")
    before = files(out)

    failed = treebias("run", "--only", "2", "-p", "last", "1 / 0", cwd=toy_clone)
    assert failed.returncode == 1
    assert "ZeroDivisionError" in failed.stderr
    assert "2_second stopped in cell [5], which starts `exec(last)`" in failed.stderr
    assert "Traceback" not in failed.stderr
    assert {name: own for name, own in files(out).items() if "failed/" not in name} == before
    assert b"This run failed" in files(out)["failed/index.html"]

    assert treebias("run", "--only", "2", "-p", "seeds", "[1]", cwd=toy_clone).returncode == 0
    after = files(out)
    assert after.keys() == before.keys() | {"tables/2_sums.new.tex"}
    kept = [name for name in before if "/1_" in name] + ["tables/2_sums.tex"]
    assert [after[name] for name in kept] == [before[name] for name in kept]
    assert list(pd.read_csv(out / "tables" / "2_sums.csv").total) == [11, 32]
    assert len(Store(out / "results").records) == 4
    assert ran() == [10, 11, 20, 21]

    (out / "tables" / "1_mine.csv").write_bytes(b"mine")
    refused = treebias("run", "--force", cwd=toy_clone)
    assert refused.returncode == 2
    assert "1_mine.csv: not from a treebias run" in refused.stderr
    assert ran() == [10, 11, 20, 21]


def test_a_notebooks_own_failed_check_fails_the_run_and_an_edited_report_stays(toy_clone):
    Folder(out := toy_clone / "runs" / "laptop").write({"index.html": "Reproduced"})
    (out / "index.html").write_bytes(b"mine")
    last = "from treebias.study.twins import *; raise NotReproduced('Not reproduced: row 7')"
    done = treebias("run", "--only", "1", "-p", "last", last, cwd=toy_clone)
    assert (done.returncode, done.stdout) == (1, f"{out / 'index.new.html'}\n")
    assert done.stderr.endswith("Not reproduced: row 7\n")
    assert (out / "index.html").read_bytes() == b"mine"


def test_plain_papermill_refuses_to_overwrite_a_users_file(toy_clone):
    (toy_clone / "out" / "tables").mkdir(parents=True)
    (mine := toy_clone / "out" / "tables" / "1_sums.csv").write_bytes(b"mine")
    options = ["notebooks/1_first.ipynb", "done.ipynb", "-p", "out_dir", "out"]
    done = run([sys.executable, "-m", "papermill", *options], cwd=toy_clone)
    assert "1_sums.csv: not from a treebias run" in done.stderr
    assert (done.returncode, mine.read_bytes(), jobs_dir().exists()) == (1, b"mine", False)


def test_a_failed_run_sends_on_no_private_folder_and_no_password(toy_clone):
    (private := toy_clone.parent / "secret clïent").mkdir()
    (private / "trees.mrg").write_bytes(b"(S (NN a) (NN b))")
    (private / "book.txt").write_bytes(b"Owls hunt mice.")
    fail = "raise OSError(f'{treebank} from http://me:' + 'hunter%d@127.0.0.1/x' % 2)"
    options = ["-p", "treebank", private / "trees.mrg", "-p", "text", private / "book.txt"]
    done = treebias("run", "--only", "1", *options, "-p", "last", fail, cwd=toy_clone)
    assert done.returncode == 1
    written = files(toy_clone / "runs" / "laptop")
    assert b"OSError: trees.mrg from http://127.0.0.1/x" in written["index.html"]
    assert b"laptop (text=('book.txt',))" in written["tables/claims.csv"]
    assert [name for name, data in written.items() if re.search(b"secret|hunter2", data)] == []


@pytest.mark.slow
def test_a_dead_kernel_is_named_with_its_cell_and_force_does_each_job_once_more(toy_clone):
    done = treebias("run", "--only", "1", "-p", "last", "import os; os._exit(1)", cwd=toy_clone)
    assert done.returncode == 1
    assert re.search(r"Kernel died\n1_first stopped in cell \[5\]", done.stderr)
    assert "This run failed" in (toy_clone / "runs" / "laptop" / "index.html").read_text("utf-8")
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
