"""A bundle is a folder of corpora and trained models, which a teacher makes for students to copy.

It has the cache's layout, and its index, `bundle.json`, lists every file with its checksum. A
*part* of a bundle is one package of corpora or one job, each of which has a folder to itself.
"""

import hashlib
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from treebias import __version__
from treebias.branching.gold import DIRECTIONS
from treebias.branching.grid import MODELS, ModelGrid
from treebias.core.errors import FormatError, InputError
from treebias.data.corpora.catalogue import CATALOGUE, Corpus
from treebias.data.corpora.fetch import fetch, is_cached
from treebias.data.corpora.sources import from_folder
from treebias.data.trees.strays import is_litter
from treebias.engine.jobs.files import (
    file_digest,
    locked,
    read_json,
    replacing,
    write_json,
    write_text,
)
from treebias.engine.jobs.job import Job
from treebias.engine.jobs.messages import aligned, note
from treebias.engine.jobs.paths import cache_dir, jobs_dir
from treebias.engine.jobs.scheduler import run_jobs, workspaces
from treebias.engine.lines import walk
from treebias.presets.scales import Scale
from treebias.pretraining.arms import ARMS
from treebias.pretraining.grid import Grid

FORMAT = 1
_INDEX = "bundle.json"
# No step of a path is hidden or leads upward, and none has a drive or a backslash.
_SAFE_NAME = re.compile(r"(corpora|jobs)(/[^./\\:][^/\\:]*){2,}")

Checksums = dict[str, str]  # of files, by their paths in the bundle

_README = """\
Corpora and trained models for the lessons of treebias, at its {scale} scale.

To use them without a network, run this once, with the path of this folder:

    treebias data --from PATH

The corpora keep their makers' terms, and so does the tokenized text below jobs/.

{licences}
"""


def make_bundle(folder: Path, scale: Scale) -> Path:
    """Gather the small corpora and the lessons' models, after fetching and training what we lack.

    BLiMP, Zorro and the other models of the first seed are added if the cache already has them.
    """
    earlier_index = _earlier_index(folder)
    # A damaged index is mended, but another program's bundle.json is not ours to replace.
    is_bundle = earlier_index or ((folder / _INDEX).exists() and (folder / "corpora").is_dir())
    if folder.is_file() or (_has_files(folder) and not is_bundle):
        raise InputError(
            f"{folder}: this already holds something other than a bundle. "
            "Name a new or empty folder."
        )

    corpora = [
        corpus
        for corpus in CATALOGUE.values()
        if corpus.kind != "task" or is_cached(corpus.package)
    ]
    sources = _corpus_files(corpora) | _job_files(scale)
    checksums = {name: file_digest(path) for name, path in sorted(sources.items())}
    kept = _parts_to_keep(folder, earlier_index.get("files", {}), checksums)
    licences = aligned([(corpus.name, corpus.credit, corpus.licence) for corpus in corpora])
    readme = _README.format(scale=scale.name, licences=licences)
    index = {
        "treebias": __version__,
        "scale": scale.name,
        "readme": _text_digest(readme),
        "files": kept | checksums,
    }

    # The index goes first, so that an interrupted bundle is refused, and a rerun mends it.
    write_json(folder / _INDEX, FORMAT, index)
    _write_readme(folder / "README.txt", readme, earlier_index.get("readme"))
    for name, path in sources.items():
        _copy(path, folder / name, checksums[name])
    return folder


def _corpus_files(corpora: list[Corpus]) -> dict[str, Path]:
    """Fetch the corpora, and give their files in the cache by their paths in a bundle."""
    packages = {corpus.package.name: corpus.package for corpus in corpora}
    files = {}
    for package in packages.values():
        root = fetch(package)
        for name in from_folder(package, root):
            files[f"corpora/{package.name}/{name}"] = root / name
    return files


def _job_files(scale: Scale) -> dict[str, Path]:
    """Train the lessons' models, and give the files of finished jobs by their paths in a bundle."""
    needed, optional = _model_jobs(scale)
    run_jobs(needed)
    files = {}
    for workspace in workspaces([*needed, *optional]):
        if workspace.record():
            for path in workspace.files():
                files[f"jobs/{path.relative_to(workspace.root).as_posix()}"] = path
    return files


def _parts_to_keep(folder: Path, earlier: Checksums, new: Checksums) -> Checksums:
    """Find the files of each undamaged part of an earlier bundle that the new one lacks."""
    new_parts = _by_part(new)
    kept: Checksums = {}
    for part, files in _by_part(earlier).items():
        if part not in new_parts and all(_is_whole(folder / name, files[name]) for name in files):
            kept |= files
    return kept


