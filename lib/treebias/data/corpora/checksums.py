"""The checksums of large cached files are noted when they are written, and checked when read."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from treebias.core.errors import FormatError
from treebias.engine.jobs.files import file_digest, read_json, write_json

FORMAT = 1


def record(listing: Path, files: Iterable[Path]) -> None:
    """Write the checksums of these files, which lie below the listing's folder, to the listing."""
    checksums = {file.relative_to(listing.parent).as_posix(): file_digest(file) for file in files}
    write_json(listing, FORMAT, {"files": checksums})


def is_whole(listing: Path) -> bool:
    """Tell whether the listed files are as they were. Files put there by hand have no listing."""
    try:
        checksums = read_json(listing, FORMAT).get("files")
    except (FileNotFoundError, NotADirectoryError):
        return True
    except FormatError:
        return False
    return isinstance(checksums, dict) and are_unchanged(listing.parent, checksums)


def are_unchanged(folder: Path, checksums: Mapping[str, str]) -> bool:
    """Tell whether each named file is in the folder, and has its checksum."""
    return all(checksum_of(folder / name) == checksum for name, checksum in checksums.items())


def checksum_of(path: Path) -> str | None:
    """Give a file's SHA-256, or None if it is missing. A process reads an untouched file once."""
    if not path.is_file():
        return None
    status = path.stat()
    return _checksum(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _checksum(path: Path, *size_and_times: int) -> str:
    """Hash a file. Its size and times are arguments only so that a change misses the cache."""
    return file_digest(path)
