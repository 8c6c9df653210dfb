"""Text cut into files that are named by their content, and the job that parses one of them."""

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


@dataclass(frozen=True)
class Piece:
    path: Path  # with a paragraph on each line
    digest: str
    words: int


def cut(paragraphs: Iterable[str], folder: Path, size: int, limit: int | None) -> Iterator[Piece]:
    for group, words in _groups(paragraphs, size, limit):
        text = "\n".join(group) + "\n"
        checksum = hashlib.sha256(text.encode()).hexdigest()
        if not (path := folder / f"{checksum}.txt").exists() or file_digest(path) != checksum:
            write_text(path, text)
        yield Piece(path, checksum, words)


def parse_piece(
    space: Workspace, piece: Piece, models: Models, max_words: int, filtered: bool
) -> Tables:
    parser = load_parser(models.folder, models.digest)
    space.details |= {"stanza": metadata.version("stanza"), "device": str(parser.pipeline.device)}
    counts: Counter[str] = Counter()
    done = 0
    with (
        (space.output / "trees.mrg").open("w", encoding="utf-8", newline="\n") as brackets,
        (space.output / "trees.conllu").open("w", encoding="utf-8", newline="\n") as conllu,
    ):
        for batch, words in _groups((line for _, line in read_lines(piece.path)), _BATCH_WORDS):
            for parse in parser.parse(batch, max_words, filtered, counts):
                counts["kept"] += 1
                brackets.write(parse.brackets)
                conllu.write(parse.conllu)
            # A broken installation must not leave jobs that count as finished.
            if counts["failed"] >= 50 and not counts["kept"]:
                raise TreebiasError(f"{models.folder}: Stanza fails on every sentence")
            done += words
            space.report(done / piece.words)
    return {"sentences": [{outcome: counts[outcome] for outcome in OUTCOMES}]}


def _groups(
    paragraphs: Iterable[str], size: int, limit: int | None = None
) -> Iterator[tuple[list[str], int]]:
    """Runs of paragraphs that just reach `size` words, with their words, up to `limit` in all."""
    group: list[str] = []
    words = total = 0
    for paragraph in paragraphs:
        group.append(paragraph)
        words += paragraph.count(" ") + 1
        if limit and total + words >= limit:
            break  # now, for the next paragraph may cost a download
        if words >= size:
            yield group, words
            group, words, total = [], 0, total + words
    if group:
        yield group, words
