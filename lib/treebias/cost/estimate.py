"""Estimating the time, memory and disk that some jobs need. This module does not import torch."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from treebias.core.settings import Architecture, LstmArchitecture
from treebias.core.shape_batches import SHORT_BLOCKS_SHARE
from treebias.cost.outline import Missing
from treebias.cost.stored_times import StoredTimes
from treebias.data.corpora import wikipedia
from treebias.data.corpora.catalogue import CATALOGUE
from treebias.data.corpora.releases import RELEASES
from treebias.data.corpora.text import Text
from treebias.data.parsing.unparsed import Unparsed
from treebias.engine.jobs import hardware
from treebias.engine.jobs.job import Job, with_ancestors
from treebias.engine.jobs.local import count_slots
from treebias.engine.jobs.workspace import Workspace
from treebias.evaluation.glue import GLUE_TASKS

PARSING = "parse"

# A time comes from one of these.
STORED = "stored times"
ARITHMETIC = "arithmetic"
OTHER_SIZES = "stored times of other sizes"

# These rates of one core are those of the stored jobs.
CORE_OPERATIONS = 40e9  # in a second
_TOKENIZED_WORDS = 200_000  # in a second
_LEAST_SECONDS = 1.0  # for a job

# These rates are assumed, since nothing has been run on a GPU.
GPU_OPERATIONS = {"fp32": 15e12, "bf16": 100e12, "fp16": 100e12}  # in a second
GPU_STEPS = 50  # in a second at most, because a small model cannot keep a GPU busy

_GLUE_ROWS, _GLUE_ROW_TOKENS = 10_000, 100  # a typical task has so many rows, of this length
_MODEL_BYTES = 4  # for each weight
_CHECKPOINT_BYTES = 24  # likewise; it has the optimiser's state, and is briefly there twice
_TOKEN_BYTES = 7  # for each word of a text


@dataclass(frozen=True)
class Part:
    """This is the cost of one job, or of parsing."""

    kind: str
    source: str  # of `core_seconds`
    core_seconds: float
    gpu_seconds: float
    weights: int = 0
    operations: float = 0.0
    precision: str = "fp32"


class Cost:
    """This estimates the cost of the `waiting` jobs, and of getting the data that are `missing`.

    Parents must come before their children, as `survey` gives them.
    """

    def __init__(self, waiting: Sequence[Workspace], missing: Collection[str] = ()) -> None:
        self.jobs = [space.job for space in waiting]
        self.missing = missing
        self.unparsed = [name for name in missing if isinstance(name, Unparsed)]
        self._waiting = waiting

    @cached_property
    def _of_jobs(self) -> list[Part]:
        if not self._waiting:
            return []
        times = StoredTimes()
        return [_part(space, times) for space in self._waiting]

    @cached_property
    def _of_parsing(self) -> list[Part]:
        return [
            Part(PARSING, ARITHMETIC, trees.core_seconds, trees.gpu_seconds)
            for trees in self.unparsed
        ]

    @property
    def parts(self) -> list[Part]:
        return self._of_parsing + self._of_jobs

    @property
    def core_seconds(self) -> float:
        return sum(part.core_seconds for part in self.parts)

    @property
    def gpu_seconds(self) -> float:
        return sum(part.gpu_seconds for part in self.parts)

    @cached_property
    def workers(self) -> int:
        """Count the jobs that this machine's CPU would run at a time."""
        return count_slots(self.jobs, gpus=0) if self.jobs else 1

    @property
    def seconds_here(self) -> float:
        """Give the time with all the `workers`, which cannot beat the longest chain of jobs."""
        ends: dict[str, float] = {}
        for job, part in zip(self.jobs, self._of_jobs, strict=True):
            start = max((ends.get(parent.key, 0) for parent in job.parents.values()), default=0)
            ends[job.key] = start + part.core_seconds / hardware.processes(job)
        return max([self.core_seconds / self.workers, *ends.values()])

    @property
    def memory(self) -> float:
        """Give the bytes that the largest job needs."""
        return max((job.memory for job in self.jobs), default=0)

    @property
    def downloads(self) -> float:
        """Give the bytes of the corpora that are missing."""
        return 1e6 * sum(map(_megabytes, self.missing))

    @property
    def disk(self) -> float:
        """Give the bytes that the downloads, trees, tokens, models and checkpoints take."""
        weights = sorted((job.weights for job in self.jobs), reverse=True)
        models = _MODEL_BYTES * sum(weights)
        checkpoints = _CHECKPOINT_BYTES * sum(weights[: self.workers])
        tokens = _TOKEN_BYTES * sum(map(_words_to_tokenize, self.jobs))
        trees = sum(trees.disk for trees in self.unparsed)
        return self.downloads + trees + tokens + models + checkpoints


