"""The Sinica Treebank's notation: `#1:1.[7] S(agent:Nab:貓|Head:VA4:跑)#。(PERIODCATEGORY)`.

A line holds one tree, between an identifier and the closing punctuation. Either may be missing.
"""

import re
from collections.abc import Iterator
from functools import partial

from treebias.core.errors import FormatError
from treebias.core.trees import Phrase, Tree
from treebias.data.trees.leaves import too_large
from treebias.engine import limits
from treebias.engine.lines import Lines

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
            leaves, phrases, ending = _tree(_IDENTIFIER.sub("", line.rstrip(), 1), file, number)
            words, tags = zip(*leaves, *_closing_marks(ending, file, number), strict=True)
            if len(words) > limits.WORDS:
                raise too_large(file, number)
            yield Tree(words, tags, (Phrase("ROOT", 0, len(words)), *phrases), f"{file}:{number}")


def _tree(text: str, file: str, number: int) -> tuple[list[tuple[str, str]], list[Phrase], str]:
    """Its words with their tags, its phrases, and the text after its last bracket."""
    fault = partial(FormatError, file, number)
    leaves: list[tuple[str, str]] = []
    phrases: list[Phrase] = []
    stack: list[int] = []
    after_phrase = False
    for token in _NODE.finditer(text):
        node, mark = token[1].strip(" \t"), token[2]
        if not stack and mark != "(":
            raise fault("stray_text", f"expected a tree, found {token[0][:40]!r}")
        if not mark or (after_phrase and node.startswith("#")):
            break
        if after_phrase:
            if node or mark == "(":
                raise fault("malformed_node", f"no | before {token[0][:40]!r}")
        elif mark == "(":
            if not (label := _LABEL.fullmatch(node)):
                raise fault("malformed_node", f"{token[0][:40]!r} is not role:LABEL(")
            stack.append(len(phrases))
            phrases.append(Phrase(label[1], len(leaves), 0))
        elif leaf := _LEAF.fullmatch(node):
            leaves.append((leaf[2], leaf[1]))
        else:
            raise fault("malformed_node", f"{node[:40]!r} is not role:TAG:word")
        if (
            len(leaves) > limits.WORDS
            or len(stack) > limits.LEVELS
            or len(phrases) > limits.BRACKETS
        ):
            raise too_large(file, number)
        if after_phrase := mark == ")":
            index = stack.pop()
            phrases[index] = phrases[index]._replace(end=len(leaves))
            if not stack:
                return leaves, phrases, text[token.end() :].lstrip()
    raise fault("unclosed_bracket", "the tree on this line is never closed")


def _closing_marks(ending: str, file: str, number: int) -> Iterator[tuple[str, str]]:
    fault = partial(FormatError, file, number)
    if ending.startswith((")", "|")):
        raise fault("unexpected_close", f"the tree is closed before {ending[:40]!r}")
    position = int(ending.startswith("#"))
    while position and (mark := _MARK.match(ending, position)):
        yield mark[1], mark[2]
        position = mark.end()
    if rest := ending[position:]:
        raise fault("stray_text", f"{rest[:40]!r} follows the tree, and is not #mark(CATEGORY)")
