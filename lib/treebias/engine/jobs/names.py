"""A user's own Python code: finding it by its name, and running it under one guard."""

import pkgutil
import sys
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from treebias.core.errors import InputError, blaming
from treebias.engine.jobs.files import digest

_set_aside: dict[Path, dict[str, ModuleType]] = {}  # for each folder that has been worked in


def import_named(name: str, kind: str) -> tuple[Any, Path]:
    """What `module:name` or `path/file.py:name` stands for, and the folder that it imports from.

    The working folder comes first.
    """
    module, _, inner = name.rpartition(":")
    file = Path(module.removesuffix(".py") + ".py").expanduser().absolute()
    with blaming(f"cannot load the {kind} {name}"):
        if module.endswith(".py") and not file.is_file():
            raise InputError("no such file")
        work_in(folder := file.parent if file.is_file() else Path.cwd())
        found = (
            attrgetter(inner)(_module_at(file)) if file.is_file() else pkgutil.resolve_name(name)
        )
    return found, folder


def work_in(folder: Path) -> None:
    """Let imports find this folder's modules, and not their namesakes from an earlier folder."""
    if folder in _set_aside and sys.path[0] == str(folder):
        return
    here = {own.name for own in pkgutil.iter_modules([str(folder)])}
    here |= {path.name for path in folder.iterdir() if path.is_dir()}
    tops = {name: name.partition(".")[0] for name in sys.modules if name.partition(".")[0] in here}
    for other in _set_aside.keys() - {folder}:
        theirs = {top for name, top in tops.items() if _file_of(name).startswith(str(other / top))}
        for name in (name for name, top in tops.items() if top in theirs):
            _set_aside[other][name] = sys.modules.pop(name)
    sys.modules.update(_set_aside.get(folder, {}))
    _set_aside[folder] = {}
    sys.path[:] = [str(folder), *(own for own in sys.path if own != str(folder))]


def _module_at(file: Path) -> ModuleType:
    """The one that the user has imported; or else the file as it is now."""
    name, source = file.stem, file.read_bytes()
    if name in sys.modules and _file_of(name) != str(file):  # such as a random.py of their own
        name += f"_{digest(str(file))[:8]}"
    if name in sys.modules and vars(sys.modules[name]).get("_source_read", source) == source:
        return sys.modules[name]
    sys.modules[name] = module = ModuleType(name)
    vars(module).update(__file__=str(file), _source_read=source)
    try:
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    cloudpickle.register_pickle_by_value(module)  # or a worker would import it, edited or not
    return module


def _file_of(name: str) -> str:
    return str(getattr(sys.modules.get(name), "__dict__", {}).get("__file__"))
