"""Constituency trees and dependency trees.

Both are flat tuples and not nested nodes, so no operation on a tree recurses, however deep it is.
Spans are half-open and count words from 0. Heads count words from 1, with 0 for the root.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from treebias.core.errors import InputError

Formalism = Literal["constituency", "dependency"]

_ESCAPES = {
    "-LRB-": "(", "-RRB-": ")", "-LCB-": "{", "-RCB-": "}", "-LSB-": "[", "-RSB-": "]",
    "\\/": "/", "\\*": "*",
}  # fmt: skip
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPES)))


class Phrase(NamedTuple):
    label: str
    start: int
    end: int


@dataclass(frozen=True)
class Tree:
    """A constituency tree has a tag for each word, and phrases that cover spans of the words.

    The `phrases` are in the order in which their brackets open, and the first is always ROOT.
    `origin` is the `file:line` where the tree starts.

    >>> phrases = (Phrase("ROOT", 0, 3), Phrase("S", 0, 3), Phrase("VP", 1, 3))
    >>> Tree(("owls", "hunt", "mice"), ("NNS", "VBP", "NNS"), phrases).spans
    [(1, 3)]
    """

    words: tuple[str, ...]
    tags: tuple[str, ...]
    phrases: tuple[Phrase, ...]
    origin: str = field(default="", compare=False, repr=False)

    @property
    def spans(self) -> list[tuple[int, int]]:
        """List the distinct spans of the phrases, apart from single words and the sentence."""
        spans = {(phrase.start, phrase.end) for phrase in self.phrases}
        return sorted((start, end) for start, end in spans if 1 < end - start < len(self.words))

    @property
    def surface(self) -> tuple[str, ...]:
        """Give the words as a text would spell them, without treebank escapes such as -LRB-."""
        return tuple(_ESCAPE.sub(lambda match: _ESCAPES[match[0]], word) for word in self.words)


@dataclass(frozen=True)
class DependencyTree:
    """A dependency tree gives each word a head. Its arcs may cross, but must lead to the root.

    >>> DependencyTree(("owls", "hunt", "mice"), heads=(2, 0, 2)).depths
    [1, 0, 1]
    """

    words: tuple[str, ...]
    heads: tuple[int, ...]
    tags: tuple[str, ...] = ()
    relations: tuple[str, ...] = ()  # of each word to its head, if the treebank has them
    origin: str = field(default="", compare=False, repr=False)

    def __post_init__(self) -> None:
        length = len(self.words)
        if len(self.heads) != length:
            raise InputError(f"there are {length} words but {len(self.heads)} heads")
        if len(self.relations) not in (0, length):
            raise InputError(f"there are {length} words but {len(self.relations)} relations")
        _depths(self.heads)  # this refuses heads that make no tree

    @property
    def depths(self) -> list[int]:
        """Count, for each word, the arcs between it and the root word."""
        return _depths(self.heads)


Sentence = Tree | DependencyTree


def place_of(sentence: Sentence) -> tuple[str, int]:
    """Give the file and the line from which a sentence was read."""
    file, _, line = sentence.origin.rpartition(":")
    return file, int(line or 1)


class HeadError(InputError):
    """The heads of a sentence make no tree. `word` is the one at fault, counted from 1."""

    def __init__(self, word: int, cause: str, detail: str) -> None:
        super().__init__(word, cause, detail)
        self.word, self.cause, self.detail = word, cause, detail

    def __str__(self) -> str:
        return self.detail


def _depths(heads: Sequence[int]) -> list[int]:
    length = len(heads)
    for word, head in enumerate(heads, 1):
        if not 0 <= head <= length:
            detail = f"word {word} has head {head}, in a sentence of {length} words"
            raise HeadError(word, "head_out_of_range", detail)

    unseen, on_path = -2, -3  # these mark the words whose depth is not known yet
    depths = [-1] + [unseen] * length  # the root word, whose head is 0, thus gets depth 0
    for start in range(1, length + 1):
        # Climb from this word to one whose depth is known, and then number the way back down.
        path, word = [], start
        while depths[word] == unseen:
            depths[word] = on_path
            path.append(word)
            word = heads[word - 1]
        if depths[word] == on_path:
            first = min(path[path.index(word) :])
            detail = f"the heads from word {first} lead back to it and never to the root"
            raise HeadError(first, "head_cycle", detail)
        for depth, dependent in enumerate(reversed(path), depths[word] + 1):
            depths[dependent] = depth
    return depths[1:]
