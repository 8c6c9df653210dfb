"""The text that models are finetuned on, as paragraphs."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

from treebias.corpora.locate import locate, split_files
from treebias.corpora.splits import SPLITS, Split, split_own
from treebias.errors import InputError
from treebias.jobs.files import digest
from treebias.jobs.messages import note
from treebias.trees.lines import read_lines, walk


@dataclass(frozen=True)
class Text:
    paragraphs: dict[Split, list[str]]

    @cached_property
    def digest(self) -> str:
        return digest(self.paragraphs)

    def words(self, split: Split) -> int:
        return sum(len(paragraph.split()) for paragraph in self.paragraphs[split])


def load_text(sources: Sequence[str]) -> Text:
    """Catalogue corpora, and the user's own files with a paragraph on each line, joined."""
    parts = [_load(source) for source in sources]
    return Text({split: [p for part in parts for p in part[split]] for split in SPLITS})


def _load(source: str) -> dict[Split, list[str]]:
    found = locate(source, "text")
    if isinstance(found, Path):
        return split_own(found, _text_files(found) if found.is_dir() else [found], _own_paragraphs)
    read = _READERS[found.name]
    return {
        split: [paragraph for path in paths for paragraph in read(path)]
        for split, paths in split_files(found).items()
    }


def _text_files(folder: Path) -> list[Path]:
    files = walk(folder)
    notices = [f for f in files if f.stem.upper() in ("README", "LICENSE", "LICENCE")]
    if notices:
        note(f"{folder}: skipped, as not part of the text: {', '.join(f.name for f in notices)}")
    return [path for path in files if path not in notices]


def _own_paragraphs(paths: Sequence[Path]) -> list[str]:
    paragraphs = [line.strip() for path in paths for _, line in read_lines(path) if line.strip()]
    if paths and not paragraphs:
        raise InputError(f"{paths[0]}: there is no text here")
    return paragraphs


def _blocks(path: Path) -> Iterator[list[str]]:
    """The words of each run of lines between blank ones. NLTK's text files are Latin-1."""
    lines = map(str.strip, path.read_text(encoding="latin-1").split("\n"))
    return (" ".join(block).split() for filled, block in groupby(lines, bool) if filled)


def _gutenberg(path: Path) -> Iterator[str]:
    for words in _blocks(path):
        paragraph = " ".join(words)
        if paragraph.startswith("End of Project Gutenberg"):
            return  # the licence follows
        yield paragraph


_DOUBLED = re.compile(r"([;?!]) \1")  # Brown writes these marks twice
_SPACE_AT_MARK = re.compile(r" (?=[,.;:?!)]|'')|(?<=``) |(?<=\() ")


def _brown(path: Path) -> Iterator[str]:
    """Without the tags, and with punctuation set as in the other text."""
    for tagged in _blocks(path):
        paragraph = " ".join([word.rpartition("/")[0] for word in tagged])
        paragraph = _SPACE_AT_MARK.sub("", _DOUBLED.sub(r"\1", paragraph))
        yield paragraph.replace("``", '"').replace("''", '"')


_READERS: dict[str, Callable[[Path], Iterator[str]]] = {"gutenberg": _gutenberg, "brown": _brown}
