"""Comparing the words in another program's tree with the gold's, which it may spell otherwise."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from unicodedata import normalize

from treebias.core.errors import InputError
from treebias.core.trees import Tree
from treebias.data.trees.brackets import read_untagged

_SAFE = str.maketrans({"(": "-LRB-", ")": "-RRB-"})
# What parsers write in the place of a rare word or a number.
_STAND_IN = re.compile(
    r"N|NUM|(?i:[_@]*unk(?:nown(?=[_@]))?(?:[-_@]\S*)?|[<\[](?:unk|num)\S*[>\]])"
)
_NUMBER = re.compile(r"(\d+(?:[.,:]\d+)*)")
_QUOTES = re.compile("``|''|[“”]")


def tree_in_text(text: str, words: Sequence[str]) -> Tree:
    """One bracketed tree, read with labels or without: whichever comes closer to these words."""
    lines, wanted = text.split("\n"), comparable(words)
    labelled, bare = ([*read_untagged(enumerate(lines, 1), "<tree>", x)] for x in (True, False))
    if len(bare) != 1:
        raise InputError(f"expected one tree, not {len(bare)}")
    return max(*labelled, *bare, key=lambda tree: shared_words(comparable(tree.words), wanted))


def difference(found: Sequence[str], wanted: Sequence[str]) -> str:
    """The first word that differs, or nothing."""
    for place, (predicted, gold) in enumerate(
        zip_longest(comparable(found), comparable(wanted)), 1
    ):
        if predicted is None or gold is None or not _stands_for(predicted, gold):
            has = "is missing" if predicted is None else f"is {predicted!r}"
            return (
                f"word {place} {has}, where the gold {'ends' if gold is None else f'has {gold!r}'}"
            )
    return ""


def are_same_words(found: Sequence[str], wanted: Sequence[str]) -> bool:
    return len(found) == len(wanted) and all(map(_stands_for, found, wanted))


def _stands_for(predicted: str, gold: str) -> bool:
    """Parsers write words in lower case, with other quotes, and with N or zeros for numbers."""
    if predicted == gold or _STAND_IN.fullmatch(predicted):
        return True
    predicted, gold = (_QUOTES.sub('"', word).casefold() for word in (predicted, gold))
    if len(parts := _NUMBER.split(gold)) == 1:
        return predicted == gold
    spelt = (re.escape(part) for part in parts)
    pattern = "".join(f"(?:{part}|[n0#.,:]+)" if i % 2 else part for i, part in enumerate(spelt))
    return bool(re.fullmatch(pattern, predicted))


def shared_words(found: Sequence[str], wanted: Sequence[str]) -> int:
    return sum(map(_stands_for, found, wanted))


def comparable(words: Sequence[str]) -> tuple[str, ...]:
    """For comparing: a tool may give é back as e and an accent, or the other way round."""
    return tuple(normalize("NFC", word) for word in unescaped(words))


def unescaped(words: Sequence[str]) -> tuple[str, ...]:
    """Without treebank escapes, but for those that a line of words or a bracketed tree needs."""
    surface = Tree(tuple(words), (), ()).surface
    return tuple(re.sub(r"\s", "_", word).translate(_SAFE) for word in surface)
