"""Parsing a corpus once, into a folder of numbered pairs of files with a hidden manifest."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from treebias import limits
from treebias.corpora import wikipedia
from treebias.errors import FormatError, InputError
from treebias.jobs.files import digest, locked, read_json, write_json, write_text
from treebias.jobs.job import Job
from treebias.jobs.messages import note
from treebias.jobs.paths import cache_dir, jobs_dir
from treebias.jobs.scheduler import run_jobs
from treebias.jobs.workspace import Workspace
from treebias.parsing.documents import find_sources, paragraphs
from treebias.parsing.models import download_models, find_models
from treebias.parsing.parser import MAX_WORDS
from treebias.parsing.pieces import OUTCOMES, cut
from treebias.trees.strays import is_litter
from treebias.values import whole_number

FORMAT = 1

_MANIFEST = ".parsed.json"
# It sorts first and is no treebank, so every reader stops at it and shows its name.
_UNFINISHED = "0-unfinished-run-treebias-parse-again.mrg"
_SHARD = re.compile(r"\d{5,}\.(?:mrg|conllu)")


def parse_text(
    sources: str | Path | Sequence[str | Path],
    out: str | Path,
    models: str | Path | None = None,
    *,
    words: int | None = None,
    shard_words: int = 250_000,
    max_words: int = MAX_WORDS,
    filtered: bool = False,
) -> dict[str, int]:
    """Fill `out` with both treebanks of the text, and count its sentences by their OUTCOMES."""
    words = None if words is None else whole_number("words", words)
    shard_words = whole_number("shard_words", shard_words)
    max_words = whole_number("max_words", max_words, most=limits.WORDS)
    settings = {"max_words": max_words, "filtered": filtered}
    sources = [sources] if isinstance(sources, str | Path) else sources
    _refuse_foreign(out := Path(out).expanduser())
    files = find_sources(sources)
    found = find_models(download_models(None) if models is None else Path(models).expanduser())
    if not (pieces := list(cut(paragraphs(files), jobs_dir() / "pieces", shard_words, words))):
        raise InputError(f"{', '.join(map(str, sources))}: there is no text here")
    jobs = [
        Job(
            kind="parse",
            version=1,
            function="treebias.parsing.pieces:parse_piece",
            settings=settings,
            data={"piece": piece, "models": found},
            labels={"piece": number},
            memory=4e9,
            gpus=1,
        )
        for number, piece in enumerate(pieces)
    ]
    plan: dict[str, Any] = {
        "sources": [
            s if s == wikipedia.NAME else Path(s).expanduser().resolve().as_uri() for s in sources
        ],
        "pieces": [[piece.digest, piece.words] for piece in pieces],
        "jobs": [job.key for job in jobs],
        "settings": settings,
        "models": {"digest": found.digest, "packages": sorted(found.checksums)},
    }
    with locked(out, f"Waiting for another run to finish with {out}."):
        before = _manifest(out)
        if before.get("jobs") == plan["jobs"]:
            if _is_finished(out):
                return dict(before["sentences"])
        elif _shards(out):
            if all(before.get(part) != plan[part] for part in ("sources", "pieces")):
                raise InputError(f"{out}: holds the trees of other text. Choose another folder.")
            note(f"{out}: the text, models or settings have changed, so its trees are replaced")
        return _fill(out, jobs, plan)


def parsed_wikipedia(words: int, models: Path | None) -> Path:
    """A folder in the cache with the trees of Wikipedia's first `words` words, filtered."""
    if not _is_finished(folder := _wikipedia_dir(words, models)):
        parse_text(wikipedia.NAME, folder, models, words=words, filtered=True)
    return folder


def is_wikipedia_parsed(words: int, models: Path | None) -> bool:
    return _is_finished(_wikipedia_dir(words, models))


def _wikipedia_dir(words: int, models: Path | None) -> Path:
    """Named by the models' place, not their content, so that it is found once they are gone."""
    own = "" if models is None else f"-{digest(str(models.expanduser().resolve()))[:8]}"
    return cache_dir() / "parsed" / f"{wikipedia.NAME}-{words}{own}"


def _fill(out: Path, jobs: Sequence[Job], plan: dict[str, Any]) -> dict[str, int]:
    """Run the jobs, and put their trees in the place of whatever shards there are."""
    write_json(out / _MANIFEST, FORMAT, plan)
    write_text(out / _UNFINISHED, "treebias parse has not finished this folder.\n")
    records = run_jobs(jobs)
    rows = {job: records[job.key].tables["sentences"][0] for job in jobs}
    counts = {outcome: sum(int(row[outcome]) for row in rows.values()) for outcome in OUTCOMES}
    if not counts["kept"]:
        causes = ", ".join(f"{n} {outcome}" for outcome, n in counts.items() if n)
        hint = " The filter is for plain English; leave out --filter."
        raise InputError(f"no sentence is left ({causes}).{hint if counts['filtered'] else ''}")
    for name in _shards(out):
        (out / name).unlink()
    for number, job in enumerate(job for job in jobs if rows[job]["kept"]):
        for suffix in ("mrg", "conllu"):
            source = Workspace(jobs_dir(), job).output / f"trees.{suffix}"
            try:
                os.link(source, target := out / f"{number:05}.{suffix}")
            except OSError:  # another file system, or one without links
                shutil.copyfile(source, target)
    versions = sorted({record.provenance["stanza"] for record in records.values()})
    result = {"sentences": counts, "stanza": versions, "bytes": _shards(out)}
    write_json(out / _MANIFEST, FORMAT, plan | result)
    (out / _UNFINISHED).unlink()
    return counts


def _manifest(folder: Path) -> dict[str, Any]:
    """Empty if there is none that can be read."""
    try:
        return read_json(folder / _MANIFEST, FORMAT)
    except (FileNotFoundError, NotADirectoryError, FormatError):
        return {}


def _shards(folder: Path) -> dict[str, int]:
    """Their sizes, by name."""
    return {p.name: p.stat().st_size for p in sorted(folder.glob("*")) if _SHARD.fullmatch(p.name)}


def _is_finished(folder: Path) -> bool:
    sizes = _manifest(folder).get("bytes")
    return bool(sizes) and sizes == _shards(folder) and not (folder / _UNFINISHED).exists()


def _refuse_foreign(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: not a folder")
    ours = {*_shards(folder), _UNFINISHED} if _manifest(folder) else set()
    if others := {path.name for path in folder.glob("[!.]*") if not is_litter(path)} - ours:
        raise InputError(f"{folder}: holds other files, such as {min(others)}. Choose another.")
