"""The jobs that score models on the BabyLM tasks: one for each model and task."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from treebias.evaluation.glue import GLUE_TASKS, OFFICIAL_RATE, OFFICIAL_SEED
from treebias.evaluation.layout import GLUE, TASKS
from treebias.evaluation.protocols import PROTOCOLS
from treebias.evaluation.task_data import load_task
from treebias.evaluation.tasks import TaskData
from treebias.jobs.job import Data, Job, Record, Row
from treebias.pretraining.grid import Grid
from treebias.study.scales import Scale, settings_like
from treebias.training.model_source import keyed_model
from treebias.training.settings import LAPTOP_OPERATIONS
from treebias.values import joined

STORED_MODEL, STORED_SAMPLE = "distilbert/distilgpt2", 50
ALL_TASKS = (*(task for task in TASKS if task != GLUE), *GLUE_TASKS)
OPT_IN = "(Super)GLUE trains a model for each task, so it runs only with `glue = True`."

Loader = Callable[[str, Path | None, int], TaskData | str]


@dataclass(frozen=True)
class Model:
    labels: Row
    runs: bool  # whether it may be scored here, and not only looked up
    weights: float  # roughly
    sample: int
    glue: Mapping[str, object]  # its settings for finetuning
    settings: Mapping[str, object] = field(default_factory=dict)
    data: Mapping[str, Data] = field(default_factory=dict)
    parents: Mapping[str, Job] = field(default_factory=dict)


class TaskJobs(NamedTuple):
    by_task: dict[str, list[Job]]
    runnable: list[Job]  # those whose model may run, and whose items are here
    not_run: dict[str, str]  # for each task that was wanted and cannot run here, the reason


@dataclass(frozen=True)
class _StoredItems:
    """Stands in for files that are not here, so that results from them can be looked up."""

    digest: str


def arm_model(grid: Grid, arm: str, seed: int, runs: bool = True) -> Model:
    """Scored under `may` and `corrected`."""
    scale = grid.scale
    return Model(
        grid.finetuning_job(arm, seed).labels,
        runs,
        scale.architecture.weights(scale.text_vocabulary),
        scale.task_sample,
        {"rate": scale.glue_rate, "seed": seed},
        {"protocols": ["may", "corrected"]},
        parents={"model": grid.task_model_job(arm, seed)},
    )


def named_model(name: str | None, sample: int) -> Model:
    """A hub model or a folder, under all three protocols. Without a `name`, the stored one."""
    settings, data = keyed_model(name or STORED_MODEL)
    sample = sample if name else STORED_SAMPLE
    changes = f"sample={sample}" * (sample != STORED_SAMPLE)
    return Model(
        {"condition": name or STORED_MODEL, "changes": changes},
        bool(name),
        1e8,
        sample,
        {"rate": OFFICIAL_RATE, "seed": OFFICIAL_SEED},
        settings | {"protocols": list(PROTOCOLS)},
        data,
    )


def task_jobs(
    models: Sequence[Model],
    scale: Scale,
    folder: Path | None,
    glue: Collection[str],
    stored: Mapping[str, Record],
    load: Loader | None = None,
) -> TaskJobs:
    """`glue` names the (Super)GLUE tasks to finetune on."""
    jobs = TaskJobs({}, [], {})
    for task in ALL_TASKS:
        size = scale.glue_rows if task in GLUE_TASKS else models[0].sample
        found: TaskData | str | None = None
        if task in GLUE_TASKS and task not in glue:
            found = OPT_IN
        elif any(model.runs for model in models):
            found = (load or load_task)(task, folder, size)
        if isinstance(found, str):
            jobs.not_run[task] = found
        items = found if isinstance(found, TaskData) else _stored_items(task, size, stored)
        jobs.by_task[task] = own = [_job(model, task, items, size, scale) for model in models]
        if items is found:
            jobs.runnable.extend(job for model, job in zip(models, own, strict=True) if model.runs)
    return jobs


def _stored_items(task: str, sample: int, stored: Mapping[str, Record]) -> _StoredItems:
    for record in stored.values():
        labels, identity = record.labels, record.identity
        is_current = not str(labels.get("changes")).startswith("superseded")
        if labels.get("task") == task and identity["settings"]["sample"] == sample and is_current:
            return _StoredItems(identity["data"]["items"])
    return _StoredItems("")


def _job(model: Model, task: str, items: Data, sample: int, scale: Scale) -> Job:
    settings, passes = {**model.settings, "sample": sample}, 1
    bearing = settings_like("task_*") if model.parents else []
    if task in GLUE_TASKS:
        epochs = min(scale.glue_epochs, GLUE_TASKS[task].epochs)
        settings, passes = settings | {**model.glue, "epochs": epochs}, 4 * epochs
        bearing = (
            settings_like("task_epochs", "glue_*")
            if model.parents
            else ["glue_rows", "glue_epochs"]
        )
    changes = joined(model.labels["changes"], scale.changes(bearing))
    tokens = items.characters / 3 if isinstance(items, TaskData) else 0
    return Job(
        kind="task",
        version=1,
        function="treebias.evaluation.work:score_task",
        settings=settings,
        data={**model.data, "items": items},
        parents=model.parents,
        labels=model.labels | {"task": task, "changes": changes},
        cost=0.5 + passes * tokens * 2 * model.weights / LAPTOP_OPERATIONS,
        memory=1.5e9 + (60 if task in GLUE_TASKS else 8) * model.weights,
        gpus=1,
    )
