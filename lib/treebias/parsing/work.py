"""The parsing of one piece of text, as it runs in a worker process."""

from collections import Counter
from importlib import metadata

from treebias.errors import TreebiasError
from treebias.jobs.job import Tables
from treebias.jobs.workspace import Workspace
from treebias.parsing.models import Models
from treebias.parsing.parser import load_parser
from treebias.parsing.pieces import Piece, groups
from treebias.parsing.writing import written
from treebias.trees.lines import read_lines

OUTCOMES = ("kept", "filtered", "too_long", "failed", "unwritable")
STEM = "trees"

_BATCH_WORDS = 10_000  # enough for Stanza to fill its batches with sentences of like length


def parse_piece(
    space: Workspace, piece: Piece, models: Models, max_words: int, filtered: bool
) -> Tables:
    parser = load_parser(models.folder, models.digest)
    space.details |= {"stanza": metadata.version("stanza"), "device": str(parser.pipeline.device)}
    counts: Counter[str] = Counter()
    done = 0
    with (
        (space.output / f"{STEM}.mrg").open("w", encoding="utf-8", newline="\n") as brackets,
        (space.output / f"{STEM}.conllu").open("w", encoding="utf-8", newline="\n") as columns,
    ):
        for batch, words in groups((line for _, line in read_lines(piece.path)), _BATCH_WORDS):
            for texts in map(written, parser.parse(batch, max_words, filtered, counts)):
                counts["kept" if texts else "unwritable"] += 1
                if texts:
                    brackets.write(texts[0])
                    columns.write(texts[1])
            # A broken installation must not leave jobs that count as finished.
            if counts["failed"] >= 50 and not counts["kept"]:
                raise TreebiasError(f"{models.folder}: Stanza fails on every sentence")
            done += words
            space.report(done / piece.words)
    return {"sentences": [{outcome: counts[outcome] for outcome in OUTCOMES}]}
