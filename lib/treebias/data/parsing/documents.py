"""This reads raw text from files, folders and Wikipedia, as a stream of paragraphs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from pathlib import Path

from treebias.core.errors import InputError
from treebias.data.corpora import wikipedia
from treebias.data.corpora.text_files import each_file, is_parquet, text_files

MAX_CHARACTERS = 10_000  # in a paragraph: Stanza needs hundreds of times a text's size in memory
# In hard-wrapped text, a line that does not end its paragraph has between these many characters.
_SHORTEST_LINE = 20
_LONGEST_LINE = 120
_LINES_AHEAD = 1000  # these are looked at to tell whether a file is hard-wrapped

_SENTENCE_END = re.compile(r"""[.!?]["'”’)]*(?: |$)""")


def find_sources(sources: Sequence[str | Path]) -> list[Path | None]:
    """List the files to read, in order. None stands for Wikipedia."""
    files: list[Path | None] = []
    for source in sources:
        if source == wikipedia.NAME:
            files.append(None)
            continue
        path = Path(source).expanduser()
        if not source or not path.exists():
            raise InputError(
                f"{source}: no such file or folder. Give the path of some text, or the name "
                f"{wikipedia.NAME}."
            )
        files += text_files(path)
    return files


def paragraphs(files: Iterable[Path | None]) -> Iterator[str]:
    """Yield paragraphs that are neither empty nor too long, with single spaces between words."""
    for line in _lines(files):
        if paragraph := _tidy(line):
            yield from _divided(paragraph)


def _lines(files: Iterable[Path | None]) -> Iterator[str]:
    # Files that follow each other are read in one call, so that a zip is opened only once.
    for are_files, group in groupby(files, bool):
        if are_files:
            yield from each_file(filter(None, group), _unwrapped)
        else:
            for _ in group:
                yield from wikipedia.lines_in(wikipedia.articles())


def _tidy(line: str) -> str:
    return " ".join(line.replace("\0", " ").split())


def _unwrapped(lines: Iterator[str], path: Path) -> Iterator[str]:
    """Yield the lines of a file. If it is hard-wrapped, join the lines of each paragraph."""
    lines = map(_tidy, lines)
    head = list(islice(lines, _LINES_AHEAD))
    is_narrow = not is_parquet(path) and all(len(line) <= _LONGEST_LINE for line in head)
    for _, run in groupby(chain(head, lines), bool):  # blank lines divide the runs
        first_lines = list(islice(run, _LINES_AHEAD))
        if is_narrow and len(first_lines) < _LINES_AHEAD and _is_one_paragraph(first_lines):
            yield " ".join(first_lines)
        else:
            yield from chain(first_lines, run)  # noqa: B031


def _is_one_paragraph(lines: list[str]) -> bool:
    """Tell whether a sentence goes across these lines, and all but the last of them are full."""
    stops_in_mid_sentence = [line[-1:].isalpha() or line.endswith(",") for line in lines]
    if stops_in_mid_sentence[-1] or not any(stops_in_mid_sentence):
        return False
    full_length = max(_SHORTEST_LINE, max(map(len, lines)) / 2)
    return all(len(line) >= full_length for line in lines[:-1])


def _divided(paragraph: str) -> Iterator[str]:
    """Yield a paragraph in parts of at most MAX_CHARACTERS."""
    start = 0
    while len(paragraph) - start > MAX_CHARACTERS:
        end = _best_cut(paragraph, start, start + MAX_CHARACTERS)
        yield paragraph[start:end].strip()
        start = end
    yield paragraph[start:].strip()


def _best_cut(paragraph: str, start: int, limit: int) -> int:
    """Find the last end of a sentence before the limit, or else of a word, or else the limit."""
    ends = [match.end() for match in _SENTENCE_END.finditer(paragraph, start, limit)]
    sentence_ends = [end for end in ends if paragraph[end - 1] == " "]
    if sentence_ends:
        return sentence_ends[-1]
    last_space = paragraph.rfind(" ", start + 1, limit)
    return last_space + 1 if last_space >= 0 else limit
