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
    """A job's input data count by their content, and not by where they came from."""

    @property
    def digest(self) -> str: ...


@dataclass(frozen=True, eq=False)
class Job:
    """This describes one piece of costly work. Making a Job runs nothing.

    Its kind, version, settings, data and parents make its `key`. The engine knows four labels, by
    which it sorts and names rows: `condition`, `seed`, `task`, and `changes` from the usual.
    """

    kind: str
    version: int  # raised whenever a change to the code changes this kind's results
    function: Callable[..., Tables]  # takes a Workspace, then the settings and data by name
    settings: Mapping[str, Any]
    data: Mapping[str, Data] = field(default_factory=dict)
    parents: Mapping[str, "Job"] = field(default_factory=dict)
    labels: Row = field(default_factory=dict)  # for people, such as condition and seed; not keyed
    has_user_input: bool = False  # it reads a user's function or files, whatever its labels say
    may_diverge: bool = False  # it is a trial, which then has no rows and loses
    scale: Any = None  # the settings that it was made from, where they may not be the run's
    # For the dry run, and for placing the job:
    steps: int = 0  # of training
    tokens: int = 0  # that those steps read
    weights: int = 0  # of the model that they train
    memory: float = 1.5e9  # bytes for each of its processes
    gpus: int = 0  # the most that it can put to use
    resumes: bool = False  # from a checkpoint, and not from its start

    @property
    def given_data(self) -> Mapping[str, Data]:
        """Give the data as they were given, without preparing any that are deferred."""
        return getattr(self.data, "given", self.data)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """Give everything that enters the key."""
        return {
            "kind": self.kind,
            "version": self.version,
            "settings": {name: _plain(value) for name, value in self.settings.items()},
            "data": {name: data.digest for name, data in self.given_data.items()},
            "parents": {name: parent.key for name, parent in self.parents.items()},
        }

    @cached_property
    def key(self) -> str:
        return f"{self.kind}-{digest(self.identity)[:16]}"

    @property
    def rests_on_user_input(self) -> bool:
        """Tell whether this job, or any that it builds on, reads a user's function or files."""
        parents = self.parents.values()
        return self.has_user_input or any(parent.rests_on_user_input for parent in parents)

    @property
    def functions(self) -> set[str]:
        """Name the functions that do the work of this job and of all that it builds on."""
        functions = [job.function for job in with_ancestors([self])]
        return {f"{function.__module__}:{function.__name__}" for function in functions}

    def sources(self) -> list[str]:
        """Name the code behind the result: the `functions`, and what else their inputs bring."""
        inputs = [(dict(job.settings), dict(job.data)) for job in with_ancestors([self])]
        return sorted(self.functions | (modules_within(inputs) - imported_by(self.functions)))

    def changed_data(self) -> list[str]:
        """Name the data whose content has changed since the key was made, perhaps hours ago."""
        changed: list[str] = []
        for name, data in self.data.items():
            # A copy has no cached digest, and so it reads its files again.
            if is_dataclass(data) and replace(data).digest != self.identity["data"][name]:
                changed.append(name)
        return changed

    def changed(self, *changes: object) -> "Job":
        """Give a copy whose label `changes` also lists these differences from the usual job."""
        label = joined(self.labels.get("changes", ""), *changes)
        return replace(self, labels=self.labels | {"changes": label})

    @property
    def title(self) -> str:
        labels = ", ".join(f"{name} {value}" for name, value in self.labels.items() if value != "")
        return f"{self.kind} ({labels})" if labels else self.kind


@dataclass(frozen=True)
class Record:
    """A finished job leaves this: its tidy rows, and how they came about."""

    labels: Row
    identity: dict[str, Any]
    provenance: dict[str, Any]
    tables: Tables

    @property
    def sources(self) -> list[str]:
        """Give the job's `sources` as they were when it ran."""
        return str(self.provenance.get("sources", "")).split()

    @property
    def is_fresh(self) -> bool:
        """Tell whether the present code made this result, and all that it was built on."""
        return self.provenance.get("code") == code_digest(*self.sources)


def _plain(setting: Any) -> Any:
    if is_dataclass(setting) and not isinstance(setting, type):
        return asdict(setting)
    return setting


def with_ancestors(jobs: Iterable[Job]) -> list[Job]:
    """List the jobs and all that they build on, each once, generation by generation."""
    by_key: dict[str, Job] = {}
    generations: dict[str, int] = {}

    def generation(job: Job) -> int:
        if job.key not in by_key:
            generations[job.key] = 1 + max(map(generation, job.parents.values()), default=0)
            by_key[job.key] = job
        return generations[job.key]

    for job in jobs:
        generation(job)
    return sorted(by_key.values(), key=generation)


def training_needs(
    architecture: Architecture | LstmArchitecture, recipe: AnyRecipe, vocabulary: int
) -> dict[str, Any]:
    """Estimate the size of a training run, as keyword arguments for its `Job`."""
    weights = architecture.weights(vocabulary)
    activations = min(ACTIVATION_BYTES, recipe.batch * architecture.block_bytes(vocabulary))
    return {
        "steps": recipe.steps,
        "tokens": recipe.steps * recipe.batch * architecture.context,
        "weights": weights,
        "memory": 1.3e9 + 24 * weights + activations,
        "gpus": recipe.batch,
        "resumes": True,
    }
