"""Text as words, which is the unit that Li et al. reverse."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from treebias.core.errors import FormatError
from treebias.core.trees import Sentence, place_of
from treebias.data.corpora.splits import Split
from treebias.engine.jobs.files import digest

Words = tuple[str, ...]

_SPELT = (r"_+", r"\*+", r"#+", r"-+", r"\.\.\.", r"[Xx]{3,}", r"[<\[][A-Za-z]+[>\]]")
_MASKS, _ANY_MASK = [*map(re.compile, _SPELT)], re.compile("|".join(_SPELT))

# Anything but space and punctuation, so that the marks of every script stay in their words.
_LETTER = r"[^\s!-/:-@\[-`{-~¡«»¿\u2010-\u2027\u3001-\u3011\uff01\uff0c\uff1a\uff1b\uff1f]"
_WORD = re.compile(
    rf"{_LETTER}+(?=n['’]t\b)|n['’]t\b|(?<=[\w\u0300-\u036f])['’](?:s|re|ve|ll|d|m)\b"
    rf"|{_LETTER}+(?:(?:[-.&]|(?<=\d)[,:/](?=\d)){_LETTER}+)*|--+|\.\.+|\S"
)


def split_words(paragraph: str) -> list[str]:
    """Roughly as the Penn Treebank does: punctuation, `n't` and `'s` stand alone."""
    return _WORD.findall(paragraph)


def mask_of(sentence: Sentence) -> re.Pattern[str] | None:
    """What stands for most of its words, if they are withheld, as where the text is licensed."""
    words, least = sentence.words, max(2, len(sentence.words) // 2 + 1)
    if not any(map(_ANY_MASK.fullmatch, words[: len(words) - least + 1])):
        return None
    return next((own for own in _MASKS if sum(map(bool, map(own.fullmatch, words))) >= least), None)


def with_words(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    """Those that a model can read. There must be one."""
    withheld, found = None, False
    for sentence in sentences:
        if mask_of(sentence):
            withheld = withheld or sentence
        else:
            found = True
            yield sentence
    if withheld and not found:
        detail = "this treebank's words are withheld, so it can serve only for parsers and features"
        raise FormatError(*place_of(withheld), "missing_word", detail)


@dataclass(frozen=True)
class Sentences:
    """The words of a treebank, punctuation included."""

    splits: dict[Split, list[Words]]

    @cached_property
    def digest(self) -> str:
        return digest(self.splits)
