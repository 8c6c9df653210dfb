"""Loading the gold trees of the languages in Li et al.'s Tables 2 and 3."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from treebias.branching.exact import SPAN_CHANCES, expected_gap
from treebias.branching.gold import Gold
from treebias.branching.user_functions import Function, find_parser
from treebias.core.brackets import Floats, Span, counted
from treebias.core.extraction import Chance, by_length, chance_gaps
from treebias.core.features import random_values
from treebias.core.parsers import PARSERS
from treebias.core.sampling import random_for
from treebias.core.scoring import Gap, Scoring
from treebias.core.trees import DependencyTree, Phrase, Sentence
from treebias.data.corpora.catalogue import CATALOGUE
from treebias.data.corpora.deferred import deferred_treebank
from treebias.data.corpora.language import ENGLISH
from treebias.data.corpora.punctuation import punctuation_tags
from treebias.data.corpora.treebanks import TreebankSource, evaluation_trees, read_one_kind
from treebias.engine.jobs.deferred import Deferred
from treebias.engine.values import base_names

DEFAULT_TREEBANKS: dict[str, TreebankSource] = {
    ENGLISH: "ptb-sample",
    "Chinese": "sinica",
    "German": "smultron",
    "German, derived": "german-dependencies",
    "Japanese, derived": "japanese-dependencies",
    "Korean, derived": "korean-dependencies",
}
_SEEDS = 10  # of random scores, for a parser whose gap has no closed form


@dataclass(frozen=True)
class Language:
    """This gives the gold trees of a language. They are read when they are first wanted."""

    name: str
    source: TreebankSource
    is_derived: bool  # whether its phrases are made from dependency subtrees
    given: tuple[Sequence[Sentence], str] | None = (
        None  # its sentences and `part`, if they are read
    )
    is_main: bool = False  # it is the notebook's `treebank`, whatever its language

    @classmethod
    def load(cls, name: str, source: TreebankSource) -> "Language":
        """Give a treebank's trees for evaluation the name of their language."""
        is_derived = has_dependencies(source)
        return cls(_marked(name, is_derived), source, is_derived)

    @classmethod
    def of(
        cls, name: str, sentences: Sequence[Sentence], part: str = "", source: TreebankSource = ""
    ) -> "Language":
        """Make a language from sentences that have already been read."""
        is_derived = any(isinstance(sentence, DependencyTree) for sentence in sentences)
        return cls(_marked(name, is_derived), source, is_derived, (sentences, part))

    @cached_property
    def _contents(self) -> tuple[Sequence[Sentence], str]:
        return self.given or evaluation_trees(self.source)

    @property
    def part(self) -> str:
        """Say which of the treebank's files were read."""
        _, part = self._contents
        return part

    @cached_property
    def gold(self) -> Gold:
        sentences, _ = self._contents
        return Gold.of(sentences, punctuation_tags(self.source, sentences))

    @cached_property
    def with_punctuation(self) -> Gold:
        sentences, _ = self._contents
        return Gold.of(sentences)

    def scored(self, keep_punctuation: bool) -> Gold:
        return self.with_punctuation if keep_punctuation else self.gold

    def as_input(self, keep_punctuation: bool) -> Gold | Deferred[Gold]:
        """Give the scored trees as the input of a job, without reading or downloading them."""
        if self.given:
            return self.scored(keep_punctuation)
        read = partial(self.scored, keep_punctuation)
        return deferred_treebank(self.source, read, partial(_digest_of, keep_punctuation))

    @property
    def phrases(self) -> list[tuple[Phrase, ...]]:
        """List each sentence's phrases that are scored. The first is the whole sentence."""
        return [counted(tree) for tree in self.gold.trees]

    def gap(
        self, parser: Function, protocol: str, level: str, keep_punctuation: bool = False
    ) -> Gap:
        """Return a parser's gap on random scores, with no model behind it.

        It is exact for `right`, `left`, `random`, `dist` and `coo`. Any other gets mirrored draws.
        """
        chosen = find_parser(parser, None, None)
        gold, scoring = self.scored(keep_punctuation), Scoring(protocol, level)
        exact_names = [name for name in SPAN_CHANCES if PARSERS[name] is chosen]
        if exact_names:
            gap = expected_gap(exact_names[0], gold, scoring)
        else:
            gap = chance_gaps(Chance(chosen), gold, scoring, _SEEDS)["mirrored"]
        return gap if self.gold.can_judge else gap.unjudged()

    def random_trees(
        self, parser: Function, seeds: int, keep_punctuation: bool
    ) -> Iterator[list[set[Span]]]:
        """Yield for each seed the trees that Table 2 scores on L."""
        lengths = self.scored(keep_punctuation).brackets.lengths
        chance = Chance(find_parser(parser, None, None))
        return (brackets.trees() for brackets in chance.original(lengths, seeds))

    def random_weights(self, kind: str, seeds: int, keep_punctuation: bool) -> Iterator[Floats]:
        """Yield random activations for each sentence, shortest first, with a row for each seed."""
        rng = random_for(0, "distance by position")
        for words, numbers in by_length(self.scored(keep_punctuation).brackets.lengths):
            draws = [random_values(kind, len(numbers), words, rng) for _ in range(seeds)]
            yield from np.stack(draws, axis=1)


def has_dependencies(source: TreebankSource) -> bool:
    """Tell whether a treebank has dependency trees, without downloading it."""
    if isinstance(source, str) and source in CATALOGUE:
        return CATALOGUE[source].kind == "dependency"
    return isinstance(next(iter(read_one_kind(source)), None), DependencyTree)


def _digest_of(keep_punctuation: bool, treebank: str) -> str:
    return Language.load("", treebank).scored(keep_punctuation).digest


def _marked(name: str, is_derived: bool) -> str:
    if is_derived and "derived" not in name and name != ENGLISH:
        return f"{name}, derived"
    return name


def shown_name(treebank: TreebankSource) -> str:
    """Give the name under which tables and claims show a treebank that may not be English."""
    return "your treebank" if isinstance(treebank, Mapping) else str(base_names(treebank))


def load_languages(
    main: TreebankSource, is_english: bool, others: Mapping[str, TreebankSource]
) -> list[Language]:
    """List the language of the main treebank, and then the other languages."""
    main_name = ENGLISH if is_english else shown_name(main)
    # Rows are matched by this name, so a folder called German must not pass for that language.
    if not is_english and main_name in {*DEFAULT_TREEBANKS, *others}:
        main_name = "your treebank"
    languages: list[Language] = []
    for name, source in {main_name: main, **others}.items():
        language = replace(Language.load(name, source), is_main=not languages)
        # Marking it as derived may have given it the name of another language in the table.
        if language.name != name and language.name in others:
            language = replace(language, name=f"{name} (derived)")
        languages.append(language)
    return languages
