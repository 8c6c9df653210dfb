"""Trees from outside: the sentences to give a tool, and reading back what it made of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path

from treebias.branching.audit.sample import Sample
from treebias.branching.spelling import (
    are_same_words,
    comparable,
    difference,
    shared_words,
    unescaped,
)
from treebias.core.brackets import Span, counted, prune
from treebias.core.errors import FormatError, InputError
from treebias.core.trees import Sentence, place_of
from treebias.data.trees.brackets import NO_BREAK, read_untagged
from treebias.data.trees.treebank import Treebank
from treebias.engine.jobs.files import write_text
from treebias.engine.jobs.spool import Spool
from treebias.engine.lines import read_lines

EXPORTED = ("original.txt", "reversed.txt")


@dataclass(frozen=True)
class _Expected:
    """A sentence of L or L′, as a tool may have seen it: whole, or only the words that are kept."""

    words: tuple[str, ...]
    kept: list[bool]
    origin: str
    number: int  # among those that are scored; 0 if it is not

    @property
    def scored(self) -> tuple[str, ...]:
        return tuple(compress(self.words, self.kept))

    def kept_in(self, words: Sequence[str]) -> list[bool] | None:
        """Which of a tree's words are scored; None if they are not this sentence's."""
        if are_same_words(words, self.words):
            return self.kept
        return [True] * len(words) if are_same_words(words, self.scored) else None

    def __str__(self) -> str:
        return f"sentence {self.number} ({self.origin})"


def export(sample: Sample, folder: Path) -> list[Path]:
    """Write the scored sentences of L and L′, one on a line, with spaces between the words."""
    texts = {}
    for name, step in zip(EXPORTED, (1, -1), strict=True):
        lines = (list(compress(unescaped(tree.words), kept)) for tree, kept in sample.kept())
        text = texts[folder / name] = "".join(" ".join(w[::step]) + "\n" for w in lines if w[1:])
        if (folder / name).exists() and (folder / name).read_bytes() != text.encode():
            raise InputError(f"{folder / name}: holds something else; export to another folder")
    for path, text in texts.items():
        write_text(path, text)
    return list(texts)


def read_predicted(path: Path, sample: Sample, reverse: bool) -> Spool[list[Span]]:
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
        alignment = _Alignment(iter(reading()), partial(_expected, sample, reverse), path)
        try:
            return Spool(alignment, 1000)
        except FormatError as error:
            failures.append(((alignment.done, alignment.likeness), error))
    fault = max(failures, key=lambda failure: failure[0])[1]  # of the reading that came furthest
    if fault.cause == "words_differ" and path.is_file():
        lines = (line for number, line in read_lines(path) if number == fault.line)
        fault.detail = NO_BREAK if "\xa0" in next(lines) else fault.detail
    raise fault


def _expected(sample: Sample, reverse: bool) -> Iterator[_Expected]:
    step, number = -1 if reverse else 1, 0
    for sentence, kept, is_scored in sample.marked():
        number += is_scored
        words = comparable(sentence.words)[::step]
        yield _Expected(words, kept[::step], sentence.origin, number * is_scored)


@dataclass
class _Alignment:
    """Gives each scored sentence's brackets. Those that are not scored may be there or not."""

    trees: Iterator[Sentence]
    expected: Callable[[], Iterator[_Expected]]
    path: Path
    done: int = 0
    likeness: float = 0.5  # of the tree that failed to the gold's words

    def __iter__(self) -> Iterator[list[Span]]:
        tree, line = self._next(), 1
        for sentence in self.expected():
            kept = sentence.kept_in(comparable(tree.words)) if tree else None
            if kept is None and not sentence.number:
                continue
            if tree is None:
                detail = f"the trees end before {sentence}"
                raise FormatError(str(self.path), line, "tree_count", detail)
            if kept is None:
                raise self._mismatch(tree, sentence)
            if sentence.number:
                self.done += 1
                yield [(start, end) for _, start, end in counted(prune(tree, kept))]
            line, tree = place_of(tree)[1], self._next()
        if tree:
            detail = f"the gold has only {self.done} sentences"
            raise FormatError(*place_of(tree), "tree_count", detail)

    def _next(self) -> Sentence | None:
        try:
            return next(self.trees, None)
        except FormatError as error:
            if error.cause == "empty_tree":
                error.detail = f"sentence {self.done + 1} has {error.detail}"
            raise

    def _mismatch(self, tree: Sentence, sentence: _Expected) -> FormatError:
        words = comparable(tree.words)
        wanted = max(sentence.scored, sentence.words, key=partial(shared_words, words))
        own, gold = ({word.casefold() for word in some} for some in (words, wanted))
        self.likeness = 2 * len(own & gold) - len(own - gold)
        cause, detail = "words_differ", f"{sentence}: {difference(tree.words, wanted)}"
        others = (other for other in self.expected() if other.number and other.kept_in(words))
        if sentence.kept_in(words[::-1]):
            detail += ". These words are in the other order: give L's trees first, then those of L′"
        elif other := next(others, None):
            self.likeness, cause = 2 * len(words), "tree_order"
            detail = f"the trees are in another order: this is {other}, where {sentence} is due"
            if other.number > sentence.number and not self._comes_later(sentence):
                cause, detail = "tree_count", f"{sentence} is missing: this is the tree of {other}"
        return FormatError(*place_of(tree), cause, detail)

    def _comes_later(self, sentence: _Expected) -> bool:
        with suppress(FormatError):
            return any(sentence.kept_in(comparable(tree.words)) for tree in self.trees)
        return False
