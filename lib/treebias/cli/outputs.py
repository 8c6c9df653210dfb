"""A command checks here, before it does any work, that its output will destroy nothing."""

import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from tempfile import NamedTemporaryFile
from unicodedata import normalize

from treebias.core.errors import InputError

_SUFFIXES = {"--plot": (".png", ".svg", ".pdf"), "--table": (".csv", ".tex"), "--scores": (".csv",)}


def refuse_collisions(outputs: Iterable[tuple[str, Path]], inputs: Mapping[Path, str]) -> None:
    """Refuse an output that would replace another, an input or a folder.

    Each output comes with its option, and each input with what it is to the command.
    """
    outputs = list(outputs)
    for (option, path), (other_option, other) in combinations(outputs, 2):
        place, other_place = _comparable(path), _comparable(other)
        if place.is_relative_to(other_place) or other_place.is_relative_to(place):
            raise InputError(
                f"{option} would write {path}, and {other_option} would write {other}, so one "
                "would be lost. Give each a file of its own."
            )
    for option, path in outputs:
        if path.is_dir():
            raise InputError(f"{path}: this is a folder, and {option} needs the name of a file")
        if not path.exists():
            continue
        if _is_standard_output(path):
            raise InputError(
                f"{path}: the printed output goes here, so {option} needs another file"
            )
        for source, role in inputs.items():
            if path.samefile(source):
                raise InputError(
                    f"{path}: this is {role}, and {option} would overwrite it. Name another file."
                )


def refuse_unwritable(option: str, path: Path) -> None:
    """Refuse an output of an unknown format, or one that cannot be written.

    This tries to write beside it, and leaves nothing behind.
    """
    if path.suffix.lower() not in _SUFFIXES[option]:
        raise InputError(
            f"{path}: {option} takes its format from the file's name, "
            f"which must end in {' or '.join(_SUFFIXES[option])}"
        )
    try:
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        NamedTemporaryFile(dir=folder, prefix=f".{path.name}.", suffix=".tmp").close()
    except OSError as error:
        raise InputError(
            f"{path}: {option} cannot write this file ({error.strerror}). Name another."
        ) from None


def _comparable(path: Path) -> Path:
    """Spell a path in one way, since some file systems ignore case and how accents are encoded."""
    return Path(normalize("NFC", str(path.resolve())).casefold())


def _is_standard_output(path: Path) -> bool:
    with suppress(OSError, ValueError):  # there may be no file behind it
        return os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno()))
    return False
