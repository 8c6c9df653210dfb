"""An audit's sentences are kept on disk and read a part at a time, so that memory does not grow."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from functools import cached_property

from treebias.branching.gold import Gold, scored_trees
from treebias.branching.scores import Scores, identity_of
from treebias.core.errors import InputError
from treebias.core.sampling import in_batches
from treebias.core.trees import DependencyTree, Sentence, Tree
from treebias.data.corpora.punctuation import BY_SPELLING, kept_words, punctuation_tags
from treebias.data.corpora.splits import SPLIT_NAMES
from treebias.data.corpora.treebanks import TreebankSource, one_split, read_one_kind
from treebias.data.corpora.words import mask_of, with_words
from treebias.engine.jobs.spool import Spool

PART_SIZE = 10_000  # sentences
_SENTENCES_AT_ONCE = 1000

# These are the reasons for which a sentence is left out. Each can follow a number.
TOO_SHORT = "with fewer than two words to score"
WITHHELD = "whose words the treebank withholds"
NOT_SHARED = "that the other audit did not score"
FOR_CHOOSING = "set aside for choosing the layer"
NOT_SAMPLED = "outside the sample"
UNREADABLE = "that the model cannot read whole"


class Sample:
    """This holds all of a treebank, or one split of it. `tags` are those of the words to remove.

    Some treebanks withhold the words of their sentences. If the audit `needs_words`, such
    sentences are not scored. `left_out` counts every sentence that is not, by the reason.
    """

    def __init__(
        self,
        treebank: TreebankSource,
        split: str | None,
        keep_punctuation: bool,
        punctuation: Iterable[str] | None,
        needs_words: bool,
    ) -> None:
        if keep_punctuation and punctuation is not None:
            raise InputError(
                "`punctuation` names the tags to remove, but `keep_punctuation` says to remove "
                "none. Give only one of the two."
            )
        source: Iterable[Sentence]
        if split is None or split == "all":
            source = read_one_kind(treebank)
            self._name, self.description = "the treebank", "the whole treebank"
        else:
            source = one_split(treebank, str(split))
            self._name = self.description = f"the {SPLIT_NAMES[split]} part"
        self.sentences = Spool(source, _SENTENCES_AT_ONCE)
        self.needs_words = needs_words
        if needs_words:
            next(with_words(self.sentences), None)  # this refuses a treebank that has no words

        tags_in_use = {BY_SPELLING}
        self.is_from_dependencies = False
        for sentence in self.sentences:
            tags_in_use.update(sentence.tags)
            if isinstance(sentence, DependencyTree):
                self.is_from_dependencies = True

        tags: frozenset[str] = frozenset()
        if punctuation is not None:
            tags = frozenset(punctuation.split() if isinstance(punctuation, str) else punctuation)
            if not tags & tags_in_use:
                raise InputError(
                    f"No word in the treebank has any of the punctuation tags {sorted(tags)}. "
                    "Check their spelling, and put spaces between tags."
                )
        elif not keep_punctuation:
            tags = punctuation_tags(treebank, self.sentences)
        self.tags = tags & tags_in_use
        self.left_out: Counter[str] = Counter()

    def marked(self) -> Iterator[tuple[Sentence, list[bool], bool]]:
        """Yield each sentence, which of its words are kept, and whether it is scored."""
        for sentence in self.sentences:
            kept = kept_words(sentence, self.tags)
            yield sentence, kept, sum(kept) > 1 and not self._lacks_words(sentence)

    def scored(self) -> Iterator[tuple[Sentence, list[bool]]]:
        """Yield each sentence and which of its words are scored, which may be none of them."""
        self.left_out[WITHHELD] = self.left_out[TOO_SHORT] = 0
        for sentence, kept, is_scored in self.marked():
            if not is_scored:
                self.left_out[WITHHELD if self._lacks_words(sentence) else TOO_SHORT] += 1
            yield sentence, kept if is_scored else []

    @cached_property
    def parts(self) -> Spool[Gold]:
        """These are the gold trees of the scored sentences, in parts that fit in memory."""
        batches = enumerate(in_batches(scored_trees(self.scored()), PART_SIZE))
        return Spool((Gold(trees, before=number * PART_SIZE) for number, trees in batches), 1)

    @property
    def size(self) -> int:
        return sum(len(gold) for gold in self.parts)

    def only(self, numbers: Container[int]) -> Gold:
        """Give the scored sentences that have these numbers, which count from 0."""
        return Gold([tree for number, tree in enumerate(self._trees()) if number in numbers])

    def numbers_in(self, scores: Scores) -> set[int]:
        """Find the numbers of the sentences that another audit scored."""
        unmatched = Counter(scores.sentences)
        numbers = set()
        for number, tree in enumerate(self._trees()):
            identity = identity_of(tree)
            if unmatched[identity]:
                unmatched[identity] -= 1
                numbers.add(number)
        if not numbers:
            raise InputError(
                f"None of the sentences that the other audit scored is in {self.description}. "
                "Give both audits the same treebank, split and punctuation."
            )
        return numbers

    def narrow(self, gold: Gold, left_out: Mapping[str, int]) -> None:
        """Score only these sentences from now on. `left_out` counts the others by the reason."""
        self.left_out.update(left_out)
        total = self.size
        if len(gold) < total:
            self.description = f"{self._name}: a sample of {len(gold):,} of its {total:,} sentences"
        self.parts = Spool([gold], 1)

    def account(self) -> str:
        """Say how many sentences were left out, and why. The text is empty if none was."""
        reasons = [f"{count:,} {reason}" for reason, count in self.left_out.items() if count]
        if not reasons:
            return ""
        total = self.size + self.left_out.total()
        return f"Of the {total:,} sentences in {self._name}, we left out {'; '.join(reasons)}."

    def _trees(self) -> Iterator[Tree]:
        for gold in self.parts:
            yield from gold.trees

    def _lacks_words(self, sentence: Sentence) -> bool:
        return self.needs_words and bool(mask_of(sentence))
