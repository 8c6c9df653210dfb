"""Raw text as a stream of paragraphs, from files, folders and Wikipedia."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice, pairwise
from pathlib import Path

from treebias.corpora import wikipedia
from treebias.corpora.text_files import lines_in, text_files, text_lines
from treebias.errors import InputError
from treebias.jobs.messages import note

MAX_CHARACTERS = 10_000  # in a paragraph: Stanza needs hundreds of times a text's size in memory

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
            lines = text_lines(filter(None, group), _unwrapped)
        else:
            lines = lines_in(text for _ in group for text in wikipedia.articles())
        for line in filter(None, map(_tidy, lines)):
            yield from _divided(line)


def _tidy(line: str) -> str:
    return " ".join(line.replace("\0", " ").split())


def _unwrapped(lines: Iterator[str], path: Path) -> Iterator[str]:
    """The file's lines, or its paragraphs if they were broken into lines of one width."""
    lines = map(_tidy, lines)
    head = list(islice(lines, 2000))
    if not (width := _wrapping_width(head)):
        yield from chain(head, lines)
        return
    note(f"{path}: wrapped at about {width} characters, so its lines are joined")
    for _, block in groupby(chain(head, lines), bool):
        joined: list[str] = []
        for line in block:
            joined.append(line)
            ends = _SENTENCE_END.search(line[-3:])
            if len(line) < width / 2 or (ends and len(joined) > 100) or len(joined) > 10_000:
                yield " ".join(joined)
                joined.clear()
        yield " ".join(joined)


def _wrapping_width(lines: list[str]) -> int:
    """The width at which many lines break off in the middle of a sentence, or 0."""
    if not (pairs := [pair for pair in pairwise(lines) if all(pair)]):
        return 0
    lengths = sorted(len(line) for line in lines if line)
    width = lengths[len(lengths) * 9 // 10]
    broken = sum(
        0.85 * width < len(line) + 1 + len(following.partition(" ")[0])
        and following[0].islower()
        and not _SENTENCE_END.search(line[-3:])
        for line, following in pairs
    )
    return width if 30 <= width <= 200 and broken > 0.4 * len(pairs) else 0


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
