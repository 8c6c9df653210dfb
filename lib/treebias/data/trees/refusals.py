"""All readers refuse trees that are too large, and formats that treebias knows but cannot read."""

import re
from typing import NamedTuple

from treebias.core.errors import FormatError
from treebias.engine import limits


class _Format(NamedTuple):
    name: str
    advice: str  # on how to convert it
    start: str | None = None  # a pattern, if the start of a file is enough to recognise the format


_TO_TIGER = "`treetools-cli transform IN OUT --src-format {} --dest-format tigerxml`"
_FORMATS = {
    "export": _Format(
        "the NEGRA export format",
        f"convert it with {_TO_TIGER.format('export')}",
        r"(?:(?:%%.*)?\n)*#(?:FORMAT \d|BOT |BOS \d)",
    ),
    "discbracket": _Format(
        "the discbracket format, whose leaves are numbered",
        "convert it to NEGRA's export format with `discodop treetransforms`, and that with "
        + _TO_TIGER.format("export"),
    ),
    "deep": _Format(
        "the historical corpora's deep format", "put each ORTHO's word straight under its tag"
    ),
    "lemma nodes": _Format(
        "a format with a (lemma …) node beside each word, such as GreynirCorpus's",
        "delete those nodes and the META nodes, and join the parts of a word with _",
        r"\(\s*+[^\s()]*+\s*+\((?s:.*?)\(lemma\s",
    ),
    "conll-2009": _Format(
        "CoNLL-2009",
        "keep its word, tag and head with `cut -f 2,5,9`",
        r"(?:#.*\n)*1(?:\t[^\t\n]+){5}\t[^\t\n\d][^\t\n]*\t[^\t\n]+\t\d+(?:\t[^\t\n]+){3}",
    ),
    "conll-2012": _Format(
        "CoNLL-2012", "give OntoNotes' .parse files, which have the trees", r"#begin document"
    ),
    "chat": _Format(
        "a CHAT transcript",
        "CLAN's `flo` gives its plain text, and the CHILDES Treebank has trees",
        r"@(?:UTF8|Begin|Font:|PID:)\s",
    ),
    "json": _Format(
        "JSON",
        "write each tree as brackets, such as (a (b c)), or each text as a line of plain text",
        r'(?:\[\s*)*\{\s*"[^\n]*?"\s*:|\[(?:\s*\[)*\s*"[^\n]*?"\s*[,\]]',
    ),
    "xml": _Format(
        "HTML, or XML other than TIGER-XML",
        "write its trees as brackets or CoNLL-U, or its text as plain text",
        r"(?i:<\?xml|<!doctype|<html|<doc id=)",
    ),
}


def unreadable_format(head: str) -> str | None:
    """Give the key of the format that starts with this text, if it is one that we cannot read."""
    head = head.lstrip().replace("\r", "")
    for key, known in _FORMATS.items():
        if known.start and re.match(known.start, head):
            return key
    return None


def cannot_read(key: str, file: str, line: int = 1) -> FormatError:
    """Make the error that names a format which we cannot read, and says how to convert it."""
    name, advice, _ = _FORMATS[key]
    detail = f"this is {name}, which treebias cannot read; {advice}"
    return FormatError(file, line, "unknown_format", detail)


def too_large(file: str, line: int) -> FormatError:
    """Make the error for a tree that passes one of the limits."""
    detail = (
        f"the tree that starts here has more than {limits.WORDS:,} words, {limits.LEVELS:,} levels "
        f"or {limits.BRACKETS:,} brackets; check that it is closed, and that it holds one sentence"
    )
    return FormatError(file, line, "too_large", detail)
