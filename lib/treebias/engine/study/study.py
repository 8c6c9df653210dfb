"""An Experiment says which jobs answer a question, and a Study holds their rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd

from treebias.engine.jobs.deferred import Deferred
from treebias.engine.jobs.hardware import devices_for
from treebias.engine.jobs.job import Job, Record, Row, with_ancestors
from treebias.engine.jobs.origins import STORED, Origins, source_of
from treebias.engine.jobs.scheduler import run_jobs
from treebias.engine.study.claims import Claim, judge, sources_of
from treebias.engine.study.drift import FAILURES, compare
from treebias.engine.study.scale import Scale
from treebias.engine.study.store import stored_at
from treebias.engine.values import joined

Jobs = Mapping[str, Job | Sequence[Job]]  # by condition: the name under which their rows are shown


@dataclass(frozen=True)
class Experiment:
    """This lists a question's jobs and claims, for notebooks, runs, dry runs and storing alike."""

    scale: Scale
    jobs: Callable[[int], Jobs]  # of one seed
    stored_seeds: int = 0  # how many the store is meant to hold; 0 if the jobs take no seed
    claims: Callable[["Study"], Sequence[Claim]] = lambda study: ()
    if_stored: Callable[[int], Jobs] = lambda seed: {}  # shown if the store has them; never run
    changes: str = ""  # what differs from the usual, besides the scale's settings
    needs: Sequence[Deferred[Any]] = ()  # `jobs` is only an estimate until these are prepared

    @property
    def title(self) -> str:
        changes = joined(self.scale.changes(), self.changes)
        return f"{self.scale.name} ({changes})" if changes else self.scale.name


