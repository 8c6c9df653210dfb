"""Text as words, which is the unit that Li et al. reverse."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from treebias.corpora.splits import Split
from treebias.jobs.files import digest

Words = tuple[str, ...]

_PHRASE = 5  # fewer words than this recur by chance

# Anything but space and punctuation, so that the marks of every script stay in their words.
_LETTER = r"[^\s!-/:-@\[-`{-~¡«»¿\u2010-\u2027\u3001-\u3011\uff01\uff0c\uff1a\uff1b\uff1f]"
_WORD = re.compile(
    rf"{_LETTER}+(?=n['’]t\b)|n['’]t\b|(?<=[\w\u0300-\u036f])['’](?:s|re|ve|ll|d|m)\b"
    rf"|{_LETTER}+(?:(?:[-.&]|(?<=\d)[,:/](?=\d)){_LETTER}+)*|--+|\.\.+|\S"
)


def split_words(paragraph: str) -> list[str]:
    """Roughly as the Penn Treebank does: punctuation, `n't` and `'s` stand alone."""
    return _WORD.findall(paragraph)


def without(sentences: Iterable[Words], lines: Iterable[Words]) -> Iterator[Words]:
    """The lines that are none of these sentences, and hold none but very short ones."""
    whole, by_start = set(sentences), defaultdict(list)
    for sentence in whole:
        if len(sentence) >= _PHRASE:
            by_start[sentence[:_PHRASE]].append(sentence)

    def holds_one(line: Words) -> bool:
        starts = zip(*(line[i:] for i in range(_PHRASE)), strict=False)
        found = ((i, own) for i, start in enumerate(starts) for own in by_start.get(start, ()))
        return any(line[i : i + len(own)] == own for i, own in found)

    return (line for line in lines if line not in whole and not holds_one(line))


@dataclass(frozen=True)
class Sentences:
    """The words of a treebank, punctuation included."""

    splits: dict[Split, list[Words]]

    @cached_property
    def digest(self) -> str:
        return digest(self.splits)
