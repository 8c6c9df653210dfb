"""A folder laid out like the LDC's Penn Treebank, and its customary sections."""

import re
from collections.abc import Sequence
from pathlib import Path

from treebias.core.errors import InputError
from treebias.data.corpora.splits import Split, has_train_and_test
from treebias.engine.jobs.messages import note
from treebias.engine.lines import walk

_NAME = re.compile(r"wsj_\d{4}\.mrg(?:\.gz)?", re.I | re.A)
_SECTIONS: dict[Split, Sequence[int]] = {"train": range(2, 22), "validation": [22], "test": [23]}


def wsj_files(folder: Path) -> list[Path]:
    """The Wall Street Journal's files in order, unopened; none if this is not such a folder."""
    paths = [path for path in walk(folder, strict=False) if _NAME.fullmatch(path.name)]
    # NLTK's sample has sections 00 and 01 only, and the user's own division comes first.
    if all(_section(path) < 2 for path in paths) or has_train_and_test(folder, paths):
        return []
    files: dict[str, Path] = {}
    copies = [path for path in paths if files.setdefault(path.name[4:8], path) != path]
    if copies:
        note(f"{folder}: left out, as second copies: {len(copies)} files, such as {copies[0]}")
    return [files[number] for number in sorted(files)]


def wsj_part(files: Sequence[Path], split: Split) -> list[Path]:
    return [path for path in files if _section(path) in _SECTIONS[split]]


def split_wsj(folder: Path, files: Sequence[Path]) -> dict[Split, list[Path]]:
    parts = {split: wsj_part(files, split) for split in _SECTIONS}
    rule = "sections 02-21 for training, 22 for validation and 23 for test"
    if missing := sorted(set(range(2, 24)) - set(map(_section, files))):
        rule += "; missing here: " + ", ".join(f"{section:02}" for section in missing)
    if not all(parts.values()):
        raise InputError(f"{folder}: the Penn Treebank needs {rule}. Or name each split's files")
    note(f"{folder}: split as the Penn Treebank, with {rule}")
    return parts


def _section(path: Path) -> int:
    return int(path.name[4:6])
