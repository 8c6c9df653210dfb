"""A treebank: a file, a folder or a list of files, each recognised from its content."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import BufferedReader
from itertools import chain
from pathlib import Path

from treebias.errors import FormatError, InputError
from treebias.trees.brackets import read_brackets
from treebias.trees.conll import read_conll
from treebias.trees.formats import Format, content, guess, is_tiger, line_format
from treebias.trees.lines import opened, preview, read_lines, split_lines, walk
from treebias.trees.sinica import read_sinica
from treebias.trees.strays import last_suffix, note_skipped, strays_among
from treebias.trees.tiger import read_tiger
from treebias.trees.types import Formalism, Sentence

TREEBANK_SUFFIXES = {
    ".mrg", ".ptb", ".psd", ".penn", ".tree", ".trees", ".parse", ".parsed", ".fid",
    ".conll", ".conllu", ".conllx", ".dp",
}  # fmt: skip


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
        file = str(path)
        if is_tiger(preview(stream)):
            self._check(Format.TIGER, file, 1)
            for tree, left_out in read_tiger(stream, file):
                self.discontinuous_phrases += left_out
                yield tree
            return
        rest = split_lines(stream, path)
        if not (first := next(content(rest), None)):
            return
        (number, line), lines = first, chain([first], rest)
        if not (found := line_format(line)):
            known = "Penn brackets, Sinica's notation, TIGER-XML or tab-separated columns"
            raise FormatError(file, number, "unknown_format", f"{line[:40]!r} is not {known}")
        match self._check(found, file, number):
            case Format.BRACKETS:
                yield from read_brackets(lines, file)
            case Format.SINICA:
                yield from read_sinica(lines, file)
            case Format.CONLL:
                yield from read_conll(lines, file, 10)
            case Format.WORD_TAG_HEAD:
                yield from read_conll(lines, file, line.rstrip(" \t").count("\t") + 1)

    def _check(self, found: Format, file: str, line: int) -> Format:
        if self.formalism not in (None, found.formalism):
            detail = f"{self.formalism} trees are needed, and these are {found.formalism} trees"
            raise FormatError(file, line, "wrong_formalism", detail)
        return found


def treebank_files(folder: Path, formalism: Formalism | None) -> dict[Path, Formalism | None]:
    """The files that are named like a treebank or look like one, each with its kind of tree.

    The rest are listed in a note: a stray file must not fail the whole folder.
    """
    paths = walk(folder)
    files, strays, empty = {}, strays_among(paths), []
    for path in [path for path in paths if path not in strays]:
        with opened(path) as stream:
            found, plausible = guess(preview(stream))
        if not plausible and last_suffix(path) not in TREEBANK_SUFFIXES:
            strays.add(path)
        elif found is None and _is_empty(path):
            empty.append(path)
        elif found is None or formalism in (None, found.formalism):
            files[path] = found.formalism if found else None
    note_skipped(folder, "not treebanks", [path for path in paths if path in strays])
    note_skipped(folder, "empty", empty)
    if not files:
        raise InputError(f"{folder}: no file in this folder holds {formalism or 'any'} trees")
    return files


def _is_empty(path: Path) -> bool:
    """Such a file must not count when the files are split."""
    with suppress(FormatError):  # reported when the file is read
        return next(content(read_lines(path)), None) is None
    return False
