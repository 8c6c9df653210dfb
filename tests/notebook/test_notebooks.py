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
RECOMPUTED = ["branching/3.3a_parsers", "branching/3.3b_features"]
MART_BECOMES_SYMMETRIC = """
import dataclasses
PARSERS["mart"] = dataclasses.replace(PARSERS["symmetric-mart"], name=PARSERS["mart"].name)
"""


def read(name):
    """Parse a notebook as JSON. Validating it, as `nbformat.read` does, takes far longer."""
    return nbformat.v4.reads(NOTEBOOKS[name].path.read_text("utf-8"))


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def plain_text(output):
    return output.get("text") or output.get("data", {}).get("text/plain", "")


def is_experiment(cell):
    return "experiment" in cell.metadata.get("tags", [])


def assert_executed(notebook):
    """Check that every cell has its count, since nbval compares nothing in a cell without one."""
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))


def nbval(path):
    options = ["--nbval", "--nbval-current-env", "-p", "no:cacheprovider", "-x"]
    return run([sys.executable, "-m", "pytest", *options, path], cwd=path.parent)


def test_notebooks_import_only_names_that_are_exported_and_in_the_manual():
    manual = (ROOT / "docs" / "extending.md").read_text("utf-8")
    documented = set(re.findall(r"`([\w.]+)", manual))
    imports = []
    for path in ROOT.glob("notebooks/**/[!.]*.ipynb"):
        for cell in code_cells(nbformat.v4.reads(path.read_text("utf-8"))):
            for node in ast.walk(ast.parse(cell.source)):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("treebias"):
                    imports += [(node.module, alias.name) for alias in node.names]
                assert not (isinstance(node, ast.Import) and "treebias" in ast.unparse(node))
    assert imports
    for module, name in imports:
        assert {module, name} <= documented
        assert name in import_module(module).__all__
        assert not isinstance(getattr(import_module(module), name), ModuleType)


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_run_can_learn_its_studies_and_it_checks_them_last(name):
    cells = code_cells(read(name))
    asking = [cell for cell in cells if "lesson.study(" in cell.source]
    assert all(is_experiment(cell) for cell in [cells[1], *asking])
    assert not any(cell.outputs for cell in cells if is_experiment(cell))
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
    for output in outputs(notebook):
        assert output.get("name") != "stderr"
        assert "..." not in output.get("data", {}).get("text/plain", ""), "a table is cut short"


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_no_cell_escapes_nbval(name):
    for cell in code_cells(read(name)):
        assert not re.search("nbval|raises-exception", f"{cell.metadata}{cell.source}", re.I)


def test_every_method_is_on_a_page_where_it_equals_the_librarys():
    said = "\n".join(plain_text(output) for name in NOTEBOOKS for output in outputs(read(name)))
    assert set(re.findall(r"(?m)^(.+): equal to the library's", said)) == set(methods.METHODS)
    assert "differs from the library" not in said
    assert set(re.findall(r"the job's: (\w+)", said)) == {"True"}


@pytest.mark.parametrize(
    ("method", "yours", "cases", "said"),
    [
        (
            "DIST",
            lambda d: {(0, 3), (1, 3)},
            [[2, 1], [1, 2]],
            r"case 2.*yours.*\(1, 3\).*library.*\(0, 2\)",
        ),
        (
            "l1",
            lambda s: [1, 2.5],
            [np.array([[0], [1], [3]])],
            r"\[1\].*yours.* 2\.5 .*library.* 2\b",
        ),
        ("bound", lambda block: 1.0, [[0, 0]], r"yours.* 1 .*library.* 0\b"),
        ("random", lambda n, rng: [0], [(2, None)], r"yours.*\[0\].*library.*\[0, 1\]"),
        ("random", lambda n, rng: None, [(1, None)], "yours.*None"),
    ],
)
def test_an_edited_method_is_told_where_it_differs(method, yours, cases, said):
    assert re.search(said, methods.compared(method, yours, cases, "cases"))


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_its_links_lead_to_notebooks(name):
    text = "\n".join(cell.source for cell in read(name).cells)
    links = re.findall(r"\]\((.*?\.ipynb)\)", text)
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
    """The change goes through the store, so that its checksum does not give it away."""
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
    texts = [plain_text(output) for name in NOTEBOOKS for output in outputs(read(name))]
    shown = [text for text in texts if re.fullmatch(r"\[\w+\]", text)]
    assert len(list((ROOT / "figures").iterdir())) == len(shown) > 0


@pytest.mark.slow
def test_a_broken_parser_fails_table_2(clone):
    with (clone / "lib" / "treebias" / "core" / "parsers.py").open("a", encoding="utf-8") as file:
        file.write(MART_BECOMES_SYMMETRIC)
    notebook = read("branching/3.3a_parsers")
    (table,) = (cell for cell in code_cells(notebook) if "gap_table(english" in cell.source)
    setup = code_cells(notebook)[:4]  # as far as the first figure
    setup[0].source += "\nother_treebanks = {}"  # Table 2 is English
    notebook.cells = [*setup, table]
    nbformat.write(notebook, clone / "table_2.ipynb")
    done = nbval(clone / "table_2.ipynb")
    assert "Cell outputs differ" in done.stdout
    assert f"1 failed, {len(setup)} passed" in done.stdout
