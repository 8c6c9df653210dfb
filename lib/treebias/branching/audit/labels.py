"""An audit's outputs are sent to other people, so they name its inputs without private details."""

import os
import re
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

from treebias.core.errors import InputError
from treebias.engine.values import base_names

# `Path` leaves a URL one slash. A Windows drive has a single letter, and so is no scheme.
_URL = re.compile(r"\s*([a-z][a-z0-9+.-]+):[/\\]+(?:[^?#]*@)?([^/\\?#@\s]*)", re.IGNORECASE)
# Published corpora keep their trees in folders of these names.
_LAYERS_OF_A_CORPUS = ("const", "dep", "mrg", "combined", "parsed")


def label_of(given: object) -> str:
    """Cut a path to its base name, and a URL to its host, since any other part may be a secret."""
    text = str(given)
    if url := _URL.match(text):
        return f"{url[1]}://{url[2]}"
    label = str(base_names(text))  # which leaves a path that is not on this machine as it is
    is_absolute = label.startswith(("~/", "/")) or PurePath(label).drive
    return PurePath(label).name if is_absolute else label


def label_of_treebank(given: object) -> str:
    """Label a treebank. A folder such as GUM's `const` also gets its corpus's name."""
    label = label_of(given)
    if label in _LAYERS_OF_A_CORPUS and Path(str(given)).expanduser().is_dir():
        corpus = Path(os.path.abspath(Path(str(given)).expanduser())).parent  # noqa: PTH100
        if corpus != Path.home():
            return f"{corpus.name}/{label}"
    return label


def refuse_urls(given: Any) -> None:
    """Refuse a URL anywhere among these values, before another error can repeat it in full."""
    if isinstance(given, Mapping):
        given = list(given.values())
    if isinstance(given, list | tuple):
        for part in given:
            refuse_urls(part)
    elif isinstance(given, str | PurePath) and _URL.match(str(given)):
        raise InputError(
            f"{label_of(given)}/… is a URL, which an audit does not fetch. Download it and give "
            "its path. A Hugging Face model goes by its name, such as google-bert/bert-base-cased."
        )
