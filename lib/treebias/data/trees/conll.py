"""This reads dependency trees with a word on each line: CoNLL-U (Plus), CoNLL-X, word-tag-head."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from operator import itemgetter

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

_Row = tuple[int, str, str, int, str]  # a word's line, spelling, tag, head and relation


def declares_columns(head: str) -> bool:
    """Tell whether the comments at the start of a file name its columns, as in CoNLL-U Plus."""
    for line in head.splitlines():
        if _DECLARED.match(line):
            return True
        if line.strip() and not line.strip().startswith("#"):
            break
    return False


def is_word_tag_head(line: str) -> bool:
    """Tell whether a line has a word, a tag and a head, and perhaps a relation, between tabs."""
    fields = line.rstrip(" \t").split("\t")
    return len(fields) in (3, 4) and fields[2].strip().isdecimal() and " " not in fields[0][:2]


def read_conll(lines: Lines, file: str, names: Sequence[str] = CONLL_U) -> Iterator[DependencyTree]:
    """Yield the sentences of a file whose columns have these names, unless it declares others."""
    columns, has_ids, pick = _layout(names, file, 1)
    rows: list[_Row] = []
    range_line = range_end = 0  # of the sentence's latest multiword range, such as 3-4
    is_first_sentence = True
    for number, line in chain(lines, [(0, "")]):  # the added blank line ends the last sentence
        if not line.strip(" \t"):
            if len(rows) < range_end:
                detail = (
                    f"this range goes up to word {range_end}, but the sentence ends before that; "
                    "add the missing words, or correct the range"
                )
                raise FormatError(file, range_line, "id_sequence", detail)
            if rows:
                if is_first_sentence and not has_ids:
                    _refuse_ids_as_words(rows, file)
                yield _sentence(rows, file)
                rows = []
                range_end = 0
                is_first_sentence = False
            continue

        fields = line.rstrip(" \t").split("\t")
        if line[0] == "#":
            if declared := _DECLARED.match(line):
                names = declared[1].split()
                columns, has_ids, pick = _layout(names, file, number)
                continue
            # Unless the first column has ids, a line that starts with # may be the word #.
            if names[0] == "ID" or len(fields) < min(3, columns):
                continue
        # Empty columns at the end of a line still count.
        if not len(fields) <= columns <= line.count("\t") + 1:
            detail = (
                f"expected {columns} tab-separated columns, found {len(fields)}; put one tab "
                "between columns, and write _ in a column that has no value"
            )
            raise FormatError(file, number, "column_count", detail)
        padding = [""] * (columns - len(fields))
        word_id, word, tag, fine_tag, head, relation = pick([*fields, *padding, "_"])

        if has_ids and word_id != str(len(rows) + 1):
            not_a_word = _NOT_A_WORD.fullmatch(word_id)
            if not not_a_word:
                raise _wrong_id(word_id, len(rows) + 1, file, number)
            if not_a_word[1]:
                range_line, range_end = number, int(not_a_word[1])
            continue
        if not word:
            detail = "the word's column is empty; write the word there, or _ if it is withheld"
            raise FormatError(file, number, "missing_word", detail)
        if not _NUMBER.fullmatch(head.strip()):
            detail = (
                f"the head is {head[:40]!r}; write the number of the word that this one depends "
                "on, or 0 for the root"
            )
            raise FormatError(file, number, "head_not_a_number", detail)
        if tag == "_":
            tag = fine_tag
        word = word.strip(" ") or word
        rows.append((number, word, tag.strip(), int(head.strip()), relation.strip() or "_"))
        if len(rows) > limits.WORDS:
            detail = (
                f"the sentence that starts here has more than {limits.WORDS:,} words; put a blank "
                "line after each sentence"
            )
            raise FormatError(file, rows[0][0], "too_large", detail)


def _layout(
    names: Sequence[str], file: str, line: int
) -> tuple[int, bool, Callable[[list[str]], tuple[str, ...]]]:
    """Give the number of columns, whether one has ids, and a function that picks the _NEEDED."""
    for name in ("FORM", "HEAD"):
        if name not in names:
            detail = f"global.columns names no {name}; a tree needs both FORM and HEAD, so add it"
            raise FormatError(file, line, "column_count", detail)
    # A column that the file lacks is read from the "_" that `read_conll` puts after the last.
    places = [names.index(name) if name in names else -1 for name in _NEEDED]
    return len(names), "ID" in names, itemgetter(*places)


def _wrong_id(word_id: str, expected: int, file: str, line: int) -> FormatError:
    if word_id == "1":
        advice = "if a new sentence starts here, put a blank line before it"
    else:
        advice = "number the words of each sentence 1, 2, 3 and so on"
    detail = f"expected word id {expected}, found {word_id[:40]!r}; {advice}"
    return FormatError(file, line, "id_sequence", detail)


def _refuse_ids_as_words(rows: list[_Row], file: str) -> None:
    """Refuse a sentence whose words are 1, 2, 3 and so on, since those must be its ids."""
    words = [word for _, word, *_ in rows]
    if len(words) > 1 and all(word == str(place) for place, word in enumerate(words, 1)):
        detail = (
            "the first column holds ids, where the words are expected; give all ten CoNLL "
            "columns, or only the word, the tag and the head"
        )
        raise FormatError(file, rows[0][0], "column_count", detail)


def _sentence(rows: list[_Row], file: str) -> DependencyTree:
    lines, words, tags, heads, relations = zip(*rows, strict=True)
    if set(relations) == {"_"}:
        relations = ()
    try:
        return DependencyTree(words, heads, tags, relations, f"{file}:{lines[0]}")
    except HeadError as error:
        detail = f"{error.detail}; correct the column of heads"
        raise FormatError(file, lines[error.word - 1], error.cause, detail) from None
