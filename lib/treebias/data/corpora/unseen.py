"""Keeping held-out text out of training, however each copy is cased, spaced or quoted."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate

from treebias.data.corpora.words import Words

_PHRASE = 5  # fewer words than this recur by chance
_BY_CHANCE = 0.03  # of the held-out texts; in BabyLM's Switchboard, 0.1% are in training too
_START = 12  # letters by which a sentence is looked up
_UNSPOKEN = re.compile(r"[^\w.?!]+")  # the marks that end a sentence tell it from a phrase
_SENTENCE_END = re.compile(r"""(?<=[.?!])["'”’]* |(?<=。)""")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u9fff]")  # Thai, Lao, Japanese and Chinese


def is_leak(splits: Iterable[Iterable[str]], paragraphs: Iterable[str]) -> bool:
    """Whether they share more with the held-out `splits` than any two parts of a corpus do."""
    held_out, shared = _held_out(splits), set()
    for text in (text for own in paragraphs for text in _texts(own)):
        if (key := hash(_letters(text))) in held_out:
            shared.add(key)
            if _has_words(text, 4 * _PHRASE) or len(shared) > _BY_CHANCE * len(held_out):
                return True
    return False


def without_paragraphs(splits: Iterable[Iterable[str]], paragraphs: Iterable[str]) -> Iterator[str]:
    """Those that share neither their whole text nor a long sentence with the held-out `splits`."""
    held_out = _held_out(splits)
    return (own for own in paragraphs if held_out.isdisjoint(_keys(own)))


def without_sentences(held_out: Iterable[Words], lines: Iterable[Words]) -> Iterator[Words]:
    """The lines that are none of these sentences, and hold none but very short ones."""
    whole, by_start = set(held_out), defaultdict(list)
    for sentence in whole:
        if len(sentence) >= _PHRASE and len(letters := _letters("".join(sentence))) >= _START:
            # The Penn Treebank gives "in the U.S." a second full stop.
            by_start[letters[:_START]].append(re.sub(r"\.+$", ".", letters))

    def holds_one(line: Words) -> bool:
        words = [word.lower() if word.isalnum() else _letters(word) for word in line]
        text, edges = "".join(words), set(accumulate(map(len, words), initial=0))
        found = ((i, own) for i in edges for own in by_start.get(text[i : i + _START], ()))
        return any(text.startswith(own, i) and i + len(own) in edges for i, own in found)

    return (line for line in lines if line not in whole and not holds_one(line))


def _letters(text: str) -> str:
    return _UNSPOKEN.sub("", text.lower())


def _held_out(splits: Iterable[Iterable[str]]) -> set[int]:
    keys = set()
    for split in splits:
        counts = Counter(key for paragraph in split for key in _keys(paragraph))
        stock = max(2, counts.total() / 10)  # what recurs so often is a formula, and no test item
        keys |= {key for key, count in counts.items() if count < stock}
    return keys


def _keys(paragraph: str) -> set[int]:
    return {hash(_letters(text)) for text in _texts(paragraph)}


def _texts(paragraph: str) -> set[str]:
    if not _has_words(paragraph, _PHRASE):
        return set()
    return {paragraph, *(s for s in _SENTENCE_END.split(paragraph) if _has_words(s, 2 * _PHRASE))}


def _has_words(text: str, fewest: int) -> bool:
    """Chinese has no spaces, and takes about two characters a word."""
    if len(text.split(None, fewest)) >= fewest:
        return True
    return not text.isascii() and len(_UNSPACED.findall(text)) >= 2 * fewest
