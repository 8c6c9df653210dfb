"""A job: costly work, named by a key that hashes everything its result depends on."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from functools import cached_property
from typing import Any, Protocol

from treebias.core.errors import TreebiasError
from treebias.core.settings import ACTIVATION_BYTES, AnyRecipe, Architecture, LstmArchitecture
from treebias.engine.jobs.code import code_digest, imported_by, modules_within
from treebias.engine.jobs.files import digest
from treebias.engine.values import joined

Row = dict[str, int | float | str]
Tables = dict[str, list[Row]]


class JobError(TreebiasError):
    """Some jobs failed. The others finished, and stay finished."""


class Data(Protocol):
    """Input data, which counts by its content and not by where it came from."""

    @property
    def digest(self) -> str: ...


@dataclass(frozen=True, eq=False)
class Job:
    kind: str
    version: int  # raised whenever a change to the code changes this kind's results
    function: Callable[..., Tables] | str  # takes a Workspace, then the settings and data by name
    settings: Mapping[str, Any]
    data: Mapping[str, Data] = field(default_factory=dict)
    parents: Mapping[str, "Job"] = field(default_factory=dict)
    labels: Row = field(default_factory=dict)  # for people, such as condition and seed; not keyed
    own: bool = False  # it reads a user's function or files, whatever its labels say
    may_diverge: bool = False  # it is a trial, which then has no rows and loses
    scale: Any = None  # the settings that it was made from, where they may not be the run's
    # For the dry run, and for placing the job:
    steps: int = 0  # of training
    tokens: int = 0  # that those steps read
    memory: float = 1.5e9  # bytes for each of its processes
    gpus: int = 0  # the most that it can put to use
    resumes: bool = False  # from a checkpoint, and not from its start

    @cached_property
    def identity(self) -> dict[str, Any]:
        """Everything that enters the key."""
        return {
            "kind": self.kind,
            "version": self.version,
            "settings": {name: _plain(value) for name, value in self.settings.items()},
            "data": {name: data.digest for name, data in self.data.items()},
            "parents": {name: parent.key for name, parent in self.parents.items()},
        }

    @cached_property
    def key(self) -> str:
        return f"{self.kind}-{digest(self.identity)[:16]}"

    @property
    def is_own(self) -> bool:
        return self.own or any(parent.is_own for parent in self.parents.values())

    @property
    def functions(self) -> set[str]:
        """The names of the functions that do its work, and the work of all that it builds on."""
        return {_name_of(job.function) for job in with_ancestors([self])}

    def sources(self) -> list[str]:
        """Name the code behind its result: those functions, and what else their inputs bring."""
        inputs = [(dict(job.settings), dict(job.data)) for job in with_ancestors([self])]
        return sorted(self.functions | (modules_within(inputs) - imported_by(self.functions)))

    def changed_data(self) -> list[str]:
        """Those that no longer have the digests in its key. A job may start long after that."""
        anew = {name: replace(own) for name, own in self.data.items() if is_dataclass(own)}  # type: ignore[type-var]
        return [name for name, own in anew.items() if own.digest != self.identity["data"][name]]

    def changed(self, *changes: object) -> "Job":
        """Labelled as differing from the usual one in these ways too."""
        label = joined(self.labels.get("changes", ""), *changes)
        return replace(self, labels=self.labels | {"changes": label})

    @property
    def title(self) -> str:
        labels = ", ".join(f"{name} {value}" for name, value in self.labels.items() if value != "")
        return f"{self.kind} ({labels})" if labels else self.kind


@dataclass(frozen=True)
class Record:
    """What a finished job leaves: tidy rows, and how they came about."""

    labels: Row
    identity: dict[str, Any]
    provenance: dict[str, Any]
    tables: Tables

    @property
    def sources(self) -> list[str]:
        """The job's `sources` at the time when it ran."""
        return str(self.provenance.get("sources", "")).split()

    @property
    def is_fresh(self) -> bool:
        """Whether this very code made it, and all that it was built on."""
        return self.provenance.get("code") == code_digest(*self.sources)


def _name_of(function: Callable[..., Tables] | str) -> str:
    if isinstance(function, str):
        return function
    return f"{function.__module__}:{function.__name__}"


def _plain(setting: Any) -> Any:
    return asdict(setting) if is_dataclass(setting) and not isinstance(setting, type) else setting


def with_ancestors(jobs: Iterable[Job]) -> list[Job]:
    """The jobs and all that they build on, each once, generation by generation."""
    found: dict[str, tuple[int, Job]] = {}

    def generation(job: Job) -> int:
        if job.key not in found:
            found[job.key] = (1 + max(map(generation, job.parents.values()), default=0), job)
        return found[job.key][0]

    for job in jobs:
        generation(job)
    return [job for _, job in sorted(found.values(), key=lambda pair: pair[0])]


def training_needs(
    architecture: Architecture | LstmArchitecture, recipe: AnyRecipe, vocabulary: int
) -> dict[str, Any]:
    """What a `Job` takes to know of its training."""
    weights = architecture.weights(vocabulary)
    activations = min(ACTIVATION_BYTES, recipe.batch * architecture.block_bytes(vocabulary))
    return {
        "steps": recipe.steps,
        "tokens": recipe.steps * recipe.batch * architecture.context,
        "memory": 1.3e9 + 24 * weights + activations,
        "gpus": recipe.batch,
        "resumes": True,
    }
