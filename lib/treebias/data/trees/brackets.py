"""Penn brackets and their dialects. Trees are found by matching brackets, not by lines."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, compress, dropwhile, islice

from treebias.core.errors import FormatError
from treebias.core.trees import Phrase, Tree
from treebias.data.trees.leaves import WRAPPERS, are_words, is_note, too_large
from treebias.engine import limits
from treebias.engine.lines import Lines

# Only ASCII space separates: an ideographic space can be a word. German has a tag `$(`.
_TOKEN = re.compile(
    r"""\s*+(?:
        \(\s*+ (\$\((?:[-#][^\s()]*+)? | [^\s()]++) \s++ ([^\s()]++) ([^()]*+) \)  # tag word more
      | (\([^()]*+)$  # a bracket whose label or word may come on the next line
      | \(\s*+ ([^\s()]*+)
      | (\))
      | ([^\s()]+)
    )""",
    re.ASCII | re.VERBOSE,
)
_LEAF, _CUT, _OPEN, _CLOSE, _TEXT = 3, 4, 5, 6, 7  # the last group that each kind of token fills
_Tokens = list[tuple[int, re.Match[str]]]  # each with its line

_MAX_LEAF = 10_000  # characters, where a word goes over several lines
_WORD = re.compile(r"\S+", re.A)
_MARKUP = re.compile(r"\s*(?:<[^<>]*>\s*)*", re.A)
TREE_START = re.compile(r"\(\s*+[^\s()]*+\s*+\(", re.A)
_WRAPPER = re.compile(r"\(\s*+(?:\(|(?:ROOT|TOP)(?![^\s(]))", re.A)
# Stanza keeps the space in a word such as (CD 10 000). Under other labels, it parts two words.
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
_NOTHING_IN_IT = "a bracket with nothing in it; write a bracket that is a word as -LRB- or -RRB-"
_EMPTY_NODE = "the node ({label} ) has nothing in it; delete it"
_OWN_BRACKETS = "the word {0!r} has brackets of its own, or no tag; write it as in (NN {0})"
NO_BREAK = "a no-break space (U+00A0) stands where a plain space is needed; replace it"


def read_brackets(lines: Lines, file: str, has_ids: bool = False) -> Iterator[Tree | None]:
    """Each tree, or None for one without words. In a file that `has_ids`, some may lack theirs."""
    return (_tree(tokens, file, has_ids) for tokens in _tokenised(lines, file))


def read_untagged(lines: Lines, file: str, labelled: bool) -> Iterator[Tree]:
    """Trees such as `(X a (X b c))`, or if not `labelled`, `(a (b c))`, with X for each label."""
    for tokens in _tokenised(lines, file):
        _refuse_if_empty(tokens, file, labelled)
        words: list[str] = []
        starts, spans = [], set()
        for _, token in tokens:
            pieces = _WORD.findall(token[0].replace("(", " ").replace(")", " "))
            if opens := token.lastindex in (_LEAF, _OPEN):
                starts.append(len(words))
            words += pieces[1:] if opens and labelled else pieces
            if token.lastindex in (_LEAF, _CLOSE):
                spans.add((starts.pop(), len(words)))
        inner = (Phrase("X", i, j) for i, j in sorted(spans) if 1 < j - i < len(words))
        phrases = (Phrase("ROOT", 0, len(words)), *inner)
        yield Tree(tuple(words), ("X",) * len(words), phrases, f"{file}:{tokens[0][0]}")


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
    # An element with text in it, such as <DATE> 1996 </DATE>, unless that text is a tree.
    is_element = (
        "<" in markup[0] and line.rstrip()[-1] == ">" and not TREE_START.search(line, markup.end())
    )
    return len(line) if is_element or line.startswith(("#", "*x*"), markup.end()) else markup.end()


def _tokenised(lines: Lines, file: str) -> Iterator[_Tokens]:
    """The tokens of each tree, whose brackets match."""
    tokens: _Tokens = []
    depth, cut, first = 0, "", 0
    for number, line in lines:
        if len(tokens) > depth and _WRAPPER.match(line):
            break  # the next tree starts
        position = 0 if tokens or cut else skip_comment(line, 0)
        line, cut = cut + line, ""
        while token := _TOKEN.match(line, position):
            position, kind, first = token.end(), token.lastindex, first or number
            if kind == _OPEN:
                depth += 1
            elif kind == _CUT:
                cut = token[_CUT].rstrip(" \t") + " "
                if len(cut) > _MAX_LEAF:
                    raise too_large(file, first)
                break
            elif not depth and kind == _CLOSE:
                raise FormatError(file, number, "unexpected_close", "this ) closes nothing")
            elif not depth and kind == _TEXT:
                detail = f"{token[_TEXT][:40]!r} stands outside any tree"
                raise FormatError(file, number, "stray_text", detail)
            elif kind == _CLOSE:
                depth -= 1
            tokens.append((number if tokens else first, token))
            if not depth:
                yield tokens
                tokens, first, position = [], 0, skip_comment(line, position)
            elif depth >= limits.LEVELS or len(tokens) > 2 * limits.BRACKETS:
                raise too_large(file, first)
    if first:
        detail = "the tree that starts here is never closed"
        raise FormatError(file, first, "unclosed_bracket", detail)


def _tree(tokens: _Tokens, file: str, has_ids: bool) -> Tree | None:
    words: list[str] = []
    tags: list[str] = []
    labels: list[str] = []  # the phrases as columns: an object for each would be much slower
    starts: list[int] = []
    ends: dict[int, int] = {}
    stack: list[int] = []
    identifiers: list[int] = []
    last = tokens[0][1]
    _refuse_if_empty(tokens, file)
    for line, token in tokens:
        kind, fault = token.lastindex, ""
        if kind == _LEAF:
            tag, word, more = _bare(token[1]), token[2], token[3]
            if more and (pieces := _WORD.findall(more)):
                word = " ".join([word, *pieces])
                if tag not in _SPACED_TAGS:
                    fault = _SPACED_WORD.format(word=word[:40], tag=tag[:40])
            if tag == "ID" and _is_identifier(word, [labels[i] for i in stack]):
                identifiers.append(len(words))
            words.append(word)
            tags.append(tag)
        elif kind == _OPEN:
            if stack and not token[_OPEN]:
                is_empty = token.string.startswith(")", token.end())
                fault = _NOTHING_IN_IT if is_empty else "a bracket inside a tree has no label"
            stack.append(len(labels))
            labels.append(_bare(token[_OPEN]))
            starts.append(len(words))
        elif kind == _CLOSE:
            ends[phrase := stack.pop()] = len(words)
            if starts[phrase] == len(words):
                is_leaf = stack and token.string.endswith(f"({last[_OPEN]})", 0, token.end())
                if is_leaf:
                    fault = _OWN_BRACKETS.format(last[_OPEN][:40])
                elif not labels[phrase] or _closes_early(tokens):
                    fault = _NOTHING_IN_IT
                else:
                    fault = _EMPTY_NODE.format(label=labels[phrase][:40])
        else:
            fault = _BESIDE_BRACKETS.format(word=token[_TEXT][:40])
        if fault:
            is_spaced = "\xa0" in last[0] + token[0]
            raise FormatError(file, line, "malformed_node", NO_BREAK if is_spaced else fault)
        last = token
    if len(words) - len(identifiers) > limits.WORDS:
        raise too_large(file, tokens[0][0])

    has_id = has_ids or bool(identifiers)
    kept = are_words(words, tags, has_id)
    for place in identifiers:
        kept[place] = False
    for i in (i for i, label in enumerate(labels) if is_note(label, has_id)):
        kept[starts[i] : ends[i]] = [False] * (ends[i] - starts[i])
    before = list(accumulate(kept, initial=0))
    if not before[-1]:
        return None
    root = Phrase("ROOT", 0, before[-1])
    phrases = [
        Phrase(label, before[starts[i]], before[ends[i]])
        for i, label in enumerate(labels)
        if before[starts[i]] < before[ends[i]]
    ]
    inner = dropwhile(lambda phrase: phrase.label in WRAPPERS and phrase[1:] == root[1:], phrases)
    origin = f"{file}:{tokens[0][0]}"
    return Tree(tuple(compress(words, kept)), tuple(compress(tags, kept)), (root, *inner), origin)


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
    """Such as (()), (ROOT) or (NOPARSE)."""
    labels = (token[_OPEN] for _, token in tokens if token.lastindex != _CLOSE)
    others = [*islice((label for label in labels if label not in WRAPPERS), 2)]
    if None not in others and len(others) <= labelled:
        detail = "an empty tree, as a parser writes when it fails"
        raise FormatError(file, tokens[0][0], "empty_tree", detail)


@lru_cache(maxsize=4096)
def _bare(label: str) -> str:
    """The label without function tags, indices and SPMRL's ##features##. -NONE- stays whole."""
    label = label[:1] + label[1:].partition("##")[0]  # the tag itself may be #
    return re.split(r"[-=]", label, maxsplit=1)[0] or label
