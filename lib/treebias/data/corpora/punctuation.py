"""Which words are punctuation: by their tags, and by spelling only where no tag tells."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import zip_longest

from treebias.core.errors import FormatError
from treebias.core.trees import Sentence, place_of
from treebias.data.corpora.catalogue import CATALOGUE
from treebias.data.corpora.locate import TreebankSource
from treebias.data.corpora.words import mask_of

BY_SPELLING = "any mark, by its spelling"  # stands among the tags; no tag has a space

# Chinese, Japanese, French, Arabic, Polish, Swedish, newer English and universal tagsets.
_KNOWN = CATALOGUE["ptb-sample"].punctuation | {
    "PU", "PUNC", "PUNCT", "PONCT", "interp", "MAD", "MID", "PAD", "HYPH", "NFP",
}  # fmt: skip
# German (STTS, with its bracket spelt in many ways), Sinica and Hebrew.
_KNOWN_FAMILIES = re.compile(r"\$.+|[A-Z]+CATEGORY|yy[A-Z]+")
# Elsewhere these are a possessive, a Korean postposition, and so on.
_AMBIGUOUS = {"$", "#", "PAD", "MID", "MAD"}
# Tags of words, which in a small file may have nothing but marks under them. Caa has Sinica's 、.
_WORD_TAGS = {
    "SYM", "POS", "CC", "IN", "TO", "LS", "FW", "CD", "NN", "NNS", "NNP", "NE", "XY", "KON", "X",
    "NOUN", "NUM", "PART", "PRT", "ADP", "CONJ", "CCONJ", "Caa",
}  # fmt: skip
_STOPS = set(".,;?!。")
_READ_ALOUD = set("&%‰§@#*/'’")  # Unicode calls them punctuation, but they stand for words
# Bracketed trees have to spell out a word that is a bracket, as in -LRB-, *LRB* and LBKT.
_ESCAPE_OR_MARKUP = re.compile(r"([-*=#_]?)[LR](?:[RCS]B|BKT|PAR|PAREN)\1|</?[a-z]+\d?>")


def punctuation_tags(source: TreebankSource, sentences: Iterable[Sentence]) -> frozenset[str]:
    """The catalogue's list for a catalogue name; else the punctuation tags in `sentences`."""
    if isinstance(source, str) and source in CATALOGUE:
        return CATALOGUE[source].punctuation
    words: dict[str, Counter[str]] = defaultdict(Counter)
    withheld = None
    for sentence in sentences:
        if mask := mask_of(sentence):
            withheld = sentence
        for word, tag in zip_longest(sentence.words, sentence.tags, fillvalue=""):
            # What stands for a withheld word says nothing of its tag.
            words[tag][word] += not (mask and mask.fullmatch(word)) and bool(word.strip("_"))
    words = {tag: +own for tag, own in words.items()}
    tags = frozenset(tag for tag in words if _is_punctuation(tag, words[tag]))
    tags |= _spelt_brackets(words)
    if withheld and not tags and not any(words.values()):
        detail = "the words are withheld, and no tag is a known one of punctuation; name those"
        raise FormatError(*place_of(withheld), "missing_word", detail)

    def marks(tag: str) -> int:
        """Under a word's tag, a dash or a quote may be a word. A comma is not."""
        is_mark = _STOPS.__contains__ if tag in _WORD_TAGS else _is_mark
        return sum(count for word, count in words[tag].items() if is_mark(word))

    is_untagged = sum(map(marks, words.keys() - tags)) > sum(map(marks, tags))
    return tags | {BY_SPELLING} if is_untagged else tags


def kept_words(sentence: Sentence, punctuation: frozenset[str]) -> list[bool]:
    by_spelling = BY_SPELLING in punctuation
    return [
        tag not in punctuation and not (by_spelling and _is_mark(word))
        for word, tag in zip_longest(sentence.words, sentence.tags)
    ]


def _is_punctuation(tag: str, words: Counter[str]) -> bool:
    if tag in _KNOWN or _KNOWN_FAMILIES.fullmatch(tag):
        lettered = sum(n for word, n in words.items() if re.fullmatch(r"[$@'’]?[^\W\d]+", word))
        return tag not in _AMBIGUOUS or 2 * lettered <= words.total()
    if tag in _WORD_TAGS or tag.isdecimal():  # a number may be a sentiment's
        return False
    marks = sum(count for word, count in words.items() if _is_mark(word))
    signs = sum(n for word, n in words.items() if _is_mark(word) or not re.search(r"\w", word))
    # Some tagsets count signs such as % as punctuation, but then most words are true marks.
    return signs >= 0.9 * words.total() and marks > signs / 2


def _spelt_brackets(words: Mapping[str, Counter[str]]) -> set[str]:
    """Find brackets of any other spelling, such as (LBR LBR) and (RBR RBR).

    They are two tags whose names differ as left and right do, and each has one word, which is its
    own name.
    """
    names = {tag for tag in words if len(tag) > 2 and set(words[tag]) == {tag}}
    found = set()
    for name in names:
        for left, right in (("L", "R"), ("l", "r"), ("LEFT", "RIGHT"), ("OPEN", "CLOSE")):
            partner = name.replace(left, right, 1)
            if partner != name and partner in names:
                found |= {name, partner}
    return found


def _is_mark(word: str) -> bool:
    if _ESCAPE_OR_MARKUP.fullmatch(word):
        return True
    word = unicodedata.normalize("NFKC", word)  # full-width forms
    marks = (c == "`" or unicodedata.category(c).startswith("P") for c in word)
    return word not in _READ_ALOUD and all(marks)
