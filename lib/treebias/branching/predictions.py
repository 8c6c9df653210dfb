"""Trees from outside: the sentences to give a tool, and reading back what it made of them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress, zip_longest
from pathlib import Path
from unicodedata import normalize

from treebias.branching.brackets import Brackets, Span
from treebias.branching.gold import counted, kept_words, prune
from treebias.errors import FormatError, InputError
from treebias.jobs.files import write_text
from treebias.trees import Sentence, Tree, Treebank
from treebias.trees.brackets import read_untagged
from treebias.trees.lines import read_lines

_SAFE = str.maketrans({"(": "-LRB-", ")": "-RRB-"})


@dataclass(frozen=True)
class Expected:
    """A sentence of L or L′, as a tool may have seen it: whole, or only the words that are kept."""

    words: tuple[str, ...]
    kept: list[bool]
    origin: str

    @property
    def scored(self) -> tuple[str, ...]:
        return tuple(compress(self.words, self.kept))


def expected_sentences(
    sentences: Iterable[Sentence], punctuation: frozenset[str], reverse: bool
) -> list[Expected]:
    step = -1 if reverse else 1
    return [
        Expected(_plain(s.words)[::step], kept_words(s, punctuation)[::step], s.origin)
        for s in sentences
    ]


def export(sentences: Sequence[Sentence], punctuation: frozenset[str], folder: Path) -> list[Path]:
    """Write the scored sentences of L and L′, one on a line, with spaces between the words."""
    lines = [list(compress(_spelt(s.words), kept_words(s, punctuation))) for s in sentences]
    texts = {}
    for name, step in (("original.txt", 1), ("reversed.txt", -1)):
        text = texts[folder / name] = "".join(" ".join(w[::step]) + "\n" for w in lines if w[1:])
        if (folder / name).exists() and (folder / name).read_bytes() != text.encode():
            raise InputError(f"{folder / name}: holds something else; export to another folder")
    for path, text in texts.items():
        write_text(path, text)
    return list(texts)


def read_predicted(path: Path, expected: Sequence[Expected]) -> Brackets:
    """A treebank, or brackets without tags or labels: whichever reading gives the gold's words."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    readings: list[Callable[[], Iterable[Sentence]]] = [partial(Treebank, path)]
    if path.is_file():
        readings += [
            lambda: read_untagged(read_lines(path), str(path), labelled=True),
            lambda: read_untagged(read_lines(path), str(path), labelled=False),
        ]
    failures = []
    for reading in readings:
        trees: list[list[Span]] = []
        try:
            trees.extend(_aligned(iter(reading()), expected, path))
        except FormatError as error:
            shared = error.shared if isinstance(error, _Mismatch) else 0.5
            failures.append(((len(trees), shared), error))
        else:
            return Brackets.of(trees, [len(e.scored) for e in expected if len(e.scored) > 1])
    raise max(failures, key=lambda failure: failure[0])[1]  # the reading that came furthest


def tree_in_text(text: str, words: Sequence[str]) -> Tree:
    """One bracketed tree, read with labels or without: whichever comes closer to these words."""
    lines, wanted = text.split("\n"), _plain(words)
    labelled, bare = ([*read_untagged(enumerate(lines, 1), "<tree>", x)] for x in (True, False))
    if len(bare) != 1:
        raise InputError(f"expected one tree, not {len(bare)}")
    return max(*labelled, *bare, key=lambda tree: _shared(_plain(tree.words), wanted))


def difference(found: Sequence[str], wanted: Sequence[str]) -> str:
    """The first word that differs, or nothing."""
    for place, (own, gold) in enumerate(zip_longest(_plain(found), _plain(wanted)), 1):
        if own != gold:
            has = "is missing" if own is None else f"is {own!r}"
            return (
                f"word {place} {has}, where the gold {'ends' if gold is None else f'has {gold!r}'}"
            )
    return ""


class _Mismatch(FormatError):
    shared = 0  # words that are in their right place


def _aligned(
    trees: Iterator[Sentence], expected: Sequence[Expected], path: Path
) -> Iterator[list[Span]]:
    """Each scored sentence's brackets. Sentences too short to score may be there or not."""
    tree, number, line = next(trees, None), 0, 1
    for sentence in expected:
        words = _plain(tree.words) if tree else None
        fits, is_scored = words in (sentence.words, sentence.scored), len(sentence.scored) > 1
        number += is_scored
        if is_scored and tree is None:
            detail = f"the trees end before sentence {number} ({sentence.origin})"
            raise FormatError(str(path), line, "tree_count", detail)
        if tree is None or not (fits or is_scored):
            continue
        file, line = _place(tree)
        if not fits:
            raise _mismatch(tree, sentence, number, file, line)
        if is_scored:
            kept = sentence.kept if words == sentence.words else [True] * len(tree.words)
            yield [(start, end) for _, start, end in counted(prune(tree, kept))]
        tree = next(trees, None)
    if tree:
        raise FormatError(*_place(tree), "tree_count", f"the gold has only {number} sentences")


def _mismatch(tree: Sentence, sentence: Expected, number: int, file: str, line: int) -> _Mismatch:
    words = _plain(tree.words)
    wanted = max(sentence.scored, sentence.words, key=partial(_shared, words))
    detail = f"sentence {number} ({sentence.origin}): {difference(words, wanted)}"
    if words[::-1] in (sentence.words, sentence.scored):
        detail += ". These words are in the other order: give L's trees first, then those of L′"
    error = _Mismatch(file, line, "words_differ", detail)
    error.shared = len(set(words) & set(wanted)) * 2 - len(set(words) - set(wanted))
    return error


def _shared(first: Sequence[str], second: Sequence[str]) -> int:
    return sum(a == b for a, b in zip(first, second, strict=False))


def _place(tree: Sentence) -> tuple[str, int]:
    file, _, line = tree.origin.rpartition(":")
    return file, int(line)


def _plain(words: Sequence[str]) -> tuple[str, ...]:
    """For comparing: a tool may give é back as e and an accent, or the other way round."""
    return tuple(normalize("NFC", word) for word in _spelt(words))


def _spelt(words: Sequence[str]) -> tuple[str, ...]:
    """Without treebank escapes, but for those that a line of words or a bracketed tree needs."""
    surface = Tree(tuple(words), (), ()).surface
    return tuple(re.sub(r"\s", "_", word).translate(_SAFE) for word in surface)
