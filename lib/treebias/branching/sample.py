"""An audit's sentences and its scores on them, a part at a time, so that memory does not grow."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from treebias.branching.brackets import Brackets, Floats
from treebias.branching.gold import Gold, counted, scored_trees
from treebias.branching.scoring import Gap, Scoring, gap_of_terms
from treebias.corpora.punctuation import BY_SPELLING, kept_words, punctuation_tags
from treebias.corpora.splits import SPLIT_NAMES, in_batches
from treebias.corpora.treebanks import TreebankSource, one_kind, one_split
from treebias.corpora.words import mask_of, with_words
from treebias.errors import InputError
from treebias.jobs.spool import Spool
from treebias.trees import DependencyTree, Sentence

PART = 10_000  # sentences
_AT_ONCE = 1000


class Sample:
    """All of a treebank or one split. If it `needs_words`, those without any are not scored."""

    def __init__(
        self,
        treebank: TreebankSource,
        split: str | None,
        keep_punctuation: bool,
        punctuation: Iterable[str] | None,
        needs_words: bool,
    ) -> None:
        if keep_punctuation and punctuation is not None:
            raise InputError("either keep the punctuation, or name its tags")
        is_whole = split in (None, "all")
        source = one_kind(treebank) if is_whole else one_split(treebank, str(split))
        self.part = "the whole treebank" if is_whole else f"the {SPLIT_NAMES[str(split)]} part"
        self.sentences, self.needs_words = Spool(source, _AT_ONCE), needs_words
        if needs_words:
            next(with_words(self.sentences), None)

        used, self.derived, self.withheld = {BY_SPELLING}, False, 0
        for sentence in self.sentences:
            used.update(sentence.tags)
            self.derived |= isinstance(sentence, DependencyTree)
            self.withheld += needs_words and bool(mask_of(sentence))
        if punctuation is None:
            tags = frozenset() if keep_punctuation else punctuation_tags(treebank, self.sentences)
        else:
            tags = frozenset(punctuation.split() if isinstance(punctuation, str) else punctuation)
            if not tags & used:
                raise InputError(
                    f"no word has any of the tags {sorted(tags)}; put spaces between tags"
                )
        self.tags = tags & used

    def marked(self) -> Iterator[tuple[Sentence, list[bool], bool]]:
        """Each sentence, which of its words count, and whether it is scored."""
        for sentence in self.sentences:
            kept = kept_words(sentence, self.tags)
            yield sentence, kept, sum(kept) > 1 and not (self.needs_words and mask_of(sentence))

    def kept(self) -> Iterator[tuple[Sentence, list[bool]]]:
        """The same, with no word kept of a sentence that is not scored."""
        return ((own, kept if counts else []) for own, kept, counts in self.marked())

    @cached_property
    def parts(self) -> Spool[Gold]:
        batches = enumerate(in_batches(scored_trees(self.kept()), PART))
        return Spool((Gold(trees, before=number * PART) for number, trees in batches), 1)

    @cached_property
    def can_judge(self) -> bool:
        return any(gold.can_judge for gold in self.parts)


class Scores:
    """What F1 and recall need of one method's trees on L and on L′."""

    def __init__(self, scoring: Scoring, can_judge: bool) -> None:
        self.scoring, self.can_judge = scoring, can_judge
        self.terms: tuple[list[Floats], list[Floats]] = [], []
        self.found: dict[str, Counter[str]] = defaultdict(Counter)  # by column and label

    def add(self, gold: Gold, original: Iterable[Brackets], reversed_: Iterable[Brackets]) -> None:
        """A set of trees for each seed."""
        sides = {"original": (gold, original), "reversed": (gold.reversed, reversed_)}
        for terms, (side, (own, seeds)) in zip(self.terms, sides.items(), strict=True):
            total, found, count = np.zeros((2, len(own))), np.zeros(len(own.brackets.rows)), 0
            for trees in seeds:
                total += self.scoring.terms(self.scoring.counts(own.brackets, [trees]))
                found += trees.times_of(own.brackets.keys) > 0
                count += 1
            terms.append(total)
            labels = np.array([phrase.label for tree in own.trees for phrase in counted(tree)])
            is_counted = ~own.brackets.is_trivial | (self.scoring.protocol == "evalb")
            names, numbers = np.unique(labels[is_counted], return_inverse=True)
            shares = np.bincount(numbers, found[is_counted] / count)
            self.found[side].update(dict(zip(names.tolist(), shares.tolist(), strict=True)))
        self.found["brackets"].update(labels[is_counted].tolist())

    @property
    def sentences(self) -> int:
        return sum(part.shape[1] for part in self.terms[0])

    @cached_property
    def gap(self) -> Gap:
        """NaN for what does not exist, as F1 does not where the protocol counts no bracket."""
        gap = gap_of_terms(*(np.concatenate(own, axis=1) for own in self.terms))
        if not self.found["brackets"]:
            return Gap(*[np.nan] * 5)
        return gap if self.can_judge else gap.unjudged()
