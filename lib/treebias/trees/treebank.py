"""A treebank: a file, a folder or a list of files, each recognised from its content."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from treebias.errors import FormatError, InputError
from treebias.jobs.messages import note
from treebias.trees.brackets import TREE_START, read_brackets, skip_comment
from treebias.trees.conll import read_conll
from treebias.trees.lines import Lines, preview, read_lines, walk
from treebias.trees.types import Formalism, Sentence

_BRACKETS = 0  # formats are told apart by their number of columns
_SUFFIXES = {
    ".mrg", ".ptb", ".psd", ".penn", ".tree", ".trees", ".parse", ".parsed", ".fid",
    ".conll", ".conllu", ".conllx", ".dp",
}  # fmt: skip


class Treebank:
    """Iterating reads the sentences in file order, one at a time.

    With a `formalism`, a folder's files of the other kind are passed over. After a pass,
    `empty_trees` counts the trees that were skipped because they held no word.
    """

    def __init__(self, source: Path | Sequence[Path], formalism: Formalism | None = None) -> None:
        self.formalism = formalism
        self.empty_trees = 0
        if not isinstance(source, Path):
            self.files = list(source)
        else:
            self.files = _treebank_files(source, formalism) if source.is_dir() else [source]
        if not self.files:
            raise InputError(f"{source}: no file in this folder holds {formalism or 'any'} trees")

    def __iter__(self) -> Iterator[Sentence]:
        self.empty_trees = sentences = 0
        for path in self.files:
            for sentence in _read_file(path, self.formalism):
                if sentence is None:
                    self.empty_trees += 1
                else:
                    sentences += 1
                    yield sentence
        if not sentences and not self.empty_trees:
            raise FormatError(str(self.files[0]), 1, "no_trees", "there are no trees here")


def _read_file(path: Path, formalism: Formalism | None) -> Iterator[Sentence | None]:
    lines = read_lines(path)
    first = next(_content(lines), None)
    if first is None:
        return
    number, line = first
    columns = _columns(line)
    if columns is None:
        detail = "neither a bracketed tree nor a word with tab-separated columns"
        raise FormatError(str(path), number, "unknown_format", detail)
    if formalism not in (None, _formalism(columns)):
        detail = f"{formalism} trees are needed, and these are {_formalism(columns)} trees"
        raise FormatError(str(path), number, "wrong_formalism", detail)
    if columns == _BRACKETS:
        yield from read_brackets(chain([first], lines), str(path))
    else:
        yield from read_conll(chain([first], lines), str(path), columns)


def _content(lines: Lines) -> Lines:
    """The lines that are not blank, comment or markup."""
    return (
        (number, line)
        for number, line in lines
        if skip_comment(line, 0) < len(line) or _is_word_tag_head(line)
    )


def _is_word_tag_head(line: str) -> bool:
    fields = line.rstrip(" \t").split("\t")
    return len(fields) in (3, 4) and fields[2].strip().isdecimal() and " " not in fields[0][:2]


def _columns(line: str) -> int | None:
    """The format that a file's first line of content announces."""
    if _is_word_tag_head(line):
        return line.rstrip(" \t").count("\t") + 1
    if line.startswith(("(", ")"), skip_comment(line, 0)):
        return _BRACKETS
    return 10 if re.match(r"\d+(?:[-.]\d+)?(?:\t| +\S+ +\S+ +\S+ +\S+ +\S+ +\d+ )", line) else None


def _formalism(columns: int) -> Formalism:
    return "constituency" if columns == _BRACKETS else "dependency"


def _treebank_files(folder: Path, formalism: Formalism | None) -> list[Path]:
    """The files that are named like a treebank or look like one. The rest are listed in a note."""
    files, strays = [], []
    for path in walk(folder):
        head = [line for _, line in islice(_content(preview(path)), 5)]
        columns = _columns(head[0]) if head else None
        # Prose can start with "(c)" or a number; a stray file must not fail the whole folder.
        if columns == _BRACKETS:
            plausible = bool(TREE_START.match(" ".join(head), skip_comment(head[0], 0)))
        else:
            plausible = columns is not None and head[0].count("\t") >= min(columns - 1, 6)
        if not plausible and not _SUFFIXES & {suffix.lower() for suffix in path.suffixes}:
            strays.append(path.relative_to(folder).as_posix())
        elif columns is None or formalism in (None, _formalism(columns)):
            files.append(path)
    if strays:
        more = f" and {len(strays) - 3} more" if len(strays) > 3 else ""
        note(f"{folder}: skipped, as not treebanks: {', '.join(strays[:3])}{more}")
    return files
