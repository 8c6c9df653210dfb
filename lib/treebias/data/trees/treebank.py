"""A treebank is a file, a folder or a list of files. The start of each file tells its format."""

import re
from collections.abc import Iterable, Iterator, Sequence
from io import BufferedReader
from itertools import chain, islice
from pathlib import Path
from typing import Literal

from treebias.core.errors import FormatError, InputError
from treebias.core.trees import Formalism, Sentence
from treebias.data.trees.brackets import TREE_START, read_brackets, skip_comment
from treebias.data.trees.conll import WORD_TAG_HEAD, declares_columns, is_word_tag_head, read_conll
from treebias.data.trees.leaves import without_annotation
from treebias.data.trees.refusals import cannot_read, unreadable_format
from treebias.data.trees.sinica import SINICA_START, read_sinica
from treebias.data.trees.strays import last_suffix, note_skipped, strays_among
from treebias.data.trees.tiger import read_tiger
from treebias.engine.lines import Lines, head_of, opened, split_lines, walk

TREEBANK_SUFFIXES = {
    ".mrg", ".ptb", ".psd", ".penn", ".tree", ".trees", ".parse", ".parsed", ".fid",
    ".conll", ".conllu", ".conllx", ".conllup", ".cupt", ".dp",
}  # fmt: skip

# A long header can keep the first sentence out of sight.
_TIGER = re.compile(
    r"\s*(?=<).*?<(?:terminals\b|feature\s[^<>]*\bdomain\s*=|corpus\b[^<>]*>\s*<head\b)", re.S
)
_ID_NODE = re.compile(r"\)\s*\(ID\s+[^\s()]*\d[^\s()]*\s*\)\s*\)")
_CONLL_ROW = re.compile(r"\d+(?:[-.]\d+)?(?:\t| +\S+ +\S+ +\S+ +\S+ +\S+ +\d+ )")
# This finds a number or a column before a tree, as in
# `17<tab>(S (NN Rain) …` and `s17: (S (NN Rain) …`.
_BEFORE_TREE = re.compile(
    r"\s*+([^(\n]*\t|[^\s(\d]*+\d[^\s(]*+)\s*+(?:\(\s*+[^\s()]*+\s*+(?=\())++\([^\s()]++ [^\s()]"
)

_LineFormat = Literal["brackets", "sinica", "conll", "word-tag-head"]
_FORMALISMS: dict[_LineFormat, Formalism] = {
    "brackets": "constituency",
    "sinica": "constituency",
    "conll": "dependency",
    "word-tag-head": "dependency",
}


class Treebank:
    """Iterating over a treebank reads its sentences one at a time, in the order of its files.

    With a `formalism`, a folder's files of the other kind are passed over. After a pass,
    `empty_trees` counts the trees that were skipped because they held no word, and
    `discontinuous_phrases` the phrases that were left out because they have a gap.
    """

    def __init__(self, source: Path | Sequence[Path], formalism: Formalism | None = None) -> None:
        self.formalism = formalism
        self.empty_trees = 0
        self.discontinuous_phrases = 0
        if not isinstance(source, Path):
            self.files = list(source)
        elif source.is_dir():
            self.files = list(treebank_files(source, formalism))
        else:
            self.files = [source]
        if not self.files:
            raise InputError("the list of the treebank's files is empty. Name at least one file.")

    def __iter__(self) -> Iterator[Sentence]:
        self.empty_trees = 0
        self.discontinuous_phrases = 0
        has_sentences = False
        for path in self.files:
            with opened(path) as stream:
                for sentence in self._read(stream, path):
                    if sentence is None:
                        self.empty_trees += 1
                    else:
                        has_sentences = True
                        yield sentence
        if not has_sentences and not self.empty_trees:
            detail = "there are no trees here; check that this is the right file, and is whole"
            raise FormatError(str(self.files[0]), 1, "no_trees", detail)

    def _read(self, stream: BufferedReader, path: Path) -> Iterator[Sentence | None]:
        """Recognise the format of one file, and give an iterator that reads it."""
        file = str(path)
        head = head_of(stream)
        if _TIGER.match(head):
            self._check_formalism("constituency", file, 1)
            return self._read_tiger(stream, file)
        if declares_columns(head):
            self._check_formalism("dependency", file, 1)
            return read_conll(split_lines(stream, path), file)
        if unreadable := _unreadable_format(head):
            raise cannot_read(unreadable, file)

        lines = split_lines(stream, path)
        first = next(_content(lines), None)
        if first is None:
            return iter(())
        number, first_line = first
        if prefix := _text_before_tree(head):
            detail = (
                f"{prefix[:40]!r} stands before the tree; cut off the number or name before "
                "each tree, so that it starts with its bracket"
            )
            raise FormatError(file, number, "stray_text", detail)
        line_format = _format_of_line(first_line)
        if line_format is None:
            detail = (
                f"{first_line[:40]!r} is not Penn brackets, Sinica's notation, TIGER-XML or "
                "tab-separated columns; if it is a header, delete it or put # before it, and if "
                "the file is plain text, make trees of it with `treebias parse`"
            )
            raise FormatError(file, number, "unknown_format", detail)
        self._check_formalism(_FORMALISMS[line_format], file, number)

        lines = chain([first], lines)
        if line_format == "brackets":
            has_ids = bool(_ID_NODE.search(head))
            return without_annotation(read_brackets(lines, file, has_ids), has_ids)
        if line_format == "sinica":
            return read_sinica(lines, file)
        if line_format == "word-tag-head":
            columns = first_line.rstrip(" \t").count("\t") + 1
            return read_conll(lines, file, WORD_TAG_HEAD[:columns])
        return read_conll(lines, file)

    def _read_tiger(self, stream: BufferedReader, file: str) -> Iterator[Sentence | None]:
        for tree, discontinuous in read_tiger(stream, file):
            self.discontinuous_phrases += discontinuous
            yield tree

    def _check_formalism(self, of_file: Formalism, file: str, line: int) -> None:
        if self.formalism not in (None, of_file):
            detail = (
                f"these are {of_file} trees, but {self.formalism} trees are needed; give a "
                f"{self.formalism} treebank in its place"
            )
            raise FormatError(file, line, "wrong_formalism", detail)


