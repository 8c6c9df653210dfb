"""Models' scores on the BabyLM tasks, stored or fresh."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import pandas as pd

from treebias.evaluation.layout import source_of
from treebias.jobs.job import Job, Record
from treebias.pretraining.comparison import Comparison
from treebias.pretraining.task_grid import OPT_IN, TaskJobs, arm_model, named_model, task_jobs
from treebias.study.results import Results, drift_table, stored_at
from treebias.study.scales import Scale
from treebias.study.store import Store

_NUMBERS = ("score", "chance", "shortest")
_COLUMNS = ("condition", "seed", "task", "column", "protocol", *_NUMBERS, "items", "of", "files")
_REMARKS = ("ties", "too_long", "note")


@dataclass(frozen=True)
class Scoreboard:
    scale: Scale
    jobs: dict[str, list[Job]]  # by task
    results: Results
    sources: Sequence[str]  # in the order in which they may give a task's scores
    not_run: dict[str, str]  # for each task that was wanted and not run here, the reason

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each model, column and protocol. An undefined number is NaN."""
        rows = self.table("tasks").reindex(columns=[*_COLUMNS, *_REMARKS, "source"])
        return rows.assign(**{name: pd.to_numeric(rows[name]) for name in _NUMBERS})

    def table(self, name: str) -> pd.DataFrame:
        return pd.DataFrame(
            job.labels | row
            for jobs in self.jobs.values()
            for job in self._on_whole_seeds(jobs)
            for row in self.results.rows(job, name, self.sources)
        )

    def reason(self, task: str) -> str:
        """Why a task has no scores."""
        reason = self.not_run.get(task, "No result is stored.")
        if reason == OPT_IN or task not in self.not_run:
            is_stored = task in set(self.scores.task)
            return reason if is_stored else f"{reason} {source_of(task)}"
        return reason

    def drift(self) -> pd.DataFrame:
        """Each fresh score beside the stored one from the same model and items."""
        rows = []
        for job in chain.from_iterable(self.jobs.values()):
            place = (job.labels["condition"], job.labels.get("seed", ""), "", "test")
            rows += [
                (*place, f"{old['column']}, {old['protocol']}", old["score"], new["score"])
                for old, new in self.results.twins(job, "tasks")
                if "" not in (old["score"], new["score"])
            ]
        return drift_table(rows)

    def _on_whole_seeds(self, jobs: list[Job]) -> list[Job]:
        """Differences are paired by seed, so a seed counts only if every arm has it."""
        known = {key for source in self.sources for key in getattr(self.results, source)}
        partial = {job.labels.get("seed") for job in jobs if job.key not in known}
        return [job for job in jobs if job.labels.get("seed") not in partial]


def score_arms(
    comparison: Comparison, data: Path | None, glue: Collection[str], recompute: bool
) -> Scoreboard:
    """Every arm under `may` and `corrected`. `glue` names the (Super)GLUE tasks to finetune on.

    Stored models are trained again only if `data`, `glue` or `recompute` asks for it.
    """
    grid, fresh = comparison.grid, comparison.results.fresh
    asked = not recompute and bool(data or glue)
    models = [
        arm_model(grid, arm, seed, asked or grid.finetuning_job(arm, seed).key in fresh)
        for arm in comparison.arms
        for seed in comparison.seeds
    ]
    sources = ["fresh"] if recompute else ["fresh", "stored"]
    if comparison.study.judged_on_stored:
        sources = ["stored", "fresh"]
    stored = stored_at(grid.scale)
    jobs = task_jobs(models, grid.scale, data, glue, stored)
    return _gather(jobs, grid.scale, stored, sources, recompute)


def score_model(
    name: str | None,
    scale: Scale,
    sample: int,
    data: Path | None,
    glue: Collection[str],
    recompute: bool,
) -> Scoreboard:
    """A hub model or a folder, under all three protocols. Without a `name`, nothing is run."""
    recompute = recompute and bool(name)
    stored = Store.of_scale("laptop").records | Store.of_scale(scale.name).records
    jobs = task_jobs([named_model(name, sample)], scale, data, glue, stored)
    return _gather(jobs, scale, stored, ["fresh"] if recompute else ["fresh", "stored"], recompute)


def _gather(
    jobs: TaskJobs, scale: Scale, stored: dict[str, Record], sources: list[str], recompute: bool
) -> Scoreboard:
    every = chain.from_iterable(jobs.by_task.values())
    results = Results.of(jobs.runnable, every, stored, recompute)
    return Scoreboard(scale, jobs.by_task, results, sources, jobs.not_run)
