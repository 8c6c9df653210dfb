"""A release is a large download from OSF or Hugging Face. It is fetched only when it is named.

No checksum of ours pins them. A download notes the checksum of each file that it got, and the
files are checked against those whenever they are read.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from treebias.data.corpora import checksums
from treebias.data.corpora.catalogue import LISTED
from treebias.data.corpora.fetch import WAITING, downloading
from treebias.data.corpora.sources import (
    SourceError,
    download_file,
    failure,
    hub_client,
    patient_session,
)
from treebias.engine.jobs.files import locked
from treebias.engine.jobs.messages import note
from treebias.engine.jobs.paths import cache_dir

OSF_API = "https://api.osf.io/v2/"

_LISTING = ".checksums.json"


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
    training_words: int = 0  # of a text, roughly

    @property
    def folder(self) -> Path:
        return cache_dir() / "corpora" / self.name

    def here(self) -> Path | None:
        """Give the release's folder, if it is in the cache and none of its files is damaged."""
        is_here = self.folder.is_dir() and checksums.is_whole(self.folder / _LISTING)
        return self.folder if is_here else None

    def fetch(self) -> Path:
        """Give the release's folder, after downloading it if it is missing or damaged."""
        if self.here():  # without the lock, which a read-only cache cannot give
            return self.folder
        with locked(self.folder.parent, WAITING):
            if self.here():
                return self.folder
            if self.folder.is_dir():
                # It is mended in place, since the user may have added files, such as EWoK's.
                note(
                    f"{self.folder}: damaged or incomplete, so it is fetched again. To replace it "
                    "by hand, delete the folder first."
                )
                self._download(self.folder, afresh=True)
            else:
                # The folder gets its name only once it is whole. A later try resumes this one.
                unfinished = self.folder.with_name(f".{self.name}.part")
                self._download(unfinished, afresh=False)
                unfinished.rename(self.folder)
        return self.folder

    def _download(self, to: Path, afresh: bool) -> None:
        files = []
        with downloading(self.name, self.megabytes, self.page, self.folder):
            for project, patterns in self.osf.items():
                files += _from_osf(project, patterns, to)
            for name, pattern in self.hub.items():
                files += _from_hub(name, pattern, to / name.partition("/")[2], afresh)
        checksums.record(to / _LISTING, files)


RELEASES = {name: Release(name, **fields) for name, fields in LISTED["releases"].items()}


def _from_hub(name: str, pattern: str, to: Path, afresh: bool) -> list[Path]:
    """Download the matching files of a data set, all at one commit.

    `snapshot_download` will not do. When the host fails, it can pass off a half-filled folder
    as the whole data set.
    """
    with hub_client() as hub:
        about = hub.dataset_info(name)
        files = [file.rfilename for file in about.siblings if fnmatchcase(file.rfilename, pattern)]
        place = {"repo_type": "dataset", "revision": about.sha, "local_dir": to}
        for file in files:
            hub.hf_hub_download(name, file, force_download=afresh, **place)
    if not files:
        raise SourceError(f"the data set {name} has no {pattern}, so its files may have moved")
    return [to / file for file in files]


def _from_osf(project: str, patterns: list[str], to: Path) -> list[Path]:
    """Download the files whose paths match to those paths below `to`. `*` also matches a slash."""
    try:
        files = dict(_osf_files(f"{OSF_API}nodes/{project}/files/osfstorage/", "", patterns))
        for pattern in patterns:
            if not any(fnmatchcase(path, pattern) for path in files):
                raise SourceError(f"the project {project} has no {pattern}, which may have moved")
        for path, entry in files.items():
            checksum = entry["attributes"]["extra"]["hashes"].get("sha256")
            download_file(entry["links"]["download"], to / path, checksum)
    except (KeyError, TypeError, AttributeError) as error:
        raise SourceError(f"OSF's answer lacks {error}") from None
    return [to / path for path in files]


def _osf_files(url: str, folder: str, patterns: list[str]) -> Iterator[tuple[str, Any]]:
    """Yield the path and OSF's entry for each matching file below a folder of a project."""
    for entry in _osf_listing(url):
        name = entry["attributes"]["name"]
        if name in ("", ".", "..") or set(name) & set("/\\:"):
            raise SourceError(f"OSF lists a file that cannot be saved here: {name!r}")
        path = folder + name
        if entry["attributes"]["kind"] == "file":
            if any(fnmatchcase(path, pattern) for pattern in patterns):
                yield path, entry
        elif any(_may_match_below(f"{path}/", pattern) for pattern in patterns):
            inside = entry["relationships"]["files"]["links"]["related"]["href"]
            yield from _osf_files(inside, f"{path}/", patterns)


def _may_match_below(folder: str, pattern: str) -> bool:
    return pattern.startswith(folder) or fnmatchcase(folder, pattern)


def _osf_listing(url: str | None) -> Iterator[Any]:
    """Yield the entries of one folder, from all the pages of its listing."""
    # Pages hold ten entries unless asked for more, and anonymous requests are rationed.
    query: dict[str, int] = {"page[size]": 100}
    session = patient_session()
    while url:
        try:
            response = session.get(url, params=query, timeout=60)
            response.raise_for_status()
            page = response.json()
        except OSError as error:
            raise failure(error) from None
        yield from page["data"]
        url = page["links"]["next"]
        query = {}  # the next page's address has the size in it
