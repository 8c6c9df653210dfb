"""A bundle: one folder of corpora and trained models, which a teacher makes and students take in.

It has the cache's layout, and `bundle.json` lists every file with its checksum.
"""

import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from treebias.corpora.catalogue import CATALOGUE
from treebias.corpora.fetch import fetch, is_cached
from treebias.errors import FormatError, InputError
from treebias.experiments.language_models import DIRECTIONS, ModelGrid
from treebias.experiments.pretraining import ARMS, Grid
from treebias.experiments.scales import Scale
from treebias.jobs.files import file_digest, locked, read_json, replacing, write_json, write_text
from treebias.jobs.job import Job
from treebias.jobs.messages import aligned
from treebias.jobs.paths import cache_dir, jobs_dir
from treebias.jobs.scheduler import run_jobs, workspaces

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

    BLiMP and the first seed's other models come too, if they are here.
    """
    index = folder / _INDEX
    if folder.is_file() or (not index.exists() and any(_visible_files(folder))):
        raise InputError(f"{folder}: is in use and is no bundle; name a new or empty folder")
    earlier = _read_index(folder) if index.exists() else {}
    corpora = [c for c in CATALOGUE.values() if c.kind != "task" or is_cached(c.package)]
    parts = {f"corpora/{c.package.name}": fetch(c.package) for c in corpora}
    needed, optional = _model_jobs(scale)
    run_jobs(needed)
    finished = (space for space in workspaces([*needed, *optional]) if space.record())
    parts |= {f"jobs/{space.job.key}": space.folder for space in finished}

    sources = {
        f"{part}/{path.relative_to(root).as_posix()}": path
        for part, root in parts.items()
        for path in _visible_files(root)
    }
    files = {name: file_digest(path) for name, path in sources.items()}
    # The list goes first: an interrupted bundle is then refused by students, and mended by a rerun.
    kept = {name: checksum for name, checksum in earlier.items() if (folder / name).exists()}
    write_json(index, FORMAT, {"files": kept | files})
    for name, path in sources.items():
        _copy(path, folder / name, files[name])
    licences = aligned([(c.name, c.credit, c.licence) for c in corpora])
    write_text(folder / "README.txt", _README.format(scale=scale.name, licences=licences))
    return folder


def take_bundle(folder: Path) -> dict[str, int]:
    """Copy a bundle into the cache, once all of it is checked. Gives the count of each kind."""
    if not (folder / _INDEX).is_file():
        hint = "unzip it first" if folder.is_file() else f"it has no {_INDEX}"
        raise InputError(
            f"{folder}: {f'not a bundle: {hint}' if folder.exists() else 'no such folder'}"
        )
    parts: dict[tuple[str, str], dict[str, str]] = {}
    for name, checksum in _read_index(folder).items():
        path = folder / name
        if not path.is_file() or file_digest(path) != checksum:
            fault = "damaged" if path.is_file() else "missing"
            raise InputError(f"{path}: {fault}; copy the bundle again, or make it again")
        kind, part, inner = name.split("/", 2)
        parts.setdefault((kind, part), {})[inner] = checksum

    for (kind, part), files in parts.items():
        target = (jobs_dir() if kind == "jobs" else cache_dir() / kind) / part
        with locked(target if kind == "jobs" else target.parent, f"Waiting for {target}."):
            # A job's record lies above its files, and must come after them.
            for inner in sorted(files, key=lambda inner: "/" not in inner):
                _copy(folder / kind / part / inner, target / inner, files[inner])
    return {kind: sum(own == kind for own, _ in parts) for kind in ("corpora", "jobs")}


def _model_jobs(scale: Scale) -> tuple[list[Job], list[Job]]:
    """Those that the lessons probe, and both papers' others."""
    grid, twins = Grid(scale), ModelGrid(scale, "ptb-sample")
    needed = [grid.finetuning_job(arm, 0) for arm in ("none", "constituency")]
    needed += [twins.training_job("gpt2", direction, 0) for direction in DIRECTIONS]
    return needed, [*(grid.finetuning_job(arm, 0) for arm in ARMS), *twins.training_jobs(0)]


def _read_index(folder: Path) -> Mapping[str, str]:
    files = read_json(folder / _INDEX, FORMAT).get("files")
    if not isinstance(files, dict) or not all(map(_NAME.fullmatch, files)):
        detail = "it must list files below corpora/ and jobs/"
        raise FormatError(str(folder / _INDEX), 1, "damaged", detail)
    return files


def _visible_files(root: Path) -> Iterable[Path]:
    paths = sorted(root.rglob("[!.]*"))
    return (path for path in paths if path.is_file())


def _copy(source: Path, target: Path, checksum: str) -> None:
    if not target.is_file() or file_digest(target) != checksum:
        with replacing(target) as temporary:
            shutil.copyfile(source, temporary)
