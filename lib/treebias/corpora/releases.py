"""Large downloads that their makers keep on OSF or Hugging Face, fetched only when named.

No checksum of ours pins them. Each file is checked against the one that its host gives.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from treebias.corpora import osf
from treebias.corpora.fetch import SOURCE_SETTING, chosen_source
from treebias.corpora.sources import SourceError
from treebias.errors import InputError
from treebias.jobs.files import locked
from treebias.jobs.messages import note
from treebias.jobs.paths import cache_dir


@dataclass(frozen=True)
class Release:
    name: str
    kind: str
    megabytes: int  # roughly
    licence: str
    page: str  # where to get it by hand
    download: Callable[[Path], None]  # into a folder, keeping what an earlier try left there

    @property
    def folder(self) -> Path:
        return cache_dir() / "corpora" / self.name

    def here(self) -> Path | None:
        return self.folder if self.folder.is_dir() else None

    def fetch(self) -> Path:
        with locked(self.folder.parent, "Waiting for another run to finish fetching corpora."):
            if not self.here():
                # The folder gets its name last, so one that has it is whole.
                unfinished = self.folder.with_name(f".{self.name}.part")
                try:
                    if chosen_source() not in ("auto", "download"):
                        raise SourceError(f"{SOURCE_SETTING} is {chosen_source()}")
                    note(f"{self.name}: downloading about {self.megabytes} MB")
                    self.download(unfinished)
                except SourceError as error:
                    raise InputError(
                        f"cannot get {self.name}: {error}.\nTry again, or download it from "
                        f"{self.page} and put it in {self.folder}."
                    ) from None
                unfinished.rename(self.folder)
        return self.folder


_RELEASES = [
    Release(
        "babylm-eval",
        "task",
        100,
        "each task's own",
        "evaluation_data/full_eval at https://osf.io/ryjfm/",
        partial(osf.download, "ryjfm", ["evaluation_data/full_eval/*"]),
    ),
]
RELEASES = {release.name: release for release in _RELEASES}
