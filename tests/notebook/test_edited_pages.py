"""A reader edits a page and runs it again, and the page does not mislead them."""

import nbformat
import pandas as pd
import pytest
from IPython.core.interactiveshell import InteractiveShell

from treebias.core.errors import InputError
from treebias.notebook.lesson import OTHER_SETTINGS, Lesson
from treebias.run.notebooks import find_notebooks

TABLE = pd.DataFrame({"arm": ["arc"]})


def sources(name):
    (notebook,) = find_notebooks([name])
    cells = nbformat.read(notebook.path, 4).cells
    return [cell.source for cell in cells if cell.cell_type == "code"]


@pytest.fixture
def shell(monkeypatch, tmp_path):
    """Give an IPython shell in this process, and remove all trace of it afterwards."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setattr(Lesson, "_has_set_up_failed", False)
    shell = InteractiveShell.instance(user_ns={"TABLE": TABLE})
    yield shell
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()


@pytest.mark.parametrize(
    ("name", "parameters", "is_warned"),
    [
        ("pretraining/5_open_questions", {"scale": "laptop"}, True),
        ("beyond/structure_and_direction", {"scale": "laptop", "seeds": 2}, True),
        ("branching/3.3a_parsers", {"scale": "laptop", "overrides": {"random_seeds": 2}}, True),
        ("mine", {"scale": "smoke", "seeds": 2}, False),
    ],
)
def test_our_pages_say_when_their_text_describes_other_settings(
    name, parameters, is_warned, capsys
):
    Lesson(name, **parameters).table("arms", TABLE, "")
    assert (OTHER_SETTINGS in capsys.readouterr().out) is is_warned


def test_no_page_warns_at_its_own_scale(capsys):
    for notebook in find_notebooks():
        if "scale" in notebook.defaults:
            Lesson(notebook.name, scale=notebook.defaults["scale"]).table("arms", TABLE, "")
            warning = f"give {notebook.name}'s scale in `_TEXT_SCALES`"
            assert OTHER_SETTINGS not in capsys.readouterr().out, warning


def test_the_warning_stands_once_in_every_cell_with_results(shell, capsys):
    shell.user_ns["lesson"] = Lesson("pretraining/5_open_questions", scale="smoke")
    for _ in range(2):
        shell.run_cell('for name in "ab": lesson.table(name, TABLE, "")', store_history=True)
        assert capsys.readouterr().out.count(OTHER_SETTINGS) == 1


@pytest.mark.parametrize(("before", "after"), [('overrides = {"layres": 3}', ""), ("", "1 / 0")])
def test_after_a_failed_set_up_later_cells_fail_until_it_is_mended(before, after, shell):
    parameters, set_up, *_, last = sources("4.1")
    show_table = 'lesson.table("arms", TABLE, "")'
    assert shell.run_cell(f"{parameters}\n{set_up}").success
    assert not shell.run_cell(f"{before}\n{set_up}\n{after}").success
    for later in (show_table, last):
        error = shell.run_cell(later).error_in_exec
        assert isinstance(error, InputError)
        assert "sets up this page has failed" in str(error)

    assert shell.run_cell(f"{parameters}\n{set_up}").success
    assert not shell.run_cell("1 / 0").success  # any other cell's error stops nothing
    assert shell.run_cell(show_table).success


def test_the_audit_in_3_3a_uses_a_parser_as_it_is_now_defined(capsys):
    cells, names = sources("3.3a"), {}

    def run(*texts):
        for text in texts:
            exec(next(cell for cell in cells if text in cell), names)

    run("scale = ", "Lesson(", "def between_words", "def dist(", "def attnspan", "def mart(")
    exec(next(cell for cell in cells if "def dissimilarity" in cell).split("words =")[0], names)
    run("def page_parsers", "audits = ")
    assert names["audits"]["MART"].gap > 5

    exec("def mart(matrix): return symmetric_mart(matrix)", names)
    capsys.readouterr()
    run("audits = ")
    assert names["audits"]["MART"].gap == 0
    assert "This page's parsers" in capsys.readouterr().out
