"""A folder of parsed text: numbered pairs of files, and a hidden manifest that describes them."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from treebias.errors import FormatError, InputError
from treebias.jobs.files import read_json, write_json, write_text
from treebias.trees.strays import is_litter

FORMAT = 1
SUFFIXES = (".mrg", ".conllu")

_MANIFEST = ".parsed.json"
# It sorts first and is no treebank, so every reader stops at it and shows its name.
_UNFINISHED = "0-unfinished-run-treebias-parse-again.mrg"
_SHARD = re.compile(r"\d{5,}\.(?:mrg|conllu)")


def manifest(folder: Path) -> dict[str, Any]:
    """Empty if there is none that can be read."""
    try:
        return read_json(folder / _MANIFEST, FORMAT)
    except (FileNotFoundError, NotADirectoryError, FormatError):
        return {}


def shard_files(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*") if _SHARD.fullmatch(path.name)]


def is_finished(folder: Path) -> bool:
    sizes = manifest(folder).get("bytes")
    return bool(sizes) and sizes == _sizes(folder) and not (folder / _UNFINISHED).exists()


def refuse_foreign(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: not a folder")
    ours = {*shard_files(folder), folder / _UNFINISHED} if manifest(folder) else set()
    if others := sorted(p.name for p in folder.glob("[!.]*") if p not in ours and not is_litter(p)):
        raise InputError(
            f"{folder}: holds other files, such as {others[0]}. Choose a new or empty folder."
        )


def begin(folder: Path, plan: Mapping[str, Any]) -> None:
    write_json(folder / _MANIFEST, FORMAT, plan)
    write_text(folder / _UNFINISHED, "treebias parse has not finished this folder.\n")


def finish(folder: Path, stems: Sequence[Path], description: Mapping[str, Any]) -> None:
    """Put the pairs of files with these stems in the place of whatever shards there are."""
    for path in shard_files(folder):
        path.unlink()
    for number, stem in enumerate(stems):
        for suffix in SUFFIXES:
            source, target = stem.with_suffix(suffix), folder / f"{number:05}{suffix}"
            try:
                os.link(source, target)
            except OSError:  # another file system, or one without links
                shutil.copyfile(source, target)
    write_json(folder / _MANIFEST, FORMAT, {**description, "bytes": _sizes(folder)})
    (folder / _UNFINISHED).unlink()


def _sizes(folder: Path) -> dict[str, int]:
    return {path.name: path.stat().st_size for path in sorted(shard_files(folder))}
