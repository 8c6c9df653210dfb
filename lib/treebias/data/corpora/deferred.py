"""Corpora as inputs of jobs, which are downloaded only once they are needed."""

from collections.abc import Callable, Iterable

from treebias.data.corpora.locate import TreebankSource, is_here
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
