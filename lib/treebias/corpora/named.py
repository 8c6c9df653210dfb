"""Splits that the user names: `{"train": …, "validation": …, "test": …}`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from treebias.corpora.splits import SPLIT_NAMES, SPLITS, Split
from treebias.errors import InputError, unknown_name


def named_paths(source: Mapping[str, object], needed: Sequence[Split]) -> dict[Split, list[Path]]:
    """Each split's files and folders, which are checked to exist but not opened."""
    paths: dict[Split, list[Path]] = {}
    for key, value in source.items():
        if not (split := SPLIT_NAMES.get(str(key).lower())):
            raise unknown_name("split", key, SPLITS)
        if split in paths:
            raise InputError(f"the {split} split is named twice, the second time as {key!r}")
        items = value if isinstance(value, list | tuple) and value else [value]
        paths[split] = [_existing(item, split) for item in items]
    if missing := [split for split in needed if split not in paths]:
        raise InputError(f"the treebank names no files for: {', '.join(missing)}")
    refuse_shared(paths)
    return {split: paths[split] for split in SPLITS if split in paths}


def refuse_shared(paths: Mapping[Split, Sequence[Path]]) -> None:
    """No file may be named twice, be it through a link or a folder that holds it."""
    named = [(path.resolve(), path, split) for split in paths for path in paths[split]]
    seen: dict[Path, Split] = {}
    for real, path, split in sorted(named, key=lambda item: len(item[0].parts)):
        if other := next((seen[p] for p in (real, *real.parents) if p in seen), None):
            where = f"twice for {split}" if other == split else f"for both {other} and {split}"
            raise InputError(f"{path}: named {where}")
        seen[real] = split


def _existing(item: object, split: Split) -> Path:
    if not isinstance(item, str | Path) or not item:
        raise InputError(f"the {split} split must be a file, a folder or a list, not {item!r}")
    path = Path(item).expanduser()
    if not path.exists():
        raise InputError(f"{item}: no such file or folder, for the {split} split")
    return path
