"""Text as words, which is the unit that Li et al. reverse."""

import re
from dataclasses import dataclass
from functools import cached_property

from treebias.corpora.splits import Split
from treebias.jobs.files import digest

# Anything but space and punctuation, so that the marks of every script stay in their words.
_LETTER = r"[^\s!-/:-@\[-`{-~¡«»¿\u2010-\u2027\u3001-\u3011\uff01\uff0c\uff1a\uff1b\uff1f]"
_WORD = re.compile(
    rf"{_LETTER}+(?=n['’]t\b)|n['’]t\b|(?<=\w)['’](?:s|re|ve|ll|d|m)\b"
    rf"|{_LETTER}+(?:(?:[-.&]|(?<=\d)[,:/](?=\d)){_LETTER}+)*|--+|\.\.+|\S"
)


def split_words(paragraph: str) -> list[str]:
    """Roughly as the Penn Treebank does: punctuation, `n't` and `'s` stand alone."""
    return _WORD.findall(paragraph)


@dataclass(frozen=True)
class Sentences:
    """The words of a treebank, punctuation included."""

    splits: dict[Split, list[tuple[str, ...]]]

    @cached_property
    def digest(self) -> str:
        return digest(self.splits)
