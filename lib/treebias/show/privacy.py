"""A run's output is meant to be shared, so this keeps a user's folders and secrets out of it.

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
# A user names a function and a treebank as in file.py:name@treebank.
_BETWEEN_PATHS = re.compile(r":[\w.]+(?:@|$)|(?<=\w)@")


def path_hider(*parameters: Any) -> Callable[[Any], Any]:
    """Make a function that cuts paths to their last part, in text or in whatever holds text.

    It knows the paths in the `parameters`, and the folders that treebias itself uses.
    """
    short_names = _short_names(parameters)
    folders = [path for path in short_names if len(Path(path).parts) > 1]
    longest_first = sorted(folders, key=len, reverse=True)
    any_path = "|".join(map(re.escape, longest_first)) or "(?!)"  # the latter matches nothing
    # In a traceback, a path follows a colour code such as `[32m`.
    path_pattern = re.compile(rf"(?:(?<![\w/])|(?<=\dm))(?:{any_path})(?![\w-])")

    def hide(value: Any) -> Any:
        if isinstance(value, str | PurePath):
            text = _ADDRESS.sub(r"\1", str(value))
            return path_pattern.sub(lambda match: short_names[match[0]], text)
        if isinstance(value, Mapping):
            return {
                hide(key): part if key == "image/png" else hide(part) for key, part in value.items()
            }
        if isinstance(value, list):
            return [hide(part) for part in value]
        return value

    return hide


def _short_names(parameters: Any) -> dict[str, str]:
    """Map each way to spell a private path to the name that is shown in its place."""
    our_folders = [cache_dir(), jobs_dir(), project_dir(), Path.cwd(), sys.prefix, sys.base_prefix]
    short_names = {str(Path.home()): "~"}
    for text in _strings([parameters, PRIVATE, our_folders]):
        short_name = base_names(text)
        if short_name != text:
            path = Path(text).expanduser()
            for spelling in (text.rstrip("/"), path, path.absolute(), path.resolve()):
                short_names.setdefault(str(spelling), short_name)
    return short_names


def _strings(value: Any) -> Iterator[str]:
    """Yield every piece of text in a value that could be a path, however deeply it is nested."""
    if str(value).startswith(("[", "{")):  # a command line gives lists and dictionaries as text
        value = literal(value)
    if isinstance(value, str | PurePath):
        yield str(value)
        yield from _BETWEEN_PATHS.split(str(value))
    elif isinstance(value, Mapping):
        for key_and_part in value.items():
            yield from _strings(key_and_part)
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _strings(part)
