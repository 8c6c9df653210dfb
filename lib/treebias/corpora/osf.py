"""Downloading files of a public project on OSF, through version 2 of its API."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from treebias.corpora.sources import SourceError, download_file, failure

API = "https://api.osf.io/v2/"


def download(project: str, patterns: Sequence[str], to: Path) -> None:
    """The files whose paths match, at those paths below `to`. `*` also matches a slash."""
    try:
        files = list(_matching(f"{API}nodes/{project}/files/osfstorage/", (), patterns))
        if missing := [
            p for p in patterns if not any(fnmatchcase("/".join(n), p) for n, _ in files)
        ]:
            raise SourceError(f"the project {project} has no {missing[0]}")
        for names, entry in files:
            checksum = entry["attributes"]["extra"]["hashes"].get("sha256")
            download_file(entry["links"]["download"], checksum, to.joinpath(*names[:-1]), names[-1])
    except (KeyError, TypeError, AttributeError) as error:
        raise SourceError(f"OSF's answer lacks {error}") from None


def _matching(
    url: str, parents: tuple[str, ...], patterns: Sequence[str]
) -> Iterator[tuple[tuple[str, ...], Any]]:
    for entry in _listing(url):
        names = (*parents, name := entry["attributes"]["name"])
        if name in ("", ".", "..") or set(name) & set("/\\:"):
            raise SourceError(f"OSF lists a file that cannot be saved here: {name!r}")
        path = "/".join(names)
        if entry["attributes"]["kind"] == "file":
            if any(fnmatchcase(path, pattern) for pattern in patterns):
                yield names, entry
        elif any(p.startswith(f"{path}/") or fnmatchcase(f"{path}/", p) for p in patterns):
            inside = entry["relationships"]["files"]["links"]["related"]["href"]
            yield from _matching(inside, names, patterns)


def _listing(url: str | None) -> Iterator[Any]:
    import requests

    # Pages hold ten entries unless asked for more, and anonymous requests are rationed.
    size: dict[str, int] = {"page[size]": 100}
    while url:
        try:
            response = requests.get(url, size, timeout=60)
            response.raise_for_status()
            page = response.json()
        except OSError as error:
            raise failure(error) from None
        yield from page["data"]
        url, size = page["links"]["next"], {}
