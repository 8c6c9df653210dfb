"""Treebanks by catalogue name, by path or as named splits: whole, split, or their test part."""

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
from treebias.data.corpora.penn import split_wsj, wsj_files, wsj_part
from treebias.data.corpora.splits import (
    SPLIT_NAMES,
    SPLITS,
    Part,
    Split,
    divide,
    has_train_and_test,
    sort_by_name,
)
from treebias.data.trees.treebank import Treebank, treebank_files
from treebias.engine.jobs.messages import note

Parts = dict[Split, Part[Sentence]]


class _Layout(NamedTuple):
    files: list[Path]
    split: Callable[[], Parts]  # may read the files, or refuse
    # Where the makers or the user have set a test part aside. It may refuse too.
    test: Callable[[], Sequence[Path]] = tuple
    test_name: str = "test files"


def check_treebank(source: TreebankSource, needed: Sequence[Split] = ("test",)) -> None:
    """Refuse a wrong name or path, or named splits without those `needed`. Reads no trees."""
    if isinstance(source, Mapping):
        named_paths(source, needed)
    else:
        _locate(source, None)


def read_treebank(source: TreebankSource, formalism: Formalism | None = None) -> Treebank:
    """All of a treebank's sentences, read as they are iterated over."""
    return Treebank(_layout(source, formalism, mixed=True).files, formalism)


def one_kind(source: TreebankSource) -> Treebank:
    """As `read_treebank`, but a folder with both kinds of tree gives its constituency files."""
    return Treebank(_layout(source).files)


def split_treebank(
    source: TreebankSource, formalism: Formalism | None = None
) -> dict[Split, list[Sentence]]:
    return {split: list(part) for split, part in treebank_parts(source, formalism).items()}


def treebank_parts(source: TreebankSource, formalism: Formalism | None) -> Parts:
    """The same splits, for a treebank that may be too large to hold."""
    if isinstance(source, Mapping):
        check_treebank(source, ["train"])
    return _layout(source, formalism).split()


def evaluation_trees(source: TreebankSource) -> tuple[list[Sentence], str]:
    """The trees for experiments that train nothing, and a phrase that says which they are.

    They are the test part where the treebank has an official one, and otherwise all.
    """
    layout = _layout(_only(source, "test"))
    if test := layout.test():
        return list(Treebank(test)), layout.test_name
    if layout.test_name == "section 23":
        note(f"{source}: section 23 is missing, so all files are scored")
    return list(Treebank(layout.files)), "all files"


def has_part(source: TreebankSource, split: Split) -> bool:
    """Whether the catalogue, the makers or the user have set it aside."""
    if isinstance(source, Mapping):
        return split in named_paths(source, [])
    if isinstance(found := _locate(source, None), Corpus):
        return True
    layout = _layout(source)
    if split == "test" or not layout.test():
        return bool(layout.test())
    is_penn = layout.test_name == "section 23"
    if is_penn:
        return bool(wsj_part(layout.files, split))
    return split in sort_by_name(found, layout.files)


def one_split(source: TreebankSource, name: str) -> Iterable[Sentence]:
    """Where the split has files of its own, the others need not exist."""
    if not (split := SPLIT_NAMES.get(name)):
        raise unknown_name("split", name, [*SPLITS, "all"])
    layout = _layout(_only(source, split))
    if isinstance(source, Mapping):
        return Treebank(layout.files)
    return Treebank(test) if split == "test" and (test := layout.test()) else layout.split()[split]


def _only(source: TreebankSource, split: Split) -> TreebankSource:
    return {split: named_paths(source, [split])[split]} if isinstance(source, Mapping) else source


def _layout(
    source: TreebankSource, formalism: Formalism | None = None, mixed: bool = False
) -> _Layout:
    read = partial(Treebank, formalism=formalism)

    def parts(files: Mapping[Split, list[Path]]) -> Parts:
        return {split: Part(read, own) for split, own in files.items()}

    if isinstance(source, Mapping):
        named = {
            split: [file for path in paths for file in _layout(path, formalism, mixed).files]
            for split, paths in named_paths(source, []).items()
        }
        refuse_shared(named)  # again, for the links inside folders
        files = [file for own in named.values() for file in own]
        split_named = partial(divide, "the treebank", named, read, "sentences")
        return _Layout(files, split_named, lambda: named.get("test", []))
    found = _locate(source, formalism)
    if isinstance(found, Corpus):
        files = corpus_files(found)
        if not found.split:
            return _Layout(files, Part(read, files).held_out)
        named = split_files(found)
        return _Layout(files, lambda: parts(named), lambda: named["test"] * found.official_test)
    if found.is_dir() and formalism != "dependency" and (wsj := wsj_files(found)):
        return _Layout(
            wsj, lambda: parts(split_wsj(found, wsj)), partial(wsj_part, wsj, "test"), "section 23"
        )
    kinds = treebank_files(found, formalism) if found.is_dir() else {found: None}
    files = list(kinds)
    if not mixed and {"constituency", "dependency"} <= set(kinds.values()):
        note(f"{found}: holds both kinds of tree; taking the constituency files")
        files = [file for file in files if kinds[file] != "dependency"]

    def test() -> list[Path]:
        return sort_by_name(found, files)["test"] if has_train_and_test(found, files) else []

    def split() -> Parts:
        return divide(found, sort_by_name(found, files), read, "sentences")

    return _Layout(files, split, test)


def _locate(source: object, formalism: Formalism | None) -> Corpus | Path:
    if not isinstance(source, str | Path):
        raise InputError(f"a treebank is a name, a path or a dictionary of splits, not {source!r}")
    return locate(source, *([formalism] if formalism else ["constituency", "dependency"]))
