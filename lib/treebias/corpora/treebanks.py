"""Treebanks by catalogue name or path, whole or in splits."""

from pathlib import Path

from treebias.corpora.locate import corpus_files, locate, split_files
from treebias.corpora.splits import Split, split_own
from treebias.trees import Formalism, Sentence, Treebank


def read_treebank(source: str | Path, formalism: Formalism | None = None) -> Treebank:
    """The sentences of a file, a folder or a catalogue corpus, read as they are iterated over."""
    found = locate(source, *([formalism] if formalism else ["constituency", "dependency"]))
    return Treebank(found if isinstance(found, Path) else corpus_files(found), formalism)


def split_treebank(source: str | Path, formalism: Formalism) -> dict[Split, list[Sentence]]:
    found = locate(source, formalism)
    if isinstance(found, Path):
        files = Treebank(found, formalism).files
        return split_own(found, files, lambda group: list(Treebank(group, formalism)))
    return {split: list(Treebank(group, formalism)) for split, group in split_files(found).items()}
