"""Keeping a user's folders and secrets out of what a run writes, which is meant to be sent on.

Our own labels are cut with `base_names` where they are made. But we do not make the text of an
error, or what a user's notebook prints, so such text passes through the filter here.
"""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any

from treebias.engine.jobs.paths import cache_dir, jobs_dir, project_dir
from treebias.engine.values import PRIVATE, base_names, literal

# An address may hold a secret before its host, and in its query.
_ADDRESS = re.compile(r"""(?<=://)(?:[^/\s]*@)?([^\s?#"'<>]*)(?:[?#][^\s"'<>]*)?""")


def discreet(*parameters: Any) -> Callable[[Any], Any]:
    """Make a function that cuts paths to their last part, in text or in whatever holds text.

    It knows the paths in the `parameters`, and the folders that treebias itself uses.
    """
    ours = [cache_dir(), jobs_dir(), project_dir(), Path.cwd(), sys.prefix, sys.base_prefix]
    names = {str(Path.home()): "~"}
    for given in _strings([parameters, PRIVATE, ours]):
        if (name := base_names(given)) != given:
            path = Path(given).expanduser()
            for spelling in (given.rstrip("/"), path, path.absolute(), path.resolve()):
                names.setdefault(str(spelling), name)
    longest_first = sorted((n for n in names if len(Path(n).parts) > 1), key=len, reverse=True)
    spellings = "|".join(map(re.escape, longest_first)) or "(?!)"
    # In a traceback, a path follows a colour code such as `[32m`.
    paths = re.compile(rf"(?:(?<![\w/])|(?<=\dm))(?:{spellings})(?![\w-])")

    def hide(value: Any) -> Any:
        if isinstance(value, str | PurePath):
            return paths.sub(lambda found: names[found[0]], _ADDRESS.sub(r"\1", str(value)))
        if isinstance(value, Mapping):
            return {hide(key): v if key == "image/png" else hide(v) for key, v in value.items()}
        if isinstance(value, list):
            return [*map(hide, value)]
        return value

    return hide


def _strings(value: Any) -> Iterator[str]:
    if str(value).startswith(("[", "{")):
        value = literal(value)
    if isinstance(value, str | PurePath):
        yield str(value)
        yield from re.split(r":[\w.]+(?:@|$)|(?<=\w)@", str(value))  # as in file.py:name@treebank
    elif isinstance(value, Mapping | list | tuple):
        for part in value.items() if isinstance(value, Mapping) else value:
            yield from _strings(part)
