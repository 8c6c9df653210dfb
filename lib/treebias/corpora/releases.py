"""Large downloads that their makers keep on OSF or Hugging Face, fetched only when named.

No checksum of ours pins them. Each file is checked against the one that its host gives.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from treebias.corpora import osf
from treebias.corpora.fetch import downloading
from treebias.corpora.sources import SourceError, hub_client
from treebias.jobs.files import locked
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
        if self.here():  # without the lock, which a read-only cache cannot give
            return self.folder
        with locked(self.folder.parent, "Waiting for another run to finish fetching corpora."):
            if not self.here():
                # The folder gets its name last, so one that has it is whole.
                unfinished = self.folder.with_name(f".{self.name}.part")
                with downloading(self.name, self.megabytes, self.page, self.folder):
                    self.download(unfinished)
                unfinished.rename(self.folder)
        return self.folder


def _babylm_2024(track: str, megabytes: int) -> Release:
    """The 2025 challenge kept this corpus."""
    files = [f"text_data/{name}.zip" for name in (f"train_{track}", "dev", "test")]
    page = f"https://osf.io/ad7qg/ ({', '.join(files)})"
    download = partial(osf.download, "ad7qg", files)
    return Release(
        f"babylm-{track.lower()}", "text", megabytes, "each source's own", page, download
    )


def _babylm_2026(track: str, repository: str, megabytes: int) -> Release:
    parts = {repository: "*.train.txt", "BabyLM-dev": "*.dev", "BabyLM-Test": "*.test"}
    page = f"https://huggingface.co/BabyLM-community ({', '.join(parts)})"
    download = partial(_from_hub, {f"BabyLM-community/{name}": own for name, own in parts.items()})
    return Release(f"babylm-2026-{track}", "text", megabytes, "each source's own", page, download)


def _from_hub(patterns: dict[str, str], to: Path) -> None:
    """The files of each data set that match its pattern."""
    for name, pattern in patterns.items():
        folder = to / name.partition("/")[2]
        with hub_client() as hub:
            hub.snapshot_download(
                name, repo_type="dataset", allow_patterns=pattern, local_dir=folder
            )
        if not any(folder.glob(pattern)):
            raise SourceError(f"{name} has no {pattern}")


_RELEASES = [
    _babylm_2024("100M", 220),
    _babylm_2024("10M", 60),
    _babylm_2026("100m", "BabyLM-2026-Strict", 660),
    _babylm_2026("10m", "BabyLM-2026-Strict-Small", 170),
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
