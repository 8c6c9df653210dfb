"""A package is taken from the first source that has it, checked, and kept in the cache."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from treebias.core.errors import InputError, unknown_name
from treebias.data.corpora import sources
from treebias.data.corpora.catalogue import CATALOGUE, Package
from treebias.data.corpora.sources import Files, SourceError
from treebias.engine.jobs.files import locked
from treebias.engine.jobs.messages import note
from treebias.engine.jobs.paths import cache_dir

SOURCE_SETTING = "TREEBIAS_DATA_SOURCE"
WAITING = "Waiting for another run to finish fetching corpora."
_SOURCES = ("auto", "download", "conda", "local")
_MIRROR = "a mirror"

Attempt = tuple[str, Callable[[], Files]]  # the name of a source, and a function that reads it


def fetch(package: Package) -> Path:
    """Give a package's folder in the cache, after fetching it if it is missing or damaged."""
    folder = _folder(package)
    if is_cached(package):
        return folder
    source = chosen_source()
    scratch = folder.parent / ".scratch"
    with locked(folder.parent, WAITING):
        if is_cached(package):
            return folder
        if folder.exists():
            note(f"{folder}: damaged or incomplete, so it is fetched again")
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        failures = []
        try:
            for place, read in _attempts(package, source, scratch):
                try:
                    _keep(package, read(), scratch)
                except SourceError as error:
                    failures.append(f"{place}: {error}")
                    note(f"{package.name}: {failures[-1]}")
                else:
                    note(f"{package.name}: taken from {place}, and checked")
                    return folder
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    raise InputError(_advice(package, source, failures))


def is_cached(package: Package) -> bool:
    """Tell whether the cache has all the package's files, with the catalogue's checksum."""
    try:
        files = sources.from_folder(package, _folder(package))
    except SourceError:
        return False
    return sources.content_checksum(files) == package.checksum


def local_copies(package: Package) -> Iterator[Attempt]:
    """Yield the zips and folders with the package's name, in the cache and in NLTK's folders."""
    for parent in (_folder(package).parent, *sources.nltk_folders()):
        folder = parent / package.name
        archive = parent / f"{package.name}.zip"
        # Unlike pathlib, os.path does not raise for a folder that we may not look into.
        if folder != _folder(package) and os.path.isdir(folder):  # noqa: PTH112
            yield str(folder), partial(sources.from_folder, package, folder)
        if os.path.isfile(archive):  # noqa: PTH113
            yield str(archive), partial(sources.from_zip, package, archive)


def _folder(package: Package) -> Path:
    return cache_dir() / "corpora" / package.name


def chosen_source() -> str:
    """Give the user's choice of source, but not a mirror's address, which can hold a password."""
    source = os.environ.get(SOURCE_SETTING) or "auto"
    if source.startswith(("http://", "https://")):
        return _MIRROR
    if source in _SOURCES:
        return source
    if source.isalpha():
        raise unknown_name(SOURCE_SETTING, source, [*_SOURCES, "the URL of a mirror"])
    raise InputError(
        f"the environment variable {SOURCE_SETTING} names no source of corpora. Set it to "
        f"{', '.join(_SOURCES)} or the http(s):// address of a mirror."
    )


def may_download() -> bool:
    """Tell whether the user allows downloads from the makers of what no mirror or conda has."""
    return chosen_source() in ("auto", "download")


def why_no_download() -> str:
    return f"{SOURCE_SETTING} is {chosen_source()}, which forbids this download (auto allows it)"


@contextmanager
def downloading(name: str, megabytes: float, page: str, folder: Path) -> Iterator[None]:
    """Announce a download from its makers. If it is barred or fails, say how to do it by hand."""
    try:
        if not may_download():
            raise SourceError(why_no_download())
        note(f"{name}: downloading about {megabytes} MB")
        yield
    except SourceError as error:
        advice = f"Try again, or download it from {page} and put it in {folder}."
        raise InputError(f"cannot get {name}: {error}.\n{advice}") from None


def _attempts(package: Package, source: str, scratch: Path) -> Iterator[Attempt]:
    """Yield the sources that the user's setting allows, in the order in which they are tried."""
    yield from local_copies(package)
    if source not in ("conda", "local"):
        note(f"{package.name}: downloading about {package.megabytes:g} MB")
        if source == _MIRROR:
            mirror = os.environ[SOURCE_SETTING]
            yield "your mirror", partial(sources.from_url, package, mirror, scratch)
        elif package.url:
            unfinished = scratch.with_name(f".{package.name}.part")
            yield package.url, partial(sources.from_makers, package, unfinished)
        else:
            yield sources.NLTK_URL, partial(sources.from_url, package, sources.NLTK_URL, scratch)
    if source in ("auto", "conda") and not package.url:
        yield "conda-forge's nltk_data", partial(_from_conda, package, scratch)


def _from_conda(package: Package, scratch: Path) -> Files:
    from treebias.engine.jobs.local import in_worker

    program = sources.conda_program()
    if not program:
        raise SourceError("none of micromamba, mamba and conda is on PATH")
    note(
        f"Taking conda-forge's nltk_data with {Path(program).stem}: 500 MB to download, 4 GB while "
        "unpacked, about 3 minutes. Only the catalogue's corpora are kept."
    )
    # A worker takes conda with it if this process is killed, so the next run finds `scratch` idle.
    corpora = in_worker(sources.install_nltk_data, program, scratch)
    # Keep the others now, so that this download happens once.
    for other in {corpus.package for corpus in CATALOGUE.values()} - {package}:
        if other.url or is_cached(other):
            continue
        try:
            _keep(other, sources.from_folder(other, corpora / other.name), scratch)
        except SourceError as error:
            note(f"{other.name}: conda-forge's nltk_data: {error}")
        else:
            note(f"{other.name}: taken from conda-forge's nltk_data, and checked")
    return sources.from_folder(package, corpora / package.name)


def _keep(package: Package, files: Files, scratch: Path) -> None:
    """Check the files, and then put them into the cache in one step."""
    if sources.content_checksum(files) != package.checksum:
        raise SourceError("its files do not match the catalogue's checksum")
    staged = scratch / package.name
    for name, data in files.items():
        (staged / name).parent.mkdir(parents=True, exist_ok=True)
        (staged / name).write_bytes(data)
    shutil.rmtree(_folder(package), ignore_errors=True)
    staged.rename(_folder(package))


def _advice(package: Package, source: str, failures: list[str]) -> str:
    """Say what was tried, and how to fetch the package by hand."""
    folder = _folder(package)
    if package.url:
        what = f"the {len(package.files)} files in {package.url}"
        where = f"them in {folder}"
    else:
        what = f"{sources.NLTK_URL}{package.name}.zip"
        where = f"it, still zipped, in {folder.parent}"
    return "\n".join(
        [
            f"cannot get the {package.name} package ({SOURCE_SETTING} is {source}).",
            *(f"  tried {failure}" for failure in failures),
            f"Download {what} (about {package.megabytes:g} MB),",
            f"put {where}, and try again.",
        ]
    )
