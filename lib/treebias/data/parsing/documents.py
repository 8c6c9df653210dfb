"""Raw text as a stream of paragraphs, from files, folders and Wikipedia."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from pathlib import Path

from treebias.core.errors import InputError
from treebias.data.corpora import wikipedia
from treebias.data.corpora.text_files import each_file, is_parquet, text_files

MAX_CHARACTERS = 10_000  # in a paragraph: Stanza needs hundreds of times a text's size in memory
_SHORTEST, _LONGEST = 20, 120  # of wrapped lines
_LINES_AHEAD = 1000

_SENTENCE_END = re.compile(r"""[.!?]["'”’)]*(?: |$)""")


def find_sources(sources: Sequence[str | Path]) -> list[Path | None]:
    """The files to read, in order, with None for Wikipedia."""
    found: list[Path | None] = []
    for source in sources:
        if source == wikipedia.NAME:
            found.append(None)
        elif not source or not (path := Path(source).expanduser()).exists():
            raise InputError(f"{source}: no such file or folder, nor the name {wikipedia.NAME}")
        else:
            found += text_files(path)
    return found


def paragraphs(files: Iterable[Path | None]) -> Iterator[str]:
    """None is empty or too long, and their only white space is single spaces."""
    for are_files, group in groupby(files, bool):
        if are_files:
            lines = each_file(filter(None, group), _unwrapped)
        else:
            lines = wikipedia.lines_in(text for _ in group for text in wikipedia.articles())
        for line in filter(None, map(_tidy, lines)):
            yield from _divided(line)


def _tidy(line: str) -> str:
    return " ".join(line.replace("\0", " ").split())


def _unwrapped(lines: Iterator[str], path: Path) -> Iterator[str]:
    """A line is a paragraph. In a narrow file, so is a run of lines that a sentence goes across."""
    lines = map(_tidy, lines)
    head = list(islice(lines, _LINES_AHEAD))
    is_narrow = not is_parquet(path) and all(len(line) <= _LONGEST for line in head)
    for _, rest in groupby(chain(head, lines), bool):
        run = list(islice(rest, _LINES_AHEAD))
        if is_narrow and len(run) < _LINES_AHEAD and _is_one_paragraph(run):
            run = [" ".join(run)]
        yield from chain(run, rest)  # noqa: B031


def _is_one_paragraph(run: list[str]) -> bool:
    *before, last = (line[-1:].isalpha() or line.endswith(",") for line in run)
    full = max(_SHORTEST, max(map(len, run)) / 2)
    return any(before) and not last and all(len(line) >= full for line in run[:-1])


def _divided(paragraph: str) -> Iterator[str]:
    """In parts of at most MAX_CHARACTERS, which end with a sentence or a word if they can."""
    start = 0
    while len(paragraph) - start > MAX_CHARACTERS:
        limit = start + MAX_CHARACTERS
        ends = [match.end() for match in _SENTENCE_END.finditer(paragraph, start, limit)]
        ends = [end for end in ends if paragraph[end - 1] == " "]
        end = ends[-1] if ends else paragraph.rfind(" ", start + 1, limit) + 1 or limit
        yield paragraph[start:end].strip()
        start = end
    yield paragraph[start:].strip()
