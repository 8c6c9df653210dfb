"""Raw text as a stream of paragraphs, from files, folders and Wikipedia."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice, pairwise
from pathlib import Path

from treebias.corpora import wikipedia
from treebias.errors import InputError
from treebias.jobs.messages import note
from treebias.trees.lines import HEAD_BYTES, opened, read_lines, walk, wide_encoding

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
            found += _text_files(path) if path.is_dir() else [path]
    return found


def paragraphs(files: Iterable[Path | None]) -> Iterator[str]:
    """None is empty or too long, and their only white space is single spaces."""
    for path in files:
        if path and path.suffix.lower() != ".parquet":
            lines = _unwrapped(path)
        else:
            texts = wikipedia.parquet_texts(path) if path else wikipedia.articles()
            lines = (_tidy(line) for text in texts for line in text.split("\n"))
        for line in filter(None, lines):
            yield from _divided(line)


def _text_files(folder: Path) -> list[Path]:
    is_text = {path: _is_text(path) for path in walk(folder)}
    if strays := [path.name for path in is_text if not is_text[path]]:
        more = f" and {len(strays) - 3} more" if len(strays) > 3 else ""
        note(f"{folder}: skipped, as not part of the text: {', '.join(strays[:3])}{more}")
    return [path for path in is_text if is_text[path]]


def _is_text(path: Path) -> bool:
    suffix = path.suffix.lower()
    # The trees may be our own, written below the text's folder by an earlier run.
    if path.stem.upper() in ("README", "LICENSE", "LICENCE") or suffix in (".mrg", ".conllu"):
        return False
    if suffix in (".txt", ".parquet"):
        return True
    with opened(path) as stream:
        head = stream.peek(HEAD_BYTES)
    return 0 not in head or bool(wide_encoding(head))  # UTF-16 is to be refused, not skipped


def _tidy(line: str) -> str:
    return " ".join(line.replace("\0", " ").split())


def _unwrapped(path: Path) -> Iterator[str]:
    """The file's lines, or its paragraphs if they were broken into lines of one width."""
    lines = (_tidy(line) for _, line in read_lines(path))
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
