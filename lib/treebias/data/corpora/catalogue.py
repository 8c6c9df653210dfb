"""Every corpus that treebias knows by name, as `catalogue.toml` lists them."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from treebias.data.corpora.splits import Split


@dataclass(frozen=True)
class Package:
    """An NLTK data package and the part of it that we use; or with a `url`, files below that."""

    name: str
    megabytes: float  # of the zip
    files: tuple[str, ...]  # patterns, relative to the package's folder
    checksum: str  # of those files' names and bytes; see `sources.content_checksum`
    url: str = ""


@dataclass(frozen=True)
class Corpus:
    name: str
    kind: Literal["constituency", "dependency", "text", "task"]
    language: str
    licence: str
    credit: str
    package: Package
    # Patterns for the held-out files, so no document is divided. Without any: the last tenth.
    split: dict[Split, str] = field(default_factory=dict)
    folder: str = ""  # within the package
    dependencies: str = ""  # the corpus that has the same sentences as dependency trees
    punctuation: frozenset[str] = frozenset()  # tags
    official_test: bool = False  # whether the test part is its makers' own, not ours
    training_words: int = 0  # of a text

    def split_of(self, file: Path) -> Split:
        matching = (split for split, names in self.split.items() if fnmatchcase(file.name, names))
        return next(matching, "train")


def _corpus(name: str, package: str, punctuation: Sequence[str] = (), **rest: Any) -> Corpus:
    own = LISTED["packages"][package]
    files = Package(package, **own | {"files": tuple(own["files"])})
    return Corpus(name, package=files, punctuation=frozenset(punctuation), **rest)


LISTED = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
CATALOGUE = {name: _corpus(name, **own) for name, own in LISTED["corpora"].items()}
