"""Punctuation is known by its tags, and by its spelling only where no tag tells it from words."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import zip_longest

from treebias.core.errors import FormatError
from treebias.core.trees import Sentence, place_of
from treebias.data.corpora.catalogue import CATALOGUE
from treebias.data.corpora.locate import TreebankSource
from treebias.data.corpora.words import mask_of

# Among a treebank's punctuation tags, this says that marks count under any tag. No tag has spaces.
BY_SPELLING = "any mark, by its spelling"

# These are Chinese, Japanese, French, Arabic, Polish, Swedish, newer English and universal tags.
_KNOWN = CATALOGUE["ptb-sample"].punctuation | {
    "PU", "PUNC", "PUNCT", "PONCT", "interp", "MAD", "MID", "PAD", "HYPH", "NFP",
}  # fmt: skip
# These are from German (STTS, with its bracket spelt in many ways), Sinica and Hebrew.
_KNOWN_FAMILIES = re.compile(r"\$.+|[A-Z]+CATEGORY|yy[A-Z]+")
# In other tagsets, these stand for a possessive, a Korean postposition, and so on.
_AMBIGUOUS = {"$", "#", "PAD", "MID", "MAD"}
# These are tags of words, though a small file may have only marks under them, like Sinica's Caa.
_WORD_TAGS = {
    "SYM", "POS", "CC", "IN", "TO", "LS", "FW", "CD", "NN", "NNS", "NNP", "NE", "XY", "KON", "X",
    "NOUN", "NUM", "PART", "PRT", "ADP", "CONJ", "CCONJ", "Caa",
}  # fmt: skip
_LETTERS = re.compile(r"[$@'’]?[^\W\d]+")  # a word, or a part that is split off one, such as 's
_STOPS = set(".,;?!。")
_READ_ALOUD = set("&%‰§@#*/'’")  # Unicode calls them punctuation, but they stand for words
# Bracketed trees have to spell out a word that is a bracket, as in -LRB-, *LRB* and LBKT.
_ESCAPE_OR_MARKUP = re.compile(r"([-*=#_]?)[LR](?:[RCS]B|BKT|PAR|PAREN)\1|</?[a-z]+\d?>")


def punctuation_tags(source: TreebankSource, sentences: Iterable[Sentence]) -> frozenset[str]:
    """Give a treebank's punctuation tags, from the catalogue or else from its `sentences`."""
    if isinstance(source, str) and source in CATALOGUE:
        return CATALOGUE[source].punctuation
    words_by_tag, withheld = _words_by_tag(sentences)
    tags = {tag for tag, words in words_by_tag.items() if _is_punctuation(tag, words)}
    tags |= _spelt_brackets(words_by_tag)
    if withheld and not tags and not any(words_by_tag.values()):
        detail = (
            "the words are withheld and no tag is a known one, so punctuation cannot be found; "
            "tag it as PUNCT, or name its tags with the audit's --punctuation"
        )
        raise FormatError(*place_of(withheld), "missing_word", detail)

    marks = {tag: _count_marks(tag, words) for tag, words in words_by_tag.items()}
    with_a_punctuation_tag = sum(marks[tag] for tag in tags)
    with_another_tag = sum(marks.values()) - with_a_punctuation_tag
    if with_another_tag > with_a_punctuation_tag:
        tags.add(BY_SPELLING)
    return frozenset(tags)


def kept_words(sentence: Sentence, punctuation: frozenset[str]) -> list[bool]:
    """Tell which words of a sentence remain when those with these punctuation tags are removed."""
    by_spelling = BY_SPELLING in punctuation
    return [
        tag not in punctuation and not (by_spelling and _is_mark(word))
        for word, tag in zip_longest(sentence.words, sentence.tags)
    ]


def _words_by_tag(sentences: Iterable[Sentence]) -> tuple[dict[str, Counter[str]], Sentence | None]:
    """Count the words under each tag. Also give a sentence whose words are withheld, if any is."""
    words_by_tag: dict[str, Counter[str]] = defaultdict(Counter)
    withheld = None
    for sentence in sentences:
        mask = mask_of(sentence)
        if mask:
            withheld = sentence
        for word, tag in zip_longest(sentence.words, sentence.tags, fillvalue=""):
            words = words_by_tag[tag]  # this lists the tag, even if none of its words counts
            # What stands in for a withheld word says nothing about its tag.
            is_withheld = not word.strip("_") or (mask and mask.fullmatch(word))
            if not is_withheld:
                words[word] += 1
    return words_by_tag, withheld


def _is_punctuation(tag: str, words: Counter[str]) -> bool:
    """Tell from its name, or else from the words under it, whether a tag is for punctuation."""
    if tag in _AMBIGUOUS:
        spelt_with_letters = _count(words, _LETTERS.fullmatch)
        return 2 * spelt_with_letters <= words.total()
    if tag in _KNOWN or _KNOWN_FAMILIES.fullmatch(tag):
        return True
    if tag in _WORD_TAGS or tag.isdecimal():  # a number may be a label of sentiment
        return False
    marks = _count(words, _is_mark)
    marks_and_signs = _count(words, lambda word: _is_mark(word) or not re.search(r"\w", word))
    # Some tagsets count signs such as % as punctuation, but then most words are true marks.
    return marks_and_signs >= 0.9 * words.total() and marks > marks_and_signs / 2


def _count_marks(tag: str, words: Counter[str]) -> int:
    """Count the punctuation marks under a tag."""
    if tag in _WORD_TAGS:  # here a dash or a quote may be a word, but a comma is not
        return _count(words, lambda word: word in _STOPS)
    return _count(words, _is_mark)


def _count(words: Counter[str], is_wanted: Callable[[str], object]) -> int:
    return sum(count for word, count in words.items() if is_wanted(word))


def _spelt_brackets(words: Mapping[str, Counter[str]]) -> set[str]:
    """Find brackets of any other spelling, such as (LBR LBR) and (RBR RBR).

    They are two tags whose names differ as left and right do, and each has one word, which is its
    own name.
    """
    names = {tag for tag in words if len(tag) > 2 and set(words[tag]) == {tag}}
    brackets = set()
    for name in names:
        for left, right in (("L", "R"), ("l", "r"), ("LEFT", "RIGHT"), ("OPEN", "CLOSE")):
            partner = name.replace(left, right, 1)
            if partner != name and partner in names:
                brackets |= {name, partner}
    return brackets


def _is_mark(word: str) -> bool:
    """Tell from its spelling alone whether a word is a punctuation mark."""
    if _ESCAPE_OR_MARKUP.fullmatch(word):
        return True
    word = unicodedata.normalize("NFKC", word)  # full-width forms
    if word in _READ_ALOUD:
        return False
    return all(char == "`" or unicodedata.category(char).startswith("P") for char in word)
