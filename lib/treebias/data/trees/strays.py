"""A stray is a file that lies in a corpus's folder but is no part of the corpus."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from treebias.engine.jobs.messages import note

_ABOUT_THE_CORPUS = re.compile(
    r"(?:(?i:read[ _-]?me|readme[-_][^.]*|licen[cs]e)"
    r"|\d*(?:README|LICEN[CS]E|COPYING|NOTICE|CHANGELOG|CITATION|CONTRIBUTING)"
    r"(?:[-_](?:[^.]|\.\d)*)?)"
    r"(?i:(?:\.(?:\w\w|txt|rst|1st))*)"  # two letters: md, gz or a language
)
_LITTER = re.compile(
    r"thumbs\.db|desktop\.ini|icon\r|#.*#|~\$.*|.*(?:~|\.(?:bak|swp|tmp|crdownload))", re.I
)
# These are added to the name of a copy. A file is a stray only if its original lies beside it.
_COPY = re.compile(r"\.(?:gz|orig|old|save)$| (?:- )?\(?copy(?: \(?\d+)?\)?(?=\.|$)", re.I)


def is_litter(path: Path) -> bool:
    """Tell whether an editor or a file manager left this file behind."""
    return bool(_LITTER.fullmatch(path.name))


def strays_among(paths: Collection[Path]) -> set[Path]:
    """Find the files that are named like litter, like notes about the corpus, or like copies."""
    present = set(paths)
    strays = set()
    for path in paths:
        original_name = _COPY.sub("", path.name, count=1)
        is_copy = original_name != path.name and path.parent / original_name in present
        if is_copy or is_litter(path) or _ABOUT_THE_CORPUS.fullmatch(path.name):
            strays.add(path)
    return strays


def last_suffix(path: Path) -> str:
    """Give a file's extension in lower case, ignoring any .gz, so that a.MRG.gz has .mrg."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def note_skipped(folder: Path, reason: str, paths: Sequence[Path]) -> None:
    """Tell the user which files of a folder are not read, and why. The first three are named."""
    if not paths:
        return
    names = ", ".join(path.relative_to(folder).as_posix().strip() for path in paths[:3])
    if len(paths) > 3:
        names += f" and {len(paths) - 3} more"
    note(f"{folder}: skipped, as {reason}: {names}")
