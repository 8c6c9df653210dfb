"""A user's encoding: what it raises or prints, and what happens when its file is edited."""

import importlib
import sys

import pytest

from support import CASES
from treebias.api import Encoding, InputError, audit
from treebias.engine.jobs.scheduler import run_jobs
from treebias.presets.scales import get_scale
from treebias.pretraining.arms import find_encoding
from treebias.pretraining.grid import Grid

GENERATOR = """from treebias.api import Encoding
def lines(length, rng): return [i // {} for i in range(length)]
mine = Encoding("mine", "generator", lines)
"""


@pytest.fixture(autouse=True)
def importable(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    sys.modules.pop("edited", None)


@pytest.mark.parametrize(("line", "said"), [("exit(0)", "SystemExit"), ("1 / 0", "ZeroDivision")])
def test_one_that_prints_and_stops_is_bad_input(tmp_path, command, line, said):
    text = f"from treebias.api import *\nfrom sys import exit\ndef f(t): print('hm'); {line}\n"
    (tmp_path / "e.py").write_text(text + "mine = Encoding('mine', 'constituency', f)")
    done = command("encode", CASES / "traces.mrg", "--encoding", f"{tmp_path / 'e.py'}:mine")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"hm\n{CASES / 'traces.mrg'}:1: the mine encoding: {said}")


def test_a_named_generator_trains_as_it_was_when_its_key_was_made(tmp_path):
    (file := tmp_path / "edited.py").write_text(GENERATOR.format(2))
    job = Grid(get_scale("smoke"), [f"{file}:mine"]).pretraining_job("mine", 0)
    file.write_text(GENERATOR.format(4))
    assert Grid(get_scale("smoke"), [f"{file}:mine"]).pretraining_job("mine", 0).key != job.key
    bound = run_jobs([job])[job.key].tables["structure"][0]["bound"]
    assert bound == pytest.approx(6.2146 * 15 / 31, abs=1e-3)  # of pairs, not of fours
    assert find_encoding(f"{file}:mine").shape(4, None) == [0] * 4


def test_an_imported_generator_that_was_edited_since_is_not_cached(tmp_path):
    (file := tmp_path / "imported.py").write_text(GENERATOR.format(2))
    encoding = Encoding("mine", "generator", importlib.import_module("imported").lines)
    job = Grid(get_scale("smoke"), [encoding]).pretraining_job("mine", 0)
    file.write_text(GENERATOR.format(16))
    with pytest.raises(InputError, match="gives other lines"):
        run_jobs([job])


@pytest.mark.parametrize("file", ["helper.py", "helper/__init__.py"])
@pytest.mark.parametrize(
    "text", ["{}\ndef f(w): {}", "def f(w): {}; {}"], ids=["at once", "lazily"]
)
def test_two_files_keep_their_own_neighbours_of_one_name(tmp_path, file, text):
    for side in ("right", "left"):
        (tmp_path / side / file).parent.mkdir(parents=True)
        helper = f"from treebias.branching import {side}_branching as tree"
        (tmp_path / side / file).write_text(helper)
        (tmp_path / side / "p.py").write_text(
            text.format("import helper", "return helper.tree(len(w))")
        )
    pair = [f"{tmp_path / side / 'p.py'}:f" for side in ("right", "left")]
    assert audit(CASES / "traces.mrg", extractor=pair).gap == 0
    assert audit(CASES / "traces.mrg", extractor=pair[0]).gap != 0


def test_a_module_that_the_user_has_imported_is_the_one_that_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "edited.py").write_text("seen = []\ndef f(w): seen.append(w); return []")
    seen = importlib.import_module("edited").seen
    assert 2 * audit(CASES / "traces.mrg", extractor="edited:f").sentences == len(seen)


def test_a_named_file_may_pickle_its_own_classes(tmp_path):
    text = "import pickle\nclass A: pass\ndef f(w): pickle.dumps(A()); return []"
    (tmp_path / "edited.py").write_text(text)
    assert audit(CASES / "traces.mrg", extractor=f"{tmp_path / 'edited.py'}:f").gap == 0
