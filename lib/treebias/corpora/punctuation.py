"""Which tags mark punctuation. It is removed by tag, never by spelling."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

from treebias.corpora.catalogue import CATALOGUE
from treebias.corpora.locate import TreebankSource
from treebias.trees import Sentence

# Chinese, Japanese, French, Arabic, Polish, Swedish, newer English and universal tagsets.
_KNOWN = CATALOGUE["ptb-sample"].punctuation | {
    "PU", "PUNC", "PUNCT", "PONCT", "interp", "MAD", "MID", "PAD", "HYPH", "NFP",
}  # fmt: skip
# German (STTS, with its bracket spelt in many ways), Sinica and Hebrew.
_KNOWN_FAMILIES = re.compile(r"\$.+|[A-Z]+CATEGORY|yy[A-Z]+")
# Tags of words, which in a small file may have nothing but marks under them. Caa has Sinica's 、.
_WORD_TAGS = {
    "SYM", "POS", "CC", "IN", "TO", "LS", "FW", "CD", "NN", "NNS", "NNP", "NE", "XY", "KON", "X",
    "NOUN", "NUM", "PART", "PRT", "ADP", "CONJ", "CCONJ", "Caa",
}  # fmt: skip
_READ_ALOUD = set("&%‰§@#*/'’")  # Unicode calls them punctuation, but they stand for words
_ESCAPE_OR_MARKUP = re.compile(r"[-*][LR][RCS]B[-*]|</?[a-z]+\d?>")


def punctuation_tags(source: TreebankSource, sentences: Iterable[Sentence]) -> frozenset[str]:
    """The catalogue's list for a catalogue name; else the punctuation tags in `sentences`."""
    if isinstance(source, str) and source in CATALOGUE:
        return CATALOGUE[source].punctuation
    words: dict[str, Counter[str]] = defaultdict(Counter)
    for sentence in sentences:
        for word, tag in zip(sentence.words, sentence.tags, strict=False):  # tags may be absent
            words[tag][word] += 1
    return frozenset(tag for tag in words if _is_punctuation(tag, words[tag]))


def _is_punctuation(tag: str, words: Counter[str]) -> bool:
    if tag in _KNOWN or _KNOWN_FAMILIES.fullmatch(tag):
        return True
    if tag in _WORD_TAGS:
        return False
    marks = sum(count for word, count in words.items() if _is_mark(word))
    signs = sum(n for word, n in words.items() if _is_mark(word) or not re.search(r"\w", word))
    # Some tagsets count signs such as % as punctuation, but then most words are true marks.
    return signs >= 0.9 * words.total() and marks > signs / 2


def _is_mark(word: str) -> bool:
    if _ESCAPE_OR_MARKUP.fullmatch(word):
        return True
    word = unicodedata.normalize("NFKC", word)  # full-width forms
    marks = (c == "`" or unicodedata.category(c).startswith("P") for c in word)
    return word not in _READ_ALOUD and all(marks)
