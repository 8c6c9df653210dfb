"""An arm's pretraining data: from trees to shapes, and from shapes to batches of ids.

Shapes are stored once, and ids are drawn anew for each batch. A batch depends only on the seed
and the step, so an interrupted run resumes without replaying the stream.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treebias.corpora import wikipedia
from treebias.corpora.splits import Part
from treebias.corpora.treebanks import TreebankSource, treebank_parts
from treebias.errors import InputError
from treebias.jobs.compiled import compiled
from treebias.jobs.files import digest
from treebias.jobs.hardware import devices_for
from treebias.jobs.job import Data, Job, Tables
from treebias.jobs.paths import jobs_dir
from treebias.jobs.scheduler import run_jobs, survey
from treebias.jobs.seeds import random_for
from treebias.jobs.workspace import Workspace
from treebias.parsing.corpus import is_wikipedia_parsed, parsed_wikipedia
from treebias.pretraining.encodings import ENCODINGS, STRUCTURE_VOCABULARY, Encoding, Labels
from treebias.pretraining.shapes import Ids, Ints, Shapes, Shards, in_shards, keep
from treebias.pretraining.statistics import distances, opening_ids
from treebias.study.missing import is_dry, lacks, require
from treebias.study.scales import Scale
from treebias.trees import Sentence

JOB_BYTES = 2**28  # of a treebank's files; encoding so much takes about two minutes
_GROWTH = (0.3, 0.7)  # the shares of pretraining between which the number of ids grows
_HELD_OUT_TOKENS = 2**15  # of a generator's lines, for validation and again for test


def draw_ids(
    shapes: Shapes,
    rng: np.random.Generator,
    vocabulary: int = STRUCTURE_VOCABULARY,
    ids: Ids = "free",
    in_use: int | None = None,
) -> Ints:
    """A uniform id for each symbol of each shape, in one flat array like `shapes.symbols`.

    Only the first `in_use` are drawn, or as many more as `distinct` ones take. Labels have the ids
    that follow the `vocabulary`.
    """
    if ids == "distinct" and shapes.symbols.max(initial=0) >= vocabulary:
        raise InputError(f"a shape has more symbols than there are ids ({vocabulary})")
    uniform, choices = rng.random(shapes.tokens), opening_ids(vocabulary, ids)
    needed = int(shapes.symbols.max(initial=0)) + 1 if ids == "distinct" else 1
    used = min(choices, max(needed, in_use or choices))
    drawn: Ints = _draw(shapes.symbols, shapes.offsets, uniform, used, ids == "distinct")
    drawn = drawn + choices * (distances(shapes) > 0) if ids == "apart" else drawn
    return (
        np.where(shapes.symbols < 0, vocabulary - 1 - shapes.symbols, drawn)
        if shapes.labels
        else drawn
    )


def growing(first: int, vocabulary: int, steps: int) -> Callable[[int], int]:
    """The ids in use at each step: the `first`, and then ever more. With none, always all."""

    def in_use(step: int) -> int:
        start, end = _GROWTH
        share = min(1, max(0, (step / steps - start) / (end - start)))
        return round(first * math.pow(vocabulary / first, share)) if first else vocabulary

    return in_use


def lengthening(first: int, context: int, steps: int) -> Callable[[int], int]:
    """The length of a block at each step: `first` until all ids are in use, and then `context`."""
    return lambda step: first if 0 < first < context and step < _GROWTH[1] * steps else context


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

    def check_generator(self, context: int, vocabulary: int) -> None:
        """That it gives, in the process that trains, the lines that its digest stands for."""
        own = self.train
        if isinstance(own, Encoding) and _generated(own, context, vocabulary).digest != self.digest:
            raise InputError(
                f"the {own.name} generator gives other lines than when the run began. If its file "
                "was edited after it was imported, restart Python. And it must take all its "
                "random numbers from the `rng` that it is given."
            )


class _Shuffled(NamedTuple):
    """One shard at its turn. Places count tokens from the start of training."""

    shapes: Shapes
    order: Ints
    starts: Ints
    stop: int


class TokenStream:
    """Calling it with a step gives that step's ids, as `batch` blocks of `context` tokens.

    Each epoch takes the shards in a new order, and joins each one's shapes in a new order, with no
    separator. A generator gives a fresh line for every block. At a step whose `block_length` is
    below the context, the same number of tokens comes as more blocks.
    """

    def __init__(
        self,
        structure: Structure,
        batch: int,
        context: int,
        vocabulary: int,
        seed: int,
        in_use: Callable[[int], int | None] = lambda step: None,
        block_length: Callable[[int], int] | None = None,
    ) -> None:
        self.structure, self.vocabulary, self.seed = structure, vocabulary, seed
        self.tokens, self.in_use = batch * context, in_use
        self.block_length = block_length or (lambda step: context)
        self._shard: _Shuffled | None = None

    def __call__(self, step: int) -> Ints:
        shapes, skip = self._shapes(step)
        rng = random_for(self.seed, "ids", step)
        ids = draw_ids(shapes, rng, self.vocabulary, self.structure.ids, self.in_use(step))
        return self._blocks(ids, skip, step)

    def far_closing(self, step: int) -> NDArray[np.bool_]:
        """Which of that step's tokens close a pair that opens in their block, but not next door."""
        shapes, skip = self._shapes(step)
        distance = self._blocks(distances(shapes), skip, step)
        return (distance > 1) & (distance <= np.arange(distance.shape[1]))

    def _blocks(self, values: Ints, skip: int, step: int) -> Ints:
        return values[skip : skip + self.tokens].reshape(-1, self.block_length(step))

    def _shapes(self, step: int) -> tuple[Shapes, int]:
        size, train = self.tokens, self.structure.train
        if isinstance(train, Encoding):
            rng = random_for(self.seed, "lines", step)
            labels = dict(self.structure.labels)
            length = self.block_length(step)
            lines = train.generate(size // length, length, rng, self.vocabulary, labels)
            for label in labels.keys() - self.structure.labels:
                why = "the labels are those of its held-out lines"
                raise InputError(f"the {train.name} generator gives {label!r} too seldom: {why}")
            return lines, 0
        return self._covering(train, step * size, (step + 1) * size)

    def _covering(self, train: Shapes | Shards, start: int, stop: int) -> tuple[Shapes, int]:
        """The shapes that cover tokens `start` to `stop`, and how far before `start` they begin."""
        parts, skips = [], []
        while start < stop:
            if not (self._shard and self._shard.starts[0] <= start < self._shard.stop):
                self._shard = self._shard_at(train, start)
            shapes, order, starts, end = self._shard
            first = 0 if start == starts[0] else int(np.searchsorted(starts, start, "right")) - 1
            parts.append(shapes.take(order[first : np.searchsorted(starts, stop)]))
            skips.append(start - int(starts[first]))
            start = end
        return Shapes.joined(parts), skips[0]

    def _shard_at(self, train: Shapes | Shards, token: int) -> _Shuffled:
        epoch, place = divmod(token, train.tokens)
        numbers = random_for(self.seed, "shards", epoch).permutation(len(train.sizes))
        ends = np.cumsum(np.array(train.sizes)[numbers])
        turn = int(np.searchsorted(ends, place, "right"))
        shapes, stop = train.shard(numbers[turn]), token - place + int(ends[turn])
        order = random_for(self.seed, "order", epoch * len(ends) + turn).permutation(len(shapes))
        lengths = shapes.lengths[order]
        return _Shuffled(shapes, order, stop - shapes.tokens + np.cumsum(lengths) - lengths, stop)


@compiled()
def _draw(
    symbols: NDArray[np.int32],
    offsets: Ints,
    uniform: NDArray[np.float64],
    vocabulary: int,
    distinct: bool,
) -> Ints:
    ids, firsts = np.empty(len(symbols), np.int64), np.empty(len(symbols) + 1)
    drawn = np.arange(vocabulary) if distinct else np.empty(len(symbols), np.int64)
    for i in range(len(offsets) - 1):
        shape, draws = symbols[offsets[i] : offsets[i + 1]], uniform[offsets[i] : offsets[i + 1]]
        # Each symbol takes the draw at its first token. Plain passes beat one with a branch.
        seen = np.uint64(0)
        for t in range(len(shape)):
            firsts[seen] = draws[t]
            seen += np.uint64(np.uint64(shape[t]) == seen)
        for k in range(seen):
            if distinct:  # one step of a Fisher-Yates shuffle
                j = np.uint64(k) + np.uint64(firsts[k] * (vocabulary - k))
                drawn[k], drawn[j] = drawn[j], drawn[k]
            else:
                drawn[k] = int(firsts[k] * vocabulary)
        own = ids[offsets[i] : offsets[i + 1]]
        for t in range(len(shape)):
            own[t] = drawn[np.uint32(max(0, shape[t]))]
    return ids


def treebank_of(scale: Scale, encoding: Encoding) -> TreebankSource:
    """Wikipedia is parsed first, if it has not been."""
    treebank = encoding.treebank or scale.treebank(encoding.source)
    if treebank != wikipedia.NAME:
        require(treebank)
        return treebank
    if is_dry() and not is_wikipedia_parsed(scale.wikipedia_words, scale.stanza_folder):
        raise lacks(f"Stanza's trees of {scale.wikipedia_words:,} words of wikipedia")
    with devices_for(scale.name):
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
    if is_dry() and survey(jobs, renew=True)[1]:
        raise lacks(f"the shapes of {jobs[0].labels['condition']}")
    records = run_jobs(jobs, renew=True)  # older code's shapes would pass for this code's
    rows = [
        (job, row) for job in jobs for row in records[job.key].tables["shards"] if row["tokens"]
    ]
    files = [Workspace(jobs_dir(), job).output / str(row["file"]) for job, row in rows]
    return Shards(files, [int(row["tokens"]) for _, row in rows])
