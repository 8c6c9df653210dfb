"""This reads the Sinica Treebank's notation, which looks like this:

    #1:1.[7] S(agent:Nab:貓|Head:VA4:跑)#。(PERIODCATEGORY)

A line holds one tree, between an identifier and the closing punctuation. Either may be missing.
"""

import re
from collections.abc import Iterator
from functools import partial

from treebias.core.errors import FormatError
from treebias.core.trees import Phrase, Tree
from treebias.data.trees.refusals import too_large
from treebias.engine import limits
from treebias.engine.lines import Lines

SINICA_START = re.compile(r"\s*(?:#\d+:[\d.]*\[\d+\]|(?:#\d\S*\s+)?[A-Z][^\s():|]*\(\w+:\S)")

_COMMENT = re.compile(r"\s*(?:#(?!\d)|$)")
_IDENTIFIER = re.compile(r"\s*(?:#[^\s\]]*\]?\s*)?")
_NODE = re.compile(r"([^()|]*)([()|]?)")  # a label or a leaf, and the delimiter after it
_LABEL = re.compile(r"(?:[^\s:]+:)*([^\s:\[]+)(?:\[[^:]*)?")  # without roles and features
_LEAF = re.compile(r"[^\s:]+:(?:[Hh]ead:)?([^\s:\[]+)(?:\[[^:]*)?:(.+)")
_MARK = re.compile(r"\s*(\S+?)\s*\(([A-Z]+)\)")


def read_sinica(lines: Lines, file: str) -> Iterator[Tree]:
    """Yield the tree on each line. Its closing punctuation becomes a word under ROOT."""
    for number, line in lines:
        if _COMMENT.match(line):
            continue
        text = _IDENTIFIER.sub("", line.rstrip(), count=1)
        leaves, phrases, ending = _tree(text, file, number)
        words, tags = zip(*leaves, *_closing_marks(ending, file, number), strict=True)
        if len(words) > limits.WORDS:
            raise too_large(file, number)
        yield Tree(words, tags, (Phrase("ROOT", 0, len(words)), *phrases), f"{file}:{number}")


def _tree(text: str, file: str, line: int) -> tuple[list[tuple[str, str]], list[Phrase], str]:
    """Give a tree's words with their tags, its phrases, and the text after its last bracket."""
    fault = partial(FormatError, file, line)
    leaves: list[tuple[str, str]] = []
    phrases: list[Phrase] = []
    open_phrases: list[int] = []
    is_after_phrase = False
    for token in _NODE.finditer(text):
        node, delimiter = token[1].strip(" \t"), token[2]
        if not open_phrases and delimiter != "(":
            detail = f"expected a tree, found {token[0][:40]!r}; write one, or delete the line"
            raise fault("stray_text", detail)
        if not delimiter or (is_after_phrase and node.startswith("#")):
            break

        if is_after_phrase:
            if node or delimiter == "(":
                detail = f"{token[0][:40]!r} directly follows a phrase; put a | between them"
                raise fault("malformed_node", detail)
        elif delimiter == "(":
            label = _LABEL.fullmatch(node)
            if not label:
                detail = f"{token[0][:40]!r} cannot start a phrase; write it as role:LABEL("
                raise fault("malformed_node", detail)
            open_phrases.append(len(phrases))
            phrases.append(Phrase(label[1], len(leaves), 0))  # its end is set when it closes
        elif leaf := _LEAF.fullmatch(node):
            tag, word = leaf.groups()
            leaves.append((word, tag))
        else:
            raise fault("malformed_node", f"{node[:40]!r} is no leaf; write it as role:TAG:word")
        if (
            len(leaves) > limits.WORDS
            or len(open_phrases) > limits.LEVELS
            or len(phrases) > limits.BRACKETS
        ):
            raise too_large(file, line)

        is_after_phrase = delimiter == ")"
        if is_after_phrase:
            closed = open_phrases.pop()
            phrases[closed] = phrases[closed]._replace(end=len(leaves))
            if not open_phrases:
                return leaves, phrases, text[token.end() :].lstrip()
    raise fault(
        "unclosed_bracket", "the tree on this line is never closed; add the ) that it lacks"
    )


def _closing_marks(ending: str, file: str, line: int) -> Iterator[tuple[str, str]]:
    """Yield each punctuation mark in an ending such as `#。(PERIODCATEGORY)`, with its tag."""
    if ending.startswith((")", "|")):
        detail = f"the tree is already closed before {ending[:40]!r}; delete the ) that is too many"
        raise FormatError(file, line, "unexpected_close", detail)
    position = 0
    if ending.startswith("#"):
        position = 1
        while mark := _MARK.match(ending, position):
            yield mark[1], mark[2]
            position = mark.end()
    if rest := ending[position:]:
        detail = (
            f"{rest[:40]!r} follows the tree; delete it, or if it is the closing punctuation, "
            "write it as #mark(CATEGORY)"
        )
        raise FormatError(file, line, "stray_text", detail)