def treebank_files(folder: Path, formalism: Formalism | None) -> dict[Path, Formalism | None]:
    """Find the files that are named like a treebank or start like one, each with its kind of tree.

    The kind is None for a file that has only the name. Reading it will tell what is wrong with it.
    """
    paths = walk(folder)
    strays = strays_among(paths)
    files: dict[Path, Formalism | None] = {}
    empty = []
    unreadable_files = []
    for path in paths:
        if path in strays:
            continue
        is_named_so = last_suffix(path) in TREEBANK_SUFFIXES
        with opened(path) as stream:
            head = head_of(stream)
            if kind := _formalism_of_file(head, is_named_so):
                if formalism in (None, kind):
                    files[path] = kind
            elif not is_named_so:
                strays.add(path)
                if unreadable := _unreadable_format(head):
                    unreadable_files.append(cannot_read(unreadable, str(path)))
            elif any(_content(split_lines(stream, path))):
                files[path] = None
            else:
                empty.append(path)  # it must not count when the files are split
    note_skipped(folder, "not treebanks", [path for path in paths if path in strays])
    note_skipped(folder, "empty", empty)
    if files:
        return files
    if unreadable_files:
        raise unreadable_files[0]
    raise InputError(
        f"{folder}: no file in this folder holds {formalism or 'any'} trees. Check that it is the "
        "right folder. Constituency trees are usually in .mrg files, and dependencies in .conllu."
    )


def _format_of_line(line: str) -> _LineFormat | None:
    """Tell a file's format from its first line that is not blank, a comment or markup."""
    if is_word_tag_head(line):
        return "word-tag-head"
    if SINICA_START.match(line):
        return "sinica"
    if line.startswith(("(", ")"), skip_comment(line, 0)):
        return "brackets"
    if _CONLL_ROW.match(line):
        return "conll"
    return None


def _unreadable_format(head: str) -> str | None:
    """Give the key of a format that we cannot read. XML's markup around brackets is no such one."""
    key = unreadable_format(head)
    if key == "xml" and TREE_START.search(head):  # the Chinese Treebank is written like this
        return None
    return key


def _formalism_of_file(head: str, is_named_as_treebank: bool) -> Formalism | None:
    """Tell which kind of tree a file starts with, or give None if it starts like no treebank."""
    if _TIGER.match(head):
        return "constituency"
    if _unreadable_format(head):
        return None
    if declares_columns(head):
        return "dependency"
    if _text_before_tree(head):
        return "constituency"
    lines = _first_lines(head)
    if not lines:
        return None
    first = lines[0]
    line_format = _format_of_line(first)
    if line_format is None:
        return None
    # Prose can start with "(c)" or a number, so a file without a treebank's name must show more.
    is_tree = TREE_START.match(" ".join(lines), skip_comment(first, 0)) or SINICA_START.match(first)
    is_row = is_word_tag_head(first) or first.count("\t") >= 6
    if is_named_as_treebank or is_tree or is_row:
        return _FORMALISMS[line_format]
    return None


def _text_before_tree(head: str) -> str | None:
    """Find the number or name that stands before the first bracketed tree of a file."""
    prefix = _BEFORE_TREE.match("\n".join(_first_lines(head)))
    return prefix[1].strip() if prefix else None


def _first_lines(head: str) -> list[str]:
    numbered = enumerate(head.splitlines(), 1)
    return [line for _, line in islice(_content(numbered), 5)]


def _content(lines: Iterable[tuple[int, str]]) -> Lines:
    """Yield the lines that are not blank, a comment or markup."""
    for number, line in lines:
        # A row that starts with the word #, and a Sinica tree, only look like comments.
        if skip_comment(line, 0) < len(line) or is_word_tag_head(line) or SINICA_START.match(line):
            yield number, line
