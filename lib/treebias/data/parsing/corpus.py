"""A corpus is parsed once, into a folder of numbered files, which are called shards.

Each piece of text gives a .mrg shard and a .conllu shard. A hidden manifest records what they were
made from, and their checksums.
"""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from treebias.core.errors import FormatError, InputError
from treebias.data.corpora import wikipedia
from treebias.data.corpora.checksums import are_unchanged, checksum_of
from treebias.data.corpora.text_files import no_text
from treebias.data.parsing.documents import find_sources, paragraphs
from treebias.data.parsing.models import download_models, find_models, has_models
from treebias.data.parsing.parser import MAX_WORDS
from treebias.data.parsing.pieces import OUTCOMES, cut, parse_piece
from treebias.data.parsing.unparsed import Unparsed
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
# This file sorts first and is no treebank, so every reader stops at it and shows its name.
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
    if words is not None:
        words = whole_number("words", words)
    shard_words = whole_number("shard_words", shard_words)
    max_words = whole_number("max_words", max_words, most=limits.WORDS)
    if isinstance(sources, str | Path):
        sources = [sources]
    out = Path(out).expanduser()
    _refuse_foreign(out)
    jobs, plan = _plan(sources, models, words, shard_words, max_words, filtered)
    with locked(out, f"Waiting for another run to finish with {out}."):
        before = _manifest(out)
        if before.get("jobs") == plan["jobs"] and _is_finished(out):
            return dict(before["sentences"])
        # The same sources may have been edited, and the same text may have been moved.
        is_same_text = any(before.get(part) == plan[part] for part in ("sources", "pieces"))
        if _shards(out) and not is_same_text:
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
    models_folder = download_models(None) if models is None else Path(models).expanduser()
    stanza_models = find_models(models_folder)
    pieces = list(cut(paragraphs(files), jobs_dir() / "pieces", shard_words, words))
    if not pieces:
        raise no_text(", ".join(map(str, sources)))
    jobs = [
        Job(
            kind="parse",
            version=1,
            function=parse_piece,
            settings=settings,
            data={"piece": piece, "models": stanza_models},
            labels={"piece": number},
            memory=4e9,
            gpus=1,
        )
        for number, piece in enumerate(pieces)
    ]
    plan: dict[str, Any] = {
        "sources": [_recorded_name(source) for source in sources],
        "pieces": [[piece.digest, piece.words] for piece in pieces],
        "jobs": [job.key for job in jobs],
        "settings": settings,
        "models": {"digest": stanza_models.digest, "packages": sorted(stanza_models.checksums)},
    }
    return jobs, plan


def _recorded_name(source: str | Path) -> str:
    if source == wikipedia.NAME:
        return wikipedia.NAME
    return Path(source).expanduser().resolve().as_uri()


def parsed_wikipedia(words: int, models: Path | None) -> Path:
    """Give a folder in the cache with the trees of Wikipedia's first `words` words, filtered."""
    folder = _wikipedia_dir(words, models)
    if not is_wikipedia_parsed(words, models):
        Unparsed(words).tell_and_ask()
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
    """Name the folder by the models' place and not their content, so that it outlasts them."""
    name = f"{wikipedia.NAME}-{words}"
    if models is not None:
        name += "-" + digest(str(models.expanduser().resolve()))[:8]
    return cache_dir() / "parsed" / name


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
        raise _nothing_left(counts)

    outputs = {}
    jobs_with_trees = [job for job in jobs if rows[job]["kept"]]
    for number, job in enumerate(jobs_with_trees):
        job_folder = Workspace(jobs_dir(), job).output
        for suffix in ("mrg", "conllu"):
            outputs[f"{number:05}.{suffix}"] = job_folder / f"trees.{suffix}"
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


def _nothing_left(counts: dict[str, int]) -> InputError:
    causes = ", ".join(f"{count} {outcome}" for outcome, count in counts.items() if count)
    if counts["filtered"]:
        advice = "The filter keeps only plain English sentences, so leave out --filter."
    elif counts["too_long"]:
        advice = "Check that the text has spaces and full stops, or raise --max-words."
    else:
        advice = "Check that the text is English prose."
    return InputError(f"no sentence is left ({causes}). {advice}")


def _manifest(folder: Path) -> dict[str, Any]:
    """Read a folder's manifest. It is empty if there is none, or if it is damaged."""
    try:
        return read_json(folder / _MANIFEST, FORMAT)
    except (FileNotFoundError, NotADirectoryError, FormatError):
        return {}


def _shards(folder: Path) -> dict[str, int]:
    """Give the size of each shard in a folder, by its name."""
    paths = sorted(folder.glob("*"))
    return {path.name: path.stat().st_size for path in paths if _SHARD.fullmatch(path.name)}


def _is_finished(folder: Path) -> bool:
    """Tell whether the folder has all its shards, just as they were written."""
    manifest = _manifest(folder)
    if (folder / _UNFINISHED).exists() or manifest.get("bytes") != _shards(folder):
        return False
    return are_unchanged(folder, manifest.get("checksums", {}))


def _refuse_edited(folder: Path) -> None:
    """Refuse a folder with a shard that differs from the one we wrote, as corrections would."""
    checksums = _manifest(folder).get("checksums", {})
    for name in _shards(folder):
        if checksum_of(folder / name) != checksums.get(name):
            raise InputError(
                f"{folder / name}: may have been changed since it was parsed, and parsing would "
                "replace it. Choose another folder, or delete the shards that you do not need."
            )


def _refuse_foreign(folder: Path) -> None:
    """Refuse a folder that has any file which an earlier parse did not write."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: not a folder. Name a new or empty folder for the trees.")
    names = {path.name for path in folder.glob("[!.]*") if not is_litter(path)}
    if _manifest(folder):
        names -= {*_shards(folder), _UNFINISHED}
    if names:
        raise InputError(
            f"{folder}: holds other files, such as {min(names)}. Name a new or empty folder for "
            "the trees."
        )
