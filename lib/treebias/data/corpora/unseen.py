"""Held-out text is kept out of training, however each copy of it is cased, spaced or quoted.

A *passage* is a paragraph, or a long sentence in one. Passages are compared by their *keys*, which
are hashes of their letters.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate

from treebias.data.corpora.words import Words

# Texts with fewer words than these are stock phrases, which recur by chance.
_PHRASE_WORDS = 5
_SENTENCE_WORDS = 10  # for a sentence inside a paragraph
_LEAK_WORDS = 20  # one shared passage of this length is no accident
_BY_CHANCE = 0.03  # of the held-out passages; in BabyLM's Switchboard, 0.1% are in training too
_START = 12  # the number of letters by which a sentence is looked up

_IGNORED = re.compile(r"[^\w.?!]+")  # the marks that end a sentence tell it from a phrase
_SENTENCE_END = re.compile(r"""(?<=[.?!])["'”’]* |(?<=。)""")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u9fff]")  # Thai, Lao, Japanese and Chinese


def is_leak(splits: Iterable[Iterable[str]], paragraphs: Iterable[str]) -> bool:
    """Tell whether the paragraphs repeat more of the held-out `splits` than chance explains."""
    held_out = _held_out_keys(splits)
    shared = set()
    for paragraph in paragraphs:
        for passage in _passages(paragraph):
            key = hash(_letters(passage))
            if key in held_out:
                shared.add(key)
                if _has_words(passage, _LEAK_WORDS) or len(shared) > _BY_CHANCE * len(held_out):
                    return True
    return False


def without_paragraphs(splits: Iterable[Iterable[str]], paragraphs: Iterable[str]) -> Iterator[str]:
    """Yield the paragraphs that share no passage with the held-out `splits`."""
    held_out = _held_out_keys(splits)
    return (paragraph for paragraph in paragraphs if held_out.isdisjoint(_keys(paragraph)))


def without_sentences(held_out: Iterable[Words], lines: Iterable[Words]) -> Iterator[Words]:
    """Yield the lines that neither are a held-out sentence nor contain one that is not short."""
    sentences = set(held_out)
    by_start = defaultdict(list)
    for sentence in sentences:
        letters = _letters("".join(sentence))
        if len(sentence) >= _PHRASE_WORDS and len(letters) >= _START:
            # The Penn Treebank gives "in the U.S." a second full stop.
            by_start[letters[:_START]].append(re.sub(r"\.+$", ".", letters))

    def contains_one(line: Words) -> bool:
        words = [word.lower() if word.isalnum() else _letters(word) for word in line]
        text = "".join(words)
        word_edges = set(accumulate(map(len, words), initial=0))
        for start in word_edges:
            for candidate in by_start.get(text[start : start + _START], ()):
                if text.startswith(candidate, start) and start + len(candidate) in word_edges:
                    return True
        return False

    return (line for line in lines if line not in sentences and not contains_one(line))


def _letters(text: str) -> str:
    return _IGNORED.sub("", text.lower())


def _held_out_keys(splits: Iterable[Iterable[str]]) -> set[int]:
    keys = set()
    for split in splits:
        counts = Counter(key for paragraph in split for key in _keys(paragraph))
        too_often = max(2, counts.total() / 10)  # what recurs so often is a formula
        keys |= {key for key, count in counts.items() if count < too_often}
    return keys


def _keys(paragraph: str) -> set[int]:
    return {hash(_letters(passage)) for passage in _passages(paragraph)}


def _passages(paragraph: str) -> set[str]:
    if not _has_words(paragraph, _PHRASE_WORDS):
        return set()
    sentences = _SENTENCE_END.split(paragraph)
    return {paragraph} | {text for text in sentences if _has_words(text, _SENTENCE_WORDS)}


def _has_words(text: str, fewest: int) -> bool:
    """Tell whether a text has this many words. Without spaces, two characters count as a word."""
    if len(text.split(None, fewest)) >= fewest:
        return True
    return not text.isascii() and len(_UNSPACED.findall(text)) >= 2 * fewest
