"""Corpora as inputs of jobs, which are downloaded only once they are needed."""

from collections.abc import Callable, Iterable
from pathlib import Path

from treebias.data.corpora.catalogue import CATALOGUE
from treebias.data.corpora.locate import TreebankSource, is_here
from treebias.data.corpora.treebanks import read_treebank
from treebias.data.readings import remembered
from treebias.engine.jobs.deferred import Deferred, Value


def not_downloaded(sources: Iterable[TreebankSource]) -> list[str]:
    """Name the corpora among these that cannot be read without a download."""
    return [str(source) for source in sources if not is_here(source)]


def deferred_corpus(
    sources: Iterable[TreebankSource], read: Callable[[], Value]
) -> Deferred[Value]:
    """Put off calling `read`, which reads these corpora and would download them if need be."""
    corpora = list(sources)
    return Deferred(str(corpora), read, lambda: not_downloaded(corpora))


def deferred_treebank(
    source: TreebankSource, read: Callable[[], Value], digest_of: Callable[[str], str]
) -> Deferred[Value]:
    """Put off calling `read`. For a treebank of the catalogue, even a job's key does not need it.

    `digest_of` takes such a treebank's name, and gives the digest of what `read` would give. Its
    result is kept between commands.
    """
    deferred = deferred_corpus([source], read)
    if isinstance(source, str) and source in CATALOGUE:
        deferred.find_digest = lambda: remembered(
            _call_on, digest_of, source, read_treebank(source).files
        )
    return deferred


def _call_on(function: Callable[[str], str], name: str, files: list[Path]) -> str:
    """Call the function. The treebank's `files` are given so that `remembered` notices a change."""
    return function(name)
