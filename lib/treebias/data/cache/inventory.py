"""This finds every part of the cache: corpora, parsed trees, the features of models, and jobs."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from treebias.data import readings
from treebias.data.cache.jobs import UNFINISHED, job_folders, job_parts, needed
from treebias.data.cache.parts import (
    Part,
    as_step,
    files_below,
    first_edited,
    read_index,
    sort_out,
    with_last,
)
from treebias.data.corpora import checksums, wikipedia
from treebias.data.corpora.catalogue import CATALOGUE, Package
from treebias.data.corpora.fetch import is_cached
from treebias.data.corpora.releases import RELEASES
from treebias.data.parsing import corpus as parsing
from treebias.engine.jobs.cache import NAME_FILE, name_of_cache
from treebias.engine.jobs.paths import cache_dir, jobs_dir

_PARSED_WIKIPEDIA = re.compile(r"wikipedia-(\d+)(-[0-9a-f]{8})?")
_CACHED_FILE = re.compile(r"[0-9a-f]{32}\.(cached|safetensors)")


def find_parts() -> list[Part]:
    """List the parts of the cache and of the jobs folder by name. This changes nothing in them."""
    jobs = job_folders(jobs_dir())
    parts = [*_packages(), *_releases(), *_wikipedia(), *_unfinished_downloads(), *_parsed()]
    if any(job.is_running for job in jobs):  # nothing records which data a run will read
        parts = [needed(part) for part in parts]
    parts += [*_features(), *_readings(), *job_parts(jobs_dir(), jobs)]
    return sorted((_kept_if_linked(part) for part in parts), key=lambda part: part.name)


def other_files(parts: Collection[Part]) -> list[Path]:
    """List the files in the cache and in the jobs folder that belong to no part."""
    files = {*files_below(cache_dir()), *files_below(jobs_dir())}
    return sorted(files.difference(*(part.files for part in parts)))


def _kept_if_linked(part: Part) -> Part:
    """Keep a part that a link leads to, since its files may lie anywhere and belong to anyone."""
    root = cache_dir() if part.folder.is_relative_to(cache_dir()) else jobs_dir()
    for folder in (part.folder, *part.folder.parents):
        if folder == root:
            break
        if folder.is_symlink():
            return replace(part, kept_because=f"it lies elsewhere, behind the link {folder}")
    return part


def _corpora_folder() -> Path:
    return cache_dir() / "corpora"


def _packages() -> Iterator[Part]:
    """Yield the catalogue's corpora. Those that share one download go by the name of that."""
    for package in {corpus.package for corpus in CATALOGUE.values()}:
        folder = _corpora_folder() / package.name
        written = {file for pattern in package.files for file in folder.glob(pattern)}
        files, kept_because = sort_out(folder, written)
        corpora = [name for name, corpus in CATALOGUE.items() if corpus.package == package]
        if files:
            yield Part(
                ("corpora", corpora[0] if len(corpora) == 1 else package.name),
                folder,
                files,
                f"downloading {package.megabytes:g} MB",
                kept_because=kept_because,
                find_edit=partial(_folder_if_edited, package, folder),
                locked_folder=_corpora_folder(),
            )


def _folder_if_edited(package: Package, folder: Path) -> Path | None:
    return None if is_cached(package) else folder  # one checksum covers all its files


def _releases() -> Iterator[Part]:
    for release in RELEASES.values():
        listing = release.folder / ".checksums.json"
        if downloaded := _listed(listing):
            written = {*downloaded, listing, *_notes_of_hub(release.folder)}
            files, kept_because = sort_out(release.folder, written)
            yield Part(
                ("corpora", release.name),
                release.folder,
                with_last(files, listing),
                f"downloading about {release.megabytes} MB",
                kept_because=kept_because,
                find_edit=partial(first_edited, downloaded),
                locked_folder=_corpora_folder(),
            )


def _wikipedia() -> Iterator[Part]:
    """Yield a part for each downloaded file of Wikipedia. One put there by hand has no listing."""
    folder = wikipedia.folder()
    present = set(files_below(folder))
    for listing in sorted(present):
        if listing.match(".*.parquet.checksums.json"):
            downloaded = _listed(listing)
            files = [file for file in downloaded if file in present and not file.is_symlink()]
            yield Part(
                ("corpora", wikipedia.NAME),
                folder,
                [*files, listing],
                "downloading as much again",
                find_edit=partial(first_edited, downloaded),
            )


def _listed(listing: Path) -> dict[Path, str]:
    """Give the checksum of each file that a download has noted in this listing."""
    listed = read_index(listing, checksums.FORMAT).get("files", {})
    return {listing.parent / name: checksum for name, checksum in listed.items()}


def _notes_of_hub(folder: Path) -> list[Path]:
    """List the files that Hugging Face's client keeps beside the data sets that it downloads."""
    return [file for notes in folder.glob("*/.cache/huggingface") for file in files_below(notes)]


def _unfinished_downloads() -> Iterator[Part]:
    names = {corpus.package.name for corpus in CATALOGUE.values()} | RELEASES.keys()
    folders = {name: _corpora_folder() / f".{name}.part" for name in names}
    folders["nltk_data"] = _corpora_folder() / ".scratch"
    for name, folder in folders.items():
        if files := files_below(folder):
            yield Part(
                (UNFINISHED, "downloads", name),
                folder,
                files,
                "starting the download over",
                locked_folder=_corpora_folder(),
            )


def _parsed() -> Iterator[Part]:
    """Yield the trees of Wikipedia. A shard without a checksum may have been corrected by hand."""
    for folder in sorted((cache_dir() / "parsed").glob("*")):
        name = _PARSED_WIKIPEDIA.fullmatch(folder.name)
        manifest_file = folder / ".parsed.json"
        manifest = read_index(manifest_file, parsing.FORMAT)
        known = manifest.get("checksums", {})
        shards = {folder / file: known.get(file) for file in {*known, *manifest.get("bytes", ())}}
        if name and shards:
            files, kept_because = sort_out(folder, {*shards, manifest_file})
            yield Part(
                ("parsed", folder.name),
                folder,
                with_last(files, manifest_file),
                f"parsing {int(name[1]):,} words with Stanza, unless its parse jobs are kept",
                kept_because=kept_because,
                find_edit=partial(first_edited, shards),
                locked_folder=folder,
            )


def _features() -> Iterator[Part]:
    """Yield what audits have kept of each model. A running audit can do without any of it."""
    for folder in sorted((cache_dir() / "features").glob("format-[12]/*")):
        files = [
            file
            for file in files_below(folder)
            if _is_cached_file(file) or (file == folder / NAME_FILE and not file.is_symlink())
        ]
        if not files:
            continue
        if folder.parent.name == "format-1":
            cost = "nothing, since only treebias 0.2.0 reads them"
            yield Part(("features", "outdated"), folder, files, cost)
        else:
            model = (name_of_cache(folder) or "unnamed").split("/")
            cost = "running the model on the audited sentences again"
            yield Part(("features", *map(as_step, model)), folder, files, cost)


def _readings() -> Iterator[Part]:
    """Yield what was kept from reading the corpora, such as their checksums and shapes."""
    folder = cache_dir() / "readings" / f"format-{readings.FORMAT}"
    files = [file for file in files_below(folder) if _is_cached_file(file)]
    if files:
        yield Part(("readings",), folder, files, "reading the corpora once more")


def _is_cached_file(file: Path) -> bool:
    return bool(_CACHED_FILE.fullmatch(file.name)) and not file.is_symlink()
