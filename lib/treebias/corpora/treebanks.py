"""Treebanks by catalogue name, by path or as named splits: whole, split, or their test part."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from treebias.corpora.catalogue import Corpus
from treebias.corpora.locate import TreebankSource, corpus_files, locate, split_files
from treebias.corpora.named import named_paths, refuse_shared
from treebias.corpora.penn import split_wsj, wsj_files, wsj_part
from treebias.corpora.splits import SPLIT_NAMES, SPLITS, Part, Split, group_by_name, split_own
from treebias.errors import InputError, unknown_name
from treebias.jobs.messages import note
from treebias.trees import Formalism, Sentence, Treebank
from treebias.trees.treebank import treebank_files

__all__ = [
    "TreebankSource",
    "check_treebank",
    "evaluation_trees",
    "one_kind",
    "one_split",
    "read_treebank",
    "split_treebank",
    "treebank_parts",
]


def check_treebank(source: TreebankSource, needed: Sequence[Split] = ("test",)) -> None:
    """Refuse a wrong name or path, or named splits without those `needed`. Reads no trees."""
    if isinstance(source, Mapping):
        named_paths(source, needed)
    else:
        _locate(source, None)


def read_treebank(source: TreebankSource, formalism: Formalism | None = None) -> Treebank:
    """All of a treebank's sentences, read as they are iterated over."""
    return Treebank(_all_files(source, formalism, mixed=True), formalism)


def one_kind(source: TreebankSource) -> Treebank:
    """As `read_treebank`, but a folder with both kinds of tree gives its constituency files."""
    return Treebank(_all_files(source, None, mixed=False))


def split_treebank(
    source: TreebankSource, formalism: Formalism | None = None
) -> dict[Split, list[Sentence]]:
    return {split: list(part) for split, part in treebank_parts(source, formalism).items()}


def treebank_parts(
    source: TreebankSource, formalism: Formalism | None
) -> dict[Split, Part[Sentence]]:
    """The same splits, for a treebank that may be too large to hold."""
    read = partial(Treebank, formalism=formalism)
    if isinstance(source, Mapping):
        parts = _named_files(named_paths(source, SPLITS), formalism)
    elif isinstance(found := _locate(source, formalism), Corpus):
        if not found.split:
            return Part(read, corpus_files(found)).held_out()
        parts = split_files(found)
    elif wsj := _wsj(found, formalism):
        parts = split_wsj(found, wsj)
    else:
        return split_own(found, _own_files(found, formalism), read)
    return {split: Part(read, files) for split, files in parts.items()}


def evaluation_trees(source: TreebankSource) -> tuple[list[Sentence], str]:
    """The trees for experiments that train nothing, and a phrase that says which they are.

    They are the test part where the treebank has an official one, and otherwise all.
    """
    files, which = _evaluation_files(source)
    return list(Treebank(files)), which


def one_split(source: TreebankSource, name: str) -> list[Sentence]:
    """Where the split has files of its own, the others need not exist."""
    if not (split := SPLIT_NAMES.get(name)):
        raise unknown_name("split", name, SPLITS)
    if isinstance(source, Mapping):
        return list(
            Treebank(_named_files({split: named_paths(source, [split])[split]}, None)[split])
        )
    if split == "test" and (official := _evaluation_files(source))[1] != "all files":
        return list(Treebank(official[0]))
    return split_treebank(source)[split]


def _evaluation_files(source: TreebankSource) -> tuple[list[Path], str]:
    if isinstance(source, Mapping):
        paths = named_paths(source, ["test"])
        return _named_files({"test": paths["test"]}, None)["test"], "test files"
    found = _locate(source, None)
    if isinstance(found, Corpus):
        if found.official_test:
            return split_files(found)["test"], "test files"
        return corpus_files(found), "all files"
    if wsj := _wsj(found, None):
        if test := wsj_part(wsj, "test"):
            return test, "section 23"
        note(f"{found}: section 23 is missing, so all files are scored")
        return wsj, "all files"
    files = _own_files(found, None)
    named = group_by_name(found, files)
    if named["train"] and named["test"]:
        return named["test"], "test files"
    return files, "all files"


def _locate(source: object, formalism: Formalism | None) -> Corpus | Path:
    if not isinstance(source, str | Path):
        raise InputError(f"a treebank is a name, a path or a dictionary of splits, not {source!r}")
    return locate(source, *([formalism] if formalism else ["constituency", "dependency"]))


def _all_files(source: TreebankSource, formalism: Formalism | None, mixed: bool) -> list[Path]:
    if isinstance(source, Mapping):
        parts = _named_files(named_paths(source, []), formalism, mixed)
        return [file for files in parts.values() for file in files]
    found = _locate(source, formalism)
    if isinstance(found, Corpus):
        return corpus_files(found)
    return _wsj(found, formalism) or _own_files(found, formalism, mixed)


def _named_files(
    paths: Mapping[Split, list[Path]], formalism: Formalism | None, mixed: bool = False
) -> dict[Split, list[Path]]:
    parts = {
        split: [f for p in group for f in _wsj(p, formalism) or _own_files(p, formalism, mixed)]
        for split, group in paths.items()
    }
    refuse_shared(parts)  # again, for the links inside folders
    return parts


def _wsj(path: Path, formalism: Formalism | None) -> list[Path]:
    return wsj_files(path) if path.is_dir() and formalism != "dependency" else []


def _own_files(path: Path, formalism: Formalism | None, mixed: bool = False) -> list[Path]:
    if not path.is_dir():
        return [path]
    kinds = treebank_files(path, formalism)
    if mixed or not {"constituency", "dependency"} <= set(kinds.values()):
        return list(kinds)
    note(f"{path}: holds both kinds of tree; taking the constituency files")
    return [file for file, kind in kinds.items() if kind != "dependency"]
