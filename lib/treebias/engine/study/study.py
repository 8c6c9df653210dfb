"""An Experiment says which jobs answer a question, and a Study holds their rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from treebias.engine.jobs.deferred import Deferred
from treebias.engine.jobs.hardware import devices_for
from treebias.engine.jobs.job import Job, Record, Row, with_ancestors
from treebias.engine.jobs.scheduler import run_jobs
from treebias.engine.study.claims import Claim, judge, sources_of
from treebias.engine.study.drift import FAILURES, compare
from treebias.engine.study.store import stored_at
from treebias.engine.values import joined
from treebias.presets.scales import Scale

Jobs = Mapping[str, Job | Sequence[Job]]  # by condition: the name under which their rows are shown
CHEAP_SCALES = ("smoke", "laptop")  # a rerun at these does again what other code has done


@dataclass(frozen=True)
class Experiment:
    """What a notebook, `treebias run`, its dry run and `treebias store` all read."""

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
    """An experiment's rows. Whatever is not stored is run when a row is first wanted.

    With `recompute`, stored jobs do not count as done. Without `asked` seeds, all the stored ones
    are read, or if there are none or they are recomputed, seed 0 is run. One seed supports no
    interval, so with `stored_may_judge` it is only compared, and the tables stay the store's.
    """

    experiment: Experiment
    asked: "Sequence[int] | Study | None" = None  # a Study stands for the seeds that it runs
    recompute: bool = False
    stored_may_judge: bool = False
    _jobs: dict[int, list[tuple[str, Job]]] = field(default_factory=dict, init=False)
    _tables: dict[str, list[Row]] = field(default_factory=dict, init=False)

    @property
    def scale(self) -> Scale:
        return self.experiment.scale

    @property
    def renews(self) -> bool:
        return self.recompute and self.scale.name in CHEAP_SCALES

    def jobs(self, seed: int) -> list[tuple[str, Job]]:
        """Each with its condition."""
        if seed not in self._jobs:
            for need in self.experiment.needs:
                need.prepare()
            self._jobs[seed] = [*_named(self.experiment.jobs(seed))]
        return self._jobs[seed]

    @cached_property
    def conditions(self) -> list[str]:
        return list(dict.fromkeys(condition for condition, _ in self.jobs(self.run_seeds[0])))

    @cached_property
    def stored(self) -> dict[str, Record]:
        return stored_at(self.scale.name)

    @cached_property
    def stored_seeds(self) -> list[int]:
        """Those of which the store has every job, since differences are paired by seed."""
        seeds = range(self.experiment.stored_seeds or 1)
        return [s for s in seeds if all(job.key in self.stored for _, job in self.jobs(s))]

    @cached_property
    def run_seeds(self) -> list[int]:
        if not self.experiment.stored_seeds:
            return [0]
        if isinstance(self.asked, Study):
            return self.asked.run_seeds
        return list(self.asked or ([] if self.recompute else self.stored_seeds) or [0])

    @cached_property
    def wanted(self) -> list[Job]:
        """The jobs that must be done on this machine."""
        jobs = (job for seed in self.run_seeds for _, job in self.jobs(seed))
        return [job for job in jobs if self.recompute or job.key not in self.stored]

    @cached_property
    def local(self) -> dict[str, Record]:
        """The records of those jobs and their ancestors: `fresh` if this code made them."""
        known = () if self.recompute else self.stored
        with devices_for(self.scale.name):
            return run_jobs(self.wanted, self.renews, known) if self.wanted else {}

    @cached_property
    def drift(self) -> pd.DataFrame:
        """Each number from this machine beside the stored one."""
        return compare(with_ancestors(self.wanted), self.local, self.scale.name)

    @cached_property
    def judged_on_stored(self) -> bool:
        is_twin = len(self.run_seeds) == 1 and self.run_seeds[0] in self.stored_seeds
        may = self.stored_may_judge and self.recompute and is_twin and len(self.stored_seeds) > 1
        return may and not self.drift.status.isin(FAILURES).any()

    @property
    def seeds(self) -> list[int]:
        """Those that the tables and the claims rest on."""
        return self.stored_seeds if self.judged_on_stored else self.run_seeds

    def table(self, name: str, /, **wanted: object) -> pd.DataFrame:
        """The rows with the `wanted` values, between their job's labels and its `source` and key.

        A job that has no such table gives its parents' rows, but not another seed's.
        """
        if name not in self._tables:
            stored_first = self.judged_on_stored or not self.recompute
            self._tables[name] = [*self._rows(name, self.seeds, stored_first)]
        return _frame([row for row in self._tables[name] if wanted.items() <= row.items()])

    def rerun(self, name: str) -> pd.DataFrame:
        """As `table`, but on the seeds that were asked for, even if the stored ones judge."""
        if not self.judged_on_stored:
            return self.table(name)
        return _frame([*self._rows(name, self.run_seeds, stored_first=False)])

    def numbers(self) -> dict[str, list[Row]]:
        """Every table, with each job once: as recomputed on this machine, or else as stored."""
        names = dict.fromkeys(name for _, _, record in self.records() for name in record.tables)
        return {name: [*self._rows(name, self.seeds, not self.recompute)] for name in names}

    def basis(self, table: str) -> str:
        """What the numbers rest on, for captions."""
        rows = self.table(table)
        count = rows.seed.nunique() * bool(self.experiment.stored_seeds)
        seeds = f"{count} seed{'s' * (count > 1)}" * bool(count)
        source = sources_of(rows).capitalize() or "No"
        return joined(f"{source} results", f"scale {self.experiment.title}", seeds)

    @cached_property
    def as_stored(self) -> "Study | None":
        """The same experiment on its stored seeds, or None if the store lacks it."""
        if not any(self.shown(seed) for seed in self.stored_seeds):
            return None
        if self.seeds == self.stored_seeds and (self.judged_on_stored or not self.wanted):
            return self
        return Study(self.experiment)

    @cached_property
    def judged(self) -> list[tuple[Claim, dict[str, Any]]]:
        """Each of the experiment's claims with its row of `verdicts`, for the checks to share."""
        claims = self.experiment.claims(self)
        rows = judge(claims, self.experiment.title).to_dict("records")
        return list(zip(claims, rows, strict=True))

    def verdicts(self, *further: Claim) -> pd.DataFrame:
        """The experiment's claims and any `further` ones, as `judge` gives them."""
        return judge([*self.experiment.claims(self), *further], self.experiment.title)

    def records(self) -> Iterator[tuple[str, str, Record]]:
        """The source, key and record of every job behind the tables and the drift."""
        jobs = with_ancestors(job for seed in self.seeds for _, job in self.shown(seed))
        yield from ((_source(record), key, record) for key, record in self.local.items())
        yield from (("stored", j.key, self.stored[j.key]) for j in jobs if j.key in self.stored)

    def shown(self, seed: int) -> list[tuple[str, Job]]:
        """`jobs`, after those that are only read."""
        keys = {job.key for _, job in self.jobs(seed)}
        extra = _named(self.experiment.if_stored(seed))
        return [(c, j) for c, j in extra if j.key in self.stored and j.key not in keys] + self.jobs(
            seed
        )

    def _rows(self, table: str, seeds: Iterable[int], stored_first: bool) -> Iterator[Row]:
        def found(job: Job) -> Iterator[tuple[Job, str, list[Row]]]:
            is_stored = job.key in self.stored and (stored_first or job.key not in self.local)
            record = (self.stored if is_stored else self.local).get(job.key)
            if record and table in record.tables:
                yield job, "stored" if is_stored else _source(record), record.tables[table]
            else:
                seed = job.labels.get("seed")
                for parent in job.parents.values():
                    if seed is None or parent.labels.get("seed", seed) == seed:
                        yield from found(parent)

        by_condition: dict[str, dict[tuple[int, str], list[Row]]] = {}
        for seed in seeds:
            for condition, last in self.shown(seed):
                for job, source, rows in found(last):
                    labels: Row = {"condition": condition, "seed": seed}
                    before = labels | job.labels | labels
                    after: Row = {"source": source, "job": job.key}
                    own = by_condition.setdefault(condition, {})
                    own[seed, job.key] = [before | row | after for row in rows]
        return (row for own in by_condition.values() for rows in own.values() for row in rows)


def _named(jobs: Jobs) -> Iterator[tuple[str, Job]]:
    for condition, own in jobs.items():
        yield from ((condition, job) for job in ([own] if isinstance(own, Job) else own))


def _source(record: Record) -> str:
    return "fresh" if record.is_fresh else "reused"


def _frame(rows: list[Row]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=None if rows else ["condition", "seed", "source", "job"])
