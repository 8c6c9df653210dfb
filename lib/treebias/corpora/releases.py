"""Large downloads that their makers keep on OSF or Hugging Face, fetched only when named.

No checksum of ours pins them. Each file is checked against the one that its host gives.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from treebias.corpora.catalogue import LISTED
from treebias.corpora.fetch import WAITING, downloading
from treebias.corpora.sources import SourceError, download_file, failure, hub_client
from treebias.jobs.files import locked
from treebias.jobs.paths import cache_dir

OSF_API = "https://api.osf.io/v2/"


@dataclass(frozen=True)
class Release:
    name: str
    kind: str
    language: str
    megabytes: int  # roughly
    licence: str
    page: str  # where to get it by hand
    osf: dict[str, list[str]] = field(default_factory=dict)  # each project's paths, as patterns
    hub: dict[str, str] = field(default_factory=dict)  # a pattern for each data set

    @property
    def folder(self) -> Path:
        return cache_dir() / "corpora" / self.name

    def here(self) -> Path | None:
        return self.folder if self.folder.is_dir() else None

    def fetch(self) -> Path:
        if self.here():  # without the lock, which a read-only cache cannot give
            return self.folder
        with locked(self.folder.parent, WAITING):
            if not self.here():
                # It gets its name last, so one that has it is whole. A later try goes on with it.
                unfinished = self.folder.with_name(f".{self.name}.part")
                with downloading(self.name, self.megabytes, self.page, self.folder):
                    for project, patterns in self.osf.items():
                        _from_osf(project, patterns, unfinished)
                    for name, pattern in self.hub.items():
                        _from_hub(name, pattern, unfinished / name.partition("/")[2])
                unfinished.rename(self.folder)
        return self.folder


RELEASES = {name: Release(name, **own) for name, own in LISTED["releases"].items()}


def _from_hub(name: str, pattern: str, to: Path) -> None:
    with hub_client() as hub:
        hub.snapshot_download(name, repo_type="dataset", allow_patterns=pattern, local_dir=to)
    if not any(to.glob(pattern)):
        raise SourceError(f"{name} has no {pattern}")


def _from_osf(project: str, patterns: list[str], to: Path) -> None:
    """The files whose paths match, at those paths below `to`. `*` also matches a slash."""
    try:
        files = dict(_osf_files(f"{OSF_API}nodes/{project}/files/osfstorage/", "", patterns))
        for pattern in patterns:
            if not any(fnmatchcase(path, pattern) for path in files):
                raise SourceError(f"the project {project} has no {pattern}")
        for path, entry in files.items():
            checksum = entry["attributes"]["extra"]["hashes"].get("sha256")
            download_file(entry["links"]["download"], to / path, checksum)
    except (KeyError, TypeError, AttributeError) as error:
        raise SourceError(f"OSF's answer lacks {error}") from None


def _osf_files(url: str, folder: str, patterns: list[str]) -> Iterator[tuple[str, Any]]:
    for entry in _osf_listing(url):
        if (name := entry["attributes"]["name"]) in ("", ".", "..") or set(name) & set("/\\:"):
            raise SourceError(f"OSF lists a file that cannot be saved here: {name!r}")
        path = folder + name
        if entry["attributes"]["kind"] == "file":
            if any(fnmatchcase(path, pattern) for pattern in patterns):
                yield path, entry
        elif any(p.startswith(f"{path}/") or fnmatchcase(f"{path}/", p) for p in patterns):
            inside = entry["relationships"]["files"]["links"]["related"]["href"]
            yield from _osf_files(inside, f"{path}/", patterns)


def _osf_listing(url: str | None) -> Iterator[Any]:
    import requests
    from requests.adapters import HTTPAdapter
    from urllib3 import Retry

    # Pages hold ten entries unless asked for more, and anonymous requests are rationed.
    size: dict[str, int] = {"page[size]": 100}
    retry = Retry(5, 0, 0, status_forcelist=[429], backoff_factor=2, raise_on_status=False)
    (session := requests.Session()).mount(OSF_API, HTTPAdapter(max_retries=retry))
    while url:
        try:
            response = session.get(url, params=size, timeout=60)
            response.raise_for_status()
            page = response.json()
        except OSError as error:
            raise failure(error) from None
        yield from page["data"]
        url, size = page["links"]["next"], {}
