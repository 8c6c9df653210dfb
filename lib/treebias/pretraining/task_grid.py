"""The jobs that score models on the BabyLM tasks: one for each model and task."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache
from pathlib import Path

from treebias.core.errors import InputError
from treebias.data.corpora.locate import is_here
from treebias.data.corpora.releases import RELEASES
from treebias.data.models.source import keyed_model
from treebias.engine.jobs.job import Data, Job
from treebias.engine.jobs.messages import note
from treebias.engine.study.missing import Absent, is_dry, lacks
from treebias.engine.study.store import is_superseded, stored_at
from treebias.engine.study.study import Experiment, Jobs, Study
from treebias.engine.values import base_names
from treebias.evaluation.glue import GLUE_TASKS, OFFICIAL_RATE, OFFICIAL_SEED
from treebias.evaluation.layout import FETCHED, GLUE, TASKS, task_files
from treebias.evaluation.pairs import PAIRS, PairsSource, load_pairs
from treebias.evaluation.protocols import PROTOCOLS
from treebias.evaluation.tasks import load_task
from treebias.presets.scales import Scale, settings_like
from treebias.pretraining.grid import Grid

STORED_MODEL, STORED_SAMPLE = "distilbert/distilgpt2", 50
ALL_TASKS = (*(task for task in TASKS if task != GLUE), *GLUE_TASKS)

_WORK = "treebias.evaluation.work:score_task"
_TRIGRAM = "treebias.pretraining.yardsticks:score_trigram"
_RELEASE = "babylm-eval"


def score_arms(
    study: Study,
    grid: Grid,
    task_data: Path | None = None,
    glue: Collection[str] = (),
    pairs: PairsSource | None = None,
) -> Experiment:
    """The models of a `study` of the grid's arms, under `may` and `corrected`.

    No weights are stored, so a stored model is scored only if `task_data`, `glue`, `pairs` or the
    study's `recompute` asks for it to be trained again.
    """
    scale, is_asked = grid.scale, bool(study.recompute or task_data or glue or pairs)
    tasks = _Tasks(scale, scale.task_sample, task_data, glue)
    if is_asked or study.wanted:
        if scale.name == "paper" and not task_data:
            _fetch_release()
        tasks.read(pairs)

    @cache
    def jobs(arm: str, seed: int) -> list[Job]:
        scoring = Job(
            kind="task",
            version=1,
            function=_WORK,
            settings={"protocols": ["may", "corrected"]},
            parents={"model": grid.task_model_job(arm, seed)},
            labels=grid.finetuning_job(arm, seed).labels,
        )
        weights = grid.architecture.weights(scale.text_vocabulary)
        return tasks.jobs(scoring, weights, scale.glue_rate, seed) + trigram(seed)

    @cache
    def trigram(seed: int) -> list[Job]:
        """Every arm of a seed has the same."""
        fit = grid.yardstick_job(seed)
        reading = {name: own for name, own in fit.settings.items() if name != "validation_tokens"}
        scoring = replace(fit, kind="trigram", function=_TRIGRAM, settings=reading)
        return [
            replace(job, memory=fit.memory, gpus=0)
            for job in tasks.jobs(scoring, 0, 0, seed)
            if job.labels["task"] in (*FETCHED, PAIRS)
        ]

    def runnable(seed: int) -> Jobs:
        models = dict(study.jobs(seed))
        trained = {arm for arm, job in models.items() if is_asked or job.key not in study.stored}
        runs = trained if seed in study.run_seeds else set()
        return {arm: tasks.runnable(jobs(arm, seed)) if arm in runs else [] for arm in grid.arms}

    def every(seed: int) -> Jobs:
        return {arm: jobs(arm, seed) for arm in grid.arms}

    return Experiment(scale, runnable, scale.stored_seeds, if_stored=every)


def score_model(
    scale: Scale,
    name: str | None = None,
    sample: int = STORED_SAMPLE,
    task_data: Path | None = None,
    glue: Collection[str] = (),
) -> Experiment:
    """A hub model or a folder, under all three protocols. Without a `name`, the stored one."""
    tasks = _Tasks(scale, sample if name else STORED_SAMPLE, task_data, glue)
    if name:
        tasks.read()
    settings, data = keyed_model(name or STORED_MODEL, asks_hub=bool(name) and not is_dry())
    shown = base_names(name or STORED_MODEL)
    changes = f"sample={tasks.sample}" * (tasks.sample != STORED_SAMPLE)
    scoring = Job(
        kind="task",
        version=1,
        function=_WORK,
        settings=settings | {"protocols": list(PROTOCOLS)},
        data=data,
        labels={"condition": shown, "changes": changes},
    )
    jobs = tasks.jobs(scoring, 1e8, OFFICIAL_RATE, OFFICIAL_SEED)
    return Experiment(
        scale, lambda _: {shown: tasks.runnable(jobs)}, if_stored=lambda _: {shown: jobs}
    )


class _Tasks:
    """Each task's items. Until they are read, a stored job's digest stands in for them."""

    def __init__(
        self, scale: Scale, sample: int, folder: Path | None, glue: Collection[str]
    ) -> None:
        self.scale, self.sample, self.folder, self.glue = scale, sample, folder, glue
        self.sizes = {task: scale.glue_rows if task in GLUE_TASKS else sample for task in ALL_TASKS}
        self.items: dict[str, Data] = dict.fromkeys(ALL_TASKS, Absent(""))
        self.here: set[str] = set()
        for record in stored_at(scale).values():
            task, identity = str(record.labels.get("task")), record.identity
            is_alike = task in self.sizes and identity["settings"]["sample"] == self.sizes[task]
            if is_alike and not is_superseded(record):
                self.items[task] = Absent(identity["data"]["items"])

    def read(self, pairs: PairsSource | None = None) -> None:
        if pairs:
            self.items[PAIRS], self.sizes[PAIRS] = load_pairs(pairs), 0  # all of them
            self.here.add(PAIRS)
        for task in (task for task in ALL_TASKS if task not in GLUE_TASKS or task in self.glue):
            fetches = task in FETCHED and (not is_dry() or is_here(task))
            found = load_task(task, self.folder, self.sizes[task], fetches)
            if not isinstance(found, str):
                self.items[task] = found
                self.here.add(task)
            elif task in FETCHED and not fetches:
                lacks(task)
                self.here.add(task)
            elif task in FETCHED or task in self.glue:  # these were counted on
                note(f"{task}: {found}")

    def runnable(self, jobs: list[Job]) -> list[Job]:
        return [job for job in jobs if job.labels["task"] in self.here]

    def jobs(self, scoring: Job, weights: float, rate: float, seed: int) -> list[Job]:
        """A copy of `scoring` for each task. `rate` and `seed` are for (Super)GLUE."""
        jobs, is_arm = [], bool(scoring.parents)
        # Only what we fetch is sure to hold the stored items.
        ours = [task for task in FETCHED if not (self.folder and task_files(self.folder, task))]
        for task, items in self.items.items():
            settings = {**scoring.settings, "sample": self.sizes[task]}
            bearing = ["task_*"] if is_arm else []
            if task in GLUE_TASKS:
                epochs = min(self.scale.glue_epochs, GLUE_TASKS[task].epochs)
                settings |= {"rate": rate, "seed": seed, "epochs": epochs}
                bearing = ["task_epochs", "glue_*"] if is_arm else ["glue_rows", "glue_epochs"]
            job = replace(
                scoring,
                version=scoring.version + (task in GLUE_TASKS),
                settings=settings,
                data={**scoring.data, "items": items},
                labels=scoring.labels | {"task": task},
                has_user_input=task not in ours or bool(scoring.data) or "revision" in settings,
                memory=1.5e9 + (60 if task in GLUE_TASKS else 8) * weights,
                gpus=1,
            )
            jobs.append(job.changed(self.scale.changes(settings_like(*bearing))))
        return jobs


def _fetch_release() -> None:
    if RELEASES[_RELEASE].here():
        return
    if is_dry():
        lacks(_RELEASE)
        return
    try:
        RELEASES[_RELEASE].fetch()
    except InputError as error:  # it costs only some columns of Table 1
        note(str(error))
