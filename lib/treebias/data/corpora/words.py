"""This divides text into words, which Li et al. reverse, and finds words that are withheld."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from treebias.core.errors import FormatError
from treebias.core.trees import Sentence, place_of
from treebias.data.corpora.splits import Split
from treebias.engine.jobs.files import digest

Words = tuple[str, ...]

# A treebank whose text is licensed may have one of these in the place of each word.
_MASK_PATTERNS = (r"_+", r"\*+", r"#+", r"-+", r"\.\.\.", r"[Xx]{3,}", r"[<\[][A-Za-z]+[>\]]")
_MASKS = [re.compile(pattern) for pattern in _MASK_PATTERNS]
_ANY_MASK = re.compile("|".join(_MASK_PATTERNS))

# A letter is anything but space and punctuation, so that every script's accents stay in its words.
_LETTER = r"[^\s!-/:-@\[-`{-~¡«»¿\u2010-\u2027\u3001-\u3011\uff01\uff0c\uff1a\uff1b\uff1f]"
_WORD = re.compile(
    rf"{_LETTER}+(?=n['’]t\b)|n['’]t\b|(?<=[\w\u0300-\u036f])['’](?:s|re|ve|ll|d|m)\b"
    rf"|{_LETTER}+(?:(?:[-.&]|(?<=\d)[,:/](?=\d)){_LETTER}+)*|--+|\.\.+|\S"
)


def split_words(paragraph: str) -> list[str]:
    """Divide text roughly as the Penn Treebank does: punctuation, `n't` and `'s` stand alone."""
    return _WORD.findall(paragraph)


def mask_of(sentence: Sentence) -> re.Pattern[str] | None:
    """Give the pattern, such as `_+`, that hides most of a sentence's words, if they are hidden."""
    words = sentence.words
    majority = max(2, len(words) // 2 + 1)
    # A majority must include one of these first words, which settles most sentences quickly.
    if not any(map(_ANY_MASK.fullmatch, words[: len(words) - majority + 1])):
        return None
    for mask in _MASKS:
        if sum(1 for word in words if mask.fullmatch(word)) >= majority:
            return mask
    return None


def with_words(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    """Yield the sentences whose words are not withheld, and refuse a treebank that has none."""
    first_withheld = None
    has_words = False
    for sentence in sentences:
        if not mask_of(sentence):
            has_words = True
            yield sentence
        elif first_withheld is None:
            first_withheld = sentence
    if first_withheld and not has_words:
        detail = (
            "this treebank's words are withheld, so no model can read it; put the words back, or "
            "use it only for parsers and features"
        )
        raise FormatError(*place_of(first_withheld), "missing_word", detail)


@dataclass(frozen=True)
class Sentences:
    """These are the words of each sentence of a treebank, punctuation included."""

    splits: dict[Split, list[Words]]

    @cached_property
    def digest(self) -> str:
        return digest(self.splits)
