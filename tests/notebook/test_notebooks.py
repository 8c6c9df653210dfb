"""The committed notebooks are in the state that lets nbval check them, and nbval does."""

import ast
import re
import sys
from dataclasses import replace
from importlib import import_module
from types import ModuleType

import nbformat
import numpy as np
import pytest

from support import ROOT, run
from treebias.engine.study.store import Store
from treebias.notebook import methods
from treebias.run.notebooks import find_notebooks

NOTEBOOKS = {notebook.name: notebook for notebook in find_notebooks()}

SURFACE = {
    "treebias.api",
    "treebias.branching",
    "treebias.beyond",
    "treebias.classroom",
    *(f"treebias.notebook{part}" for part in ("", ".pretraining", ".models", ".branching")),
}
RECOMPUTED = ["branching/3.3a_parsers", "branching/3.3b_features"]


def read(name):
    return nbformat.read(NOTEBOOKS[name].path, as_version=4)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def assert_executed(notebook):
    """nbval runs a cell that has no count, but compares nothing."""
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))


def nbval(path):
    options = ["--nbval", "--nbval-current-env", "-p", "no:cacheprovider", "-x"]
    return run([sys.executable, "-m", "pytest", *options, path], cwd=path.parent)


def test_all_notebooks_stand_on_documented_names():
    imported = set()
    for path in ROOT.glob("notebooks/**/[!.]*.ipynb"):
        for cell in code_cells(nbformat.read(path, as_version=4)):
            for node in ast.walk(ast.parse(cell.source)):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("treebias"):
                    imported |= {(node.module, alias.name) for alias in node.names}
                assert not (isinstance(node, ast.Import) and "treebias" in ast.unparse(node))
    assert {module for module, _ in imported} == SURFACE
    manual = (ROOT / "docs" / "extending.md").read_text("utf-8")
    for module, name in imported:
        assert name in import_module(module).__all__
        assert not isinstance(getattr(import_module(module), name), ModuleType)
        assert re.search(rf"^\| `{module}` \|.*`{name}[`(]", manual, re.MULTILINE), name


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_run_can_learn_its_studies_and_it_checks_them_last(name):
    cells = code_cells(read(name))
    asking = [cell for cell in cells if "lesson.study(" in cell.source]
    assert all("experiment" in cell.metadata.get("tags", []) for cell in [cells[1], *asking])
    assert not [c for c in cells if "experiment" in c.metadata.get("tags", []) and c.outputs]
    assert not asking or cells[-1].source.splitlines()[-1].startswith("lesson.check(")


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_it_is_committed_executed_and_clean(name):
    notebook = read(name)
    assert_executed(notebook)
    assert notebook.metadata.kernelspec.name == "python3"
    assert "papermill" not in notebook.metadata
    assert all(set(cell.metadata) <= {"tags"} for cell in notebook.cells)
    assert NOTEBOOKS[name].defaults.get("recompute", False) is (name in RECOMPUTED)
    assert NOTEBOOKS[name].defaults["out_dir"] is None
    assert f'"{name}"' in code_cells(notebook)[1].source
    for output in (output for cell in code_cells(notebook) for output in cell.outputs):
        assert output.get("name") != "stderr"
        assert "..." not in output.get("data", {}).get("text/plain", ""), "a table is cut short"


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_no_cell_escapes_nbval(name):
    for cell in code_cells(read(name)):
        assert not re.search("nbval|raises-exception", f"{cell.metadata}{cell.source}", re.I)


def test_every_method_is_on_a_page_where_it_equals_the_librarys():
    outputs = (o for name in NOTEBOOKS for cell in code_cells(read(name)) for o in cell.outputs)
    said = "\n".join(
        own.get("text") or own.get("data", {}).get("text/plain", "") for own in outputs
    )
    assert set(re.findall(r"(?m)^(.+): equal to the library's", said)) == set(methods._METHODS)
    assert "differs from the library" not in said
    assert re.findall(r"the job's: (\w+)", said) == ["True"] * 2


