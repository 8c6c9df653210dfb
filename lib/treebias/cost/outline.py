"""Listing the jobs of some studies without downloading, parsing or training anything."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from treebias.engine.jobs.deferred import Deferred, DeferredData, StandIn
from treebias.engine.jobs.job import Data, Job, Record, with_ancestors
from treebias.engine.jobs.scheduler import survey
from treebias.engine.jobs.workspace import Workspace
from treebias.engine.study.store import place
from treebias.engine.study.study import Experiment, Jobs, Study


@dataclass(frozen=True)
class Missing(StandIn):
    """This stands in for an input that cannot be read until the things with these `names` come."""

    names: tuple[str, ...]


class Outline:
    """This lists the jobs of some studies, as far as that can be done without preparing any input.

    An input that is missing gets a stand-in, so that the jobs which read it can still be counted.
    The studies are left as they were.
    """

    def __init__(self, studies: Sequence[Study]) -> None:
        self.missing: set[str] = set()
        self.done: dict[str, Record] = {}  # in the jobs folder, by key
        self.waiting: list[Workspace] = []  # with parents first
        self._outlined: dict[Job, Job] = {}
        self._missing_of: dict[Deferred[Any], Sequence[str]] = {}
        self._stored_at_place: dict[object, list[tuple[str, Record]]] = defaultdict(list)
        for study in studies:
            for key, record in study.stored.items():
                self._stored_at_place[place(record.identity, record.labels)].append((key, record))

        needs = [need for study in studies for need in study.experiment.needs]
        with ExitStack() as stack:
            # All are changed at once, because one may take its seeds and models from another.
            for study in studies:
                stack.enter_context(study.pretending(self._experiment(study.experiment)))
            for need in needs:
                self._missing(need)
            self.jobs = with_ancestors(_jobs_of(studies))
            self._wanted = [job for study in studies for job in study.wanted]
            self._survey(studies)

    def ready_jobs(self) -> list[Job]:
        """List the jobs that must be done on this machine, and that already have all their data."""
        return [job for job in self._wanted if not _has_stand_in(job)]

    def _survey(self, studies: Sequence[Study]) -> None:
        """Find the finished jobs and the others, once for all studies that judge them alike."""
        alike: dict[object, list[Study]] = defaultdict(list)
        for study in studies:
            alike[study.scale.name, study.recompute].append(study)
        spaces: dict[str, Workspace] = {}
        for group in alike.values():
            wanted = [job for study in group for job in study.wanted]
            done, waiting = survey(wanted, group[0].origins)
            self.done |= done
            spaces |= {space.job.key: space for space in waiting}
        self.waiting = [spaces[job.key] for job in self.jobs if job.key in spaces]

    def _experiment(self, experiment: Experiment) -> Experiment:
        def jobs(seed: int) -> Jobs:
            outlined = {}
            for condition, given in experiment.jobs(seed).items():
                listed = [given] if isinstance(given, Job) else given
                outlined[condition] = [self._job(job) for job in listed]
            return outlined

        return replace(experiment, jobs=jobs, needs=())

    def _job(self, job: Job) -> Job:
        if job not in self._outlined:
            data = DeferredData(
                **{name: self._data(value) for name, value in job.given_data.items()}
            )
            parents = {name: self._job(parent) for name, parent in job.parents.items()}
            self._outlined[job] = self._as_stored(replace(job, data=data, parents=parents))
        return self._outlined[job]

    def _as_stored(self, job: Job) -> Job:
        """Give a job the key of a stored one, if they may differ only in data that are missing.

        Otherwise all stored results would count as work to do until the corpora are downloaded.
        """
        if job.has_user_input or not any(
            isinstance(data, Missing) for data in job.given_data.values()
        ):
            return job
        for key, record in self._stored_at_place[place(job.identity, job.labels)]:
            guess = replace(job, data=_with_digests(job.given_data, record.identity["data"]))
            if guess.key == key:
                return guess
        return job

    def _data(self, data: Data | Deferred[Data]) -> Data:
        if not isinstance(data, Deferred):
            return data
        if names := self._missing(data):
            return Missing(f"missing {data.name}", tuple(names))
        return data if data.find_digest else data.prepare()  # this only reads files that are here

    def _missing(self, data: Deferred[Any]) -> Sequence[str]:
        """Note what an input lacks. It is asked only once, because many jobs share it."""
        if data not in self._missing_of:
            self._missing_of[data] = data.missing()
            self.missing.update(self._missing_of[data])
        return self._missing_of[data]


def _jobs_of(studies: Sequence[Study]) -> Iterator[Job]:
    for study in studies:
        for seed in study.run_seeds:
            yield from (job for _, job in study.jobs(seed))


def _with_digests(inputs: Mapping[str, Data], digests: Mapping[str, str]) -> DeferredData:
    """Give those of the inputs that are missing these digests."""
    changed = dict(inputs)
    for name, data in inputs.items():
        if isinstance(data, Missing) and name in digests:
            changed[name] = replace(data, digest=digests[name])
    return DeferredData(**changed)


def _has_stand_in(job: Job) -> bool:
    inputs = [data for step in with_ancestors([job]) for data in step.given_data.values()]
    return any(isinstance(data, StandIn) for data in inputs)
