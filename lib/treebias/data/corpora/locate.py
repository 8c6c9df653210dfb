"""From a catalogue name, a user's path or named splits to files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from treebias.core.errors import InputError, unknown_name
from treebias.data.corpora import wikipedia
from treebias.data.corpora.catalogue import CATALOGUE, Corpus
from treebias.data.corpora.fetch import fetch, is_cached, local_copies
from treebias.data.corpora.releases import RELEASES
from treebias.data.corpora.splits import SPLIT_NAMES, SPLITS, Split

NamedSplits = Mapping[str, str | Path | Sequence[str | Path]]
TreebankSource = str | Path | NamedSplits
TextSource = str | NamedSplits


def locate(source: str | Path, *kinds: str, also: Sequence[str] = ()) -> Corpus | Path:
    """The catalogue's corpus of that name, which must be of one of these kinds, or else a path.

    A wrong name is pointed to the catalogue's, and to those that the caller `also` knows.
    """
    if isinstance(source, str) and (corpus := CATALOGUE.get(source)):
        if corpus.kind in kinds:
            return corpus
        if corpus.dependencies and "dependency" in kinds:
            return CATALOGUE[corpus.dependencies]
        wanted = " or ".join(kinds)
        raise InputError(f"{source} is a {corpus.kind} corpus, where a {wanted} one is needed")
    path = Path(source).expanduser()
    if source and path.exists():
        return path
    names = [name for name, corpus in CATALOGUE.items() if corpus.kind in kinds] + list(also)
    is_name = not path.suffix and len(path.parts) <= 1
    hint = f"; {unknown_name('corpus', source, names)}" if is_name else ""
    raise InputError(f"{source}: no such file or folder{hint}")


def is_here(source: TreebankSource) -> bool:
    """Whether it can be read without a download. Of Wikipedia, the first file is enough."""
    if isinstance(source, Mapping):
        groups = ([own] if isinstance(own, str | Path) else own for own in source.values())
        return all(is_here(Path(path)) for group in groups for path in group)
    if source in CATALOGUE:
        package = CATALOGUE[str(source)].package
        return is_cached(package) or any(local_copies(package))
    if source in RELEASES:
        return bool(RELEASES[str(source)].here())
    if source == wikipedia.NAME:
        return any(path.name.startswith("train-00000") for path in wikipedia.files_here())
    return bool(source) and Path(source).expanduser().exists()


def corpus_files(corpus: Corpus) -> list[Path]:
    root = fetch(corpus.package)
    paths = (path for pattern in corpus.package.files for path in root.glob(pattern))
    return sorted((p for p in paths if p.parent == root / corpus.folder), key=lambda p: p.name)


def split_files(corpus: Corpus) -> dict[Split, list[Path]]:
    files = corpus_files(corpus)
    return {split: [p for p in files if corpus.split_of(p) == split] for split in SPLITS}


def named_paths(source: Mapping[str, object], needed: Sequence[Split]) -> dict[Split, list[Path]]:
    """Each split's files and folders, which are checked to exist but not opened."""
    paths: dict[Split, list[Path]] = {}
    for key, value in source.items():
        if not (split := SPLIT_NAMES.get(str(key).lower())):
            raise unknown_name("split", key, SPLITS)
        if split in paths:
            raise InputError(f"the {split} split is named twice, the second time as {key!r}")
        items = value if isinstance(value, list | tuple) and value else [value]
        paths[split] = [_existing(item, split) for item in items]
    if missing := [split for split in needed if split not in paths]:
        raise InputError(f"the splits name no files for: {', '.join(missing)}")
    refuse_shared(paths)
    return {split: paths[split] for split in SPLITS if split in paths}


def refuse_shared(paths: Mapping[Any, Sequence[Path]]) -> None:
    """No file may be named twice, be it through a link or a folder that holds it."""
    named = [(path.resolve(), path, split) for split in paths for path in paths[split]]
    seen: dict[Path, str] = {}
    for real, path, split in sorted(named, key=lambda item: len(item[0].parts)):
        if other := next((seen[p] for p in (real, *real.parents) if p in seen), None):
            where = f"twice for {split}" if other == split else f"for both {other} and {split}"
            raise InputError(f"{path}: named {where}")
        seen[real] = split


def _existing(item: object, split: Split) -> Path:
    if not isinstance(item, str | Path) or not item:
        raise InputError(f"the {split} split must be a file, a folder or a list, not {item!r}")
    path = Path(item).expanduser()
    if not path.exists():
        raise InputError(f"{item}: no such file or folder, for the {split} split")
    return path
