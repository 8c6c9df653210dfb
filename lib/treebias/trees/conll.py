"""Dependency files with a word on each line: CoNLL-U, CoNLL-X, and word-tag-head columns."""

import re
from collections.abc import Iterator
from itertools import chain

from treebias.errors import FormatError
from treebias.trees.lines import Lines
from treebias.trees.types import MAX_WORDS, DependencyTree, HeadError

_NOT_A_WORD = re.compile(r"\d+(?:-(\d{1,9})|\.\d+)", re.A)  # a multiword range or an empty node
_NUMBER = re.compile(r"-?\d{1,9}", re.A)


def is_word_tag_head(line: str) -> bool:
    fields = line.rstrip(" \t").split("\t")
    return len(fields) in (3, 4) and fields[2].strip().isdecimal() and " " not in fields[0][:2]


def read_conll(lines: Lines, file: str, columns: int) -> Iterator[DependencyTree]:
    """The sentences of a file with ten columns, or with three or four that start with the word."""
    rows: list[tuple[int, str, str, int]] = []  # line, word, tag, head
    range_line = range_end = 0
    is_first = True
    for number, line in chain(lines, [(0, "")]):
        if not line.strip(" \t"):
            if len(rows) < range_end:
                detail = f"the sentence ends before word {range_end}, which this range announces"
                raise FormatError(file, range_line, "id_sequence", detail)
            if is_first and columns != 10 and _counts_up([row[1] for row in rows]):
                detail = (
                    "the first column holds ids; give all ten CoNLL columns, or word, tag, head"
                )
                raise FormatError(file, rows[0][0], "column_count", detail)
            if rows:
                yield _sentence(rows, file)
                rows, range_end, is_first = [], 0, False
            continue
        fields = line.rstrip(" \t").split("\t")
        # Without an id column, a line may start with the word #.
        if line[0] == "#" and (columns == 10 or len(fields) < 3):
            continue
        # Empty columns at the end of a line still count.
        if not len(fields) <= columns <= line.count("\t") + 1:
            detail = f"expected {columns} tab-separated columns, found {len(fields)}"
            raise FormatError(file, number, "column_count", detail)
        fields += [""] * (columns - len(fields))
        if columns != 10:
            word, tag, head = fields[:3]
        elif fields[0] == str(len(rows) + 1):
            word, tag, head = fields[1], fields[3] if fields[3] != "_" else fields[4], fields[6]
        elif skipped := _NOT_A_WORD.fullmatch(fields[0]):
            if skipped[1]:
                range_line, range_end = number, int(skipped[1])
            continue
        else:
            hint = "; is a blank line missing between sentences?" if fields[0] == "1" else ""
            detail = f"expected word id {len(rows) + 1}, found {fields[0][:40]!r}{hint}"
            raise FormatError(file, number, "id_sequence", detail)
        if not word:
            raise FormatError(file, number, "missing_word", "the word's column is empty")
        if not _NUMBER.fullmatch(head.strip()):
            detail = f"the head must be a word's number or 0, not {head[:40]!r}"
            raise FormatError(file, number, "head_not_a_number", detail)
        rows.append((number, word, tag, int(head.strip())))
        if len(rows) > MAX_WORDS:
            detail = f"the sentence that starts here has more than {MAX_WORDS:,} words"
            raise FormatError(file, rows[0][0], "too_large", detail)


def _counts_up(words: list[str]) -> bool:
    return len(words) > 1 and all(word == str(i) for i, word in enumerate(words, 1))


def _sentence(rows: list[tuple[int, str, str, int]], file: str) -> DependencyTree:
    numbers, words, tags, heads = zip(*rows, strict=True)
    try:
        return DependencyTree(words, heads, tags, f"{file}:{numbers[0]}")
    except HeadError as error:
        raise FormatError(file, numbers[error.word - 1], error.cause, error.detail) from None
