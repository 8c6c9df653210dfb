"""Dependency files with a word on each line: CoNLL-U (Plus), CoNLL-X, and word-tag-head columns."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, takewhile
from operator import itemgetter
from typing import Any

from treebias.core.errors import FormatError
from treebias.core.trees import DependencyTree, HeadError
from treebias.engine import limits
from treebias.engine.lines import Lines

_NOT_A_WORD = re.compile(r"\d+(?:-(\d{1,9})|\.\d+)", re.A)  # a multiword range or an empty node
_NUMBER = re.compile(r"-?\d{1,9}", re.A)
_DECLARED = re.compile(r"\s*#\s*global\.columns\s*=(.*)")  # the first line of CoNLL-U Plus

CONLL_U = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
WORD_TAG_HEAD = ("FORM", "UPOS", "HEAD", "DEPREL")
_NEEDED = ("ID", "FORM", "UPOS", "XPOS", "HEAD", "DEPREL")

_Row = tuple[int, str, str, int, str]  # line, word, tag, head, relation


def declares_columns(head: str) -> bool:
    """Whether a file that starts so is CoNLL-U Plus."""
    comments = takewhile(lambda line: line.strip()[:1] in "#", head.splitlines())
    return any(map(_DECLARED.match, comments))


def _layout(names: Sequence[str], file: str, line: int) -> tuple[int, bool, Any]:
    """The number of columns, whether one has ids, and what picks those that are needed."""
    for name in {"FORM", "HEAD"} - set(names):
        raise FormatError(file, line, "column_count", f"global.columns names no {name}")
    # A column that the file lacks is read as the "_" that is put after its last.
    pick = itemgetter(*(names.index(name) if name in names else -1 for name in _NEEDED))
    return len(names), "ID" in names, pick


def is_word_tag_head(line: str) -> bool:
    fields = line.rstrip(" \t").split("\t")
    return len(fields) in (3, 4) and fields[2].strip().isdecimal() and " " not in fields[0][:2]


def read_conll(lines: Lines, file: str, names: Sequence[str] = CONLL_U) -> Iterator[DependencyTree]:
    """The sentences of a file whose columns have these names, unless it declares others."""
    columns, has_ids, pick = _layout(names, file, 1)
    rows: list[_Row] = []
    range_line = range_end = 0
    is_first = True
    for number, line in chain(lines, [(0, "")]):
        if not line.strip(" \t"):
            if len(rows) < range_end:
                detail = f"the sentence ends before word {range_end}, which this range announces"
                raise FormatError(file, range_line, "id_sequence", detail)
            if is_first and not has_ids and _counts_up([row[1] for row in rows]):
                detail = (
                    "the first column holds ids; give all ten CoNLL columns, or word, tag, head"
                )
                raise FormatError(file, rows[0][0], "column_count", detail)
            if rows:
                yield _sentence(rows, file)
                rows, range_end, is_first = [], 0, False
            continue
        if line[0] == "#" and (declared := _DECLARED.match(line)):
            columns, has_ids, pick = _layout(names := declared[1].split(), file, number)
            continue
        fields = line.rstrip(" \t").split("\t")
        # Without an id column, a line may start with the word #.
        if line[0] == "#" and (names[0] == "ID" or len(fields) < min(3, columns)):
            continue
        # Empty columns at the end of a line still count.
        if not len(fields) <= columns <= line.count("\t") + 1:
            detail = f"expected {columns} tab-separated columns, found {len(fields)}"
            raise FormatError(file, number, "column_count", detail)
        own_id, word, tag, other_tag, head, relation = pick(
            [*fields, *[""] * (columns - len(fields)), "_"]
        )
        tag = other_tag if tag == "_" else tag
        if has_ids and own_id != str(len(rows) + 1):
            if not (skipped := _NOT_A_WORD.fullmatch(own_id)):
                hint = "; is a blank line missing between sentences?" if own_id == "1" else ""
                detail = f"expected word id {len(rows) + 1}, found {own_id[:40]!r}{hint}"
                raise FormatError(file, number, "id_sequence", detail)
            if skipped[1]:
                range_line, range_end = number, int(skipped[1])
            continue
        if not word:
            raise FormatError(file, number, "missing_word", "the word's column is empty")
        if not _NUMBER.fullmatch(head.strip()):
            detail = f"the head must be a word's number or 0, not {head[:40]!r}"
            raise FormatError(file, number, "head_not_a_number", detail)
        rows.append(
            (
                number,
                word.strip(" ") or word,
                tag.strip(),
                int(head.strip()),
                relation.strip() or "_",
            )
        )
        if len(rows) > limits.WORDS:
            detail = f"the sentence that starts here has more than {limits.WORDS:,} words"
            raise FormatError(file, rows[0][0], "too_large", detail)


def _counts_up(words: list[str]) -> bool:
    return len(words) > 1 and all(word == str(i) for i, word in enumerate(words, 1))


def _sentence(rows: list[_Row], file: str) -> DependencyTree:
    numbers, words, tags, heads, relations = zip(*rows, strict=True)
    known = () if set(relations) == {"_"} else relations
    try:
        return DependencyTree(words, heads, tags, known, f"{file}:{numbers[0]}")
    except HeadError as error:
        raise FormatError(file, numbers[error.word - 1], error.cause, error.detail) from None
