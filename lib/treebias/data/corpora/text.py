"""Models are trained on paragraphs of text, which are read anew at each pass."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby
from pathlib import Path

from treebias.core.errors import InputError
from treebias.core.sampling import in_batches
from treebias.data.corpora import wikipedia
from treebias.data.corpora.catalogue import CATALOGUE
from treebias.data.corpora.locate import TextSource, is_here, locate, named_paths, split_files
from treebias.data.corpora.releases import RELEASES
from treebias.data.corpora.splits import SPLITS, Part, Split
from treebias.data.corpora.unseen import is_leak, without_paragraphs
from treebias.data.corpora.users_text import Parts, UsersSource, split_sources
from treebias.data.readings import remembered
from treebias.engine.values import joined

# Li et al. train on this many lines. A hundredth as many follow for each other split.
WIKIPEDIA_LINES = 1_000_000

_DOWNLOADS = [wikipedia.NAME] + [name for name in RELEASES if RELEASES[name].kind == "text"]
_DOUBLED = re.compile(r"([;?!]) \1")  # Brown writes these marks twice
_SPACE_AT_MARK = re.compile(r" (?=[,.;:?!)]|'')|(?<=``) |(?<=\() ")


@dataclass(frozen=True)
class Paragraphs:
    """These are the paragraphs of one split, without any that repeat the `held_out` text."""

    parts: Sequence[Iterable[str]]
    held_out: Sequence[Iterable[str]] = ()

    def __iter__(self) -> Iterator[str]:
        paragraphs = chain.from_iterable(self.parts)
        if self.held_out:
            return without_paragraphs(self.held_out, paragraphs)
        return paragraphs


@dataclass(frozen=True)
class Text:
    """A text has paragraphs for training, validation and test."""

    paragraphs: dict[Split, Paragraphs]

    @property
    def digest(self) -> str:
        return self._digest_and_words[0]

    def words(self, split: Split) -> int:
        return self._digest_and_words[1][split]

    @cached_property
    def _digest_and_words(self) -> tuple[str, dict[Split, int]]:
        checksum, words = remembered(_hash_and_count, self.paragraphs)
        return checksum, words


def _hash_and_count(paragraphs: dict[Split, Paragraphs]) -> tuple[str, dict[Split, int]]:
    """Hash the text and count each split's words, in one pass that holds little in memory.

    The hash is that of the JSON text {"test": [...], "train": [...], "validation": [...]},
    so it is what `files.digest` would give for the paragraphs as lists.
    """
    checksum = hashlib.sha256()
    words = dict.fromkeys(SPLITS, 0)
    before_split = "{"
    for split in sorted(SPLITS):
        checksum.update(f'{before_split}"{split}": ['.encode())
        before_split = "], "
        for number, batch in enumerate(in_batches(paragraphs[split], 1024)):
            if number > 0:
                checksum.update(b", ")
            checksum.update(json.dumps(batch)[1:-1].encode())
            words[split] += sum(map(len, map(str.split, batch)))
    checksum.update(b"]}")
    return checksum.hexdigest(), words


def check_text(source: TextSource) -> None:
    """Refuse a wrong name or path, or named splits without training files. Nothing is fetched."""
    if isinstance(source, Mapping):
        named_paths(source, ["train"])
    elif source not in _DOWNLOADS:
        locate(source, "text", also=_DOWNLOADS)


def load_text(sources: Sequence[TextSource]) -> Text:
    """Join catalogue corpora, BabyLM, Wikipedia and the user's own files, in the order given."""
    # The user's sources are split together, since train.zip and test.zip make one corpus.
    users_sources: dict[int, UsersSource] = {}
    for place, source in enumerate(sources):
        if isinstance(source, Mapping):
            users_sources[place] = named_paths(source, ["train"])
        elif source not in _DOWNLOADS and isinstance(path := locate(source, "text"), Path):
            users_sources[place] = path
    users_parts = dict(zip(users_sources, split_sources(list(users_sources.values())), strict=True))

    parts: Parts = {split: [] for split in SPLITS}
    for place, source in enumerate(sources):
        of_source = users_parts[place] if place in users_parts else _parts_by_name(str(source))
        for split in of_source:
            parts[split] += of_source[split]
    splits = {split: Paragraphs(parts[split]) for split in SPLITS}

    # Only a user's text is searched for leaks. The catalogue's corpora stay as they were split.
    if not users_sources:
        return Text(splits)
    held_out = [splits["validation"], splits["test"]]
    if remembered(is_leak, held_out, splits["train"]):
        splits["train"] = Paragraphs(parts["train"], held_out)
        if next(iter(splits["train"]), None) is None:
            raise InputError(
                f"{joined(*sources)}: every paragraph for training is in the validation or test "
                "text too, so nothing is left to train on. Give each split different text."
            )
    return Text(splits)


def _parts_by_name(name: str) -> Parts:
    """Give the splits of a text that treebias knows by name."""
    if name in RELEASES:
        return split_sources([RELEASES[name].fetch()])[0]
    if name == wikipedia.NAME:
        files = [wikipedia.folder()]  # a part without any file would count as empty
        train_end = WIKIPEDIA_LINES
        validation_end = WIKIPEDIA_LINES * 101 // 100
        test_end = WIKIPEDIA_LINES * 102 // 100
        return {
            "train": [Part(_wikipedia, files, 0, train_end)],
            "validation": [Part(_wikipedia, files, train_end, validation_end)],
            "test": [Part(_wikipedia, files, validation_end, test_end)],
        }
    read = {"gutenberg": _gutenberg, "brown": _brown}[name]
    return {split: [Part(read, paths)] for split, paths in split_files(CATALOGUE[name]).items()}


def _wikipedia(_: Sequence[Path]) -> Iterator[str]:
    """Yield the lines of Wikipedia's articles that are not blank."""
    lines = wikipedia.lines_in(wikipedia.articles())
    return filter(None, map(str.strip, lines))


def _blocks(path: Path) -> Iterator[list[str]]:
    """Yield the words of each run of lines between blank ones. NLTK's text files are Latin-1."""
    lines = map(str.strip, path.read_text(encoding="latin-1").split("\n"))
    for has_text, block in groupby(lines, bool):
        if has_text:
            yield " ".join(block).split()


def _gutenberg(paths: Sequence[Path]) -> Iterator[str]:
    """Yield the paragraphs of each book, up to the notice at its end."""
    for path in paths:
        for words in _blocks(path):
            paragraph = " ".join(words)
            if paragraph.startswith("End of Project Gutenberg"):
                break
            yield paragraph


def _brown(paths: Sequence[Path]) -> Iterator[str]:
    """Yield Brown's paragraphs without their tags, and with punctuation set as in other text."""
    for path in paths:
        for tagged_words in _blocks(path):
            paragraph = " ".join([word.rpartition("/")[0] for word in tagged_words])
            paragraph = _DOUBLED.sub(r"\1", paragraph)
            paragraph = _SPACE_AT_MARK.sub("", paragraph)
            yield paragraph.replace("``", '"').replace("''", '"')


def expected_words(source: TextSource) -> int:
    """Give the number of a text's training words without downloading it, or 0 if it is unknown."""
    if isinstance(source, str) and (known := CATALOGUE.get(source) or RELEASES.get(source)):
        return known.training_words
    return load_text([source]).words("train") if is_here(source) else 0
