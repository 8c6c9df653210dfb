"""An encoding's pretraining data at one scale, with large treebanks encoded only once."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from treebias import __version__
from treebias.corpora import wikipedia
from treebias.corpora.splits import Part
from treebias.corpora.treebanks import treebank_parts
from treebias.encoding import ENCODINGS, Encoding, Shapes, Structure
from treebias.encoding.shards import FORMAT, Shards, in_shards, keep
from treebias.errors import FormatError, InputError
from treebias.experiments.parsing import parsed_wikipedia
from treebias.experiments.scales import Scale
from treebias.jobs.files import digest, read_json, write_json
from treebias.jobs.messages import note
from treebias.jobs.paths import jobs_dir
from treebias.jobs.seeds import random_for
from treebias.trees import Sentence

_HELD_OUT_TOKENS = 2**15  # of a generator's lines, for validation and again for test
_LARGE_BYTES = 2**27  # of a treebank's files; encoding so much takes about a minute


def treebank_of(scale: Scale, encoding: Encoding) -> str | Path:
    """Wikipedia is parsed first, if it has not been."""
    treebank: str = getattr(scale, f"{encoding.source}_treebank")
    if treebank == wikipedia.NAME:
        return parsed_wikipedia(scale.wikipedia_words, scale.stanza_folder)
    return treebank


def load_structure(scale: Scale, encoding: Encoding) -> Structure:
    """Of a treebank's validation and test parts, only the first shard of each is used."""
    distinct, vocabulary = encoding.ids == "distinct", scale.structure_vocabulary
    if encoding.source == "generator":
        lines = max(1, _HELD_OUT_TOKENS // scale.context)
        held_out = {
            split: encoding.generate(lines, scale.context, random_for(0, split), vocabulary)
            for split in ("validation", "test")
        }
        return Structure(held_out, distinct, encoding)
    parts = treebank_parts(treebank := treebank_of(scale, encoding), encoding.source)
    part = parts.pop("train")
    if not (train := _encoded_before(part, encoding, vocabulary)):
        if _is_large(part):
            note(f"{treebank}: encoding it as {encoding.name}")
        train = keep(encoding.each(part, vocabulary), _folder())
        if isinstance(train, Shards):
            content = {"names": train.names, "sizes": train.sizes}
            write_json(_index(part, encoding, vocabulary), FORMAT, content)
    held_out = {s: next(in_shards(encoding.each(own, vocabulary))) for s, own in parts.items()}
    for split, tokens in {
        "train": train.tokens,
        **{s: h.tokens for s, h in held_out.items()},
    }.items():
        if tokens < 2:
            raise InputError(f"{treebank}: its {split} part gives no {encoding.name} tokens")
    return Structure(held_out, distinct, train)


def is_slow_to_load(scale: Scale, encoding: Encoding) -> bool:
    if encoding.source == "generator":
        return False
    part = treebank_parts(treebank_of(scale, encoding), encoding.source)["train"]
    return _is_large(part) and not _encoded_before(part, encoding, scale.structure_vocabulary)


def first_shapes(encoding: Encoding, trees: Iterable[Sentence]) -> Shapes:
    """Of all the trees, or of as many as fill one shard."""
    return next(in_shards(encoding.each(trees, 2**31)))


def _encoded_before(
    part: Part[Sentence], encoding: Encoding, vocabulary: int
) -> Shapes | Shards | None:
    # A user's function may have been edited since, and only its shapes can tell.
    if encoding in ENCODINGS.values():
        with suppress(FileNotFoundError, FormatError, TypeError):
            shards = Shards(_folder(), **read_json(_index(part, encoding, vocabulary), FORMAT))
            return shards if shards.are_here() else None
    return None


def _index(part: Part[Sentence], encoding: Encoding, vocabulary: int) -> Path:
    files = [(str(f.resolve()), f.stat().st_size, f.stat().st_mtime_ns) for f in part.files]
    own = [encoding.name, encoding in ENCODINGS.values(), vocabulary, __version__]
    return _folder() / f"{digest([own, files, part.start, part.stop])[:16]}.json"


def _is_large(part: Part[Sentence]) -> bool:
    return sum(file.stat().st_size for file in part.files) > _LARGE_BYTES


def _folder() -> Path:
    return jobs_dir() / "shapes"
