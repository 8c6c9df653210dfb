"""A treebank: a file, a folder or a list of files, each recognised by how it starts."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from io import BufferedReader
from itertools import chain, islice
from pathlib import Path

from treebias.core.errors import FormatError, InputError
from treebias.core.trees import Formalism, Sentence
from treebias.data.trees.brackets import TREE_START, read_brackets, skip_comment
from treebias.data.trees.conll import WORD_TAG_HEAD, declares_columns, is_word_tag_head, read_conll
from treebias.data.trees.leaves import bare_words
from treebias.data.trees.rare import rare_format, refusal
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
_ID = re.compile(r"\)\s*\(ID\s+[^\s()]*\d[^\s()]*\s*\)\s*\)")
_CONLL = re.compile(r"\d+(?:[-.]\d+)?(?:\t| +\S+ +\S+ +\S+ +\S+ +\S+ +\d+ )")
# A number or a column before a tree, as in `17<tab>(S (NN Rain) …` and `s17: (S (NN Rain) …`.
_BEFORE_TREE = re.compile(
    r"\s*+([^(\n]*\t|[^\s(\d]*+\d[^\s(]*+)\s*+(?:\(\s*+[^\s()]*+\s*+(?=\())++\([^\s()]++ [^\s()]"
)

_Reader = Callable[[Lines, str], Iterator[Sentence | None]]


class Treebank:
    """Iterating reads the sentences in file order, one at a time.

    With a `formalism`, a folder's files of the other kind are passed over. After a pass,
    `empty_trees` counts the trees that were skipped because they held no word, and
    `discontinuous_phrases` the phrases that were left out because they have a gap.
    """

    def __init__(self, source: Path | Sequence[Path], formalism: Formalism | None = None) -> None:
        self.formalism = formalism
        self.empty_trees = self.discontinuous_phrases = 0
        if not isinstance(source, Path):
            self.files = list(source)
        else:
            self.files = list(treebank_files(source, formalism)) if source.is_dir() else [source]
        if not self.files:
            raise InputError("a treebank needs at least one file")

    def __iter__(self) -> Iterator[Sentence]:
        self.empty_trees = self.discontinuous_phrases = sentences = 0
        for path in self.files:
            with opened(path) as stream:
                for sentence in self._read(stream, path):
                    if sentence is None:
                        self.empty_trees += 1
                    else:
                        sentences += 1
                        yield sentence
        if not sentences and not self.empty_trees:
            raise FormatError(str(self.files[0]), 1, "no_trees", "there are no trees here")

    def _read(self, stream: BufferedReader, path: Path) -> Iterator[Sentence | None]:
        file, head = str(path), head_of(stream)
        if _TIGER.match(head):
            self._check("constituency", file, 1)
            for tree, left_out in read_tiger(stream, file):
                self.discontinuous_phrases += left_out
                yield tree
        elif declares_columns(head):
            self._check("dependency", file, 1)
            yield from read_conll(split_lines(stream, path), file)
        elif rare := _rare(head):
            raise refusal(rare, file)
        elif first := next(_content(rest := split_lines(stream, path)), None):
            number, line = first
            if prefix := _text_before_tree(head):
                detail = (
                    f"{prefix[:40]!r} stands before the tree; cut off the number or name before "
                    "each tree, so that it starts with its bracket"
                )
                raise FormatError(file, number, "stray_text", detail)
            if not (found := _format(line)):
                known = "Penn brackets, Sinica's notation, TIGER-XML or tab-separated columns"
                raise FormatError(file, number, "unknown_format", f"{line[:40]!r} is not {known}")
            formalism, read = found
            self._check(formalism, file, number)
            if read is read_brackets:
                has_ids = bool(_ID.search(head))
                yield from bare_words(read_brackets(chain([first], rest), file, has_ids), has_ids)
            else:
                yield from read(chain([first], rest), file)

    def _check(self, found: Formalism, file: str, line: int) -> None:
        if self.formalism not in (None, found):
            detail = f"{self.formalism} trees are needed, and these are {found} trees"
            raise FormatError(file, line, "wrong_formalism", detail)


def treebank_files(folder: Path, formalism: Formalism | None) -> dict[Path, Formalism | None]:
    """The files that are named like a treebank or start like one, each with its kind of tree."""
    paths = walk(folder)
    files: dict[Path, Formalism | None] = {}
    strays, empty, refusals = strays_among(paths), [], []
    for path in [path for path in paths if path not in strays]:
        with opened(path) as stream:
            is_named = last_suffix(path) in TREEBANK_SUFFIXES
            if kind := _kind(head := head_of(stream), is_named):
                if formalism in (None, kind):
                    files[path] = kind
            elif not is_named:
                strays.add(path)
                refusals += [refusal(rare, str(path))] if (rare := _rare(head)) else []
            elif any(_content(split_lines(stream, path))):
                files[path] = None
            else:
                empty.append(path)  # it must not count when the files are split
    note_skipped(folder, "not treebanks", [path for path in paths if path in strays])
    note_skipped(folder, "empty", empty)
    if not files:
        none = InputError(f"{folder}: no file in this folder holds {formalism or 'any'} trees")
        raise [*refusals, none][0]
    return files


def _format(line: str) -> tuple[Formalism, _Reader] | None:
    """What a file's first line of content announces."""
    if is_word_tag_head(line):
        columns = line.rstrip(" \t").count("\t") + 1
        return "dependency", lambda lines, file: read_conll(lines, file, WORD_TAG_HEAD[:columns])
    if SINICA_START.match(line):
        return "constituency", read_sinica
    if line.startswith(("(", ")"), skip_comment(line, 0)):
        return "constituency", read_brackets
    if _CONLL.match(line):
        return "dependency", read_conll
    return None


def _rare(head: str) -> str | None:
    """Bracketed trees may stand in XML's markup, as the Chinese Treebank's do."""
    key = rare_format(head)
    return None if key == "xml" and TREE_START.search(head) else key


def _kind(head: str, is_named: bool) -> Formalism | None:
    if _TIGER.match(head):
        return "constituency"
    if _rare(head):
        return None
    if declares_columns(head):
        return "dependency"
    if _text_before_tree(head):
        return "constituency"
    lines = _first_lines(head)
    if not lines or not (found := _format(first := lines[0])):
        return None
    # Prose can start with "(c)" or a number.
    is_tree = TREE_START.match(" ".join(lines), skip_comment(first, 0)) or SINICA_START.match(first)
    is_row = is_word_tag_head(first) or first.count("\t") >= 6
    return found[0] if is_named or is_tree or is_row else None


def _text_before_tree(head: str) -> str | None:
    """Find the number or name that stands before the first bracketed tree of a file."""
    found = _BEFORE_TREE.match("\n".join(_first_lines(head)))
    return found[1].strip() if found else None


def _first_lines(head: str) -> list[str]:
    return [line for _, line in islice(_content(enumerate(head.splitlines(), 1)), 5)]


def _content(lines: Iterable[tuple[int, str]]) -> Lines:
    """The lines that are not blank, comment or markup."""
    return (
        (number, line)
        for number, line in lines
        if skip_comment(line, 0) < len(line) or is_word_tag_head(line) or SINICA_START.match(line)
    )