def _write_readme(path: Path, text: str, earlier_checksum: str | None) -> None:
    """Write the README, unless the teacher has changed the one that is there."""
    if not path.exists() or file_digest(path) in (earlier_checksum, _text_digest(text)):
        write_text(path, text)
    else:
        note(f"{path}: kept as it is. For a new one with this bundle's licences, delete it.")


def _text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def take_bundle(folder: Path) -> dict[str, int]:
    """Check a whole bundle, copy it into the cache, and count its "corpora" and its "jobs"."""
    index = _checked_index(folder)
    counts = {"corpora": 0, "jobs": 0}
    for (kind, part), files in _by_part(index["files"]).items():
        if kind == "jobs":
            target = to_lock = jobs_dir() / part
        else:
            to_lock = cache_dir() / "corpora"
            target = to_lock / part
        with locked(to_lock, f"Waiting for {target}."):
            # A job counts as done once its record is there, so files at the top are copied last.
            for name in sorted(files, key=lambda name: name.count("/") == 2):
                _, _, within_part = name.split("/", 2)
                _copy(folder / name, target / within_part, files[name])
        counts[kind] += 1

    scale, version = index.get("scale"), index.get("treebias")
    if scale != "laptop":
        note(f"This bundle is for the scale {scale}, so set `scale` to that in each lesson.")
    if version != __version__:
        note(
            f"treebias {version} made this bundle, and you have {__version__}. "
            "So the lessons may have to train their models again."
        )
    return counts


def _checked_index(folder: Path) -> dict[str, Any]:
    """Read a bundle's index, and refuse the bundle unless every file in it is whole."""
    if not folder.exists():
        raise InputError(f"{folder}: no such folder. Give the path of the bundle's folder.")
    if folder.is_file():
        raise InputError(f"{folder}: this is a file, and a bundle is a folder, so unzip it first.")
    if not (folder / _INDEX).is_file():
        raise InputError(
            f"{folder}: not a bundle, since it has no {_INDEX}. Name the folder that has that file."
        )
    index = _read_index(folder)
    for name, checksum in index["files"].items():
        path = folder / name
        if not _is_whole(path, checksum):
            fault = "damaged" if path.is_file() else "missing"
            raise InputError(
                f"{path}: {fault}. Copy the bundle again, or make it again with "
                "`treebias data --bundle`."
            )
    return index


def _model_jobs(scale: Scale) -> tuple[list[Job], list[Job]]:
    """List the jobs whose models the lessons need, and then all of both papers' for seed 0."""
    grid, twins = Grid(scale), ModelGrid(scale, "ptb-sample")
    needed = [grid.finetuning_job(arm, 0) for arm in ("none", "constituency")]
    needed += [twins.training_job("gpt2", direction, 0) for direction in DIRECTIONS]
    optional = [grid.finetuning_job(arm, 0) for arm in ARMS]
    for model in MODELS:
        optional += [twins.training_job(model, direction, 0) for direction in DIRECTIONS]
    return needed, optional


def _read_index(folder: Path) -> dict[str, Any]:
    index = read_json(folder / _INDEX, FORMAT)
    files = index.get("files")
    if not isinstance(files, dict) or not all(map(_SAFE_NAME.fullmatch, files)):
        detail = "it must list files below corpora/ and jobs/, so make the bundle again"
        raise FormatError(str(folder / _INDEX), 1, "damaged", detail)
    return index


def _earlier_index(folder: Path) -> dict[str, Any]:
    """Read the folder's index. A damaged one counts as none, so that a rerun mends it."""
    with suppress(FileNotFoundError, NotADirectoryError, FormatError):
        return _read_index(folder)
    return {}


def _by_part(files: Checksums) -> dict[tuple[str, str], Checksums]:
    """Group files by the first two steps of their paths, as in ("corpora", "ptb-sample")."""
    parts: dict[tuple[str, str], Checksums] = {}
    for name, checksum in files.items():
        kind, part, _ = name.split("/", 2)
        parts.setdefault((kind, part), {})[name] = checksum
    return parts


def _has_files(folder: Path) -> bool:
    return folder.is_dir() and not all(map(is_litter, walk(folder)))


def _is_whole(path: Path, checksum: str) -> bool:
    return path.is_file() and file_digest(path) == checksum


def _copy(source: Path, target: Path, checksum: str) -> None:
    if not _is_whole(target, checksum):
        with replacing(target) as temporary:
            shutil.copyfile(source, temporary)
