import pytest

from treebias.data.corpora.catalogue import CATALOGUE
from treebias.data.corpora.text import load_text
from treebias.engine.jobs.job import with_ancestors
from treebias.engine.jobs.paths import jobs_dir
from treebias.engine.jobs.workspace import Workspace
from treebias.pretraining import grid, structure
from treebias.pretraining.arms import OUR_ENCODINGS
from treebias.pretraining.structure import load_structure

_TEXTS, _STRUCTURES = {}, {}


def _load_text_once(sources):
    names = tuple(map(str, sources))
    if not all(name in CATALOGUE for name in names):
        return load_text(sources)
    if names not in _TEXTS:
        _TEXTS[names] = load_text(sources)
    return _TEXTS[names]


def _load_structure_once(scale, encoding):
    treebanks = (scale.constituency_treebank, scale.dependency_treebank)
    if encoding not in OUR_ENCODINGS.values() or not all(name in CATALOGUE for name in treebanks):
        return load_structure(scale, encoding)
    context = scale.context if encoding.source == "generator" else None
    key = (encoding.name, treebanks, context, scale.structure_vocabulary)
    if key not in _STRUCTURES:
        _STRUCTURES[key] = load_structure(scale, encoding)
    return _STRUCTURES[key]


@pytest.fixture(scope="module", autouse=True)
def corpora_read_once():
    """All grids share the catalogue's corpora, and what our encodings make of them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grid, "load_text", _load_text_once)
        patch.setattr(structure, "load_structure", _load_structure_once)
        yield


@pytest.fixture
def without_workers(monkeypatch):
    """A study does its jobs in this process, which has already imported torch."""

    def run_here(jobs, *_):
        return {job.key: Workspace(jobs_dir(), job).run() for job in with_ancestors(jobs)}

    monkeypatch.setattr("treebias.engine.study.study.run_jobs", run_here)


@pytest.fixture(scope="session")
def small_text(tmp_path_factory):
    """This is far quicker to tokenize and to test on than a corpus of the catalogue."""
    path = tmp_path_factory.mktemp("text") / "owls.txt"
    path.write_text("".join(f"Owls hunt {n} mice. Owls hunt {n % 7} rats.\n" for n in range(900)))
    return path
