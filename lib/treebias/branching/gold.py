"""Making a treebank ready for scoring, by dropping its punctuation and its one-word sentences."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treebias.core.brackets import Brackets, GoldTrees, prune
from treebias.core.errors import FormatError, InputError
from treebias.core.parsers import dist
from treebias.core.sampling import evenly, random_for
from treebias.core.trees import DependencyTree, Sentence, Tree, place_of
from treebias.data.corpora.punctuation import BY_SPELLING, kept_words
from treebias.engine import limits
from treebias.engine.jobs.files import digest

DIRECTIONS = ("original", "reversed")  # the language L and its reversal L′
TOKENS_REVERSED = "tokens reversed"  # like L′, but each word's subword tokens are reversed too
CEILING = "gold trees, made binary"

# On fewer different sentences than this, the percentiles of a bootstrap are too narrow.
FEWEST_TO_RESAMPLE = 40


@dataclass(frozen=True, eq=False)
class Gold(GoldTrees):
    """These gold trees also record how they were prepared, and can be the data of a job."""

    punctuation: frozenset[str] = frozenset()  # the tags that were removed
    derived: bool = False  # whether the phrases were made from dependency subtrees
    before: int = 0  # the sentences that come earlier, if these are one part of a large treebank

    @classmethod
    def of(cls, sentences: Sequence[Sentence], punctuation: Iterable[str] = ()) -> "Gold":
        """Remove the words that have these tags, and then the sentences of fewer than two words."""
        tags_in_use = {BY_SPELLING, *(tag for sentence in sentences for tag in sentence.tags)}
        removed = frozenset(punctuation) & tags_in_use
        trees = scored_trees((sentence, kept_words(sentence, removed)) for sentence in sentences)
        derived = any(isinstance(sentence, DependencyTree) for sentence in sentences)
        return cls(list(trees), removed, derived)

    def short(self, most: int, longest: int) -> "Gold":
        """Take at `most` so many sentences, spread evenly over those of up to `longest` words."""
        numbers = [number for number, words in enumerate(self.words) if len(words) <= longest]
        return self.only(evenly(numbers, most))

    @cached_property
    def can_judge(self) -> bool:
        """Tell whether there are enough different sentences to trust a bootstrap interval."""
        informative = {tree for tree in self.trees if len(tree.words) > 2}  # two have only one tree
        return len(informative) >= FEWEST_TO_RESAMPLE

    @cached_property
    def digest(self) -> str:
        return digest([(tree.words, tree.phrases) for tree in self.trees])


def binarised(gold: Brackets) -> Brackets:
    """Give a binary tree for each sentence that has all its gold spans, and else splits at random.

    No parser here can do better, since each gives a binary tree and gold trees are flatter.
    """
    trees = []
    for number, (spans, words) in enumerate(zip(gold.trees(), gold.lengths, strict=True)):
        phrases_over = np.zeros(words - 1)  # for the place after each word but the last
        for start, end in spans:
            phrases_over[start : end - 1] += 1
        trees.append(dist(-phrases_over, seed=random_for(0, "ties", number)))
    return Brackets.of(trees, gold.lengths)


def scored_trees(sentences: Iterable[tuple[Sentence, Sequence[bool]]]) -> Iterator[Tree]:
    """Prune each sentence to the words that are marked as kept, and yield it if two or more remain.

    It is an error if no sentence remains.
    """
    first_file, has_trees = "", False
    for sentence, kept in sentences:
        first_file = first_file or f"{place_of(sentence)[0]}: "
        words = sum(kept)
        if words > limits.SCORED_WORDS:
            detail = (
                f"this sentence has {words:,} words, and at most {limits.SCORED_WORDS:,} can be "
                "scored. Split it or remove it."
            )
            raise FormatError(*place_of(sentence), "too_large", detail)
        if words > 1:
            has_trees = True
            yield prune(sentence, kept)
    if not has_trees:
        raise InputError(
            f"{first_file}no sentence has two words or more, so nothing can be scored. "
            "Use a treebank with longer sentences."
        )
