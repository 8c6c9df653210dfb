"""`lint-imports` orders the packages. This keeps the modules within them free of cycles too."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def test_no_module_imports_one_that_leads_back_to_it():
    """Imports inside a function or under TYPE_CHECKING count too."""
    graph = grimp.build_graph("treebias", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "treebias.evaluation.scorer" in imports["treebias.evaluation.ranking"]
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))
