"""How a model that we did not train enters a job's key."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from treebias.jobs.files import digest, file_digest
from treebias.jobs.job import Data
from treebias.trees.lines import walk

# The hub knows these by their short names too.
_FULL_NAMES = {
    name.partition("/")[2]: name
    for name in ("google-bert/bert-base-cased", "openai-community/gpt2", "distilbert/distilgpt2")
}


@dataclass(frozen=True)
class Folder:
    """A model on disk, which counts by its files."""

    path: Path

    @cached_property
    def digest(self) -> str:
        files = walk(self.path)
        return digest({f.relative_to(self.path).as_posix(): file_digest(f) for f in files})


def keyed_model(name: str) -> tuple[dict[str, object], dict[str, Data]]:
    """Settings and data, one of which has `model`: a hub model's name, or a `Folder`."""
    if (folder := Path(name).expanduser()).is_dir():
        return {}, {"model": Folder(folder.absolute())}
    return {"model": _FULL_NAMES.get(name, name)}, {}
