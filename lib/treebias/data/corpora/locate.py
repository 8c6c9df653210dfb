"""This finds the files that a catalogue name, a user's path or named splits stand for."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from treebias.core.errors import InputError, unknown_name
from treebias.data.corpora import wikipedia
from treebias.data.corpora.catalogue import CATALOGUE, Corpus
from treebias.data.corpora.fetch import fetch, is_cached, local_copies
from treebias.data.corpora.releases import RELEASES
from treebias.data.corpora.splits import SPLIT_NAMES, SPLITS, Split

# Named splits look like {"train": ["a.mrg", "b.mrg"], "test": "c.mrg"}.
NamedSplits = Mapping[str, str | Path | Sequence[str | Path]]
TreebankSource = str | Path | NamedSplits
TextSource = str | NamedSplits


def locate(source: str | Path, *kinds: str, also: Sequence[str] = ()) -> Corpus | Path:
    """Give the catalogue's corpus of this name, which must be of one of the `kinds`, or a path.

    The error for a wrong name lists the catalogue's names, and those that the caller `also` knows.
    """
    names = [name for name, corpus in CATALOGUE.items() if corpus.kind in kinds] + list(also)
    if isinstance(source, str) and (corpus := CATALOGUE.get(source)):
        if corpus.kind in kinds:
            return corpus
        if corpus.dependencies and "dependency" in kinds:
            return CATALOGUE[corpus.dependencies]
        raise InputError(
            f"{source} is a {corpus.kind} corpus, but a {' or '.join(kinds)} corpus is needed. "
            f"Give the path of one, or choose from: {', '.join(names)}"
        )
    path = Path(source).expanduser()
    if source and path.exists():
        return path
    if not path.suffix and len(path.parts) <= 1:  # it may be meant as a name
        hint = unknown_name("corpus", source, names)
        raise InputError(f"{source}: no such file or folder; {hint}")
    raise InputError(f"{source}: no such file or folder. Check the path.")


def is_here(source: TreebankSource) -> bool:
    """Tell whether a corpus can be read without a download. Wikipedia needs only its first file."""
    if isinstance(source, Mapping):
        paths: list[str | Path] = []
        for named in source.values():
            paths += [named] if isinstance(named, str | Path) else named
        return all(is_here(Path(path)) for path in paths)
    if source in CATALOGUE:
        package = CATALOGUE[str(source)].package
        return is_cached(package) or any(local_copies(package))
    if source in RELEASES:
        return bool(RELEASES[str(source)].here())
    if source == wikipedia.NAME:
        return any(path.name.startswith("train-00000") for path in wikipedia.files_here())
    return bool(source) and Path(source).expanduser().exists()


def corpus_files(corpus: Corpus) -> list[Path]:
    """List the files of a catalogue corpus by name, after fetching them if need be."""
    root = fetch(corpus.package)
    in_package = [path for pattern in corpus.package.files for path in root.glob(pattern)]
    in_corpus = [path for path in in_package if path.parent == root / corpus.folder]
    return sorted(in_corpus, key=lambda path: path.name)


def split_files(corpus: Corpus) -> dict[Split, list[Path]]:
    """Sort the files of a catalogue corpus into the splits that the catalogue gives them."""
    files = corpus_files(corpus)
    return {split: [file for file in files if corpus.split_of(file) == split] for split in SPLITS}


def named_paths(source: Mapping[str, object], needed: Sequence[Split]) -> dict[Split, list[Path]]:
    """Give the files and folders of named splits. They are checked to exist, but not opened."""
    paths: dict[Split, list[Path]] = {}
    for key, value in source.items():
        split = SPLIT_NAMES.get(str(key).lower())
        if split is None:
            raise unknown_name("split", key, SPLITS)
        if split in paths:
            raise InputError(
                f"the {split} split is named twice, the second time as {key!r}. Put all its files "
                "in one list."
            )
        items = value if isinstance(value, list | tuple) and value else [value]
        paths[split] = [_existing(item, split) for item in items]
    if missing := [split for split in needed if split not in paths]:
        raise InputError(
            f"the splits name no files for: {', '.join(missing)}. Add an entry such as "
            f'"{missing[0]}": "path/to/file".'
        )
    refuse_shared(paths)
    return {split: paths[split] for split in SPLITS if split in paths}


def refuse_shared(paths: Mapping[Any, Sequence[Path]]) -> None:
    """Refuse a file that is named twice, even if only through a link or a folder that holds it."""
    named = [(path.resolve(), path, split) for split in paths for path in paths[split]]
    named.sort(key=lambda item: len(item[0].parts))  # a folder then comes before what is in it
    split_of: dict[Path, str] = {}
    for real_path, path, split in named:
        for place in (real_path, *real_path.parents):
            if place not in split_of:
                continue
            if split_of[place] == split:
                problem = f"named twice for {split}"
            else:
                problem = f"named for both {split_of[place]} and {split}"
            raise InputError(
                f"{path}: {problem}. Name each file once, and not also a folder that holds it."
            )
        split_of[real_path] = split


def _existing(item: object, split: Split) -> Path:
    if not isinstance(item, str | Path) or not item:
        raise InputError(
            f"the {split} split must be a file, a folder or a list of them, not {item!r}. Give "
            "each path as a string."
        )
    path = Path(item).expanduser()
    if not path.exists():
        raise InputError(f"{item}: no such file or folder, for the {split} split. Check the path.")
    return path
