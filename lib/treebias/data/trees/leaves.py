"""These rules tell which leaves of a bracketed tree are words, and which part of each is the word.

Treebanks with ID nodes (Keyaki, the Penn historical corpora) have conventions of their own.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from treebias.core.errors import FormatError
from treebias.core.trees import Tree, place_of
from treebias.data.trees.refusals import cannot_read

WRAPPERS = {"", "ROOT", "TOP", "S1", "VROOT"}  # the labels of a top node that is no phrase

# These nodes hold notes about the text, such as page numbers, speakers and stage directions.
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

_TREES_AHEAD = 50  # these are looked at to tell whether a file annotates its words
_LETTER = re.compile(r"[^\W\d_]")
# Annotation is glued to a word with one of these. The second kind occurs in ordinary words too.
_GLUE = "/|#^~@:;=[{"
_GLUE_IN_WORDS = "-_+"
# The historical corpora mark where they have split a word, as in maður$ $inn and smith@ @s.
_SPLIT = re.compile(r"(?<=[^\W\d])([$@])(\n(?:.*\n)*?)\1(?=.)")
_EMENDED = re.compile(r"^\$(?=[^\W\d]|')")


def is_note(label: str, has_id: bool) -> bool:
    """Tell whether nothing below a node with this label is a word of the sentence."""
    return label in (_NOTES_BESIDE_IDS if has_id else _NOTES)


def are_words(words: Sequence[str], tags: Sequence[str], has_id: bool) -> list[bool]:
    """Tell which leaves of one tree are words, and which are empty elements or notes."""
    # Where the text is licensed, an asterisk may stand for every word.
    is_withheld = "*" in words and not any(map(_LETTER.search, words))
    leaves = zip(words, tags, strict=True)
    return [_is_word(word, tag, has_id, is_withheld) for word, tag in leaves]


def _is_word(word: str, tag: str, has_id: bool, is_withheld: bool) -> bool:
    """Tell whether a leaf is a word. Its spelling alone never decides, since * and 0 can be words.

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


def without_annotation(trees: Iterator[Tree | None], has_ids: bool) -> Iterator[Tree | None]:
    """Yield a file's trees without the lemmas and marks that it glues to its words.

    One word cannot show whether a file does that, so its first trees are looked at together.
    """
    first_trees: list[Tree | None] = []
    fault = None
    try:
        first_trees.extend(islice(trees, _TREES_AHEAD))
    except FormatError as error:
        fault = error  # it waits, since the trees before it are sound, or show a better cause
        trees = iter(())
    sample = [tree for tree in first_trees if tree]
    _refuse_other_formats(sample)
    has_lemmas = _has_hyphenated_lemmas(sample, has_ids)
    for tree in chain(first_trees, trees):
        if tree and has_ids:
            tree = replace(tree, words=_bare_words(tree.words, has_lemmas))
        yield tree
    if fault:
        raise fault


def _refuse_other_formats(trees: Sequence[Tree]) -> None:
    """Refuse the formats that look like Penn brackets, but whose leaves are not plain words."""
    for tree in trees:
        if set(tree.tags) == {"ORTHO"} or ("ORTHO" in tree.tags and "LEMMA" in tree.tags):
            raise cannot_read("deep", *place_of(tree))
    for tree in trees:
        if tree.words[0][0].isdecimal() and _has_numbered_leaves(tree):
            raise cannot_read("discbracket", *place_of(tree))


def _has_numbered_leaves(tree: Tree) -> bool:
    """Tell whether the leaves give their positions, as `0=Ann 1=sings` and `0 2 1` do."""
    positions = [word.partition("=")[0] for word in tree.words]
    in_order = [str(position) for position in range(len(positions))]
    if set(positions) != set(in_order):
        return False
    is_shuffled = len(positions) > 2 and positions != in_order
    return is_shuffled or all("=" in word for word in tree.words)


def _has_hyphenated_lemmas(trees: Sequence[Tree], has_ids: bool) -> bool:
    """Tell whether the leaves are written as word-lemma, as IcePaHC's are.

    We can also cut off word@l=lemma. Any other annotation on many of the words is refused.
    """
    leaves = (word for tree in trees for word in tree.words)
    words = [word for word in leaves if word.isalpha() or _LETTER.search(word)]
    with_signs = [word for word in words if not word.isalpha()]
    for glue in _GLUE_IN_WORDS + _GLUE:
        glued = [
            word
            for word in with_signs
            if glue in word and _LETTER.search(word[1:].partition(glue)[2])
        ]
        most_are_glued = glue in _GLUE and len(glued) >= max(3, 0.8 * len(words))
        annotated = sum(_looks_annotated(word, glue) for word in glued)
        if not most_are_glued and annotated < max(2, 0.3 * len(words)):
            continue
        example = glued[0]
        if has_ids and "@l=" in example:
            return False
        if has_ids and glue == "-":
            return True
        detail = (
            f"the words have annotation after {glue}, as in {example[:40]!r}; cut it off, so that "
            "each leaf holds only its word"
        )
        tree = next(tree for tree in trees if example in tree.words)
        raise FormatError(*place_of(tree), "glued_annotation", detail)
    return False


def _looks_annotated(word: str, glue: str) -> bool:
    """Tell whether a tag or a lemma follows the glue. A lemma mostly starts as its word does."""
    if glue == "@":
        return "@l=" in word
    before, *_, after = word.split(glue)
    is_tag = after.isupper() and before.islower()
    return is_tag or before[:2].lower() == after[:2].lower() != ""


def _bare_words(words: Sequence[str], has_lemmas: bool) -> tuple[str, ...]:
    """Remove the lemmas, and the marks of split and emended words, from one sentence."""
    one_on_each_line = "\n".join(_without_lemma(word, has_lemmas) for word in words)
    unmarked = _SPLIT.sub(r"\2", one_on_each_line).split("\n")
    return tuple(_EMENDED.sub("", word) for word in unmarked)


def _without_lemma(word: str, has_hyphenated_lemma: bool) -> str:
    if has_hyphenated_lemma:
        hyphens = [place for place in range(1, len(word) - 1) if word[place] == "-"]
        if hyphens:
            # A hyphen in the word is in its lemma too, so the middle one divides the two.
            word = word[: hyphens[len(hyphens) // 2]]
    word = word.partition("@l=")[0] or word
    return word.replace("<dash/>", "-")
