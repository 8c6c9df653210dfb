"""Penn brackets and their dialects. Trees are found by matching brackets, not by lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import dropwhile

from treebias.errors import FormatError
from treebias.trees.lines import Lines
from treebias.trees.types import MAX_BRACKETS, MAX_LEVELS, MAX_WORDS, WRAPPERS, Phrase, Tree

# A whole `(tag word)`, an opening bracket with its label, a closing bracket, or other text.
# Only ASCII space separates: an ideographic space can be a word. German has a tag `$(`.
_TOKEN = re.compile(
    r"\(\s*+(\$\((?:[-#][^\s()]*+)?|[^\s()]++)\s++([^\s()]++)\s*+\)"
    r"|\(\s*+([^\s()]*+)|(\))|([^\s()]+)",
    re.A,
)
_LEAF, _OPEN, _CLOSE = 2, 3, 4  # the last group that each kind of token fills

_MARKUP = re.compile(r"\s*(?:<[^<>]*>\s*)*", re.A)
TREE_START = re.compile(r"\(\s*+[^\s()]*+\s*+\(", re.A)
_STARRED = re.compile(r"\*(?:.*\*)?(?:-\d+)?")  # *, *T*-1, *pro*
_DIGIT = re.compile(r"\d")
_PHRASE_LABELS = {"S", "SBAR", "IP", "CP", "NP", "VP", "PP", "ADJP", "ADVP", "PRN", "WHNP"}
# Stanza keeps the space in a word such as (CD 10 000). Under other labels, it parts two words.
_SPACED_TAGS = {
    "CD", "NUM", "CARD", "NN", "NNS", "NNP", "NNPS", "NOUN", "PROPN", "FW", "SYM", "ADD", "NFP",
    ".", ",", ":",
}  # fmt: skip
_UNTAGGED = "every word needs a tag of its own, as in (NN dog)"


def read_brackets(lines: Lines, file: str) -> Iterator[Tree | None]:
    """Each tree, or None for one that holds only empty elements."""
    tree: _OpenTree | None = None
    for number, line in lines:
        position = 0 if tree else skip_comment(line, 0)
        while token := _TOKEN.search(line, position):
            position, kind = token.end(), token.lastindex
            if tree is None:
                if kind == _CLOSE:
                    raise FormatError(file, number, "unexpected_close", "this ) closes nothing")
                if kind not in (_LEAF, _OPEN):
                    detail = f"{token[0][:40]!r} stands outside any tree"
                    raise FormatError(file, number, "stray_text", detail)
                tree = _OpenTree(file, number)
            if kind == _LEAF:
                tree.open(token[1], number, False)
                tree.text(token[2], number)
                tree.close()
            elif kind == _OPEN:
                tree.open(token[3], number, token.start() == 0)
            elif kind == _CLOSE:
                tree.close()
            else:
                tree.text(token[0], number)
            if not tree.stack:
                yield tree.finish()
                tree = None
                position = skip_comment(line, position)
    if tree:
        raise tree.unclosed()


def parse_tree(text: str) -> Tree:
    """The one tree written in `text`."""
    trees = list(read_brackets(enumerate(text.split("\n"), 1), "<tree>"))
    if len(trees) != 1 or trees[0] is None:
        found = sum(tree is not None for tree in trees)
        raise FormatError("<tree>", 1, "tree_count", f"expected one tree with words, not {found}")
    return trees[0]


def skip_comment(line: str, position: int) -> int:
    """Between trees: the first position from `position` on that is not comment or markup."""
    markup = _MARKUP.match(line, position)
    assert markup
    if line.startswith(("#", "*x*"), markup.end()):
        return len(line)
    # An element with text in it, such as <DATE> 1996 </DATE>, unless that text is a tree.
    if "<" in markup[0] and not TREE_START.search(line, markup.end()):
        is_element = line.rstrip().endswith(">")
        return len(line) if is_element else markup.end()
    return markup.end()


@dataclass(slots=True)
class _Bracket:
    label: str
    line: int
    in_first_column: bool
    index: int  # its place in `_OpenTree.phrases`, should it turn out to be a phrase
    start: int
    has_children: bool = False
    pieces: list[str] = field(default_factory=list)


class _OpenTree:
    """A tree whose last bracket has not been read yet."""

    def __init__(self, file: str, line: int) -> None:
        self.file, self.line = file, line
        self.stack: list[_Bracket] = []
        self.words: list[str] = []
        self.tags: list[str] = []
        self.phrases: list[Phrase] = []
        self.brackets = 0
        self.has_id = False

    def open(self, label: str, line: int, in_first_column: bool) -> None:
        if self.stack:
            parent = self.stack[-1]
            if in_first_column and label in ("ROOT", "TOP") and self.words:
                raise self.unclosed()
            if not parent.has_children:
                self._become_phrase(parent)
        self.brackets += 1
        self.stack.append(
            _Bracket(label, line, in_first_column, len(self.phrases), len(self.words))
        )
        if len(self.stack) > MAX_LEVELS:
            raise self._too_large(f"{MAX_LEVELS:,} levels")
        if self.brackets > MAX_BRACKETS:
            raise self._too_large(f"{MAX_BRACKETS:,} brackets")

    def text(self, text: str, line: int) -> None:
        bracket = self.stack[-1]
        if bracket.has_children:
            raise self._malformed(line, f"{text[:40]!r} stands beside phrases; {_UNTAGGED}")
        if not bracket.label:
            bracket.label = text  # the label came on the line after its bracket
        elif len(bracket.pieces) < MAX_WORDS:
            bracket.pieces.append(text)
        else:
            raise self._too_large(f"{MAX_WORDS:,} words")

    def close(self) -> None:
        bracket = self.stack.pop()
        label = _bare(bracket.label)
        if bracket.has_children:
            self.phrases[bracket.index] = Phrase(label, bracket.start, len(self.words))
            return
        if not bracket.pieces:
            detail = (
                "a bracket with nothing in it; write a bracket that is a word as -LRB- or -RRB-"
            )
            raise self._malformed(bracket.line, detail)
        if len(bracket.pieces) > 1 and label not in _SPACED_TAGS:
            raise self._malformed(bracket.line, f"several words under {label[:40]}; {_UNTAGGED}")
        at_top = len(self.stack) == 1
        if (
            label == "ID"
            and at_top
            and (self.stack[0].label in WRAPPERS or _DIGIT.search(bracket.pieces[0]))
        ):
            self.has_id = True
            return
        self.words.append(" ".join(bracket.pieces))
        self.tags.append(label)
        if len(self.words) > MAX_WORDS:
            raise self._too_large(f"{MAX_WORDS:,} words")

    def finish(self) -> Tree | None:
        """The tree without its empty elements and the phrases that they leave empty."""
        words, tags, kept_before = [], [], [0]
        for word, tag in zip(self.words, self.tags, strict=True):
            if not _is_empty(word, tag, self.has_id):
                words.append(word)
                tags.append(tag)
            kept_before.append(len(words))
        if not words:
            return None
        phrases = [
            Phrase(label, kept_before[start], kept_before[end])
            for label, start, end in self.phrases
            if kept_before[start] < kept_before[end]
        ]
        root = Phrase("ROOT", 0, len(words))
        inner = dropwhile(lambda p: p.label in WRAPPERS and p[1:] == root[1:], phrases)
        return Tree(tuple(words), tuple(tags), (root, *inner), f"{self.file}:{self.line}")

    def unclosed(self) -> FormatError:
        detail = "the tree that starts here is never closed"
        return FormatError(self.file, self.line, "unclosed_bracket", detail)

    def _become_phrase(self, bracket: _Bracket) -> None:
        if not bracket.label and len(self.stack) > 1:
            if bracket.in_first_column:
                raise self.unclosed()  # it is the next tree's wrapper
            raise self._malformed(bracket.line, "a bracket inside a tree has no label")
        if bracket.pieces:
            detail = f"{bracket.pieces[0][:40]!r} stands beside phrases; {_UNTAGGED}"
            raise self._malformed(bracket.line, detail)
        bracket.has_children = True
        self.phrases.append(Phrase("", 0, 0))  # holds its place until it closes

    def _malformed(self, line: int, detail: str) -> FormatError:
        return FormatError(self.file, line, "malformed_node", detail)

    def _too_large(self, limit: str) -> FormatError:
        detail = f"the tree that starts here has more than {limit}, or lacks a closing bracket"
        return FormatError(self.file, self.line, "too_large", detail)


@lru_cache(maxsize=4096)
def _bare(label: str) -> str:
    """The label without function tags, indices and SPMRL's ##features##. -NONE- stays whole."""
    label = label[:1] + label[1:].partition("##")[0]  # the tag itself may be #
    return re.split(r"[-=]", label, maxsplit=1)[0] or label


def _is_empty(word: str, tag: str, has_id: bool) -> bool:
    """Whether a leaf is an empty element. Spelling alone never decides: * and 0 can be words.

    Treebanks with ID nodes (Keyaki, the Penn historical corpora) have no -NONE- tag. They put
    the empty element straight under a phrase, or under the tag of the word that is left out.
    """
    if tag == "-NONE-":
        return True
    if word[0] == "*" and _STARRED.fullmatch(word):
        return tag not in ("SYM", "PU") if has_id else tag in _PHRASE_LABELS
    if tag == "CODE":  # a page number or an editor's remark
        return has_id or word[0] in "<{"
    return has_id and word == "0" and (tag == "C" or tag[0] == "W")
