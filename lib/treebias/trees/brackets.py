"""Penn brackets and their dialects. Trees are found by matching brackets, not by lines."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, compress, dropwhile

from treebias.errors import FormatError
from treebias.trees.lines import Lines
from treebias.trees.types import MAX_BRACKETS, MAX_LEVELS, MAX_WORDS, WRAPPERS, Phrase, Tree

# A whole `(tag word)`, an opening bracket with its label, a closing bracket, or other text.
# Only ASCII space separates: an ideographic space can be a word. German has a tag `$(`.
_TOKEN = re.compile(
    r"\s*+(?:\(\s*+(\$\((?:[-#][^\s()]*+)?|[^\s()]++)\s++([^\s()]++)\s*+\)"
    r"|\(\s*+([^\s()]*+)|(\))|([^\s()]+))",
    re.A,
)
_LEAF, _OPEN, _CLOSE, _TEXT = 2, 3, 4, 5  # the last group that each kind of token fills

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
        while token := _TOKEN.match(line, position):
            position, kind = token.end(), token.lastindex
            if tree is None:
                if kind == _CLOSE:
                    raise FormatError(file, number, "unexpected_close", "this ) closes nothing")
                if kind == _TEXT:
                    detail = f"{token[_TEXT][:40]!r} stands outside any tree"
                    raise FormatError(file, number, "stray_text", detail)
                tree = _OpenTree(file, number)
            if kind == _LEAF:
                tree.leaf(token[1], token[2])
            elif kind == _OPEN:
                tree.open(token[_OPEN], number, line[0] == "(" and token.start() == 0)
            elif kind == _CLOSE:
                tree.close()
            else:
                tree.text(token[_TEXT], number)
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


class _OpenTree:
    """A tree whose last bracket has not been read yet.

    Its brackets are kept as columns: an object for each would be a good part of the reading time.
    """

    def __init__(self, file: str, line: int) -> None:
        self.file, self.line = file, line
        self.words: list[str] = []
        self.tags: list[str] = []
        self.labels: list[str] = []
        self.starts: list[int] = []
        self.ends: list[int] = []  # 0 until the bracket closes as a phrase
        self.stack: list[int] = []  # the open brackets, as places in those three lists
        self.brackets = 0
        self.has_id = False
        # Only the bracket opened last can still turn out to hold a word, in one or more pieces.
        self.childless = self.last_in_first_column = False
        self.last_line = line
        self.pieces: list[str] = []

    def leaf(self, tag: str, word: str) -> None:
        self._admit_bracket()
        self.childless = False
        self._add_word(_bare(tag), word)

    def open(self, label: str, line: int, in_first_column: bool) -> None:
        if in_first_column and label in ("ROOT", "TOP") and self.words:
            raise self.unclosed()
        self._admit_bracket()
        self.childless, self.last_line, self.last_in_first_column = True, line, in_first_column
        self.stack.append(len(self.labels))
        self.labels.append(label)
        self.starts.append(len(self.words))
        self.ends.append(0)

    def text(self, text: str, line: int) -> None:
        if not self.childless:
            raise self._beside_phrases(line, text)
        if not self.labels[-1]:
            self.labels[-1] = text  # the label came on the line after its bracket
        elif len(self.pieces) < MAX_WORDS:
            self.pieces.append(text)
        else:
            raise self._too_large(f"{MAX_WORDS:,} words")

    def close(self) -> None:
        bracket = self.stack.pop()
        if not self.childless:
            self.ends[bracket] = len(self.words)
            return
        if not self.pieces:
            detail = (
                "a bracket with nothing in it; write a bracket that is a word as -LRB- or -RRB-"
            )
            raise self._malformed(self.last_line, detail)
        tag = _bare(self.labels[bracket])
        if len(self.pieces) > 1 and tag not in _SPACED_TAGS:
            raise self._malformed(self.last_line, f"several words under {tag[:40]}; {_UNTAGGED}")
        self._add_word(tag, " ".join(self.pieces))
        self.childless, self.pieces = False, []

    def finish(self) -> Tree | None:
        """The tree without its empty elements and the phrases that they leave empty."""
        leaves = zip(self.words, self.tags, strict=True)
        kept = [not _is_empty(word, tag, self.has_id) for word, tag in leaves]
        words, tags = tuple(compress(self.words, kept)), tuple(compress(self.tags, kept))
        if not words:
            return None
        kept_before = list(accumulate(kept, initial=0))
        phrases = [
            Phrase(_bare(label), kept_before[start], kept_before[end])
            for label, start, end in zip(self.labels, self.starts, self.ends, strict=True)
            if kept_before[start] < kept_before[end]
        ]
        root = Phrase("ROOT", 0, len(words))
        inner = dropwhile(lambda p: p.label in WRAPPERS and p[1:] == root[1:], phrases)
        return Tree(words, tags, (root, *inner), f"{self.file}:{self.line}")

    def unclosed(self) -> FormatError:
        detail = "the tree that starts here is never closed"
        return FormatError(self.file, self.line, "unclosed_bracket", detail)

    def _admit_bracket(self) -> None:
        """Check that the innermost bracket may have a child, and that the tree may grow."""
        if self.childless:
            if not self.labels[-1] and len(self.stack) > 1:
                if self.last_in_first_column:
                    raise self.unclosed()  # it is the next tree's wrapper
                raise self._malformed(self.last_line, "a bracket inside a tree has no label")
            if self.pieces:
                raise self._beside_phrases(self.last_line, self.pieces[0])
        self.brackets += 1
        if len(self.stack) >= MAX_LEVELS:
            raise self._too_large(f"{MAX_LEVELS:,} levels")
        if self.brackets > MAX_BRACKETS:
            raise self._too_large(f"{MAX_BRACKETS:,} brackets")

    def _add_word(self, tag: str, word: str) -> None:
        if (
            tag == "ID"
            and len(self.stack) == 1
            and (self.labels[0] in WRAPPERS or _DIGIT.search(word))
        ):
            self.has_id = True
            return
        self.words.append(word)
        self.tags.append(tag)
        if len(self.words) > MAX_WORDS:
            raise self._too_large(f"{MAX_WORDS:,} words")

    def _beside_phrases(self, line: int, text: str) -> FormatError:
        return self._malformed(line, f"{text[:40]!r} stands beside phrases; {_UNTAGGED}")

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
