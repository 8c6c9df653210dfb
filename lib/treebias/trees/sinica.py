"""The Sinica Treebank's notation: `#1:1.[7] S(agent:Nab:貓|Head:VA4:跑)#。(PERIODCATEGORY)`.

A line holds one tree, between an identifier and the closing punctuation. Either may be missing.
"""

import re
from collections.abc import Iterator

from treebias.errors import FormatError
from treebias.trees.lines import Lines
from treebias.trees.types import MAX_BRACKETS, MAX_LEVELS, MAX_WORDS, Phrase, Tree

SINICA_START = re.compile(r"\s*(?:#\d+:[\d.]*\[\d+\]|(?:#\d\S*\s+)?[A-Z][^\s():|]*\(\w+:\S)")

_COMMENT = re.compile(r"\s*(?:#(?!\d)|$)")
_IDENTIFIER = re.compile(r"\s*(?:#[^\s\]]*\]?\s*)?")
_NODE = re.compile(r"([^()|]*)([()|]?)")
_LABEL = re.compile(r"(?:[^\s:]+:)*([^\s:\[]+)(?:\[[^:]*)?")  # without roles and features
_LEAF = re.compile(r"[^\s:]+:(?:[Hh]ead:)?([^\s:\[]+)(?:\[[^:]*)?:(.+)")
_MARK = re.compile(r"\s*(\S+?)\s*\(([A-Z]+)\)")


def read_sinica(lines: Lines, file: str) -> Iterator[Tree]:
    for number, line in lines:
        if not _COMMENT.match(line):
            yield _Line(line.rstrip(), file, number).tree()


class _Line:
    def __init__(self, text: str, file: str, number: int) -> None:
        self.text, self.file, self.number = text, file, number
        self.words: list[str] = []
        self.tags: list[str] = []
        self.phrases: list[Phrase] = []

    def tree(self) -> Tree:
        identifier = _IDENTIFIER.match(self.text)
        assert identifier
        self._read_ending(self._read_phrases(identifier.end()))
        phrases = (Phrase("ROOT", 0, len(self.words)), *self.phrases)
        return Tree(tuple(self.words), tuple(self.tags), phrases, f"{self.file}:{self.number}")

    def _read_phrases(self, start: int) -> int:
        """Returns the position after the tree's last bracket."""
        stack: list[int] = []
        after_phrase = False
        for token in _NODE.finditer(self.text, start):
            node, mark = token[1].strip(" \t"), token[2]
            if not stack and mark != "(":
                raise self._fault("stray_text", f"expected a tree, found {token[0][:40]!r}")
            if not mark or (after_phrase and node.startswith("#")):
                break
            if after_phrase:
                if node or mark == "(":
                    raise self._fault("malformed_node", f"no | before {token[0][:40]!r}")
            elif mark == "(":
                if not (label := _LABEL.fullmatch(node)):
                    raise self._fault("malformed_node", f"{token[0][:40]!r} is not role:LABEL(")
                stack.append(len(self.phrases))
                self.phrases.append(Phrase(label[1], len(self.words), 0))
                self._limit(len(stack), MAX_LEVELS, "levels")
                self._limit(len(self.phrases), MAX_BRACKETS, "brackets")
            elif leaf := _LEAF.fullmatch(node):
                self._add(leaf[2], leaf[1])
            else:
                raise self._fault("malformed_node", f"{node[:40]!r} is not role:TAG:word")
            if after_phrase := mark == ")":
                index = stack.pop()
                self.phrases[index] = self.phrases[index]._replace(end=len(self.words))
                if not stack:
                    return token.end()
        raise self._fault("unclosed_bracket", "the tree on this line is never closed")

    def _read_ending(self, position: int) -> None:
        ending = self.text[position:].lstrip()
        if ending.startswith((")", "|")):
            raise self._fault("unexpected_close", f"the tree is closed before {ending[:40]!r}")
        position = 0
        if ending.startswith("#"):
            position = 1
            while mark := _MARK.match(ending, position):
                self._add(mark[1], mark[2])
                position = mark.end()
        if rest := ending[position:]:
            detail = f"{rest[:40]!r} follows the tree, and is not #mark(CATEGORY)"
            raise self._fault("stray_text", detail)

    def _add(self, word: str, tag: str) -> None:
        self.words.append(word)
        self.tags.append(tag)
        self._limit(len(self.words), MAX_WORDS, "words")

    def _limit(self, count: int, limit: int, what: str) -> None:
        if count > limit:
            raise self._fault("too_large", f"the tree has more than {limit:,} {what}")

    def _fault(self, cause: str, detail: str) -> FormatError:
        return FormatError(self.file, self.number, cause, detail)
