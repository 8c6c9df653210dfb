"""A user's own Python object, named on a command line."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from treebias.errors import InputError


def import_named(name: str, kind: str) -> Any:
    """What `module:name` stands for. The working folder is searched too."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(f"cannot load the {kind} {name}: {error}") from None
