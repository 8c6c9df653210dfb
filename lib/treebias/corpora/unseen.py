"""Keeping held-out text out of training, however each copy is cased, spaced or quoted."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate

from treebias.corpora.words import Words

_PHRASE = 5  # fewer words than this recur by chance
_START = 12  # letters by which a sentence is looked up
_UNSPOKEN = re.compile(r"[^\w.?!]+")  # the marks that end a sentence tell it from a phrase


def without_paragraphs(splits: Iterable[Iterable[str]], paragraphs: Iterable[str]) -> Iterator[str]:
    """Those in none of the held-out `splits`; and stock phrases, which are short or recur there."""
    counts = (Counter(hash(_letters(own)) for own in split if _is_long(own)) for split in splits)
    seen = {key for own in counts for key, count in own.items() if count == 1}
    return (own for own in paragraphs if hash(_letters(own)) not in seen or not _is_long(own))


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


def _is_long(paragraph: str) -> bool:
    """Chinese has no spaces, and takes about two characters a word."""
    is_unspaced = paragraph[:1] >= "\u0e00" and len(paragraph) >= 2 * _PHRASE
    return is_unspaced or len(paragraph.split(None, _PHRASE)) >= _PHRASE
