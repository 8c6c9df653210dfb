"""A command says what it is doing, and refuses a mistyped name, before any slow import."""

import sys

import pytest

from support import CASES, run, treebias
from treebias.cli import OPENING_LINES, main

SLOW_TO_IMPORT = {"pandas", "matplotlib", "IPython", "scipy.stats", "scipy.special", "torch"}


def imported_by(code):
    script = f"import atexit, sys\natexit.register(lambda: print(*sys.modules))\n{code}"
    done = run([sys.executable, "-c", script])
    return set(done.stdout.split()), done.stderr


@pytest.mark.parametrize("mistake", [["--scale", "lapto"], ["-p", "arms", "arcs"]])
def test_a_mistyped_name_is_refused_without_the_slow_imports(mistake):
    code = f"from treebias.cli import main\nsys.argv[1:] = {['run', *mistake]}\nmain()"
    modules, said = imported_by(code)
    opening, refusal = said.splitlines()
    assert opening == OPENING_LINES["run"]
    assert "Did you mean" in refusal
    assert "treebias.parameters" in modules
    assert not modules & {*SLOW_TO_IMPORT, "rfc3987_syntax.syntax_helpers"}


def test_the_public_names_need_no_plotting_library():
    modules, _ = imported_by("import treebias.api")
    assert "treebias.api" in modules
    assert not modules & {"matplotlib", "scipy.stats", "torch"}


def test_help_has_no_opening_line():
    done = treebias("run", "--help")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("is_terminal", [False, True])
def test_a_filter_says_what_it_does_only_on_a_terminal(monkeypatch, capsys, is_terminal):
    monkeypatch.setattr(sys, "argv", ["treebias", "read", str(CASES / "bom_crlf.mrg")])
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    with pytest.raises(SystemExit):
        main()
    data, notes = capsys.readouterr()
    assert data.startswith('{"words"')
    assert notes.splitlines() == ([OPENING_LINES["read"]] if is_terminal else [])