@pytest.mark.parametrize(
    ("method", "yours", "cases", "said"),
    [
        (
            "DIST",
            lambda d: {(0, 3), (1, 3)},
            [[2, 1], [1, 2]],
            "case 2, the shortest, only yours has [(1, 3)], and only the library has [(0, 2)]",
        ),
        (
            "l1",
            lambda s: [1, 2.5],
            [np.array([[0], [1], [3]])],
            "at [1] yours has 2.5 and the library 2.",
        ),
        ("bound", lambda block: 1.0, [[0, 0]], "shortest, yours has 1 and the library 0."),
        ("random", lambda n, rng: [0], [(2, None)], "yours gives [0] and the library [0, 1]"),
        ("random", lambda n, rng: None, [(1, None)], "yours gives None"),
    ],
)
def test_an_edited_method_is_told_where_it_differs(method, yours, cases, said):
    assert said in methods.compared(method, yours, cases, "cases")


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_its_links_lead_to_notebooks(name):
    links = [link for c in read(name).cells for link in re.findall(r"\]\((.*?\.ipynb)\)", c.source)]
    assert links
    assert all((NOTEBOOKS[name].path.parent / link).exists() for link in links)


@pytest.mark.slow
def test_a_stripped_notebook_fails(tmp_path):
    notebook = read("00_start_here")
    for cell in code_cells(notebook):
        cell.outputs = []
    nbformat.write(notebook, tmp_path / "stripped.ipynb")
    assert "Unexpected output fields" in nbval(tmp_path / "stripped.ipynb").stdout
    for cell in code_cells(notebook):
        cell.execution_count = None
    with pytest.raises(AssertionError):
        assert_executed(notebook)


@pytest.mark.slow
def test_a_changed_stored_table_fails(clone):
    """Even with its checksum mended, as `test_store.py` shows that it must be."""
    store = Store(clone / "data" / "results" / "laptop")
    labels = {"condition": "nested", "seed": 4, "changes": ""}
    key, record = next(
        (key, record)
        for key, record in store.records.items()
        if record.labels == labels and "perplexity" in record.tables
    )
    *curve, test = record.tables["perplexity"]
    rows = [*curve, test | {"perplexity": test["perplexity"] + 0.1}]
    store.merge({key: replace(record, tables={"perplexity": rows})}, overwrite=True)

    done = nbval(clone / "notebooks" / "pretraining" / "4.2_natural_vs_synthetic.ipynb")
    assert done.returncode == 1
    assert "Cell outputs differ" in done.stdout


def test_the_figures_folder_holds_what_the_notebooks_show():
    shown = [
        output
        for name in NOTEBOOKS
        for cell in code_cells(read(name))
        for output in cell.outputs
        if re.fullmatch(r"\[\w+\]", output.get("data", {}).get("text/plain", ""))
    ]
    assert len(list((ROOT / "figures").iterdir())) == len(shown) > 0


@pytest.mark.slow
def test_a_broken_parser_fails_table_2(clone):
    path = clone / "lib" / "treebias" / "branching" / "parsers.py"
    sound, broken = b"within_left / (2 * left)", b"within_left / (3 * left)"
    assert sound in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(sound, broken))
    notebook = read("branching/3.3a_parsers")
    (table,) = (cell for cell in code_cells(notebook) if 'table("table_2"' in cell.source)
    setup = code_cells(notebook)[:4]  # as far as the first figure
    setup[0].source += "\nother_treebanks = {}"  # Table 2 is English
    notebook.cells = [*setup, table]
    nbformat.write(notebook, clone / "table_2.ipynb")
    done = nbval(clone / "table_2.ipynb")
    assert "Cell outputs differ" in done.stdout
    assert f"1 failed, {len(setup)} passed" in done.stdout
