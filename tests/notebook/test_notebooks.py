"""The committed notebooks are in the state that lets nbval check them, and nbval does."""

import ast
import re
import sys
from dataclasses import replace
from types import ModuleType

import nbformat
import pytest

from support import ROOT, run
from treebias.run.notebooks import find_notebooks
from treebias.study.store import Store

NOTEBOOKS = {notebook.name: notebook for notebook in find_notebooks()}

# The only cells whose output nbval does not compare. Each trains, and asserts instead.
LIVE_CELLS = {
    "pretraining/3.2_training": ["structure_curve = ", "folder = output_of", "text_batches = "],
}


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


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_it_uses_only_names_that_the_library_has(name):
    """Also in the branches that the default parameters never take."""
    nodes = [n for cell in code_cells(read(name)) for n in ast.walk(ast.parse(cell.source))]
    imported = {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            exec(ast.unparse(node), imported)
    used = {
        (node.value.id, node.attr)
        for node in nodes
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)
    }
    modules = {key: own for key, own in imported.items() if isinstance(own, ModuleType)}
    assert not [(m, a) for m, a in used if m in modules and not hasattr(modules[m], a)]


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_it_is_committed_executed_and_clean(name):
    notebook = read(name)
    assert_executed(notebook)
    assert notebook.metadata.kernelspec.name == "python3"
    assert "papermill" not in notebook.metadata
    assert all(set(cell.metadata) <= {"tags"} for cell in notebook.cells)
    assert NOTEBOOKS[name].defaults.get("recompute", False) is False
    assert NOTEBOOKS[name].defaults["out_dir"] is None
    assert f'"{name}"' in code_cells(notebook)[1].source
    for output in (output for cell in code_cells(notebook) for output in cell.outputs):
        assert output.get("name") != "stderr"
        assert "..." not in output.get("data", {}).get("text/plain", ""), "a table is cut short"


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_only_the_listed_cells_escape_nbval_and_each_asserts(name):
    escaping = [
        cell.source
        for cell in code_cells(read(name))
        if re.search("nbval|raises-exception", f"{cell.metadata}{cell.source}", re.IGNORECASE)
    ]
    for source, start in zip(escaping, LIVE_CELLS.get(name, []), strict=True):
        assert source.startswith(start)
        assert "\nassert " in source


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_its_links_lead_to_notebooks(name):
    links = [link for c in read(name).cells for link in re.findall(r"\]\((.*?\.ipynb)\)", c.source)]
    assert links
    assert all((NOTEBOOKS[name].path.parent / link).exists() for link in links)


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
    store.merge({key: replace(record, tables={"perplexity": rows})})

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
