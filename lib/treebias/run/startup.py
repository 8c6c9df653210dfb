"""A run starts three large processes: its own, a kernel and Sphinx. These speed up their start."""

import gc
import sys


def collect_garbage_less_often() -> None:
    """Look for cycles less often, since importing and reading trees make many lasting objects."""
    gc.set_threshold(100_000)


def skip_iri_grammar() -> None:
    """Keep jsonschema from building a parser of web addresses, which takes it two seconds.

    nbformat imports jsonschema, but checks no such address. The parser is optional, and is only
    installed because JupyterLab asks for it.
    """
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
