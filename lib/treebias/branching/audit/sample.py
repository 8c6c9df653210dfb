"""An audit's sentences, a part at a time, so that memory does not grow."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from functools import cached_property

from treebias.branching.audit.scores import Scores, mark_of
from treebias.branching.gold import Gold, scored_trees
from treebias.core.errors import InputError
from treebias.core.sampling import in_batches
from treebias.core.trees import DependencyTree, Sentence
from treebias.data.corpora.punctuation import BY_SPELLING, kept_words, punctuation_tags
from treebias.data.corpora.splits import SPLIT_NAMES
from treebias.data.corpora.treebanks import TreebankSource, one_kind, one_split
from treebias.data.corpora.words import mask_of, with_words
from treebias.engine.jobs.spool import Spool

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
        self._name = "the treebank" if is_whole else f"the {SPLIT_NAMES[str(split)]} part"
        self.part = "the whole treebank" if is_whole else self._name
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

    def only(self, numbers: Container[int]) -> Gold:
        """Those scored sentences, counted from 0."""
        trees = (tree for gold in self.parts for tree in gold.trees)
        return Gold([tree for number, tree in enumerate(trees) if number in numbers])

    def numbers_in(self, scores: Scores) -> set[int]:
        """Of the sentences that another audit scored."""
        left, numbers = Counter(scores.sentences), set()
        for number, tree in enumerate(tree for gold in self.parts for tree in gold.trees):
            if left[mark := mark_of(tree)]:
                left[mark] -= 1
                numbers.add(number)
        if not numbers:
            raise InputError(f"{self.part} has none of the sentences that the other audit scored")
        return numbers

    def narrow(self, gold: Gold) -> None:
        """Score only these sentences from now on, and say so in `part`."""
        total = sum(map(len, self.parts))
        if len(gold) < total:
            self.part = f"{self._name}: a sample of {len(gold):,} of its {total:,} sentences"
        self.parts = Spool([gold], 1)
