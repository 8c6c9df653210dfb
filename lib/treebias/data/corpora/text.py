"""The text that models are trained on, as paragraphs that are read anew at each pass."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby, takewhile
from pathlib import Path

from treebias.core.errors import InputError
from treebias.core.sampling import in_batches
from treebias.data.corpora import wikipedia
from treebias.data.corpora.catalogue import CATALOGUE
from treebias.data.corpora.locate import TextSource, is_here, locate, named_paths, split_files
from treebias.data.corpora.own_text import Parts, UsersSource, own_parts
from treebias.data.corpora.releases import RELEASES
from treebias.data.corpora.splits import SPLITS, Part, Split
from treebias.data.corpora.unseen import is_leak, without_paragraphs
from treebias.engine.values import joined

# For training, as in Li et al. A hundredth as many follow for each other split.
WIKIPEDIA_LINES = 1_000_000

_DOWNLOADS = (wikipedia.NAME, *(name for name, own in RELEASES.items() if own.kind == "text"))
_DOUBLED = re.compile(r"([;?!]) \1")  # Brown writes these marks twice
_SPACE_AT_MARK = re.compile(r" (?=[,.;:?!)]|'')|(?<=``) |(?<=\() ")


@dataclass(frozen=True)
class Paragraphs:
    parts: Sequence[Iterable[str]]
    held_out: Sequence[Iterable[str]] = ()  # what is left out, should it come here too

    def __iter__(self) -> Iterator[str]:
        own = chain.from_iterable(self.parts)
        return without_paragraphs(self.held_out, own) if self.held_out else own


@dataclass(frozen=True)
class Text:
    paragraphs: dict[Split, Paragraphs]

    @property
    def digest(self) -> str:
        return self._survey[0]

    def words(self, split: Split) -> int:
        return self._survey[1][split]

    @cached_property
    def _survey(self) -> tuple[str, dict[Split, int]]:
        """`files.digest` of the paragraphs as lists, and each split's words, in one pass."""
        checksum, words = hashlib.sha256(), dict.fromkeys(SPLITS, 0)
        for split, before in zip(sorted(SPLITS), ("{", "], ", "], "), strict=True):
            checksum.update(f'{before}"{split}": ['.encode())
            for number, batch in enumerate(in_batches(self.paragraphs[split], 1024)):
                checksum.update((", " * bool(number) + json.dumps(batch)[1:-1]).encode())
                words[split] += sum(map(len, map(str.split, batch)))
        checksum.update(b"]}")
        return checksum.hexdigest(), words


def check_text(source: TextSource) -> None:
    """Refuse a wrong name or path, or named splits without training files. Fetches nothing."""
    if isinstance(source, Mapping):
        named_paths(source, ["train"])
    elif source not in _DOWNLOADS:
        locate(source, "text", also=_DOWNLOADS)


def load_text(sources: Sequence[TextSource]) -> Text:
    """Join catalogue corpora, BabyLM, Wikipedia and the user's own files, in the order given."""
    users_sources: dict[int, UsersSource] = {}
    for place, source in enumerate(sources):
        if isinstance(source, Mapping):
            users_sources[place] = named_paths(source, ["train"])
        elif source not in _DOWNLOADS and isinstance(path := locate(source, "text"), Path):
            users_sources[place] = path
    users_parts = dict(zip(users_sources, own_parts(list(users_sources.values())), strict=True))
    parts = [
        users_parts[place] if place in users_parts else _named(str(source))
        for place, source in enumerate(sources)
    ]
    splits = {s: Paragraphs([p for part in parts for p in part.get(s, [])]) for s in SPLITS}
    held_out = [splits["validation"], splits["test"]]
    # A corpus of the catalogue stays as its makers split it.
    if users_sources and is_leak(held_out, splits["train"]):
        splits["train"] = Paragraphs(splits["train"].parts, held_out)
        if next(iter(splits["train"]), None) is None:
            raise InputError(
                f"{joined(*sources)}: every paragraph for training is in the validation or test "
                "text too, so nothing is left to train on"
            )
    return Text(splits)


def _named(name: str) -> Parts:
    if name in RELEASES:
        return own_parts([RELEASES[name].fetch()])[0]
    if name == wikipedia.NAME:
        ends = [0, *(WIKIPEDIA_LINES * (100 + i) // 100 for i in range(3))]
        return {s: [Part(_wikipedia, [Path(name)], *ends[i : i + 2])] for i, s in enumerate(SPLITS)}
    read = {"gutenberg": _gutenberg, "brown": _brown}[name]
    return {split: [Part(read, paths)] for split, paths in split_files(CATALOGUE[name]).items()}


def _wikipedia(_: Sequence[Path]) -> Iterator[str]:
    return filter(None, map(str.strip, wikipedia.lines_in(wikipedia.articles())))


def _blocks(path: Path) -> Iterator[list[str]]:
    """The words of each run of lines between blank ones. NLTK's text files are Latin-1."""
    lines = map(str.strip, path.read_text(encoding="latin-1").split("\n"))
    return (" ".join(block).split() for filled, block in groupby(lines, bool) if filled)


def _gutenberg(paths: Sequence[Path]) -> Iterator[str]:
    for path in paths:
        paragraphs = map(" ".join, _blocks(path))
        yield from takewhile(lambda own: not own.startswith("End of Project Gutenberg"), paragraphs)


def _brown(paths: Sequence[Path]) -> Iterator[str]:
    """Without the tags, and with punctuation set as in the other text."""
    for tagged in chain.from_iterable(map(_blocks, paths)):
        paragraph = " ".join([word.rpartition("/")[0] for word in tagged])
        paragraph = _SPACE_AT_MARK.sub("", _DOUBLED.sub(r"\1", paragraph))
        yield paragraph.replace("``", '"').replace("''", '"')


def expected_words(source: TextSource) -> int:
    """Give the number of a text's training words without downloading it, or 0 if it is unknown."""
    if isinstance(source, str) and (known := CATALOGUE.get(source) or RELEASES.get(source)):
        return known.training_words
    return load_text([source]).words("train") if is_here(source) else 0
