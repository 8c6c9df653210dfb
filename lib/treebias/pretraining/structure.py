"""An arm's pretraining data: the shapes of its treebank, or the generator of its lines."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, groupby

import numpy as np

from treebias.core.errors import InputError
from treebias.core.sampling import random_for
from treebias.core.shape_batches import HeldOut, Ids, ShapeStream
from treebias.core.shapes import Shapes
from treebias.core.trees import Sentence
from treebias.data.corpora import wikipedia
from treebias.data.corpora.splits import Part
from treebias.data.corpora.treebanks import TreebankSource, treebank_parts
from treebias.data.parsing.corpus import is_wikipedia_parsed, parsed_wikipedia
from treebias.data.shards import Shards, in_shards, keep
from treebias.engine.jobs.files import digest
from treebias.engine.jobs.hardware import devices_for
from treebias.engine.jobs.job import Data, Job, Tables
from treebias.engine.jobs.origins import PRESENT_CODE
from treebias.engine.jobs.paths import jobs_dir
from treebias.engine.jobs.scheduler import run_jobs, survey
from treebias.engine.jobs.workspace import Workspace
from treebias.engine.study.missing import is_dry, lacks, require
from treebias.presets.scales import Scale
from treebias.pretraining.encodings import ENCODINGS, Encoding, Labels

JOB_BYTES = 2**28  # of a treebank's files; encoding so much takes about two minutes
_HELD_OUT_TOKENS = 2**15  # of a generator's lines, for validation and again for test


@dataclass(frozen=True, eq=False)
class Structure:
    """An encoding's pretraining data: shapes by split, or a generator that never runs out.

    It counts by the shapes it gives, so editing an encoding's function reruns its jobs.
    """

    splits: dict[str, Shapes]  # validation and test
    ids: Ids
    train: Shapes | Shards | Encoding  # the last is a generator
    labels: Labels = field(default_factory=dict)

    @cached_property
    def digest(self) -> str:
        digests = {name: part.digest for name, part in self.splits.items()}
        if not isinstance(self.train, Encoding):
            digests["train"] = self.train.digest
        # Stored results' keys spell the paper's two ways as a flag.
        return digest([{"free": False, "distinct": True}.get(self.ids, self.ids), digests])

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
                    "Only the labels that occur in its held-out lines have an id."
                )
            return shapes

        source = generate if isinstance(self.train, Encoding) else self.train
        return ShapeStream(source, batch, context, seed, vocabulary, self.ids, in_use, block_length)

    def held_out(
        self, split: str, context: int, vocabulary: int, tokens: int | None = None
    ) -> HeldOut:
        return HeldOut(self.splits[split], context, vocabulary, self.ids, split, tokens)

    def check_generator(self, context: int, vocabulary: int) -> None:
        """That it gives, in the process that trains, the lines that its digest stands for."""
        own = self.train
        if isinstance(own, Encoding) and _generated(own, context, vocabulary).digest != self.digest:
            raise InputError(
                f"the {own.name} generator gives other lines than when the run began. If its file "
                "was edited after it was imported, restart Python. And it must take all its "
                "random numbers from the `rng` that it is given."
            )


def treebank_of(scale: Scale, encoding: Encoding) -> TreebankSource:
    """Wikipedia is parsed first, if it has not been."""
    treebank = encoding.treebank or scale.treebank(encoding.source)
    if treebank != wikipedia.NAME:
        require(treebank)
        return treebank
    if is_dry() and not is_wikipedia_parsed(scale.wikipedia_words, scale.stanza_folder):
        raise lacks(f"Stanza's trees of {scale.wikipedia_words:,} words of wikipedia")
    with devices_for(scale):
        return parsed_wikipedia(scale.wikipedia_words, scale.stanza_folder)


def load_structure(scale: Scale, encoding: Encoding) -> Structure:
    """Of a treebank's validation and test parts, only the first shard of each is used."""
    vocabulary = scale.structure_vocabulary
    if encoding.source == "generator":
        return _generated(encoding, scale.context, vocabulary)
    parts = treebank_parts(treebank := treebank_of(scale, encoding), encoding.source)
    part, labels = parts.pop("train"), Labels()
    if jobs := encoding_jobs(part, encoding, vocabulary):
        train: Shapes | Shards = _written_by(jobs)
    else:
        train = keep(encoding.each(part, vocabulary, labels), jobs_dir() / "shapes")
    held_out = {
        str(s): next(in_shards(encoding.each(own, vocabulary, labels))) for s, own in parts.items()
    }
    for split, own in [("train", train), *held_out.items()]:
        if own.tokens < 2:
            raise InputError(f"{treebank}: its {split} part gives no {encoding.name} tokens")
    return Structure(held_out, encoding.ids, train, labels)


def _generated(encoding: Encoding, context: int, vocabulary: int) -> Structure:
    lines, labels = max(1, _HELD_OUT_TOKENS // context), Labels()
    held_out = {
        split: encoding.generate(lines, context, random_for(0, split), vocabulary, labels)
        for split in ("validation", "test")
    }
    return Structure(held_out, encoding.ids, encoding, labels)


def encoding_jobs(part: Part[Sentence], encoding: Encoding, vocabulary: int) -> list[Job]:
    """One for each run of a large treebank's files; none for a small one.

    Nor for a user's function, which may have been edited since: only its shapes can tell.
    """
    sizes = [file.stat().st_size for file in part.files]
    if sum(sizes) <= JOB_BYTES or encoding not in ENCODINGS.values():
        return []
    is_whole = part.start == 0 and part.stop is None
    starts = accumulate(sizes, initial=0)
    placed = zip(part.files, starts, strict=False)
    runs = groupby(placed, lambda own: own[1] // JOB_BYTES if is_whole else 0)
    trees = (_Trees(replace(part, files=[file.absolute() for file, _ in run])) for _, run in runs)
    return [encoding_job(encoding, vocabulary, own) for own in trees]


def encoding_job(encoding: Encoding, vocabulary: int, trees: Data) -> Job:
    return Job(
        kind="encode",
        version=1,
        function=f"{__name__}:write_shards",
        settings={"encoding": encoding.name, "vocabulary": vocabulary},
        data={"trees": trees},
        labels={"condition": encoding.name},
    )


def write_shards(space: Workspace, trees: "_Trees", encoding: str, vocabulary: int) -> Tables:
    shapes = ENCODINGS[encoding].each(trees.part, vocabulary, {})
    shards = Shards.write(in_shards(shapes), space.output)
    rows = zip(shards.files, shards.sizes, strict=True)
    return {"shards": [{"file": file.name, "tokens": tokens} for file, tokens in rows]}


@dataclass(frozen=True)
class _Trees:
    """They count by their files' places, sizes and times, since reading them all takes too long."""

    part: Part[Sentence]

    @property
    def digest(self) -> str:
        files = [
            (str(f.resolve()), f.stat().st_size, f.stat().st_mtime_ns) for f in self.part.files
        ]
        return digest([files, self.part.start, self.part.stop])


def _written_by(jobs: list[Job]) -> Shards:
    if is_dry() and survey(jobs, PRESENT_CODE)[1]:
        raise lacks(f"the shapes of {jobs[0].labels['condition']}")
    records = run_jobs(jobs, PRESENT_CODE)  # older code's shapes would pass for this code's
    rows = [
        (job, row) for job in jobs for row in records[job.key].tables["shards"] if row["tokens"]
    ]
    files = [Workspace(jobs_dir(), job).output / str(row["file"]) for job, row in rows]
    return Shards(files, [int(row["tokens"]) for _, row in rows])
