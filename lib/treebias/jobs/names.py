"""A user's own Python code: finding it by its name, and running it under one guard."""

import pkgutil
import runpy
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from treebias.errors import InputError, reason


@contextmanager
def blaming(who: str) -> Iterator[None]:
    """Whatever ends a user's code is bad input, and says where. Its prints stay out of ours."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        raise InputError(f"{who}: {reason(error)}") from error


def import_named(name: str, kind: str) -> Any:
    """What `module:name` or `path/file.py:name` stands for. The working folder comes first."""
    module, _, inner = name.rpartition(":")
    file = Path(module.removesuffix(".py") + ".py").expanduser().absolute()
    with blaming(f"cannot load the {kind} {name}"):
        if file.is_file():
            return attrgetter(inner)(_module_at(file))
        if module.endswith(".py"):
            raise InputError("no such file")
        sys.path.insert(0, str(Path.cwd()))
        return pkgutil.resolve_name(name)


@cache
def _module_at(file: Path) -> object:
    """Imported by its name, so that workers can do the same, unless another module has that."""
    namesake = sys.modules.get(file.stem)
    if namesake and getattr(namesake, "__file__", None) != str(file):
        sys.path.append(str(file.parent))
        return SimpleNamespace(**runpy.run_path(str(file)))
    sys.path.insert(0, str(file.parent))
    return pkgutil.resolve_name(file.stem)
