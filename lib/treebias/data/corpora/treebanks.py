"""A treebank is given by name, by path or as named splits, and is read whole or in its splits."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from treebias.core.errors import InputError, unknown_name
from treebias.core.trees import Formalism, Sentence
from treebias.data.corpora.catalogue import Corpus
from treebias.data.corpora.locate import TreebankSource as TreebankSource
from treebias.data.corpora.locate import (
    corpus_files,
    locate,
    named_paths,
    refuse_shared,
    split_files,
)
from treebias.data.corpora.splits import (
    SPLIT_NAMES,
    SPLITS,
    Part,
    Split,
    divide,
    has_train_and_test,
    in_turn,
    sort_by_name,
    split_wsj,
    wsj_files,
    wsj_part,
)
from treebias.data.trees.treebank import Treebank, treebank_files
from treebias.engine.jobs.messages import note

Parts = dict[Split, Part[Sentence]]


class _Layout(NamedTuple):
    """A layout has a treebank's files and knows how to split them, which it does only if asked.

    Splitting may read the files or refuse them, and most callers need only the `files`.
    """

    files: list[Path]
    split: Callable[[], Parts]
    test_files: Callable[[], list[Path]] = list  # those that the makers or the user have set aside
    is_penn: bool = False


def check_treebank(source: TreebankSource, needed: Sequence[Split] = ("test",)) -> None:
    """Refuse a wrong name or path, or named splits without those `needed`. No tree is read."""
    if isinstance(source, Mapping):
        named_paths(source, needed)
    else:
        _locate(source, None)


def read_treebank(source: TreebankSource, formalism: Formalism | None = None) -> Treebank:
    """Give all of a treebank's sentences, which are read as they are iterated over."""
    return Treebank(_layout(source, formalism, mixed=True).files, formalism)


def read_one_kind(source: TreebankSource) -> Treebank:
    """Give a treebank's sentences. If a folder has both kinds of tree, give the constituency."""
    return Treebank(_layout(source).files)


def split_treebank(
    source: TreebankSource, formalism: Formalism | None = None
) -> dict[Split, list[Sentence]]:
    """Read a treebank's training, validation and test sentences into memory."""
    return {split: list(trees) for split, trees in in_turn(treebank_parts(source, formalism))}


def treebank_parts(source: TreebankSource, formalism: Formalism | None) -> Parts:
    """Give the three splits of a treebank as parts that are read anew at each pass."""
    if isinstance(source, Mapping):
        check_treebank(source, ["train"])
    return _layout(source, formalism).split()


def evaluation_trees(source: TreebankSource) -> tuple[list[Sentence], str]:
    """Give the trees for experiments that train nothing, and a phrase that says which they are.

    They are the test part if the treebank has an official one, and otherwise all its trees.
    """
    layout = _layout(_only(source, "test"))
    if test_files := layout.test_files():
        return list(Treebank(test_files)), "section 23" if layout.is_penn else "test files"
    if layout.is_penn:
        note(f"{source}: section 23 is missing, so all files are scored")
    return list(Treebank(layout.files)), "all files"


def has_part(source: TreebankSource, split: Split) -> bool:
    """Tell whether the catalogue, the treebank's makers or the user have set this split aside."""
    if isinstance(source, Mapping):
        return split in named_paths(source, [])
    location = _locate(source, None)
    if isinstance(location, Corpus):
        return True
    layout = _layout(source)
    if not layout.test_files():
        return False
    if split == "test":
        return True
    if layout.is_penn:
        return bool(wsj_part(layout.files, split))
    return split in sort_by_name(location, layout.files)


def one_split(source: TreebankSource, name: str) -> Iterable[Sentence]:
    """Give the sentences of one split. If it has files to itself, the others need not exist."""
    split = SPLIT_NAMES.get(name)
    if split is None:
        raise unknown_name("split", name, [*SPLITS, "all"])
    layout = _layout(_only(source, split))
    if isinstance(source, Mapping):
        return Treebank(layout.files)
    if split == "test" and (test_files := layout.test_files()):
        return Treebank(test_files)
    return layout.split()[split]


def _only(source: TreebankSource, split: Split) -> TreebankSource:
    """Drop all but one of the named splits, so that the files of the others are never opened."""
    if isinstance(source, Mapping):
        return {split: named_paths(source, [split])[split]}
    return source


def _layout(
    source: TreebankSource, formalism: Formalism | None = None, mixed: bool = False
) -> _Layout:
    """Find a treebank's files. They have both kinds of tree only if they may be `mixed`."""
    if isinstance(source, Mapping):
        return _layout_of_named_splits(source, formalism, mixed)
    location = _locate(source, formalism)
    if isinstance(location, Corpus):
        return _layout_in_catalogue(location, formalism)
    if location.is_dir() and formalism != "dependency" and (files := wsj_files(location)):
        return _Layout(
            files,
            split=lambda: _parts(split_wsj(location, files), formalism),
            test_files=lambda: wsj_part(files, "test"),
            is_penn=True,
        )
    return _layout_by_file_names(location, formalism, mixed)


def _layout_of_named_splits(
    source: Mapping[str, object], formalism: Formalism | None, mixed: bool
) -> _Layout:
    by_split = {
        split: [file for path in paths for file in _layout(path, formalism, mixed).files]
        for split, paths in named_paths(source, []).items()
    }
    refuse_shared(by_split)  # again, for the links inside folders
    return _Layout(
        files=[file for files in by_split.values() for file in files],
        split=lambda: divide("the treebank", by_split, _reader(formalism), "sentences"),
        test_files=lambda: by_split.get("test", []),
    )


def _layout_in_catalogue(corpus: Corpus, formalism: Formalism | None) -> _Layout:
    files = corpus_files(corpus)
    if not corpus.split:
        return _Layout(files, split=Part(_reader(formalism), files).held_out)
    by_split = split_files(corpus)
    return _Layout(
        files,
        split=lambda: _parts(by_split, formalism),
        test_files=lambda: by_split["test"] if corpus.official_test else [],
    )


def _layout_by_file_names(path: Path, formalism: Formalism | None, mixed: bool) -> _Layout:
    kinds = treebank_files(path, formalism) if path.is_dir() else {path: None}
    files = list(kinds)
    if not mixed and {"constituency", "dependency"} <= set(kinds.values()):
        note(f"{path}: holds both kinds of tree; taking the constituency files")
        files = [file for file in files if kinds[file] != "dependency"]

    def split() -> Parts:
        return divide(path, sort_by_name(path, files), _reader(formalism), "sentences")

    def test_files() -> list[Path]:
        return sort_by_name(path, files)["test"] if has_train_and_test(path, files) else []

    return _Layout(files, split, test_files)


def _reader(formalism: Formalism | None) -> Callable[[Sequence[Path]], Treebank]:
    return partial(Treebank, formalism=formalism)


def _parts(by_split: Mapping[Split, list[Path]], formalism: Formalism | None) -> Parts:
    return {split: Part(_reader(formalism), files) for split, files in by_split.items()}


def _locate(source: object, formalism: Formalism | None) -> Corpus | Path:
    if not isinstance(source, str | Path):
        raise InputError(
            f"a treebank is a name, a path or a dictionary of splits, not {source!r}. To give "
            """several files, put them in a folder, or write {"train": ["a", "b"], "test": "c"}."""
        )
    if formalism:
        return locate(source, formalism)
    return locate(source, "constituency", "dependency")
