"""A treebank made ready for scoring: no punctuation, and no one-word sentences."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, compress

from treebias.branching.brackets import Brackets, reverse
from treebias.errors import InputError
from treebias.jobs.files import digest
from treebias.trees import DependencyTree, Phrase, Sentence, Tree


@dataclass(frozen=True, eq=False)
class Gold:
    trees: list[Tree]
    punctuation: frozenset[str] = frozenset()  # the tags that were removed
    derived: bool = False  # whether phrases were made from dependency subtrees

    @classmethod
    def of(cls, sentences: Sequence[Sentence], punctuation: Iterable[str] = ()) -> "Gold":
        removed = frozenset(punctuation) & {tag for s in sentences for tag in s.tags}
        trees = (prune(sentence, kept_words(sentence, removed)) for sentence in sentences)
        derived = any(isinstance(sentence, DependencyTree) for sentence in sentences)
        gold = cls([tree for tree in trees if len(tree.words) > 1], removed, derived)
        if not gold.trees:
            where = f"{sentences[0].origin.rpartition(':')[0]}: " if sentences else ""
            raise InputError(f"{where}no sentence has two words or more, so nothing can be scored")
        return gold

    def __len__(self) -> int:
        return len(self.trees)

    def only(self, numbers: Iterable[int]) -> "Gold":
        return replace(self, trees=[self.trees[number] for number in numbers])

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


def kept_words(sentence: Sentence, punctuation: frozenset[str]) -> list[bool]:
    return [tag not in punctuation for tag in sentence.tags or [""] * len(sentence.words)]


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
