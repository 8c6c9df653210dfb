"""A treebank made ready for scoring: no punctuation, and no one-word sentences."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, compress

from treebias.core.brackets import Brackets, reverse
from treebias.core.errors import FormatError, InputError
from treebias.core.trees import DependencyTree, Phrase, Sentence, Tree, place_of
from treebias.data.corpora.punctuation import BY_SPELLING, kept_words
from treebias.engine import limits
from treebias.engine.jobs.files import digest

# On fewer different sentences than this, the percentiles of a bootstrap are too narrow.
FEWEST_TO_RESAMPLE = 40


@dataclass(frozen=True, eq=False)
class Gold:
    trees: list[Tree]
    punctuation: frozenset[str] = frozenset()  # the tags that were removed
    derived: bool = False  # whether phrases were made from dependency subtrees
    before: int = 0  # sentences, if these are a later part of a large treebank

    @classmethod
    def of(cls, sentences: Sequence[Sentence], punctuation: Iterable[str] = ()) -> "Gold":
        used = {BY_SPELLING, *(tag for sentence in sentences for tag in sentence.tags)}
        removed = frozenset(punctuation) & used
        trees = scored_trees((sentence, kept_words(sentence, removed)) for sentence in sentences)
        derived = any(isinstance(sentence, DependencyTree) for sentence in sentences)
        return cls(list(trees), removed, derived)

    def __len__(self) -> int:
        return len(self.trees)

    def only(self, numbers: Iterable[int]) -> "Gold":
        return replace(self, trees=[self.trees[number] for number in numbers])

    @cached_property
    def can_judge(self) -> bool:
        """Whether a bootstrap over these sentences can be trusted. Two words have only one tree."""
        return len({tree for tree in self.trees if len(tree.words) > 2}) >= FEWEST_TO_RESAMPLE

    @cached_property
    def reversed(self) -> "Gold":
        return replace(self, trees=[reverse(tree) for tree in self.trees])

    @cached_property
    def words(self) -> list[tuple[str, ...]]:
        """As a language model should see them, without treebank escapes."""
        return [tree.surface for tree in self.trees]

    @cached_property
    def brackets(self) -> Brackets:
        spans = ([(start, end) for _, start, end in counted(tree)] for tree in self.trees)
        return Brackets.of(spans, [len(tree.words) for tree in self.trees])

    @cached_property
    def digest(self) -> str:
        return digest([(tree.words, tree.phrases) for tree in self.trees])


def scored_trees(kept: Iterable[tuple[Sentence, Sequence[bool]]]) -> Iterator[Tree]:
    """Of sentences with the words to keep: the trees of two words or more. There must be one."""
    where, is_empty = "", True
    for sentence, words in kept:
        where = where or f"{place_of(sentence)[0]}: "
        if (count := sum(words)) > limits.SCORED_WORDS:
            detail = f"this sentence has {count:,} words; up to {limits.SCORED_WORDS:,} are scored"
            raise FormatError(*place_of(sentence), "too_large", detail)
        if count > 1:
            is_empty = False
            yield prune(sentence, words)
    if is_empty:
        raise InputError(f"{where}no sentence has two words or more, so nothing can be scored")


def prune(sentence: Sentence, kept: Sequence[bool]) -> Tree:
    """The tree over the words that are kept."""
    before = list(accumulate(kept, initial=0))
    if isinstance(sentence, Tree):
        phrases = [Phrase(label, before[i], before[j]) for label, i, j in sentence.phrases[1:]]
    else:
        phrases = _subtrees(sentence, before)
    return Tree(
        tuple(compress(sentence.words, kept)),
        tuple(compress(sentence.tags or ["X"] * len(kept), kept)),
        (Phrase("ROOT", 0, before[-1]), *(p for p in phrases if p.start < p.end)),
        sentence.origin,
    )


def counted(tree: Tree) -> tuple[Phrase, ...]:
    """The brackets that are scored. ROOT is one only if no other covers the sentence."""
    is_wrapper = len(tree.phrases) > 1 and tree.phrases[1][1:] == tree.phrases[0][1:]
    return tree.phrases[is_wrapper:]


def _subtrees(tree: DependencyTree, before: list[int]) -> list[Phrase]:
    """A word and all below it, where those are two or more in a row. The head's tag names it."""
    n, depths = len(tree.words), tree.depths
    sizes = [before[word + 1] - before[word] for word in range(n)]
    starts = [before[word] if sizes[word] else n for word in range(n)]
    ends = [before[word + 1] if sizes[word] else 0 for word in range(n)]
    labels: dict[tuple[int, int], str] = {}
    for word in sorted(range(n), key=depths.__getitem__, reverse=True):
        if ends[word] - starts[word] == sizes[word] > 1:
            labels.setdefault((starts[word], ends[word]), tree.tags[word] if tree.tags else "X")
        if (head := tree.heads[word] - 1) >= 0:
            sizes[head] += sizes[word]
            starts[head], ends[head] = min(starts[head], starts[word]), max(ends[head], ends[word])
    return [Phrase(labels[span], *span) for span in sorted(labels, key=lambda s: (s[0], -s[1]))]
