"""The catalogue or the user says what language a corpus is in. It is never guessed."""

from pathlib import Path

from treebias.data.corpora import wikipedia
from treebias.data.corpora.catalogue import CATALOGUE
from treebias.data.corpora.locate import TreebankSource
from treebias.data.corpora.releases import RELEASES
from treebias.data.corpora.splits import wsj_files

ENGLISH = "English"
UNKNOWN = "unknown"
# This is shown with a claim that is filed as ours only because its corpus's language is unknown.
HOW_TO_SAY = "If your corpus is in English, set `language` to English to judge the paper's claim."


def language_of(source: TreebankSource, users_language: str) -> str:
    """Give the language of a corpus that we know, or else the one that the user has set."""
    if isinstance(source, str):
        if known := CATALOGUE.get(source) or RELEASES.get(source):
            return known.language
        if source == wikipedia.NAME:
            return ENGLISH
    spelling = users_language.strip().lower()
    if spelling in ("english", "en", "eng"):
        return ENGLISH
    if spelling != UNKNOWN:
        return users_language
    is_penn_treebank = isinstance(source, str | Path) and wsj_files(Path(source).expanduser())
    return ENGLISH if is_penn_treebank else UNKNOWN
