"""`lint-imports` keeps the four levels in order. These check what it cannot express."""

import sys
from graphlib import CycleError, TopologicalSorter

import grimp
import pytest

CORE_NEEDS = {"numpy", "scipy", "numba", "torch", "transformers", "tokenizers", "accelerate"}


@pytest.fixture(scope="module")
def imports():
    """Imports inside a function or under TYPE_CHECKING count too."""
    graph = grimp.build_graph("treebias", include_external_packages=True, cache_dir=None)
    return {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}


def test_no_module_imports_one_that_leads_back_to_it(imports):
    assert "treebias.core.optimizers" in imports["treebias.core.loop"]
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def test_the_core_needs_only_the_libraries_that_it_names(imports):
    in_core = {module for module in imports if module.startswith("treebias.core")}
    needed = set().union(*(imports[module] for module in in_core)) - in_core
    assert "torch" in needed
    assert needed - sys.stdlib_module_names <= CORE_NEEDS
