"""An arm's pretraining data: the shapes of its treebank, or the generator of its lines."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from treebias.core.errors import InputError
from treebias.core.sampling import random_for
from treebias.core.shape_batches import HeldOut, Ids, ShapeStream
from treebias.core.shapes import Shapes
from treebias.core.trees import Sentence
from treebias.data.corpora import wikipedia
from treebias.data.corpora.deferred import not_downloaded
from treebias.data.corpora.splits import Part, in_turn
from treebias.data.corpora.treebanks import Parts, TreebankSource, treebank_parts
from treebias.data.parsing.corpus import is_wikipedia_parsed, parsed_wikipedia
from treebias.data.parsing.unparsed import Unparsed
from treebias.data.readings import remembered
from treebias.data.shards import Encoded, Shards, in_shards, keep, pack, unpack
from treebias.engine.jobs.deferred import Deferred
from treebias.engine.jobs.files import digest
from treebias.engine.jobs.hardware import devices_for
from treebias.engine.jobs.job import Job, Tables
from treebias.engine.jobs.origins import PRESENT_CODE
from treebias.engine.jobs.paths import jobs_dir
from treebias.engine.jobs.scheduler import run_jobs, survey
from treebias.engine.jobs.workspace import Workspace
from treebias.presets.scales import Scale
from treebias.pretraining.encodings import ENCODINGS, Encoding, Labels

JOB_BYTES = 2**28  # of a treebank's files; encoding so much takes about two minutes
_HELD_OUT_TOKENS = 2**15  # of a generator's lines, for validation and again for test


@dataclass(frozen=True, eq=False)
class Structure:
    """This holds the shapes that an arm is pretrained on, and those that it is tested on.

    A job's key hashes the shapes themselves, so editing an encoding's function reruns its jobs.
    """

    splits: dict[str, Shapes]  # validation and test
    ids: Ids
    train: Shapes | Shards | Encoding  # the last is a generator, which never runs out
    labels: Labels = field(default_factory=dict)

    @cached_property
    def digest(self) -> str:
        digests = {name: shapes.digest for name, shapes in self.splits.items()}
        if not isinstance(self.train, Encoding):
            digests["train"] = self.train.digest
        # The keys of stored results spell the paper's two ways to draw ids as a flag.
        ids = {"free": False, "distinct": True}.get(self.ids, self.ids)
        return digest([ids, digests])

    @property
    def sample(self) -> Shapes:
        """Give the first shard of the training shapes, or a generator's validation lines."""
        if isinstance(self.train, Encoding):
            return self.splits["validation"]
        return self.train.shard(0)

    def batches(
        self,
        batch: int,
        context: int,
        vocabulary: int,
        seed: int,
        in_use: Callable[[int], int] | None = None,
        block_length: Callable[[int], int] | None = None,
    ) -> ShapeStream:
        """Give the batches of pretraining. The last two arguments are the core's schedules."""

        def generate(lines: int, length: int, rng: np.random.Generator) -> Shapes:
            assert isinstance(self.train, Encoding)
            labels = dict(self.labels)
            shapes = self.train.generate(lines, length, rng, vocabulary, labels)
            if unseen := labels.keys() - self.labels:
                raise InputError(
                    f"The {self.train.name} generator gives the label {min(unseen)!r} too seldom. "
                    "Only labels that occur in its validation or test lines get an id, so give "
                    "this one more often, or leave it out."
                )
            return shapes

        source = generate if isinstance(self.train, Encoding) else self.train
        return ShapeStream(source, batch, context, seed, vocabulary, self.ids, in_use, block_length)

    def held_out(
        self, split: str, context: int, vocabulary: int, tokens: int | None = None
    ) -> HeldOut:
        return HeldOut(self.splits[split], context, vocabulary, self.ids, split, tokens)

    def check_generator(self, context: int, vocabulary: int) -> None:
        """Refuse a generator that no longer gives the lines from which the job's key was made."""
        if not isinstance(self.train, Encoding):
            return
        if _generated(self.train, context, vocabulary).digest != self.digest:
            raise InputError(
                f"The {self.train.name} generator gives other lines than when the run began. If "
                "you edited its file after importing it, restart Python. Otherwise, make it draw "
                "all its random numbers from the `rng` that it is given."
            )


def deferred_structure(scale: Scale, encoding: Encoding) -> Deferred[Structure]:
    """Put off `load_structure`, which may download a treebank, parse Wikipedia and run jobs."""
    return Deferred(
        encoding.name, lambda: load_structure(scale, encoding), lambda: _missing(scale, encoding)
    )


