"""Comparing the words in another program's tree with the gold's, which it may spell otherwise."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from unicodedata import normalize

from treebias.core.errors import InputError
from treebias.core.trees import Tree
from treebias.data.trees.brackets import read_untagged

_BRACKET_ESCAPES = str.maketrans({"(": "-LRB-", ")": "-RRB-"})
# Parsers write one of these in the place of a rare word or a number.
_STAND_IN = re.compile(
    r"N|NUM|(?i:[_@]*unk(?:nown(?=[_@]))?(?:[-_@]\S*)?|[<\[](?:unk|num)\S*[>\]])"
)
_NUMBER = re.compile(r"(\d+(?:[.,:]\d+)*)")
_QUOTES = re.compile("``|''|[“”]")


def tree_in_text(text: str, words: Sequence[str]) -> Tree:
    """Read one bracketed tree, with labels or without, whichever comes closer to these words."""
    lines = list(enumerate(text.split("\n"), 1))
    with_labels = list(read_untagged(iter(lines), "<tree>", True))
    without_labels = list(read_untagged(iter(lines), "<tree>", False))
    if len(without_labels) != 1:
        raise InputError(f"the text must hold one bracketed tree, but has {len(without_labels)}")
    gold_words = comparable(words)
    readings = [*with_labels, *without_labels]
    return max(readings, key=lambda tree: shared_words(comparable(tree.words), gold_words))


def difference(predicted_words: Sequence[str], gold_words: Sequence[str]) -> str:
    """Describe the first word that differs, or give an empty text if none does."""
    pairs = zip_longest(comparable(predicted_words), comparable(gold_words))
    for place, (predicted, gold) in enumerate(pairs, 1):
        if predicted is None:
            return f"word {place} is missing, where the gold has {gold!r}"
        if gold is None:
            return f"word {place} is {predicted!r}, where the gold ends"
        if not _stands_for(predicted, gold):
            return f"word {place} is {predicted!r}, where the gold has {gold!r}"
    return ""


def are_same_words(predicted_words: Sequence[str], gold_words: Sequence[str]) -> bool:
    """Tell whether two sentences differ in nothing but the ways that parsers respell words."""
    if len(predicted_words) != len(gold_words):
        return False
    return all(map(_stands_for, predicted_words, gold_words))


def shared_words(predicted_words: Sequence[str], gold_words: Sequence[str]) -> int:
    """Count the places at which two sentences have the same word."""
    return sum(map(_stands_for, predicted_words, gold_words))


def comparable(words: Sequence[str]) -> tuple[str, ...]:
    """Give the words in one Unicode form, since a tool may give é back as e and an accent."""
    return tuple(normalize("NFC", word) for word in unescaped(words))


def unescaped(words: Sequence[str]) -> tuple[str, ...]:
    """Undo the treebank's escapes, except those that a line of words or a bracketed tree needs."""
    surface = Tree(tuple(words), (), ()).surface
    return tuple(re.sub(r"\s", "_", word).translate(_BRACKET_ESCAPES) for word in surface)


def _stands_for(predicted: str, gold: str) -> bool:
    """Tell whether a word is the gold one, allowing for case, quotes, and N or 0 for numbers."""
    if predicted == gold or _STAND_IN.fullmatch(predicted):
        return True
    predicted, gold = (_QUOTES.sub('"', word).casefold() for word in (predicted, gold))
    parts = [re.escape(part) for part in _NUMBER.split(gold)]  # every second part is a number
    if len(parts) == 1:
        return predicted == gold
    parts[1::2] = [f"(?:{number}|[n0#.,:]+)" for number in parts[1::2]]
    return bool(re.fullmatch("".join(parts), predicted))
