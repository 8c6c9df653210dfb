"""To audit another program, this writes out the sentences, and reads back the program's trees."""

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

_ONE_TREE_EACH = "Give one tree for each sentence that --export writes, in the same order."


@dataclass(frozen=True)
class _Expected:
    """This is a sentence of L or L′. A program may have seen it whole, or only its `kept` words."""

    words: tuple[str, ...]
    kept: list[bool]
    origin: str
    number: int  # among those that are scored; 0 if it is not

    @property
    def scored(self) -> tuple[str, ...]:
        return tuple(compress(self.words, self.kept))

    def kept_in(self, words: Sequence[str]) -> list[bool] | None:
        """Tell which of a tree's words are scored, or return None if it is of another sentence."""
        if are_same_words(words, self.words):
            return self.kept
        if are_same_words(words, self.scored):
            return [True] * len(words)
        return None

    def __str__(self) -> str:
        return f"sentence {self.number} ({self.origin})"


def export(sample: Sample, folder: Path) -> list[Path]:
    """Write the scored sentences of L and L′, one on a line, with spaces between the words."""
    texts = {}
    for name, step in zip(EXPORTED, (1, -1), strict=True):
        lines = []
        for sentence, kept in sample.scored():
            if kept:
                words = list(compress(unescaped(sentence.words), kept))
                lines.append(" ".join(words[::step]) + "\n")
        texts[folder / name] = "".join(lines)

    for path, text in texts.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise InputError(
                f"{path}: this file already holds something else, which would be lost. "
                "Export to another folder."
            )
    for path, text in texts.items():
        write_text(path, text)
    return list(texts)


def read_predicted(path: Path, sample: Sample, reverse: bool) -> Spool[list[Span]]:
    """Read the spans of each scored sentence, in whichever format gives the gold's words.

    The file may be a treebank, or have brackets without tags, or without tags and labels.
    """
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Check the path of the predicted trees.")
    readers: list[Callable[[], Iterable[Sentence]]] = [partial(Treebank, path)]
    if path.is_file():
        readers += [
            lambda: read_untagged(read_lines(path), str(path), labelled=True),
            lambda: read_untagged(read_lines(path), str(path), labelled=False),
        ]
    failures = []
    for read in readers:
        alignment = _Alignment(iter(read()), partial(_expected, sample, reverse), path)
        try:
            return Spool(alignment, 1000)
        except FormatError as error:
            progress = (alignment.matched, alignment.likeness)
            failures.append((progress, error))

    # The format that came furthest is most likely the file's, so its error has the true cause.
    _, fault = max(failures, key=lambda failure: failure[0])
    if fault.cause == "words_differ" and path.is_file():
        line = next(text for number, text in read_lines(path) if number == fault.line)
        if "\xa0" in line:
            fault.detail = NO_BREAK
    raise fault


def _expected(sample: Sample, reverse: bool) -> Iterator[_Expected]:
    step = -1 if reverse else 1
    scored_so_far = 0
    for sentence, kept, is_scored in sample.marked():
        number = 0
        if is_scored:
            scored_so_far += 1
            number = scored_so_far
        words = comparable(sentence.words)
        yield _Expected(words[::step], kept[::step], sentence.origin, number)


@dataclass
class _Alignment:
    """Iterating over this matches the trees to the sentences, and gives each scored one's spans.

    A sentence that is not scored may have a tree or not.
    """

    trees: Iterator[Sentence]
    expected: Callable[[], Iterator[_Expected]]
    path: Path
    matched: int = 0  # scored sentences so far
    likeness: float = 0.5  # grows with the gold's words in the tree that failed, if one was read

    def __iter__(self) -> Iterator[list[Span]]:
        tree, last_line = self._next_tree(), 1
        for sentence in self.expected():
            kept = sentence.kept_in(comparable(tree.words)) if tree else None
            if kept is None and not sentence.number:
                continue
            if tree is None:
                detail = f"the trees end before {sentence}. {_ONE_TREE_EACH}"
                raise FormatError(str(self.path), last_line, "tree_count", detail)
            if kept is None:
                raise self._mismatch(tree, sentence)
            if sentence.number:
                self.matched += 1
                yield [(start, end) for _, start, end in counted(prune(tree, kept))]
            _, last_line = place_of(tree)
            tree = self._next_tree()
        if tree:
            detail = (
                f"this tree is one too many, as the gold has only {self.matched} sentences. "
                f"{_ONE_TREE_EACH}"
            )
            raise FormatError(*place_of(tree), "tree_count", detail)

    def _next_tree(self) -> Sentence | None:
        try:
            return next(self.trees, None)
        except FormatError as error:
            if error.cause == "empty_tree":
                error.detail = f"sentence {self.matched + 1} has {error.detail}"
            raise

    def _mismatch(self, tree: Sentence, sentence: _Expected) -> FormatError:
        """Find out why the tree does not have the words of the sentence that is due."""
        words = comparable(tree.words)
        wanted = max(sentence.scored, sentence.words, key=partial(shared_words, words))
        in_tree = {word.casefold() for word in words}
        in_gold = {word.casefold() for word in wanted}
        self.likeness = 2 * len(in_tree & in_gold) - len(in_tree - in_gold)

        cause, detail = "words_differ", f"{sentence}: {difference(tree.words, wanted)}"
        if sentence.kept_in(words[::-1]):
            detail += (
                ". These words are in the other order. Give the trees of the original sentences "
                "first, and then those of the reversed ones."
            )
        elif other := self._sentence_with(words):
            self.likeness = 2 * len(words)
            if other.number > sentence.number and not self._has_later_tree(sentence):
                cause = "tree_count"
                detail = f"{sentence} is missing: this is the tree of {other}. {_ONE_TREE_EACH}"
            else:
                cause = "tree_order"
                detail = (
                    f"the trees are in another order: this is {other}, where {sentence} is due. "
                    f"{_ONE_TREE_EACH}"
                )
        return FormatError(*place_of(tree), cause, detail)

    def _sentence_with(self, words: Sequence[str]) -> _Expected | None:
        for sentence in self.expected():
            if sentence.number and sentence.kept_in(words):
                return sentence
        return None

    def _has_later_tree(self, sentence: _Expected) -> bool:
        with suppress(FormatError):
            return any(sentence.kept_in(comparable(tree.words)) for tree in self.trees)
        return False
