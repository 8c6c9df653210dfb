"""Which leaves of a bracketed tree are words, and which part of a leaf is the word.

Treebanks with ID nodes (Keyaki, the Penn historical corpora) have conventions of their own.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from treebias.core.errors import FormatError
from treebias.core.trees import (
    Tree,
    place_of,
)
from treebias.data.trees.rare import refusal
from treebias.engine import limits

# Nodes about the text: page numbers, speakers, a query's results; with IDs also stage directions.
_NOTES = {"CODE", "CODING", "METADATA", "VERSION"}
_NOTES_BESIDE_IDS = _NOTES | {"META", "COMMENT", "LB", "BREAK"}
_PHRASE = re.compile(r"S|SBARQ?|SQ|SINV|PRN|FRAG|NX|(?:WH?)?(?:[NVPICQ]|ADJ|ADV|UC|NUM)P")
_STARRED = re.compile(r"\*(?:.*\*)?(?:[-=]\w+)*")  # *, *T*-1, *pro*, *con*-D
_INDEXED = re.compile(r"\*(?:[A-Z]+\*)?-\d+")
# The name of an empty element is in capitals, as in *NULL*, or is one of a few. *very* is a word.
_SILENT_NAMES = {"pro", "con", "exp", "arb", "op", "null", "zero", "empty", "trace", "t", "e"}
_STARRED_BRACKET = re.compile(r"\*[LR][RCS]B\*")
# The tags of symbols and punctuation marks, under which an asterisk is a real one.
_SIGN_TAG = re.compile(
    r"[\W\d].*|(?i:sym\w*|punc\w*|ponct|interp|grm)|PU|NFP|HYPH|LS|XY|CH|Z|MAD|MID|PAD|yy\w+"
)
_CATCH_ALL_TAGS = {"X", "XX", "_", "FW", "UH", "INTJ", "ADD", "GW"}  # any spelling can be a word
_CLAUSE_OPENERS = {"C", "COMP", "IN", "SCONJ", "TO", "WDT", "WP", "WRB"}  # 0 is no number here
_REMARK = re.compile(r"\{[A-Z]+[:_].*\}")  # {COM:list_omitted}
_NUMERALS = {"NUM", "CD", "N", "NPR", "SYM", "LS", "FW", "X"}

_TREES_AHEAD = 50
_LETTER = re.compile(r"[^\W\d_]")
_GLUE, _IN_WORDS = "/|#^~@:;=[{", "-_+"  # the last also join the parts of ordinary words
# How the historical corpora mark where they have split a word: maður$ $inn, smith@ @s.
_SPLIT = re.compile(r"(?<=[^\W\d])([$@])(\n(?:.*\n)*?)\1(?=.)")
_EMENDED = re.compile(r"^\$(?=[^\W\d]|')")


def is_note(label: str, has_id: bool) -> bool:
    """Whether nothing below a node with this label is a word of the sentence."""
    return label in (_NOTES_BESIDE_IDS if has_id else _NOTES)


def are_words(words: Sequence[str], tags: Sequence[str], has_id: bool) -> list[bool]:
    """Tell which leaves of one tree are words, and which are empty elements or notes."""
    # Where the text is licensed, an asterisk may stand for every word.
    is_withheld = "*" in words and not any(map(_LETTER.search, words))
    leaves = zip(words, tags, strict=True)
    return [_is_word(word, tag, has_id, is_withheld) for word, tag in leaves]


def _is_word(word: str, tag: str, has_id: bool, is_withheld: bool) -> bool:
    """Spelling alone never decides, since * and 0 can be words.

    Without a -NONE- tag, an empty element stands straight under a phrase, or under the tag of the
    word that is left out.
    """
    if tag.startswith(("-NONE", "-DFL-")):  # CHILDES adds to the first; Switchboard has the second
        return False
    if word[0] == "*" and _STARRED.fullmatch(word):
        if _INDEXED.fullmatch(word) or _PHRASE.fullmatch(tag):
            return False
        if _SIGN_TAG.fullmatch(tag):
            return True
        if has_id:
            return False
        return is_withheld or tag in _CATCH_ALL_TAGS or not _spells_empty_element(word)
    if word == "0":
        if has_id:
            return tag in _NUMERALS
        return tag not in _CLAUSE_OPENERS and not _PHRASE.fullmatch(tag)
    if tag == "CODE" and not has_id:
        return word[0] not in "<{["
    return not is_note(tag, has_id) and not (has_id and _REMARK.fullmatch(word))


def _spells_empty_element(starred: str) -> bool:
    """Tell a lone asterisk, *NULL* and *pro* from *very*, and from a row of asterisks."""
    name = starred[1:].rpartition("*")[0]
    if starred.startswith("**") or _STARRED_BRACKET.fullmatch(starred):
        return False
    return name == name.upper() or name.lower() in _SILENT_NAMES


def bare_words(trees: Iterator[Tree | None], has_ids: bool) -> Iterator[Tree | None]:
    """Without what a file glues to its words. One word cannot show that, but many can."""
    head: list[Tree | None] = []
    fault = None
    try:
        head.extend(islice(trees, _TREES_AHEAD))
    except FormatError as error:
        fault = error
    has_lemmas = _has_lemmas([tree for tree in head if tree], has_ids)
    for part in (head, trees):
        for tree in part:
            if tree and has_ids:
                words = _SPLIT.sub(r"\2", "\n".join(_bare(word, has_lemmas) for word in tree.words))
                bare = (_EMENDED.sub("", own) for own in words.split("\n"))
                tree = replace(tree, words=tuple(bare))
            yield tree
        if fault:
            raise fault


def _has_lemmas(trees: Sequence[Tree], has_ids: bool) -> bool:
    """Whether they are IcePaHC's word-lemma. Any other such habit is refused."""
    for tree in trees:
        if set(tree.tags) == {"ORTHO"} or ("ORTHO" in tree.tags and "LEMMA" in tree.tags):
            raise refusal("deep", *place_of(tree))
    for tree in (tree for tree in trees if tree.words[0][0].isdecimal()):
        places = [word.partition("=")[0] for word in tree.words]
        is_numbered = set(places) == set(map(str, range(len(places))))
        is_shuffled = len(places) > 2 and sorted(places, key=lambda p: (len(p), p)) != places
        if is_numbered and (is_shuffled or all("=" in word for word in tree.words)):
            raise refusal("discbracket", *place_of(tree))
    words = [w for tree in trees for w in tree.words if w.isalpha() or _LETTER.search(w)]
    mixed = [word for word in words if not word.isalpha()]
    for glue in _IN_WORDS + _GLUE:
        glued = [w for w in mixed if glue in w and _LETTER.search(w[1:].partition(glue)[2])]
        is_usual = glue in _GLUE and len(glued) >= max(3, 0.8 * len(words))
        if is_usual or sum(_is_annotated(w, glue) for w in glued) >= max(2, 0.3 * len(words)):
            if has_ids and (glue == "-" or "@l=" in glued[0]):
                return "@l=" not in glued[0]
            detail = f"the words have annotation after {glue}, as in {glued[0][:40]!r}; cut it off"
            first = next(tree for tree in trees if glued[0] in tree.words)
            raise FormatError(*place_of(first), "glued_annotation", detail)
    return False


def _is_annotated(word: str, glue: str) -> bool:
    """With a tag, or with a lemma, which mostly starts as its word does."""
    start, *_, end = word.split(glue)
    if glue == "@":
        return "@l=" in word
    return (end.isupper() and start.islower()) or start[:2].lower() == end[:2].lower() != ""


def _bare(word: str, has_lemma: bool) -> str:
    if has_lemma and (hyphens := [i for i, c in enumerate(word[:-1]) if c == "-" and i]):
        word = word[: hyphens[len(hyphens) // 2]]  # a word's own hyphens are in its lemma too
    return (word.partition("@l=")[0] or word).replace("<dash/>", "-")


WRAPPERS = {"", "ROOT", "TOP", "S1", "VROOT"}  # labels of a top node that is no phrase


def too_large(file: str, line: int) -> FormatError:
    most = f"{limits.WORDS:,} words, {limits.LEVELS:,} levels or {limits.BRACKETS:,} brackets"
    detail = f"the tree that starts here has more than {most}, or is never closed"
    return FormatError(file, line, "too_large", detail)