@dataclass(eq=False, repr=False)
class Study:
    """This holds an experiment's rows. Whatever is not stored is run when a row is first wanted.

    With `recompute`, stored jobs are run too. If no seeds are `asked`, all the stored ones are
    read, unless there are none or they are to be recomputed. Then seed 0 is run.

    One seed supports no interval. So a study that `prefers_stored_seeds` only compares a single
    recomputed seed with the stored one. If they agree, its tables show all the stored seeds.
    """

    experiment: Experiment
    asked: "Sequence[int] | Study | None" = None  # a Study stands for the seeds that it runs
    recompute: bool = False
    prefers_stored_seeds: bool = False
    before_work: Callable[[], None] | None = None  # it may raise an error to stop any from starting
    _jobs: dict[int, list[tuple[str, Job]]] = field(default_factory=dict, init=False)
    _tables: dict[str, list[Row]] = field(default_factory=dict, init=False)

    @property
    def scale(self) -> Scale:
        return self.experiment.scale

    def jobs(self, seed: int) -> list[tuple[str, Job]]:
        """List the jobs of one seed, each after its condition."""
        if seed not in self._jobs:
            if self.before_work:  # here, since even a job's key may take days of parsing
                self.before_work()
            for need in self.experiment.needs:
                need.prepare()
            self._jobs[seed] = _with_conditions(self.experiment.jobs(seed))
        return self._jobs[seed]

    @contextmanager
    def pretending(self, experiment: Experiment) -> Iterator[None]:
        """Study another experiment for a while, and then forget all that was found out about it."""
        before = dict(vars(self))
        other = replace(self, experiment=experiment, before_work=None)
        other.stored = self.stored
        vars(self).clear()
        vars(self).update(vars(other))
        try:
            yield
        finally:
            vars(self).clear()
            vars(self).update(before)

    def shown(self, seed: int) -> list[tuple[str, Job]]:
        """List the stored jobs that the experiment only reads, and then its `jobs`."""
        keys = {job.key for _, job in self.jobs(seed)}
        only_read = [
            (condition, job)
            for condition, job in _with_conditions(self.experiment.if_stored(seed))
            if job.key in self.stored and job.key not in keys
        ]
        return only_read + self.jobs(seed)

    @cached_property
    def conditions(self) -> list[str]:
        return list(dict.fromkeys(condition for condition, _ in self.jobs(self.run_seeds[0])))

    @cached_property
    def stored(self) -> dict[str, Record]:
        return stored_at(self.scale)

    @property
    def origins(self) -> Origins:
        return Origins.for_reading(self.stored, self.recompute, self.scale.is_cheap)

    @cached_property
    def stored_seeds(self) -> list[int]:
        """List the seeds of which the store has every job, since differences are paired by seed."""
        return [
            seed
            for seed in range(self.experiment.stored_seeds or 1)
            if all(job.key in self.stored for _, job in self.jobs(seed))
        ]

    @cached_property
    def run_seeds(self) -> list[int]:
        """List the seeds whose jobs are to be read or computed."""
        if not self.experiment.stored_seeds:
            return [0]
        if isinstance(self.asked, Study):
            return self.asked.run_seeds
        if self.asked:
            return list(self.asked)
        if not self.recompute and self.stored_seeds:
            return list(self.stored_seeds)
        return [0]

    @cached_property
    def wanted(self) -> list[Job]:
        """List the jobs that must be computed here."""
        return self.origins.to_compute(job for seed in self.run_seeds for _, job in self.jobs(seed))

    @cached_property
    def local(self) -> dict[str, Record]:
        """Compute the `wanted` jobs, and give their records and their ancestors' by key."""
        if not self.wanted:
            return {}
        with devices_for(self.scale):
            return run_jobs(self.wanted, self.origins)

    @cached_property
    def drift(self) -> pd.DataFrame:
        """Set each number that was computed here beside the stored one."""
        return compare(with_ancestors(self.wanted), self.local, self.scale)

    @cached_property
    def judged_on_stored(self) -> bool:
        """Tell whether the stored seeds take the place of one that was recomputed, and agrees."""
        if not (self.prefers_stored_seeds and self.recompute):
            return False
        is_one_stored_seed = len(self.run_seeds) == 1 and self.run_seeds[0] in self.stored_seeds
        if not is_one_stored_seed or len(self.stored_seeds) == 1:
            return False
        return not self.drift.status.isin(FAILURES).any()

    @property
    def seeds(self) -> list[int]:
        """List the seeds that the tables and the claims rest on."""
        return self.stored_seeds if self.judged_on_stored else self.run_seeds

    def table(self, name: str, /, **wanted: object) -> pd.DataFrame:
        """Give the rows with the `wanted` values, between their job's labels and `source` and key.

        A job that has no such table gives its parents' rows, but not another seed's.
        """
        if name not in self._tables:
            origins = self.origins
            if self.judged_on_stored:
                origins = replace(origins, recompute=False)
            self._tables[name] = self._rows(name, self.seeds, origins)
        return _frame([row for row in self._tables[name] if wanted.items() <= row.items()])

    def rerun(self, name: str) -> pd.DataFrame:
        """Give a table of the seeds that were asked for, even if `table` shows the stored ones."""
        return _frame(self._rows(name, self.run_seeds, self.origins))

    def numbers(self) -> dict[str, list[Row]]:
        """Give every table, with each job once: as it was recomputed here, or else as stored."""
        names = dict.fromkeys(name for _, _, record in self.records() for name in record.tables)
        return {name: self._rows(name, self.seeds, self.origins) for name in names}

    def basis(self, table: str) -> str:
        """Say for a caption what a table's numbers rest on."""
        rows = self.table(table)
        parts = [f"{sources_of(rows).capitalize() or 'No'} results"]
        parts.append(f"scale {self.experiment.title}")
        seeds = rows.seed.nunique()
        if self.experiment.stored_seeds and seeds:
            parts.append("1 seed" if seeds == 1 else f"{seeds} seeds")
        return joined(*parts)

    @cached_property
    def as_stored(self) -> "Study | None":
        """Give the same experiment on its stored seeds, or None if the store lacks it."""
        if not any(self.shown(seed) for seed in self.stored_seeds):
            return None
        if self.seeds == self.stored_seeds and (self.judged_on_stored or not self.wanted):
            return self
        return Study(self.experiment)

    @cached_property
    def judged(self) -> list[tuple[Claim, dict[str, Any]]]:
        """Pair each of the experiment's claims with its row of `verdicts`, for checks to share."""
        claims = self.experiment.claims(self)
        rows = judge(claims, self.experiment.title).to_dict("records")
        return list(zip(claims, rows, strict=True))

    def verdicts(self, *further: Claim) -> pd.DataFrame:
        """Judge the experiment's claims and any `further` ones, and give a row for each."""
        return judge([*self.experiment.claims(self), *further], self.experiment.title)

    def records(self) -> Iterator[tuple[str, str, Record]]:
        """Yield the source, key and record of every job behind the tables and the drift."""
        for key, record in self.local.items():
            yield source_of(record), key, record
        for job in with_ancestors(job for seed in self.seeds for _, job in self.shown(seed)):
            if job.key in self.stored:
                yield STORED, job.key, self.stored[job.key]

    def _rows(self, table: str, seeds: Iterable[int], origins: Origins) -> list[Row]:
        """Gather a table's rows condition by condition, with each job once for a seed."""
        by_condition: dict[str, dict[tuple[int, str], list[Row]]] = {}
        for seed in seeds:
            for condition, last_job in self.shown(seed):
                for job, source, rows in self._holders(table, last_job, origins):
                    # Condition and seed are the first columns, and win over the job's labels.
                    shown_as: Row = {"condition": condition, "seed": seed}
                    labels = shown_as | job.labels | shown_as
                    origin: Row = {"source": source, "job": job.key}
                    by_job = by_condition.setdefault(condition, {})
                    by_job[seed, job.key] = [labels | row | origin for row in rows]
        return [row for by_job in by_condition.values() for rows in by_job.values() for row in rows]

    def _holders(
        self, table: str, job: Job, origins: Origins
    ) -> Iterator[tuple[Job, str, list[Row]]]:
        """Yield the job, or else its nearest ancestors with the table, with source and rows."""
        # To ask for `local` runs jobs, which a stored row must not wait for.
        computed = {} if origins.is_read(job) else self.local
        if result := origins.result_of(job, computed):
            source, record = result
            if table in record.tables:
                yield job, source, record.tables[table]
                return
        seed = job.labels.get("seed")
        for parent in job.parents.values():
            if seed is None or parent.labels.get("seed", seed) == seed:
                yield from self._holders(table, parent, origins)


def _with_conditions(jobs: Jobs) -> list[tuple[str, Job]]:
    pairs = []
    for condition, one_or_more in jobs.items():
        if isinstance(one_or_more, Job):
            pairs.append((condition, one_or_more))
        else:
            pairs += [(condition, job) for job in one_or_more]
    return pairs


def _frame(rows: list[Row]) -> pd.DataFrame:
    if not rows:
        return pd.DataFrame(columns=["condition", "seed", "source", "job"])
    return pd.DataFrame(rows)
