"""An encoding's pretraining data at one scale, with large treebanks encoded only once."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate, groupby

from treebias.corpora import wikipedia
from treebias.corpora.splits import Part
from treebias.corpora.treebanks import TreebankSource, treebank_parts
from treebias.encoding import ENCODINGS, Encoding, Shapes, Structure
from treebias.encoding.shards import Shards, in_shards, keep
from treebias.errors import InputError
from treebias.experiments.parsing import parsed_wikipedia
from treebias.experiments.scales import Scale
from treebias.jobs.files import digest
from treebias.jobs.job import Data, Job, Tables
from treebias.jobs.paths import jobs_dir
from treebias.jobs.scheduler import run_jobs
from treebias.jobs.seeds import random_for
from treebias.jobs.workspace import Workspace
from treebias.trees import Sentence

_HELD_OUT_TOKENS = 2**15  # of a generator's lines, for validation and again for test
JOB_BYTES = 2**28  # of a treebank's files; encoding so much takes about two minutes


def treebank_of(scale: Scale, encoding: Encoding) -> TreebankSource:
    """Wikipedia is parsed first, if it has not been."""
    treebank = scale.treebank(encoding.source)
    if treebank == wikipedia.NAME:
        return parsed_wikipedia(scale.wikipedia_words, scale.stanza_folder)
    return treebank


def load_structure(scale: Scale, encoding: Encoding) -> Structure:
    """Of a treebank's validation and test parts, only the first shard of each is used."""
    vocabulary = scale.structure_vocabulary
    if encoding.source == "generator":
        lines = max(1, _HELD_OUT_TOKENS // scale.context)
        held_out = {
            split: encoding.generate(lines, scale.context, random_for(0, split), vocabulary)
            for split in ("validation", "test")
        }
        return Structure(held_out, encoding.ids, encoding)
    parts = treebank_parts(treebank := treebank_of(scale, encoding), encoding.source)
    part = parts.pop("train")
    if jobs := encoding_jobs(part, encoding, vocabulary):
        train: Shapes | Shards = _written_by(jobs)
    else:
        train = keep(encoding.each(part, vocabulary), jobs_dir() / "shapes")
    held_out = {s: next(in_shards(encoding.each(own, vocabulary))) for s, own in parts.items()}
    for split, own in [("train", train), *held_out.items()]:
        if own.tokens < 2:
            raise InputError(f"{treebank}: its {split} part gives no {encoding.name} tokens")
    return Structure(held_out, encoding.ids, train)


def first_shapes(encoding: Encoding, trees: Iterable[Sentence]) -> Shapes:
    """Of all the trees, or of as many as fill one shard."""
    return next(in_shards(encoding.each(trees, 2**31)))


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
    return [encoding_job(encoding, vocabulary, own, own.size) for own in trees]


def encoding_job(encoding: Encoding, vocabulary: int, trees: Data, size: int) -> Job:
    """`size` is that of the files."""
    return Job(
        kind="encode",
        version=1,
        function=f"{__name__}:write_shards",
        settings={"encoding": encoding.name, "vocabulary": vocabulary},
        data={"trees": trees},
        labels={"condition": encoding.name},
        cost=size / 2e6,
        disk=size / 2,
    )


def write_shards(space: Workspace, trees: "_Trees", encoding: str, vocabulary: int) -> Tables:
    shards = Shards.write(in_shards(ENCODINGS[encoding].each(trees.part, vocabulary)), space.output)
    rows = zip(shards.files, shards.sizes, strict=True)
    return {"shards": [{"file": file.name, "tokens": tokens} for file, tokens in rows]}


@dataclass(frozen=True)
class _Trees:
    """They count by their files' places, sizes and times, since reading them all takes too long."""

    part: Part[Sentence]

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in self.part.files)

    @property
    def digest(self) -> str:
        files = [
            (str(f.resolve()), f.stat().st_size, f.stat().st_mtime_ns) for f in self.part.files
        ]
        return digest([files, self.part.start, self.part.stop])


def _written_by(jobs: list[Job]) -> Shards:
    records = run_jobs(jobs)
    rows = [
        (job, row) for job in jobs for row in records[job.key].tables["shards"] if row["tokens"]
    ]
    files = [Workspace(jobs_dir(), job).output / str(row["file"]) for job, row in rows]
    return Shards(files, [int(row["tokens"]) for _, row in rows])
