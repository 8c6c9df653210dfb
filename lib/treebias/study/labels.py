"""The label `changes`, which says how a job differs from the usual one."""

from dataclasses import replace

from treebias.jobs.job import Job


def joined(*parts: object) -> str:
    """With commas between those that are not empty."""
    return ", ".join(filter(None, map(str, parts)))


def with_change(job: Job, *changes: object) -> Job:
    """Labelled as differing in these ways too."""
    return replace(job, labels=job.labels | {"changes": joined(job.labels["changes"], *changes)})
