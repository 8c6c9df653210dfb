"""A package can come from several places. Each gives its files' bytes by name, unchecked."""

import hashlib
import logging
import os
import re
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from treebias.core.errors import TreebiasError
from treebias.data.corpora.catalogue import Package
from treebias.engine.jobs.files import digest
from treebias.engine.lines import ZIP_ERRORS

if TYPE_CHECKING:
    import requests

Files = dict[str, bytes]

NLTK_URL = "https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages/corpora/"
_MALFORMED = "the address is malformed"


class SourceError(TreebiasError):
    """One source failed, and another may work. No address is quoted, as it may hold a password."""


def content_checksum(files: Files) -> str:
    """Hash the names and bytes of a package's files, however they were packed."""
    return digest({name: hashlib.sha256(data).hexdigest() for name, data in files.items()})


def from_folder(package: Package, folder: Path) -> Files:
    paths = (path for pattern in package.files for path in folder.glob(pattern))
    try:
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    except OSError as error:
        raise SourceError(f"{error.filename}: {error.strerror}") from None


def from_zip(package: Package, path: Path) -> Files:
    try:
        with zipfile.ZipFile(path) as archive:
            files = {}
            for member in archive.namelist():
                name = member.removeprefix(f"{package.name}/")
                if any(fnmatchcase(name, pattern) for pattern in package.files):
                    files[name] = archive.read(member)
            return files
    except ZIP_ERRORS as error:
        raise SourceError(f"not a readable zip file ({error})") from None


def from_url(package: Package, base: str, scratch: Path) -> Files:
    """Download the package's zip from NLTK or a mirror."""
    name = f"{package.name}.zip"
    return from_zip(package, download_file(f"{base.rstrip('/')}/{name}", scratch / name))


def from_makers(package: Package, unfinished: Path) -> Files:
    """Download a package's files one by one. After a failure, the next try finds those it got."""
    paths = {name: download_file(package.url + name, unfinished / name) for name in package.files}
    files = {name: path.read_bytes() for name, path in paths.items()}
    shutil.rmtree(unfinished)  # if their checksum turns out wrong, they must not be used again
    return files


def patient_session() -> "requests.Session":
    """Make a session that waits and asks again when a host says that it gets too many requests."""
    import requests
    from requests.adapters import HTTPAdapter
    from urllib3 import Retry

    retry = Retry(
        total=5, connect=0, read=0, status_forcelist=[429], backoff_factor=2, raise_on_status=False
    )
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session


def download_file(url: str, to: Path, checksum: str | None = None) -> Path:
    """Download a file, unless it is there already and has the right checksum."""
    import pooch

    def download(url: str, temporary: str, _: object) -> None:
        with patient_session() as session, Path(temporary).open("wb") as file:
            response = session.get(url, stream=True, timeout=20)
            response.raise_for_status()
            file.writelines(response.iter_content(2**16))

    pooch.get_logger().setLevel(logging.WARNING)
    store = pooch.Pooch(to.parent, "", {to.name: checksum}, {to.name: url}, retry_if_failed=1)
    try:
        store.fetch(to.name, downloader=download)
    except OSError as error:
        raise failure(error) from None
    except ValueError:
        cause = "the download does not match its checksum" if checksum else _MALFORMED
        raise SourceError(cause) from None
    with suppress(OSError):  # pooch leaves mode 0600, which would shut others out of a shared cache
        to.chmod(to.parent.stat().st_mode & 0o666)
    return to


def failure(error: Exception) -> SourceError:
    """Say why a download failed, without the address that the error itself would quote."""
    if type(error).__name__ in ("InvalidURL", "MissingSchema"):
        return SourceError(_MALFORMED)
    if (response := getattr(error, "response", None)) is not None:
        return SourceError(f"the download failed (HTTP {response.status_code})")
    reason = getattr(error, "strerror", None) or type(error).__name__  # of a full disk, say
    return SourceError(f"the download failed ({reason})")


@contextmanager
def hub_client() -> Iterator[ModuleType]:
    """Give Hugging Face's client, and keep its errors and warnings from quoting a mirror."""
    import huggingface_hub

    verbosity = huggingface_hub.logging.get_verbosity()
    huggingface_hub.logging.set_verbosity(logging.CRITICAL)
    try:
        yield huggingface_hub
    except Exception as error:  # the client's errors and its transports' share no other base
        raise failure(error) from None
    finally:
        huggingface_hub.logging.set_verbosity(verbosity)


def conda_program() -> str | None:
    return shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")


def install_nltk_data(program: str, scratch: Path) -> Path:
    """Install conda-forge's `nltk_data` below `scratch`, and return its `corpora` folder."""
    prefix = scratch / "env"
    command = [program, "create", "--yes", "--quiet", "--no-deps", "--prefix", str(prefix)]
    command += ["--override-channels", "--channel", "conda-forge", "nltk_data"]
    # Its package cache goes below `scratch` too, or 4 GB would stay behind.
    environment = os.environ | {"CONDA_PKGS_DIRS": str(scratch / "pkgs")}
    done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    folders = [*prefix.glob("nltk_data/corpora"), *prefix.glob("*/nltk_data/corpora")]
    if done.returncode or not folders:
        output = (done.stderr or done.stdout).decode(errors="replace").strip()
        output = re.sub(r"\S+://\S+", "<address>", output)
        raise SourceError(f"it did not install nltk_data: {output[-300:]}")
    return folders[0]


def nltk_folders() -> Iterator[Path]:
    """Yield the `corpora` folders in which NLTK itself would look."""
    listed = os.environ.get("NLTK_DATA", "").split(os.pathsep)
    roots = [Path(folder).expanduser() for folder in listed if folder]
    parents = [Path.home(), *(Path(sys.prefix, part) for part in ("", "share", "lib"))]
    if sys.platform == "win32":
        parents += map(Path, (os.environ.get("APPDATA", "C:\\"), "C:\\", "D:\\", "E:\\"))
    else:
        parents += map(Path, ("/usr/share", "/usr/local/share", "/usr/lib", "/usr/local/lib"))
    roots += [parent / "nltk_data" for parent in parents]
    return (root / "corpora" for root in roots)
