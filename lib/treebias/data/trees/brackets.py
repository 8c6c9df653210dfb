"""This reads Penn brackets and their dialects. A tree ends at its last bracket, not with a line."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, compress, dropwhile

from treebias.core.errors import FormatError
from treebias.core.trees import Phrase, Tree
from treebias.data.trees.leaves import WRAPPERS, are_words, is_note
from treebias.data.trees.refusals import too_large
from treebias.engine import limits
from treebias.engine.lines import Lines

# Only ASCII spaces separate tokens, as an ideographic space can be a word. German has a tag `$(`.
_TOKEN = re.compile(
    r"""\s*+(?:
        \(\s*+ (\$\((?:[-#][^\s()]*+)? | [^\s()]++) \s++ ([^\s()]++) ([^()]*+) \)  # tag word more
      | (\([^()]*+)$  # a bracket whose label or word may come on the next line
      | \(\s*+ ([^\s()]*+)  # the start of a phrase, with its label
      | (\))
      | ([^\s()]+)  # text that has no bracket to itself
    )""",
    re.ASCII | re.VERBOSE,
)
# The kind of a token is the number of the last group that it fills, which is its `lastindex`.
_LEAF, _CUT, _OPEN, _CLOSE, _TEXT = 3, 4, 5, 6, 7
_Tokens = list[tuple[int, re.Match[str]]]  # each token comes with the number of its line

_MAX_LEAF = 10_000  # characters, where a word goes over several lines
_WORD = re.compile(r"\S+", re.A)
_MARKUP = re.compile(r"\s*(?:<[^<>]*>\s*)*", re.A)
TREE_START = re.compile(r"\(\s*+[^\s()]*+\s*+\(", re.A)
_WRAPPER_START = re.compile(r"\(\s*+(?:\(|(?:ROOT|TOP)(?![^\s(]))", re.A)
# Stanza keeps the space in a word such as (CD 10 000). Under other tags, it divides two words.
_SPACED_TAGS = {
    "CD", "NUM", "CARD", "NN", "NNS", "NNP", "NNPS", "NOUN", "PROPN", "FW", "SYM", "ADD", "NFP",
    ".", ",", ":",
}  # fmt: skip
_SPACED_WORD = (
    "{word!r} under {tag} holds a space. If it is one word, join its parts with _. If it is "
    "several, write each in a bracket of its own, as in (NN dog)"
)
_BESIDE_BRACKETS = (
    "{word!r} stands beside other brackets. A word must stand alone under its tag, as in "
    "(NN dog), so give it a tag or delete the annotation beside it"
)
_NOTHING_IN_IT = "a bracket has nothing in it; write a bracket that is a word as -LRB- or -RRB-"
_NO_LABEL = "a bracket inside a tree has no label; put one after the (, as in (NP (NN dog))"
_EMPTY_NODE = "the node ({label} ) has nothing in it; delete it"
_UNTAGGED_WORD = "the word {0!r} has brackets of its own, or no tag; write it as in (NN {0})"
NO_BREAK = "a no-break space (U+00A0) stands where a plain space is needed; replace it"


def read_brackets(lines: Lines, file: str, has_ids: bool = False) -> Iterator[Tree | None]:
    """Yield each tree of a file, or None for a tree that has no words.

    If the file `has_ids`, all its trees follow the conventions of treebanks with (ID …) nodes,
    even a tree that lacks such a node.
    """
    return (_tree(tokens, file, has_ids) for tokens in _tokenised(lines, file))


def read_untagged(lines: Lines, file: str, labelled: bool) -> Iterator[Tree]:
    """Yield trees whose words have no tags. Every phrase and word gets the label X.

    They are written as `(X a (X b c))` if they are `labelled`, and otherwise as `(a (b c))`.
    """
    for tokens in _tokenised(lines, file):
        _refuse_if_empty(tokens, file, labelled)
        words: list[str] = []
        open_starts = []
        spans = set()
        for _, token in tokens:
            pieces = _WORD.findall(token[0].replace("(", " ").replace(")", " "))
            if token.lastindex in (_LEAF, _OPEN):
                open_starts.append(len(words))
                if labelled:
                    pieces = pieces[1:]
            words += pieces
            if token.lastindex in (_LEAF, _CLOSE):
                spans.add((open_starts.pop(), len(words)))
        phrases = [Phrase("ROOT", 0, len(words))]
        for start, end in sorted(spans):
            if 1 < end - start < len(words):
                phrases.append(Phrase("X", start, end))
        yield Tree(tuple(words), ("X",) * len(words), tuple(phrases), f"{file}:{tokens[0][0]}")


def parse_tree(text: str) -> Tree:
    """Read the one tree that is written in `text`, such as "(NP (DT the) (NN book))"."""
    trees = list(read_brackets(enumerate(text.split("\n"), 1), "<tree>"))
    if len(trees) != 1 or trees[0] is None:
        with_words = sum(tree is not None for tree in trees)
        detail = (
            f"expected one tree with words, not {with_words}; write the whole sentence inside one "
            "pair of brackets, as in (S (NNS owls) (VBP hunt))"
        )
        raise FormatError("<tree>", 1, "tree_count", detail)
    return trees[0]


def skip_comment(line: str, position: int) -> int:
    """Give the first position, from this one on, that is not in a comment or in markup.

    Both may stand only between trees.
    """
    markup = _MARKUP.match(line, position)
    assert markup
    end = markup.end()
    # An element such as <DATE> 1996 </DATE> is skipped with its text, unless that text is a tree.
    is_element = "<" in markup[0] and line.rstrip()[-1] == ">" and not TREE_START.search(line, end)
    if is_element or line.startswith(("#", "*x*"), end):
        return len(line)
    return end


def _tokenised(lines: Lines, file: str) -> Iterator[_Tokens]:
    """Yield the tokens of each tree as soon as its last bracket closes."""
    tokens: _Tokens = []
    depth = 0
    first_line = 0  # of the tree that is being read; it is 0 between trees
    carried = ""  # a bracket that the end of the line before has cut short
    for number, line in lines:
        if len(tokens) > depth and _WRAPPER_START.match(line):
            break  # the next tree starts, though this one is still open
        position = 0 if tokens or carried else skip_comment(line, 0)
        line = carried + line
        carried = ""
        while token := _TOKEN.match(line, position):
            position = token.end()
            kind = token.lastindex
            first_line = first_line or number
            if kind == _OPEN:
                depth += 1
            elif kind == _CUT:
                carried = token[_CUT].rstrip(" \t") + " "
                if len(carried) > _MAX_LEAF:
                    raise too_large(file, first_line)
                break
            elif not depth and kind != _LEAF:
                raise _outside_any_tree(token, file, number)
            elif kind == _CLOSE:
                depth -= 1
            tokens.append((number if tokens else first_line, token))
            if not depth:
                yield tokens
                tokens = []
                first_line = 0
                position = skip_comment(line, position)
            elif depth >= limits.LEVELS or len(tokens) > 2 * limits.BRACKETS:
                raise too_large(file, first_line)
    if first_line:
        detail = "the tree that starts here is never closed; add the ) that it lacks"
        raise FormatError(file, first_line, "unclosed_bracket", detail)


def _outside_any_tree(token: re.Match[str], file: str, line: int) -> FormatError:
    if token.lastindex == _CLOSE:
        detail = "this ) closes nothing; delete it, or add the ( that is missing before it"
        return FormatError(file, line, "unexpected_close", detail)
    detail = f"{token[_TEXT][:40]!r} stands outside any tree; delete it, or put # before it"
    return FormatError(file, line, "stray_text", detail)


def _tree(tokens: _Tokens, file: str, has_ids: bool) -> Tree | None:
    """Build a tree from tokens whose brackets match. Give None if none of its leaves is a word."""
    _refuse_if_empty(tokens, file)
    words: list[str] = []
    tags: list[str] = []
    identifiers: list[int] = []  # the leaves that name the tree
    # The phrases are kept as three columns, since an object for each would be much slower.
    labels: list[str] = []
    starts: list[int] = []
    ends: dict[int, int] = {}
    open_phrases: list[int] = []
    first_line, previous = tokens[0]
    for line, token in tokens:
        kind = token.lastindex
        fault = ""
        if kind == _LEAF:
            tag, word, after_word = _bare_label(token[1]), token[2], token[3]
            if after_word and (pieces := _WORD.findall(after_word)):
                word = " ".join([word, *pieces])
                if tag not in _SPACED_TAGS:
                    fault = _SPACED_WORD.format(word=word[:40], tag=tag[:40])
            if tag == "ID" and _is_identifier(word, [labels[i] for i in open_phrases]):
                identifiers.append(len(words))
            words.append(word)
            tags.append(tag)
        elif kind == _OPEN:
            if open_phrases and not token[_OPEN]:
                is_empty = token.string.startswith(")", token.end())
                fault = _NOTHING_IN_IT if is_empty else _NO_LABEL
            open_phrases.append(len(labels))
            labels.append(_bare_label(token[_OPEN]))
            starts.append(len(words))
        elif kind == _CLOSE:
            phrase = open_phrases.pop()
            ends[phrase] = len(words)
            if starts[phrase] == len(words):
                if open_phrases and token.string.endswith(f"({previous[_OPEN]})", 0, token.end()):
                    fault = _UNTAGGED_WORD.format(previous[_OPEN][:40])
                elif not labels[phrase] or _closes_early(tokens):
                    fault = _NOTHING_IN_IT
                else:
                    fault = _EMPTY_NODE.format(label=labels[phrase][:40])
        else:
            fault = _BESIDE_BRACKETS.format(word=token[_TEXT][:40])
        if fault:
            if "\xa0" in previous[0] + token[0]:
                fault = NO_BREAK
            raise FormatError(file, line, "malformed_node", fault)
        previous = token
    if len(words) - len(identifiers) > limits.WORDS:
        raise too_large(file, first_line)

    has_id = has_ids or bool(identifiers)
    is_word = are_words(words, tags, has_id)
    for leaf in identifiers:
        is_word[leaf] = False
    for phrase, label in enumerate(labels):
        if is_note(label, has_id):
            for leaf in range(starts[phrase], ends[phrase]):
                is_word[leaf] = False

    # So far phrases count in leaves. They must count in words, and those without any are dropped.
    words_before = list(accumulate(is_word, initial=0))
    if not words_before[-1]:
        return None
    root = Phrase("ROOT", 0, words_before[-1])
    phrases = [
        Phrase(label, words_before[starts[phrase]], words_before[ends[phrase]])
        for phrase, label in enumerate(labels)
        if words_before[starts[phrase]] < words_before[ends[phrase]]
    ]
    below_root = dropwhile(lambda top: top.label in WRAPPERS and top[1:] == root[1:], phrases)
    return Tree(
        tuple(compress(words, is_word)),
        tuple(compress(tags, is_word)),
        (root, *below_root),
        f"{file}:{first_line}",
    )


def _is_identifier(word: str, labels_above: list[str]) -> bool:
    """Tell whether a leaf with the tag ID names its tree. Elsewhere, ID is the tag of a word."""
    if len(labels_above) == 1:
        return labels_above[0] in WRAPPERS or bool(re.search(r"\d", word))
    return "META" in labels_above


def _closes_early(tokens: _Tokens) -> bool:
    """Tell whether a ) is left over after the tree, as it is when one was meant as a word."""
    last = tokens[-1][1]
    rest_of_line = last.string[last.end() :]
    return rest_of_line.count(")") > rest_of_line.count("(")


def _refuse_if_empty(tokens: _Tokens, file: str, labelled: bool = True) -> None:
    """Refuse a tree such as (()), (ROOT) or (NOPARSE), which has at most one label and no word."""
    has_label = False
    for _, token in tokens:
        if token.lastindex in (_LEAF, _TEXT):
            return
        if token.lastindex == _OPEN and token[_OPEN] not in WRAPPERS:
            if has_label or not labelled:  # in a tree without labels, this text is a word
                return
            has_label = True
    detail = "an empty tree, as a parser writes when it fails; write the sentence's tree there"
    raise FormatError(file, tokens[0][0], "empty_tree", detail)


@lru_cache(maxsize=4096)
def _bare_label(label: str) -> str:
    """Cut function tags, indices and SPMRL's ##features## from a label. -NONE- stays whole."""
    label = label[:1] + label[1:].partition("##")[0]  # the tag itself may be #
    return re.split(r"[-=]", label, maxsplit=1)[0] or label
