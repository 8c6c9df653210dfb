"""A bundle: one folder of corpora and trained models, which a teacher makes and students take in.

It has the cache's layout, and `bundle.json` lists every file with its checksum.
"""

import hashlib
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from treebias import __version__
from treebias.branching.gold import DIRECTIONS
from treebias.branching.grid import MODELS, ModelGrid
from treebias.core.errors import FormatError, InputError
from treebias.data.corpora.catalogue import CATALOGUE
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
_NAME = re.compile(r"(corpora|jobs)(/[^./\\:][^/\\:]*){2,}")

_README = """\
Corpora and trained models for the lessons of treebias, at its {scale} scale.

To use them without a network, run this once, with the path of this folder:

    treebias data --from PATH

The corpora keep their makers' terms, and so does the tokenized text below jobs/.

{licences}
"""


def make_bundle(folder: Path, scale: Scale) -> Path:
    """The small corpora and the lessons' models, fetched and trained if need be.

    BLiMP, Zorro and the first seed's other models come too, if they are here.
    """
    index = folder / _INDEX
    earlier = _earlier_index(folder)
    # A damaged list is mended, but a bundle.json of another program's is not ours to replace.
    is_bundle = bool(earlier) or (index.exists() and (folder / "corpora").is_dir())
    if folder.is_file() or (not is_bundle and _has_files(folder)):
        raise InputError(f"{folder}: is in use and is no bundle; name a new or empty folder")
    corpora = [c for c in CATALOGUE.values() if c.kind != "task" or is_cached(c.package)]
    sources: dict[str, Path] = {}
    for package in {c.package.name: c.package for c in corpora}.values():
        root = fetch(package)
        sources |= {f"corpora/{package.name}/{n}": root / n for n in from_folder(package, root)}
    needed, optional = _model_jobs(scale)
    run_jobs(needed)
    for space in workspaces([*needed, *optional]):
        if space.record():
            sources |= {f"jobs/{p.relative_to(space.root).as_posix()}": p for p in space.files()}

    files = {name: file_digest(path) for name, path in sorted(sources.items())}
    # The list goes first: an interrupted bundle is then refused by students, and mended by a rerun.
    renewed = _by_part(files)
    kept: dict[str, str] = {}
    for part, own in _by_part(earlier.get("files", {})).items():
        if part not in renewed and all(_is_whole(folder / name, own[name]) for name in own):
            kept |= own
    licences = aligned([(c.name, c.credit, c.licence) for c in corpora])
    readme = _README.format(scale=scale.name, licences=licences)
    about = {"treebias": __version__, "scale": scale.name, "readme": _text_digest(readme)}
    write_json(index, FORMAT, about | {"files": kept | files})
    _write_readme(folder / "README.txt", readme, earlier.get("readme"))
    for name, path in sources.items():
        _copy(path, folder / name, files[name])
    return folder


def _write_readme(path: Path, text: str, earlier_checksum: str | None) -> None:
    """Write the README, unless the teacher has changed the one that is there."""
    if not path.exists() or file_digest(path) in (earlier_checksum, _text_digest(text)):
        write_text(path, text)
    else:
        note(f"{path}: kept as it is. For a new one with this bundle's licences, delete it.")


def _text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def take_bundle(folder: Path) -> dict[str, int]:
    """Copy a bundle into the cache, once all of it is checked. Gives the count of each kind."""
    if not (folder / _INDEX).is_file():
        hint = "unzip it first" if folder.is_file() else f"it has no {_INDEX}"
        raise InputError(
            f"{folder}: {f'not a bundle: {hint}' if folder.exists() else 'no such folder'}"
        )
    index = _read_index(folder)
    for name, checksum in index["files"].items():
        if not _is_whole(path := folder / name, checksum):
            fault = "damaged" if path.is_file() else "missing"
            raise InputError(f"{path}: {fault}; copy the bundle again, or make it again")

    parts = _by_part(index["files"])
    for (kind, part), files in parts.items():
        target = (jobs_dir() if kind == "jobs" else cache_dir() / kind) / part
        with locked(target if kind == "jobs" else target.parent, f"Waiting for {target}."):
            # A job's record lies above its files, and must come after them.
            for name in sorted(files, key=lambda name: name.count("/") == 2):
                _copy(folder / name, target / name.split("/", 2)[2], files[name])
    if (scale := index.get("scale")) != "laptop":
        note(f"This bundle is for the scale {scale}, so set `scale` in each lesson.")
    if (version := index.get("treebias")) != __version__:
        note(f"treebias {version} made this bundle. With {__version__}, the lessons may train.")
    return {kind: sum(own == kind for own, _ in parts) for kind in ("corpora", "jobs")}


def _model_jobs(scale: Scale) -> tuple[list[Job], list[Job]]:
    """Those that the lessons probe, and both papers' others."""
    grid, twins = Grid(scale), ModelGrid(scale, "ptb-sample")
    needed = [grid.finetuning_job(arm, 0) for arm in ("none", "constituency")]
    needed += [twins.training_job("gpt2", direction, 0) for direction in DIRECTIONS]
    others = [grid.finetuning_job(arm, 0) for arm in ARMS]
    others += [twins.training_job(m, direction, 0) for m in MODELS for direction in DIRECTIONS]
    return needed, others


def _read_index(folder: Path) -> dict[str, Any]:
    index = read_json(folder / _INDEX, FORMAT)
    files = index.get("files")
    if not isinstance(files, dict) or not all(map(_NAME.fullmatch, files)):
        detail = "it must list files below corpora/ and jobs/"
        raise FormatError(str(folder / _INDEX), 1, "damaged", detail)
    return index


def _earlier_index(folder: Path) -> dict[str, Any]:
    """Read the folder's list. A damaged one counts as none, so that a rerun mends it."""
    with suppress(FileNotFoundError, NotADirectoryError, FormatError):
        return _read_index(folder)
    return {}


def _by_part(files: Mapping[str, str]) -> dict[tuple[str, str], dict[str, str]]:
    parts: dict[tuple[str, str], dict[str, str]] = {}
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
