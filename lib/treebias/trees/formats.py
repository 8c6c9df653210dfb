"""Telling a file's format from its content."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from itertools import islice

from treebias.trees.brackets import TREE_START, skip_comment
from treebias.trees.lines import Lines
from treebias.trees.sinica import SINICA_START
from treebias.trees.types import Formalism

# A long header can keep the first sentence out of sight, but it declares the features.
_TIGER = re.compile(r"<terminals\b|<feature\s[^<>]*\bdomain\s*=")
_CONLL = re.compile(r"\d+(?:[-.]\d+)?(?:\t| +\S+ +\S+ +\S+ +\S+ +\S+ +\d+ )")


class Format(Enum):
    BRACKETS = auto()
    SINICA = auto()
    TIGER = auto()
    CONLL = auto()
    WORD_TAG_HEAD = auto()

    @property
    def formalism(self) -> Formalism:
        return "dependency" if self in (Format.CONLL, Format.WORD_TAG_HEAD) else "constituency"


def is_tiger(head: str) -> bool:
    return head.lstrip().startswith("<") and bool(_TIGER.search(head))


def content(lines: Iterable[tuple[int, str]]) -> Lines:
    """The lines that are not blank, comment or markup."""
    return (
        (number, line)
        for number, line in lines
        if skip_comment(line, 0) < len(line) or _is_word_tag_head(line) or SINICA_START.match(line)
    )


def line_format(line: str) -> Format | None:
    """The format that a file's first line of content announces."""
    if _is_word_tag_head(line):
        return Format.WORD_TAG_HEAD
    if SINICA_START.match(line):
        return Format.SINICA
    if line.startswith(("(", ")"), skip_comment(line, 0)):
        return Format.BRACKETS
    return Format.CONLL if _CONLL.match(line) else None


def guess(head: str) -> tuple[Format | None, bool]:
    """The format of a file that starts so, and whether it looks like trees rather than prose."""
    if is_tiger(head):
        return Format.TIGER, True
    lines = [line for _, line in islice(content(enumerate(head.splitlines(), 1)), 5)]
    found = line_format(lines[0]) if lines else None
    # Prose can start with "(c)" or a number.
    if found is Format.BRACKETS:
        return found, bool(TREE_START.match(" ".join(lines), skip_comment(lines[0], 0)))
    if found is Format.CONLL:
        return found, lines[0].count("\t") >= 6
    return found, found is not None


def _is_word_tag_head(line: str) -> bool:
    fields = line.rstrip(" \t").split("\t")
    return len(fields) in (3, 4) and fields[2].strip().isdecimal() and " " not in fields[0][:2]
