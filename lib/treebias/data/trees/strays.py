"""The files that lie in a corpus's folder and are no part of it."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from treebias.engine.jobs.messages import note

_ABOUT = re.compile(
    r"(?:(?i:read[ _-]?me|readme[-_][^.]*|licen[cs]e)"
    r"|\d*(?:README|LICEN[CS]E|COPYING|NOTICE|CHANGELOG|CITATION|CONTRIBUTING)"
    r"(?:[-_](?:[^.]|\.\d)*)?)"
    r"(?i:(?:\.(?:\w\w|txt|rst|1st))*)"  # two letters: md, gz or a language
)
_LITTER = re.compile(
    r"thumbs\.db|desktop\.ini|icon\r|#.*#|~\$.*|.*(?:~|\.(?:bak|swp|tmp|crdownload))", re.I
)
# What a copy adds to a name. Without the original beside it, it is the only file of its kind.
_COPY = re.compile(r"\.(?:gz|orig|old|save)$| (?:- )?\(?copy(?: \(?\d+)?\)?(?=\.|$)", re.I)


def is_litter(path: Path) -> bool:
    """Whether an editor or a file manager left it there."""
    return bool(_LITTER.fullmatch(path.name))


def strays_among(paths: Collection[Path]) -> set[Path]:
    """Those that their names give away: litter, notes about the corpus, and second copies."""
    known = set(paths)

    def is_copy(path: Path) -> bool:
        return (name := _COPY.sub("", path.name, 1)) != path.name and path.parent / name in known

    return {p for p in paths if is_litter(p) or _ABOUT.fullmatch(p.name) or is_copy(p)}


def last_suffix(path: Path) -> str:
    """In lower case, and before any .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def note_skipped(folder: Path, reason: str, paths: Sequence[Path]) -> None:
    if paths:
        names = ", ".join(path.relative_to(folder).as_posix().strip() for path in paths[:3])
        more = f" and {len(paths) - 3} more" if len(paths) > 3 else ""
        note(f"{folder}: skipped, as {reason}: {names}{more}")
