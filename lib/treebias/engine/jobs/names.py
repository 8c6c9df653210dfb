"""Finding a user's Python function or object by its name, as in `my_parsers.py:split`."""

import pkgutil
import sys
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from treebias.core.errors import InputError, blaming
from treebias.engine.jobs.files import digest

# For each folder that has been worked in: its modules that a later folder's have displaced.
_set_aside: dict[Path, dict[str, ModuleType]] = {}


def import_named(name: str, kind: str) -> tuple[Any, Path]:
    """Give what `module:name` or `path/file.py:name` stands for, and the folder of its imports.

    A file in the working folder comes before an installed module. Errors name the `kind`.
    """
    module, _, attribute = name.rpartition(":")
    file = Path(module.removesuffix(".py") + ".py").expanduser().absolute()
    with blaming(f"cannot load the {kind} {name}"):
        if file.is_file():
            work_in(file.parent)
            return attrgetter(attribute)(_module_at(file)), file.parent
        if module.endswith(".py"):
            raise InputError("no such file")
        work_in(Path.cwd())
        return pkgutil.resolve_name(name), Path.cwd()


def work_in(folder: Path) -> None:
    """Let imports find this folder's modules, and not their namesakes from an earlier folder."""
    if folder in _set_aside and sys.path[0] == str(folder):
        return
    importable = {module.name for module in pkgutil.iter_modules([str(folder)])}
    importable |= {path.name for path in folder.iterdir() if path.is_dir()}
    namesakes = [name for name in sys.modules if _package_of(name) in importable]
    for earlier_folder in _set_aside.keys() - {folder}:
        earlier_packages = {
            _package_of(name)
            for name in namesakes
            if _file_of(name).startswith(str(earlier_folder / _package_of(name)))
        }
        for name in namesakes:
            if _package_of(name) in earlier_packages:
                _set_aside[earlier_folder][name] = sys.modules.pop(name)
    sys.modules.update(_set_aside.get(folder, {}))
    _set_aside[folder] = {}
    other_entries = [entry for entry in sys.path if entry != str(folder)]
    sys.path[:] = [str(folder), *other_entries]


def _module_at(file: Path) -> ModuleType:
    """Give the module that the user has imported from this file, or else load the file as it is."""
    name, source = file.stem, file.read_bytes()
    if name in sys.modules and _file_of(name) != str(file):  # such as a user's random.py
        name += f"_{digest(str(file))[:8]}"
    if name in sys.modules and vars(sys.modules[name]).get("_source_read", source) == source:
        return sys.modules[name]
    module = ModuleType(name)
    vars(module).update(__file__=str(file), _source_read=source)
    sys.modules[name] = module
    try:
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    cloudpickle.register_pickle_by_value(module)  # or a worker would import it, edited or not
    return module


def _package_of(module: str) -> str:
    return module.partition(".")[0]


def _file_of(module: str) -> str:
    # Asking a lazy module for an attribute would load it.
    attributes = getattr(sys.modules.get(module), "__dict__", {})
    return str(attributes.get("__file__"))
