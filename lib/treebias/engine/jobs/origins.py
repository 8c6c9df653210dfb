"""The one place that decides whether a job's numbers are read from the store or computed here.

A notebook's study, `treebias run`, its dry run and `treebias store` all ask an `Origins`.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from treebias.engine.jobs.job import Job, Record

FORCE_SETTING = "_TREEBIAS_FORCED_RUN"  # how `--force` reaches the jobs of every notebook

# The column `source` of a table has one of these.
STORED = "stored"
FRESH = "fresh"  # computed here, by the present code
REUSED = "reused"  # computed here earlier, by other code or libraries


@dataclass(frozen=True)
class Origins:
    """This says where each job's numbers come from, and which work in the jobs folder counts.

    By default nothing is stored, and any finished job in the jobs folder counts as done.
    """

    stored: Mapping[str, Record] = field(default_factory=dict)
    recompute: bool = False  # stored jobs are computed here too
    needs_present_code: bool = False  # a job that other code has finished is done again
    forced_run: str = ""  # if this is set, only the work of the run with this name counts

    @classmethod
    def for_reading(cls, stored: Mapping[str, Record], recompute: bool, is_cheap: bool) -> Self:
        """Choose the origins for a study or a run.

        To recompute is to test the present code, so other code's work is done again. But that
        happens only at a scale that `is_cheap`, since elsewhere a job may have cost a week.
        """
        return cls(stored, recompute, needs_present_code=recompute and is_cheap)

    @classmethod
    def for_storing(cls, stored: Mapping[str, Record], force: bool, is_cheap: bool) -> Self:
        """Choose the origins for filling the store, with the present code's work if it is cheap."""
        return cls(stored, recompute=force, needs_present_code=is_cheap)

    def for_workspaces(self) -> Self:
        """Add the name of any forced run, and drop the store, which workers have no use for."""
        return replace(self, stored={}, forced_run=os.environ.get(FORCE_SETTING, ""))

    def is_read(self, job: Job) -> bool:
        """Tell whether the job's numbers are read from the store, and so need no computing."""
        return job.key in self.stored and not self.recompute

    def to_compute(self, jobs: Iterable[Job]) -> list[Job]:
        return [job for job in jobs if not self.is_read(job)]

    def counts_as_done(self, record: Record, forced_run: str) -> bool:
        """Tell whether to accept a record in the jobs folder, which that `forced_run` has left."""
        if self.forced_run and forced_run != self.forced_run:
            return False
        return not self.needs_present_code or record.is_fresh

    def result_of(self, job: Job, computed: Mapping[str, Record]) -> tuple[str, Record] | None:
        """Give the source and the record of the numbers to show for a job, if it has any."""
        if job.key in computed and not self.is_read(job):
            return source_of(computed[job.key]), computed[job.key]
        if job.key in self.stored:
            return STORED, self.stored[job.key]
        return None


ANY_FINISHED = Origins()
PRESENT_CODE = Origins(needs_present_code=True)


def source_of(computed: Record) -> str:
    """Tell whether a record that was computed here is `fresh` or `reused`."""
    return FRESH if computed.is_fresh else REUSED
