"""The worked calls in the core's docstrings give what they show."""

import doctest
import pkgutil
from importlib import import_module

from treebias import core


def test_every_worked_call_gives_what_it_shows():
    modules = pkgutil.iter_modules(core.__path__, "treebias.core.")
    results = {module.name: doctest.testmod(import_module(module.name)) for module in modules}
    assert [name for name, result in results.items() if result.failed] == []
    assert any(result.attempted for result in results.values())