def load_structure(scale: Scale, encoding: Encoding) -> Structure:
    """Encode an arm's treebank, or call its generator for held-out lines.

    Of a treebank's validation and test parts, only the first shard of each is used.
    """
    vocabulary = scale.structure_vocabulary
    if encoding.source == "generator":
        return _generated(encoding, scale.context, vocabulary)

    treebank = _treebank(scale, encoding)
    parts = treebank_parts(treebank, encoding.source)
    splits: dict[str, Any] = {}
    if jobs := _encoding_jobs(parts["train"], encoding, vocabulary):
        splits["train"] = _shards_from(jobs)
        del parts["train"]
    encoded = remembered(
        _encode,
        parts,
        replace(encoding, treebank=None),  # `parts` names its files
        vocabulary,
        pack=pack,
        unpack=partial(unpack, folder=_shards_folder()),
    )
    splits |= encoded.splits

    for split, shapes in splits.items():
        if shapes.tokens < 2:
            raise InputError(
                f"{treebank}: its {split} part gives no {encoding.name} tokens. "
                "Use a treebank with more or longer sentences."
            )
    train = splits.pop("train")
    return Structure(splits, encoding.ids, train, encoded.labels)


def _encode(parts: Parts, encoding: Encoding, vocabulary: int) -> Encoded:
    """Encode all the training trees, and the first shard of each other part."""
    encoded = Encoded({}, Labels())
    for split, trees in in_turn(parts):
        shapes = encoding.each(trees, vocabulary, encoded.labels)
        if split == "train":
            encoded.splits[split] = keep(shapes, _shards_folder())
        else:
            encoded.splits[split] = next(in_shards(shapes))
    return encoded


def _shards_folder() -> Path:
    return jobs_dir() / "shapes"


def _missing(scale: Scale, encoding: Encoding) -> list[str]:
    """Name the first thing that `load_structure` would have to download or compute, if any."""
    if encoding.source == "generator":
        return []
    source = encoding.treebank or scale.treebank(encoding.source)
    if source == wikipedia.NAME:
        if not is_wikipedia_parsed(scale.wikipedia_words, scale.stanza_folder):
            return [Unparsed(scale.wikipedia_words)]
    elif downloads := not_downloaded([source]):
        return downloads
    trees = treebank_parts(_treebank(scale, encoding), encoding.source)["train"]
    _, waiting = survey(_encoding_jobs(trees, encoding, scale.structure_vocabulary), PRESENT_CODE)
    return [f"the shapes of {encoding.name}"] if waiting else []


def _treebank(scale: Scale, encoding: Encoding) -> TreebankSource:
    """Give the treebank that an encoding reads. Wikipedia is parsed first, if it has not been."""
    source = encoding.treebank or scale.treebank(encoding.source)
    if source != wikipedia.NAME:
        return source
    with devices_for(scale):
        return parsed_wikipedia(scale.wikipedia_words, scale.stanza_folder)


def _generated(encoding: Encoding, context: int, vocabulary: int) -> Structure:
    lines, labels = max(1, _HELD_OUT_TOKENS // context), Labels()
    held_out = {
        split: encoding.generate(lines, context, random_for(0, split), vocabulary, labels)
        for split in ("validation", "test")
    }
    return Structure(held_out, encoding.ids, encoding, labels)


# A large treebank is encoded by jobs, which run side by side and are done only once.


@dataclass(frozen=True)
class _Trees:
    """A key hashes these trees' paths, sizes and times, since reading them all takes too long."""

    part: Part[Sentence]

    @property
    def digest(self) -> str:
        files = [
            (str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns)
            for file in self.part.files
        ]
        return digest([files, self.part.start, self.part.stop])


def _encoding_jobs(part: Part[Sentence], encoding: Encoding, vocabulary: int) -> list[Job]:
    """Build a job for each group of a large treebank's files, and none for a small treebank.

    A user's function gets none either, because only its shapes can tell whether it was edited.
    """
    sizes = [file.stat().st_size for file in part.files]
    if sum(sizes) <= JOB_BYTES or encoding not in ENCODINGS.values():
        return []
    # A part that starts or stops within its files cannot be divided between them.
    can_divide = part.start == 0 and part.stop is None
    groups: dict[int, list[Path]] = {}
    bytes_before = 0
    for file, size in zip(part.files, sizes, strict=True):
        group = bytes_before // JOB_BYTES if can_divide else 0
        groups.setdefault(group, []).append(file.absolute())
        bytes_before += size
    return [
        Job(
            kind="encode",
            version=1,
            function=write_shards,
            settings={"encoding": encoding.name, "vocabulary": vocabulary},
            data={"trees": _Trees(replace(part, files=files))},
            labels={"condition": encoding.name},
        )
        for files in groups.values()
    ]


def write_shards(space: Workspace, trees: _Trees, encoding: str, vocabulary: int) -> Tables:
    """Encode some trees, and save their shapes as shards."""
    shapes = ENCODINGS[encoding].each(trees.part, vocabulary, {})
    shards = Shards.write(in_shards(shapes), space.output)
    rows = zip(shards.files, shards.sizes, strict=True)
    return {"shards": [{"file": file.name, "tokens": tokens} for file, tokens in rows]}


def _shards_from(jobs: list[Job]) -> Shards:
    """Run the encoding jobs, and gather the shards that they wrote."""
    records = run_jobs(jobs, PRESENT_CODE)  # older code's shapes would pass for this code's
    files, sizes = [], []
    for job in jobs:
        for row in records[job.key].tables["shards"]:
            if row["tokens"]:
                files.append(Workspace(jobs_dir(), job).output / str(row["file"]))
                sizes.append(int(row["tokens"]))
    return Shards(files, sizes)
