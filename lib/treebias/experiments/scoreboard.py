"""Models' scores on the BabyLM tasks, stored or fresh: a job for each model and task."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from treebias.evaluation.glue import GLUE_TASKS, OFFICIAL_RATE, OFFICIAL_SEED
from treebias.evaluation.layout import GLUE, TASKS, source_of
from treebias.evaluation.protocols import PROTOCOLS
from treebias.evaluation.tasks import TaskData
from treebias.experiments.comparison import Comparison
from treebias.experiments.model_source import keyed_model
from treebias.experiments.results import Results
from treebias.experiments.scales import Scale, settings_like
from treebias.experiments.store import Store
from treebias.experiments.task_data import load_task
from treebias.jobs.job import Data, Job, Record, Row
from treebias.jobs.scheduler import run_jobs

STORED_MODEL, STORED_SAMPLE = "distilbert/distilgpt2", 50
ALL_TASKS = (*(task for task in TASKS if task != GLUE), *GLUE_TASKS)
OPT_IN = "(Super)GLUE trains a model for each task, so it runs only with `glue = True`."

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
        for job in (job for jobs in self.jobs.values() for job in jobs):
            twins = (self.results.rows(job, "tasks", [source]) for source in ("stored", "fresh"))
            rows += [
                (
                    *(job.labels.get(name, "") for name in ("condition", "seed")),
                    *("", "test", f"{old['column']}, {old['protocol']}"),
                    *(old["score"], new["score"]),
                )
                for old, new in zip(*twins, strict=False)  # either may be missing
                if "" not in (old["score"], new["score"])
            ]
        columns = ["condition", "seed", "step", "split", "measure", "stored", "fresh"]
        drift = pd.DataFrame(rows, columns=columns).astype({"stored": float, "fresh": float})
        return drift.assign(**{"difference %": (100 * (drift.fresh / drift.stored - 1)).fillna(0)})

    def _on_whole_seeds(self, jobs: list[Job]) -> list[Job]:
        """Differences are paired by seed, so a seed counts only if every arm has it."""
        known = {key for source in self.sources for key in getattr(self.results, source)}
        partial = {job.labels.get("seed") for job in jobs if job.key not in known}
        return [job for job in jobs if job.labels.get("seed") not in partial]


@dataclass(frozen=True)
class _Model:
    labels: Row
    runs: bool  # whether it may be scored here, and not only looked up
    operations: float  # to read one token
    glue: Mapping[str, object]  # its settings for finetuning
    settings: Mapping[str, object] = field(default_factory=dict)
    data: Mapping[str, Data] = field(default_factory=dict)
    parents: Mapping[str, Job] = field(default_factory=dict)


@dataclass(frozen=True)
class _StoredItems:
    """Stands in for files that are not here, so that results from them can be looked up."""

    digest: str


def score_arms(
    comparison: Comparison, data: Path | None, glue: Collection[str], recompute: bool
) -> Scoreboard:
    """Every arm under `may` and `corrected`. `glue` names the (Super)GLUE tasks to finetune on.

    Stored models are trained again only if `data`, `glue` or `recompute` asks for it.
    """
    grid, scale, models = comparison.grid, comparison.grid.scale, []
    for arm in comparison.arms:
        for seed in comparison.seeds:
            job = grid.finetuning_job(arm, seed)
            asked = not recompute and bool(data or glue)
            models.append(
                _Model(
                    job.labels,
                    asked or job.key in comparison.results.fresh,
                    scale.architecture.operations_per_token(scale.text_vocabulary) / 3,
                    {"rate": scale.glue_rate, "seed": seed},
                    {"protocols": ["may", "corrected"]},
                    parents={"model": job},
                )
            )
    sources = ["fresh"] if recompute else ["fresh", "stored"]
    if comparison.judged_on_stored:
        sources = ["stored", "fresh"]
    stored = Store.of_scale(scale.name).records
    return _gather(models, scale, scale.task_sample, stored, sources, data, glue, recompute)


def score_model(
    name: str | None,
    scale: Scale,
    sample: int,
    data: Path | None,
    glue: Collection[str],
    recompute: bool,
) -> Scoreboard:
    """A hub model or a folder, under all three protocols. Without a `name`, nothing is run."""
    settings, own_data = keyed_model(name or STORED_MODEL)
    sample = sample if name else STORED_SAMPLE
    model = _Model(
        {
            "condition": name or STORED_MODEL,
            "changes": f"sample={sample}" * (sample != STORED_SAMPLE),
        },
        bool(name),
        2e8,
        {"rate": OFFICIAL_RATE, "seed": OFFICIAL_SEED},
        settings | {"protocols": list(PROTOCOLS)},
        own_data,
    )
    recompute = recompute and model.runs
    stored = Store.of_scale("laptop").records | Store.of_scale(scale.name).records
    sources = ["fresh"] if recompute else ["fresh", "stored"]
    return _gather([model], scale, sample, stored, sources, data, glue, recompute)


def _gather(
    models: list[_Model],
    scale: Scale,
    sample: int,
    stored: dict[str, Record],
    sources: list[str],
    folder: Path | None,
    glue: Collection[str],
    recompute: bool,
) -> Scoreboard:
    jobs, waiting, not_run = {}, [], {}
    for task in ALL_TASKS:
        size = scale.glue_rows if task in GLUE_TASKS else sample
        found: TaskData | str | None = None
        if task in GLUE_TASKS and task not in glue:
            found = OPT_IN
        elif any(model.runs for model in models):
            found = load_task(task, folder, size)
        if isinstance(found, str):
            not_run[task] = found
        items = found if isinstance(found, TaskData) else _stored_items(task, size, stored)
        jobs[task] = [_job(model, task, items, size, scale) for model in models]
        waiting += [
            job
            for model, job in zip(models, jobs[task], strict=True)
            if model.runs and items is found and (recompute or job.key not in stored)
        ]
    fresh = run_jobs(waiting) if waiting else {}
    keys = [job.key for own in jobs.values() for job in own]
    results = Results({key: stored[key] for key in keys if key in stored}, fresh)
    return Scoreboard(scale, jobs, results, sources, not_run)


def _stored_items(task: str, sample: int, stored: dict[str, Record]) -> _StoredItems:
    for record in stored.values():
        labels, identity = record.labels, record.identity
        is_current = not str(labels.get("changes")).startswith("superseded")
        if labels.get("task") == task and identity["settings"]["sample"] == sample and is_current:
            return _StoredItems(identity["data"]["items"])
    return _StoredItems("")


def _job(model: _Model, task: str, items: Data, sample: int, scale: Scale) -> Job:
    settings, passes = {**model.settings, "sample": sample}, 1
    bearing = ["task_sample"] if model.parents else []
    if task in GLUE_TASKS:
        epochs = min(scale.glue_epochs, GLUE_TASKS[task].epochs)
        settings, passes = settings | {**model.glue, "epochs": epochs}, 4 * epochs
        bearing = settings_like("glue_*") if model.parents else ["glue_rows", "glue_epochs"]
    changes = ", ".join(filter(None, [str(model.labels["changes"]), scale.changes(bearing)]))
    tokens = items.characters / 3 if isinstance(items, TaskData) else 0
    return Job(
        kind="task",
        version=1,
        function="treebias.experiments.task_jobs:score_task",
        settings=settings,
        data={**model.data, "items": items},
        parents=model.parents,
        labels=model.labels | {"task": task, "changes": changes},
        cost=0.5 + passes * tokens * model.operations / 35e9,
    )
