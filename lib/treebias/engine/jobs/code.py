"""A digest of the code behind a result: some of the library's modules, and all that they import.

Comments, docstrings and layout are left out, since they change no result.
"""

import ast
import hashlib
import platform
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import psutil

from treebias import __version__
from treebias.engine.jobs.files import digest

WHOLE_LIBRARY = "treebias.*"  # this name stands for every module

_PACKAGE = Path(__file__).parents[2]
_LIBRARIES = ("torch", "transformers", "tokenizers", "accelerate", "numpy", "numba", "scipy")


def _module_name(file: Path) -> str:
    parts = file.relative_to(_PACKAGE.parent).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


_FILES = {_module_name(file): file for file in _PACKAGE.rglob("[!.]*.py")}
# The files are read now, while they still hold the code that this process runs.
_SOURCES = {name: file.read_bytes() for name, file in _FILES.items()}
_LAST_EDIT = max(file.stat().st_mtime for file in _FILES.values())


class _Module(NamedTuple):
    digest: str
    imports: set[str]


@cache
def code_digest(*names: str) -> str:
    """Digest the code that these modules or `module:function`s can run, and the libraries."""
    if WHOLE_LIBRARY in names:  # parsing it all would take a second, so here comments count too
        modules = {name: hashlib.sha256(source).hexdigest() for name, source in _SOURCES.items()}
    else:
        modules = {module: _parsed(module).digest for module in imported_by(names)}
    return digest([names, modules, versions()])[:16]


def is_edited(*names: str) -> bool:
    """Tell whether a file behind `code_digest` has changed since this process started.

    If so, the process may be running the old code or the new, and the digest describes neither.
    """
    try:
        return any(_FILES[name].read_bytes() != _SOURCES[name] for name in imported_by(names))
    except OSError:
        return True


def is_library_edited() -> bool:
    """Tell whether any of our files has changed since this process started.

    That includes an edit before this module was imported, as a notebook may import the core first.
    """
    return psutil.Process().create_time() < _LAST_EDIT or is_edited(WHOLE_LIBRARY)


def imported_by(names: Iterable[str]) -> set[str]:
    """Return the library's modules among these, with all that they import, at any depth."""
    reached: set[str] = set()
    waiting = [name.partition(":")[0] for name in names]
    if WHOLE_LIBRARY in waiting:
        return set(_SOURCES)
    while waiting:
        module = waiting.pop()
        if module in _SOURCES and module not in reached:
            reached.add(module)
            waiting += _parsed(module).imports
    return reached


def modules_within(value: Any) -> set[str]:
    """Return the library's modules that define the classes and functions inside a value.

    A job's data can bring code that its work never imports, such as the generator of an encoding.
    """
    finder = _ModuleFinder()
    finder.dump(value)
    return finder.modules & _SOURCES.keys()


@cache
def versions() -> dict[str, str]:
    """Give the versions of treebias, of Python, and of the libraries that bear on results."""
    libraries = {name: metadata.version(name) for name in _LIBRARIES}
    return {"treebias": __version__, "python": platform.python_version(), **libraries}


class _ModuleFinder(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickling visits everything inside a value. This notes where each part is defined."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        super().__init__(self, buffer_callback=lambda array: None)

    def write(self, pickled: bytes) -> None:
        """Discard the pickle itself."""

    def reducer_override(self, part: Any) -> Any:
        self.modules.add(str(getattr(part, "__module__", "")))
        return super().reducer_override(part)


@cache
def _parsed(module: str) -> _Module:
    """Digest one module's code without its docstrings, and list what it imports."""
    tree = ast.parse(_SOURCES[module], _FILES[module])
    imports: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            # In `from a import b`, b may be a module too. The library has no relative imports.
            imports.add(str(node.module))
            imports.update(f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            has_docstring = ast.get_docstring(node, clean=False) is not None
            if has_docstring:
                del node.body[0]
    return _Module(hashlib.sha256(ast.dump(tree).encode()).hexdigest(), imports)
