"""The catalogue has every corpus that treebias knows by name. `catalogue.toml` lists them."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from treebias.data.corpora.splits import Split


@dataclass(frozen=True)
class Package:
    """A package is the part of an NLTK data package that we use, or some files below a `url`."""

    name: str
    megabytes: float  # of the zip
    files: tuple[str, ...]  # patterns, relative to the package's folder
    checksum: str  # of those files' names and bytes; see `sources.content_checksum`
    url: str = ""


@dataclass(frozen=True)
class Corpus:
    """A corpus of the catalogue is some files of one package, with what we know about them."""

    name: str
    kind: Literal["constituency", "dependency", "text", "task"]
    language: str
    licence: str
    credit: str
    package: Package
    # These patterns name the held-out files. Without any, the corpus's last tenth is held out.
    split: dict[Split, str] = field(default_factory=dict)
    folder: str = ""  # within the package
    dependencies: str = ""  # the corpus that has the same sentences as dependency trees
    punctuation: frozenset[str] = frozenset()  # the tags of punctuation marks
    official_test: bool = False  # whether its makers chose the test part, and not we
    training_words: int = 0  # of a text

    def split_of(self, file: Path) -> Split:
        for split, pattern in self.split.items():
            if fnmatchcase(file.name, pattern):
                return split
        return "train"


def _corpus(name: str, package: str, punctuation: Sequence[str] = (), **rest: Any) -> Corpus:
    """Build a corpus from its table in `catalogue.toml`, whose keys are the arguments."""
    package_fields = dict(LISTED["packages"][package])
    package_fields["files"] = tuple(package_fields["files"])
    return Corpus(
        name, package=Package(package, **package_fields), punctuation=frozenset(punctuation), **rest
    )


LISTED = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
CATALOGUE = {name: _corpus(name, **fields) for name, fields in LISTED["corpora"].items()}
