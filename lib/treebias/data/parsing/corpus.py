"""Parsing a corpus once, into a folder of numbered pairs of files with a hidden manifest."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from treebias.core.errors import FormatError, InputError
from treebias.data.corpora import wikipedia
from treebias.data.corpora.checksums import are_unchanged, checksum_of
from treebias.data.parsing.documents import find_sources, paragraphs
from treebias.data.parsing.models import download_models, find_models, has_models
from treebias.data.parsing.parser import MAX_WORDS
from treebias.data.parsing.pieces import OUTCOMES, cut
from treebias.data.trees.strays import is_litter
from treebias.engine import limits
from treebias.engine.jobs.files import (
    digest,
    file_digest,
    locked,
    read_json,
    replacing,
    write_json,
    write_text,
)
from treebias.engine.jobs.job import Job
from treebias.engine.jobs.messages import note
from treebias.engine.jobs.paths import cache_dir, jobs_dir
from treebias.engine.jobs.scheduler import run_jobs
from treebias.engine.jobs.workspace import Workspace
from treebias.engine.values import whole_number

FORMAT = 1
SHARD_WORDS = 250_000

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
    shard_words: int = SHARD_WORDS,
    max_words: int = MAX_WORDS,
    filtered: bool = False,
) -> dict[str, int]:
    """Fill `out` with both treebanks of the text, and count its sentences by their OUTCOMES."""
    words = None if words is None else whole_number("words", words)
    shard_words = whole_number("shard_words", shard_words)
    max_words = whole_number("max_words", max_words, most=limits.WORDS)
    sources = [sources] if isinstance(sources, str | Path) else sources
    _refuse_foreign(out := Path(out).expanduser())
    jobs, plan = _plan(sources, models, words, shard_words, max_words, filtered)
    with locked(out, f"Waiting for another run to finish with {out}."):
        before = _manifest(out)
        if before.get("jobs") == plan["jobs"] and _is_finished(out):
            return dict(before["sentences"])
        if _shards(out) and all(before.get(part) != plan[part] for part in ("sources", "pieces")):
            raise InputError(f"{out}: holds the trees of other text. Choose another folder.")
        return _fill(out, jobs, plan, may_be_edited=True)


def _plan(
    sources: Sequence[str | Path],
    models: str | Path | None,
    words: int | None,
    shard_words: int,
    max_words: int,
    filtered: bool,
) -> tuple[list[Job], dict[str, Any]]:
    """Cut the text into pieces. Give a job for each, and what the manifest says of the inputs."""
    settings = {"max_words": max_words, "filtered": filtered}
    files = find_sources(sources)
    found = find_models(download_models(None) if models is None else Path(models).expanduser())
    if not (pieces := list(cut(paragraphs(files), jobs_dir() / "pieces", shard_words, words))):
        raise InputError(f"{', '.join(map(str, sources))}: there is no text here")
    jobs = [
        Job(
            kind="parse",
            version=1,
            function="treebias.data.parsing.pieces:parse_piece",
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
    return jobs, plan


def parsed_wikipedia(words: int, models: Path | None) -> Path:
    """Give a folder in the cache with the trees of Wikipedia's first `words` words, filtered."""
    folder = _wikipedia_dir(words, models)
    if not is_wikipedia_parsed(words, models):
        jobs, plan = _plan([wikipedia.NAME], models, words, SHARD_WORDS, MAX_WORDS, filtered=True)
        with locked(folder, f"Waiting for another run to finish with {folder}."):
            if not is_wikipedia_parsed(words, models):
                _fill(folder, jobs, plan, may_be_edited=False)
    return folder


def is_wikipedia_parsed(words: int, models: Path | None) -> bool:
    """Tell whether the trees are whole and, if the models are still here, were made by these."""
    folder = _wikipedia_dir(words, models)
    if not _is_finished(folder):
        return False
    made_by = _manifest(folder)["models"]["digest"]
    return not has_models(models) or find_models(models).digest == made_by


def _wikipedia_dir(words: int, models: Path | None) -> Path:
    """Named by the models' place, not their content, so that it is found once they are gone."""
    own = "" if models is None else f"-{digest(str(models.expanduser().resolve()))[:8]}"
    return cache_dir() / "parsed" / f"{wikipedia.NAME}-{words}{own}"


def _fill(
    out: Path, jobs: Sequence[Job], plan: dict[str, Any], may_be_edited: bool
) -> dict[str, int]:
    """Run the jobs, and put their trees in the place of the shards that are there.

    At every moment, the manifest has the checksum of each shard that we wrote. So even after a
    kill, a shard that the user has changed can be told from ours.
    """
    before = _manifest(out)
    if may_be_edited:
        _refuse_edited(out)
    if _shards(out) and before.get("jobs") != plan["jobs"]:
        note(f"{out}: the text, models or settings have changed, so its trees are replaced")
    write_json(out / _MANIFEST, FORMAT, plan | {"checksums": before.get("checksums", {})})
    write_text(out / _UNFINISHED, "treebias parse has not finished this folder.\n")
    records = run_jobs(jobs)
    rows = {job: records[job.key].tables["sentences"][0] for job in jobs}
    counts = {outcome: sum(int(row[outcome]) for row in rows.values()) for outcome in OUTCOMES}
    if not counts["kept"]:
        causes = ", ".join(f"{n} {outcome}" for outcome, n in counts.items() if n)
        hint = " The filter is for plain English; leave out --filter."
        raise InputError(f"no sentence is left ({causes}).{hint if counts['filtered'] else ''}")

    outputs = {
        f"{number:05}.{suffix}": Workspace(jobs_dir(), job).output / f"trees.{suffix}"
        for number, job in enumerate(job for job in jobs if rows[job]["kept"])
        for suffix in ("mrg", "conllu")
    }
    plan = plan | {"checksums": {name: file_digest(path) for name, path in outputs.items()}}
    if may_be_edited:
        _refuse_edited(out)  # again, since parsing can take days
    for name in _shards(out):
        (out / name).unlink()
    write_json(out / _MANIFEST, FORMAT, plan)
    for name, path in outputs.items():
        # With a link in place of a copy, correcting this shard would change other folders too.
        with replacing(out / name) as temporary:
            shutil.copyfile(path, temporary)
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
    """Tell whether the folder has all its shards, just as they were written."""
    manifest = _manifest(folder)
    if (folder / _UNFINISHED).exists() or manifest.get("bytes") != _shards(folder):
        return False
    return are_unchanged(folder, manifest.get("checksums", {}))


def _refuse_edited(folder: Path) -> None:
    checksums = _manifest(folder).get("checksums", {})
    for name in _shards(folder):
        if checksum_of(folder / name) != checksums.get(name):
            raise InputError(
                f"{folder / name}: may have been changed since it was parsed, and parsing would "
                "replace it. Choose another folder, or delete the shards that you do not need."
            )


def _refuse_foreign(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: not a folder")
    ours = {*_shards(folder), _UNFINISHED} if _manifest(folder) else set()
    if others := {path.name for path in folder.glob("[!.]*") if not is_litter(path)} - ours:
        raise InputError(f"{folder}: holds other files, such as {min(others)}. Choose another.")
