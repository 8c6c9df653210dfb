"""The languages of Li et al.'s Tables 2 and 3, and their gold trees."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from treebias.branching.gold import Gold
from treebias.corpora.punctuation import punctuation_tags
from treebias.corpora.treebanks import TreebankSource, evaluation_trees
from treebias.study.missing import require

ENGLISH = "English"
DEFAULT_TREEBANKS: dict[str, TreebankSource] = {
    ENGLISH: "ptb-sample",
    "Chinese": "sinica",
    "German": "smultron",
    "German, derived": "german-dependencies",
    "Japanese, derived": "japanese-dependencies",
    "Korean, derived": "korean-dependencies",
}


@dataclass(frozen=True)
class Language:
    name: str
    source: TreebankSource
    part: str  # which of the treebank's files
    gold: Gold
    with_punctuation: Gold

    @classmethod
    def load(cls, name: str, source: TreebankSource) -> "Language":
        require(source)
        sentences, part = evaluation_trees(source)
        gold = Gold.of(sentences, punctuation_tags(source, sentences))
        if gold.derived and "derived" not in name and name != ENGLISH:
            name += ", derived"
        return cls(name, source, part, gold, Gold.of(sentences))

    def scored(self, keep_punctuation: bool) -> Gold:
        return self.with_punctuation if keep_punctuation else self.gold


def load_languages(english: TreebankSource, others: Mapping[str, TreebankSource]) -> list[Language]:
    """The gold trees of English and of the other languages, in that order."""
    languages = []
    for name, source in {ENGLISH: english, **others}.items():
        language = Language.load(name, source)
        if language.name != name and language.name in others:  # marking it as derived made a twin
            language = replace(language, name=f"{name} (derived)")
        languages.append(language)
    return languages
