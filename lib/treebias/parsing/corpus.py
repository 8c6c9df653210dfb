"""Parsing a corpus once: a job for each piece of its text, and a folder of the results."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from treebias.corpora import wikipedia
from treebias.errors import InputError
from treebias.jobs.files import digest, locked
from treebias.jobs.job import Job
from treebias.jobs.messages import note
from treebias.jobs.paths import cache_dir, jobs_dir
from treebias.jobs.scheduler import run_jobs
from treebias.jobs.workspace import Workspace
from treebias.parsing import shards
from treebias.parsing.documents import find_sources, paragraphs
from treebias.parsing.models import Models, download_models, find_models, models_folder
from treebias.parsing.parser import MAX_WORDS
from treebias.parsing.pieces import Piece, cut
from treebias.parsing.work import OUTCOMES, STEM
from treebias.values import whole_number

SHARD_WORDS = 250_000
# Not measured. The English tagger and both parsers each run two character LSTMs of width 1,024,
# which brings a word to about 0.4 GFLOP, and a core does about 40 of those in a second.
WORDS_PER_SECOND = 100


def parse_text(
    sources: str | Path | Sequence[str | Path],
    out: str | Path,
    models: str | Path | None = None,
    *,
    words: int | None = None,
    shard_words: int = SHARD_WORDS,
    max_words: int = MAX_WORDS,
    filtered: bool = True,
) -> dict[str, int]:
    """Fill `out` with both treebanks of the text, and count its sentences by their OUTCOMES."""
    words = None if words is None else whole_number("words", words)
    shard_words = whole_number("shard_words", shard_words)
    max_words = whole_number("max_words", max_words)
    sources = [sources] if isinstance(sources, str | Path) else sources
    out = Path(out).expanduser()
    shards.refuse_foreign(out)
    files = find_sources(sources)
    found = find_models(download_models(None) if models is None else Path(models).expanduser())
    if not (pieces := cut(paragraphs(files), _pieces_dir(), shard_words, words)):
        raise InputError(f"{', '.join(map(str, sources))}: there is no text here")
    jobs = _jobs(pieces, found, max_words, filtered)
    plan: dict[str, Any] = {
        "sources": [
            s if s == wikipedia.NAME else Path(s).expanduser().resolve().as_uri() for s in sources
        ],
        "pieces": [[piece.digest, piece.words] for piece in pieces],
        "jobs": [job.key for job in jobs],
        "settings": {"max_words": max_words, "filtered": filtered},
        "models": {"digest": found.digest, "packages": found.packages},
    }
    with locked(out, f"Waiting for another run to finish with {out}."):
        before = shards.manifest(out)
        if before.get("jobs") == plan["jobs"]:
            if shards.is_finished(out):
                return dict(before["sentences"])
        elif shards.shard_files(out):
            if all(before.get(part) != plan[part] for part in ("sources", "pieces")):
                raise InputError(f"{out}: holds the trees of other text. Choose another folder.")
            note(f"{out}: the text, models or settings have changed, so its trees are replaced")
        shards.begin(out, plan)
        return _fill(out, jobs, plan)


def parsed_wikipedia(words: int, models: Path | None) -> Path:
    """A folder in the cache with the trees of Wikipedia's first `words` words."""
    if not is_wikipedia_parsed(words, models):
        parse_text([wikipedia.NAME], _wikipedia_dir(words, models), models, words=words)
    return _wikipedia_dir(words, models)


def is_wikipedia_parsed(words: int, models: Path | None) -> bool:
    return shards.is_finished(_wikipedia_dir(words, models))


def wikipedia_jobs(words: int, models: Path | None) -> list[Job]:
    """The jobs of `parsed_wikipedia`, to count and not to run: stand-ins until the text is cut."""
    plan = shards.manifest(_wikipedia_dir(words, models))
    starts = range(0, words, SHARD_WORDS)
    planned = plan.get("pieces") or [(f"from {i}", min(SHARD_WORDS, words - i)) for i in starts]
    found = Models(models_folder(models), plan["models"]["digest"] if plan else "unknown")
    if plan and not is_wikipedia_parsed(words, models):
        with suppress(InputError):
            found = find_models(models)
    return _jobs([Piece(_pieces_dir(), *piece) for piece in planned], found, MAX_WORDS, True)


def _jobs(pieces: Sequence[Piece], models: Models, max_words: int, filtered: bool) -> list[Job]:
    return [
        Job(
            kind="parse",
            version=1,
            function="treebias.parsing.work:parse_piece",
            settings={"max_words": max_words, "filtered": filtered},
            data={"piece": piece, "models": models},
            labels={"piece": number},
            cost=piece.words / WORDS_PER_SECOND,
            disk=60 * piece.words,
            memory=4e9,
            gpus=1,
        )
        for number, piece in enumerate(pieces)
    ]


def _fill(out: Path, jobs: Sequence[Job], plan: dict[str, Any]) -> dict[str, int]:
    records = run_jobs(jobs)
    rows = [records[job.key].tables["sentences"][0] for job in jobs]
    counts = {outcome: sum(int(row[outcome]) for row in rows) for outcome in OUTCOMES}
    if not counts["kept"]:
        causes = ", ".join(f"{n} {outcome}" for outcome, n in counts.items() if n)
        hint = " The filter is for plain English; --no-filter turns it off."
        raise InputError(f"no sentence is left ({causes}).{hint if counts['filtered'] else ''}")
    stems = [
        Workspace(jobs_dir(), job).output / STEM
        for job, row in zip(jobs, rows, strict=True)
        if row["kept"]
    ]
    versions = sorted({record.provenance["stanza"] for record in records.values()})
    shards.finish(out, stems, plan | {"sentences": counts, "stanza": versions})
    return counts


def _pieces_dir() -> Path:
    return jobs_dir() / "pieces"


def _wikipedia_dir(words: int, models: Path | None) -> Path:
    """Named by the models' place, not their content, so that it is found once they are gone."""
    own = "" if models is None else f"-{digest(str(models.expanduser().resolve()))[:8]}"
    return cache_dir() / "parsed" / f"{wikipedia.NAME}-{words}{own}"