def operations_per_token(architecture: Architecture | LstmArchitecture, weights: int) -> int:
    """Count the floating-point operations that training takes for one token.

    Each weight is multiplied and added once in the forward pass, and twice in the backward pass.
    Attention does the same with a key and a value for each token of the context.
    """
    if isinstance(architecture, LstmArchitecture):
        return 6 * weights
    return 6 * (weights + 2 * architecture.layers * architecture.width * architecture.context)


def training_operations(job: Job) -> float:
    """Count a training job's operations. Attention costs less while the blocks are short."""
    architecture = job.settings["architecture"]
    per_token: float = operations_per_token(architecture, job.weights)
    if first_context := job.settings.get("first_context"):
        at_first = operations_per_token(replace(architecture, context=first_context), job.weights)
        per_token = SHORT_BLOCKS_SHARE * at_first + (1 - SHORT_BLOCKS_SHARE) * per_token
    return job.tokens * per_token


def _part(space: Workspace, times: StoredTimes) -> Part:
    """Estimate what is left of a job."""
    job = space.job
    weights, operations = _training(job)
    source, core_seconds = _time_on_a_core(job, operations, times)
    precision = job.settings["recipe"].precision if "recipe" in job.settings else "fp32"
    gpu_seconds = core_seconds  # we know no better for a job that trains nothing
    if operations:
        gpu_seconds = max(operations / GPU_OPERATIONS[precision], job.steps / GPU_STEPS)
    left = 1 - space.progress() if job.resumes else 1
    seconds = (left * core_seconds, left * gpu_seconds)
    return Part(job.kind, source, *seconds, weights, left * operations, precision)


def _training(job: Job) -> tuple[int, float]:
    """Give the weights that a job trains, and the operations which that takes."""
    if job.weights:
        return job.weights, training_operations(job)
    if job.labels.get("task") in GLUE_TASKS:
        weights = max(ancestor.weights for ancestor in with_ancestors([job]))
        rows = min(job.settings["sample"], _GLUE_ROWS) * job.settings["epochs"]
        return weights, 6 * weights * rows * _GLUE_ROW_TOKENS
    return 0, 0


def _time_on_a_core(job: Job, operations: float, times: StoredTimes) -> tuple[str, float]:
    """Give the source of a job's time, and its seconds."""
    if words := _words_to_tokenize(job):  # its settings do not say how long its text is
        return ARITHMETIC, _LEAST_SECONDS + words / _TOKENIZED_WORDS
    if (seconds := times.of_same_size(job)) is not None:
        return STORED, seconds
    if not operations and (seconds := times.of_nearest_size(job)) is not None:
        return OTHER_SIZES, seconds
    return ARITHMETIC, _LEAST_SECONDS + operations / CORE_OPERATIONS


def _words_to_tokenize(job: Job) -> int:
    """Count the words of the text that a job reads, from the catalogue if it is not here."""
    words = 0
    for data in job.given_data.values():
        if isinstance(data, Text):
            words += data.words("train")
        elif isinstance(data, Missing):
            corpora = (CATALOGUE.get(name) or RELEASES.get(name) for name in data.names)
            words += sum(corpus.training_words for corpus in corpora if corpus)
    return words


def _megabytes(name: str) -> float:
    if name in CATALOGUE:
        return CATALOGUE[name].package.megabytes
    if name in RELEASES:
        return RELEASES[name].megabytes
    return wikipedia.MEGABYTES_PER_FILE if name == wikipedia.NAME else 0
