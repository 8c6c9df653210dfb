"""Text is cut into pieces, each a file that is named by its content, and a job parses each."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from treebias.core.errors import TreebiasError
from treebias.data.parsing.models import Models
from treebias.data.parsing.parser import load_parser
from treebias.engine.jobs.files import file_digest, write_text
from treebias.engine.jobs.job import Tables
from treebias.engine.jobs.workspace import Workspace
from treebias.engine.lines import read_lines

OUTCOMES = ("kept", "filtered", "too_long", "failed", "unwritable")

_BATCH_WORDS = 10_000  # enough for Stanza to fill its batches with sentences of like length
_MOST_FAILURES = 50  # without a single success, this many show that Stanza itself is broken


@dataclass(frozen=True)
class Piece:
    path: Path  # with a paragraph on each line
    digest: str
    words: int


def cut(paragraphs: Iterable[str], folder: Path, size: int, limit: int | None) -> Iterator[Piece]:
    """Write the paragraphs to `folder` in pieces of about `size` words, up to `limit` in all."""
    for group, words in _groups(paragraphs, size, limit):
        text = "\n".join(group) + "\n"
        checksum = hashlib.sha256(text.encode()).hexdigest()
        path = folder / f"{checksum}.txt"
        if not path.exists() or file_digest(path) != checksum:
            write_text(path, text)
        yield Piece(path, checksum, words)


def parse_piece(
    space: Workspace, piece: Piece, models: Models, max_words: int, filtered: bool
) -> Tables:
    """Write both kinds of tree for one piece, and count its sentences by their OUTCOMES."""
    parser = load_parser(models.folder, models.digest)
    space.details |= {"stanza": metadata.version("stanza"), "device": str(parser.pipeline.device)}
    counts: Counter[str] = Counter()
    words_done = 0
    paragraphs = (line for _, line in read_lines(piece.path))
    with (
        (space.output / "trees.mrg").open("w", encoding="utf-8", newline="\n") as brackets,
        (space.output / "trees.conllu").open("w", encoding="utf-8", newline="\n") as conllu,
    ):
        for batch, words in _groups(paragraphs, _BATCH_WORDS):
            for parse in parser.parse(batch, max_words, filtered, counts):
                counts["kept"] += 1
                brackets.write(parse.brackets)
                conllu.write(parse.conllu)
            # A broken installation must not leave jobs that count as finished.
            if counts["failed"] >= _MOST_FAILURES and not counts["kept"]:
                raise TreebiasError(
                    f"{models.folder}: Stanza fails on every sentence. These models may not suit "
                    "the installed version of Stanza, so fetch them again."
                )
            words_done += words
            space.report(words_done / piece.words)
    return {"sentences": [{outcome: counts[outcome] for outcome in OUTCOMES}]}


def _groups(
    paragraphs: Iterable[str], size: int, limit: int | None = None
) -> Iterator[tuple[list[str], int]]:
    """Yield groups of paragraphs that just reach `size` words, each with its number of words.

    The last group ends with the paragraph that reaches `limit` words in all.
    """
    group: list[str] = []
    words = 0
    words_before = 0  # in earlier groups
    for paragraph in paragraphs:
        group.append(paragraph)
        words += paragraph.count(" ") + 1
        if limit and words_before + words >= limit:
            break  # asking for the next paragraph might cost a download
        if words >= size:
            yield group, words
            words_before += words
            group = []
            words = 0
    if group:
        yield group, words
