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
from treebias.jobs.files import file_digest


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
            return attrgetter(inner)(_module_at(file, file_digest(file)))
        if module.endswith(".py"):
            raise InputError("no such file")
        sys.path.insert(0, str(Path.cwd()))
        return pkgutil.resolve_name(name)


@cache
def _module_at(file: Path, checksum: str) -> object:
    """It and its neighbours stay out of `sys.modules`, where others may have their names.

    So their functions reach workers whole, and not as names to import from an edited file.
    """
    before = set(sys.modules)
    sys.path.insert(0, str(file.parent))
    try:
        return SimpleNamespace(**runpy.run_path(str(file)))
    finally:
        for name in set(sys.modules) - before:
            if getattr(sys.modules[name], "__file__", None) == str(file.with_stem(name)):
                del sys.modules[name]
