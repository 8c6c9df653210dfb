"""Formats that treebias does not read: telling each by its start, and how to convert it."""

import re
from typing import NamedTuple

from treebias.core.errors import FormatError


class _Format(NamedTuple):
    name: str
    advice: str
    start: str = "(?!)"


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
        "XML or HTML, and no TIGER-XML treebank",
        "write its trees as brackets or CoNLL-U, or its text as plain text",
        r"(?i:<\?xml|<!doctype|<html|<doc id=)",
    ),
}


def refusal(key: str, file: str, line: int = 1) -> FormatError:
    name, advice, _ = _FORMATS[key]
    return FormatError(file, line, "unknown_format", f"this is {name}, which is not read; {advice}")


def rare_format(head: str) -> str | None:
    """The key of the one that starts so."""
    head = head.lstrip().replace("\r", "")
    return next((key for key, own in _FORMATS.items() if re.match(own.start, head)), None)
