"""A user's own Python object, named on a command line."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from treebias.errors import InputError


def import_named(name: str, kind: str) -> Any:
    """What `module:name` or `path/file.py:name` stands for. The working folder comes first."""
    module, _, inner = name.rpartition(":")
    file = Path(module).expanduser()
    folder, module = (file.parent, file.stem) if file.suffix == ".py" else (Path(), module)
    if (place := str(folder.absolute())) not in sys.path:
        sys.path.insert(0, place)
    try:
        return pkgutil.resolve_name(f"{module}:{inner}")
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(f"cannot load the {kind} {name}: {error}") from None
