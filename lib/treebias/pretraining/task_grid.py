"""The jobs that score models on the BabyLM tasks: one for each model and task."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache
from pathlib import Path

from treebias.core.errors import InputError
from treebias.data.corpora.locate import is_here
from treebias.data.corpora.releases import RELEASES
from treebias.data.models.source import keyed_model
from treebias.engine.jobs.deferred import Deferred, StandIn
from treebias.engine.jobs.job import Data, Job
from treebias.engine.jobs.messages import note
from treebias.engine.study.store import is_superseded, stored_at
from treebias.engine.study.study import Experiment, Jobs, Study
from treebias.engine.values import base_names
from treebias.evaluation.glue import GLUE_TASKS, OFFICIAL_RATE, OFFICIAL_SEED
from treebias.evaluation.layout import FETCHED, GLUE, TASKS, task_files
from treebias.evaluation.pairs import PAIRS, PairsSource, load_pairs
from treebias.evaluation.protocols import PROTOCOLS
from treebias.evaluation.tasks import load_task, stand_in_for_task
from treebias.presets.scales import Scale, settings_like
from treebias.pretraining.grid import Grid
from treebias.pretraining.left_out import is_left_out, leave_out
from treebias.pretraining.task_work import score_task
from treebias.pretraining.yardsticks import score_trigram

STORED_MODEL, STORED_SAMPLE = "distilbert/distilgpt2", 50
ALL_TASKS = (*(task for task in TASKS if task != GLUE), *GLUE_TASKS)

_RELEASE = "babylm-eval"
_LIKELY_WEIGHTS = 1e8  # of a model that we have not loaded yet


def score_arms(
    study: Study,
    grid: Grid,
    task_data: Path | None = None,
    glue: Collection[str] = (),
    pairs: PairsSource | None = None,
) -> Experiment:
    """Score the models of a `study` of the grid's arms, under the protocols `may` and `corrected`.

    No weights are stored, so a stored model is scored only if `task_data`, `glue`, `pairs` or the
    study's `recompute` asks for it to be trained again.
    """
    scale = grid.scale
    is_asked = bool(study.recompute or task_data or glue or pairs)
    tasks = _Tasks(scale, scale.task_sample, task_data, glue, pairs)
    downloads = tasks.downloads(
        are_wanted=lambda: is_asked or bool(study.wanted),
        with_release=scale.name == "paper" and not task_data,
    )

    weights = grid.architecture.weights(scale.text_vocabulary)

    def jobs_of(arms: Collection[str], seed: int) -> dict[str, list[Job]]:
        trigram_jobs = _trigram_jobs(grid, tasks, seed) if arms else []
        by_arm = {}
        for arm in arms:
            template = Job(
                kind="task",
                version=1,
                function=score_task,
                settings={"protocols": ["may", "corrected"]},
                parents={"model": grid.task_model_job(arm, seed)},
                labels=grid.finetuning_job(arm, seed).labels,
            )
            by_arm[arm] = tasks.jobs(template, weights, scale.glue_rate, seed) + trigram_jobs
        return by_arm

    def runnable_jobs(seed: int) -> Jobs:
        by_arm: dict[str, list[Job]] = {arm: [] for arm in grid.arms}
        if seed in study.run_seeds:
            models = {arm: job for arm, job in study.jobs(seed) if arm in by_arm}
            trained = [
                arm for arm, job in models.items() if is_asked or job.key not in study.stored
            ]
            for arm, jobs in jobs_of(trained, seed).items():
                by_arm[arm] = tasks.runnable(jobs)
        return by_arm

    @cache
    def all_jobs(seed: int) -> Jobs:
        downloads.prepare()
        by_arm = jobs_of(grid.arms, seed)
        if all(job.key in study.stored for arm, job in study.jobs(seed) if arm in by_arm):
            return by_arm
        # A stored score is of no use unless the model that is not stored takes that task too.
        return {arm: tasks.runnable(jobs) for arm, jobs in by_arm.items()}

    return Experiment(
        scale, runnable_jobs, scale.stored_seeds, if_stored=all_jobs, needs=[downloads]
    )


def score_model(
    scale: Scale,
    name: str | None = None,
    sample: int = STORED_SAMPLE,
    task_data: Path | None = None,
    glue: Collection[str] = (),
) -> Experiment:
    """Score a Hugging Face model or a model's folder, under all three protocols.

    Without a `name`, nothing is run, and the scores of the stored model are shown.
    """
    tasks = _Tasks(scale, sample, task_data, glue) if name else _Tasks(scale, STORED_SAMPLE)
    downloads = tasks.downloads(are_wanted=lambda: bool(name))
    model = name or STORED_MODEL
    condition = base_names(model)
    latest = Deferred(model, lambda: keyed_model(model, asks_hub=bool(name)))

    def all_jobs() -> list[Job]:
        # A dry run does not ask the hub which commit the model's name stands for.
        settings, data = latest.prepare() if latest.is_prepared else keyed_model(model, False)
        changes = "" if tasks.sample == STORED_SAMPLE else f"sample={tasks.sample}"
        template = Job(
            kind="task",
            version=1,
            function=score_task,
            settings=settings | {"protocols": list(PROTOCOLS)},
            data=data,
            labels={"condition": condition, "changes": changes},
        )
        return tasks.jobs(template, _LIKELY_WEIGHTS, OFFICIAL_RATE, OFFICIAL_SEED)

    return Experiment(
        scale,
        lambda _: {condition: tasks.runnable(all_jobs())},
        if_stored=lambda _: {condition: all_jobs()},
        needs=[downloads, latest],
    )


class _Tasks:
    """This holds each task's items, and builds a job for each task.

    For a task that has not been read, the digest of the stored items stands in. That is enough
    to find its stored scores.
    """

    def __init__(
        self,
        scale: Scale,
        sample: int,
        folder: Path | None = None,
        glue: Collection[str] = (),
        pairs: PairsSource | None = None,
    ) -> None:
        self.scale, self.sample, self.folder, self.glue = scale, sample, folder, glue
        self._sizes = {
            task: scale.glue_rows if task in GLUE_TASKS else sample for task in ALL_TASKS
        }
        self._items = self._stored_items()
        self._runnable: set[str] = set()
        self._unread = [task for task in ALL_TASKS if task not in GLUE_TASKS or task in glue]
        # A user's files are read at once, so that a fault in them shows before any training.
        if pairs:
            self._items[PAIRS] = load_pairs(pairs)
            self._sizes[PAIRS] = 0  # all of them
            self._runnable.add(PAIRS)
        if folder:
            self._read(may_download=False)

    def downloads(
        self, are_wanted: Callable[[], bool], with_release: bool = False
    ) -> Deferred[None]:
        """Put off reading the tasks, which may download BLiMP, Zorro and BabyLM's files."""

        def missing() -> list[str]:
            if not are_wanted():
                return []
            reasons = self._read(may_download=False, digests_only=True)
            names = [task for task in reasons if task in FETCHED and not is_here(task)]
            coming = set(names)
            if with_release and not RELEASES[_RELEASE].here():
                names.append(_RELEASE)
                coming.update(reasons)
            self._runnable.update(coming)  # an estimate of the cost counts on them
            self._explain({task: why for task, why in reasons.items() if task not in coming})
            return names

        def download() -> None:
            if not are_wanted():
                return
            if with_release:
                _fetch_release()
            reasons = self._read(may_download=True)
            self._runnable -= reasons.keys()
            self._explain(reasons)

        return Deferred("tasks", download, missing)

    def runnable(self, jobs: list[Job]) -> list[Job]:
        return [job for job in jobs if job.labels["task"] in self._runnable]

    def jobs(self, template: Job, weights: float, rate: float, seed: int) -> list[Job]:
        """Copy a job for each task. Its model has so many `weights`.

        The learning `rate` and the `seed` are for (Super)GLUE, on which the model is finetuned.
        """
        is_arm = bool(template.parents)
        is_users_model = bool(template.data) or "revision" in template.settings
        jobs = []
        for task, items in self._items.items():
            settings = {**template.settings, "sample": self._sizes[task]}
            if task in GLUE_TASKS:
                epochs = min(self.scale.glue_epochs, GLUE_TASKS[task].epochs)
                settings |= {"rate": rate, "seed": seed, "epochs": epochs}
                version, bytes_per_weight = 2, 60
                relevant = ["task_epochs", "glue_*"] if is_arm else ["glue_rows", "glue_epochs"]
            else:
                version, bytes_per_weight = template.version, 8
                relevant = ["task_*"] if is_arm else []
            job = replace(
                template,
                version=version,
                settings=settings,
                data={**template.data, "items": items},
                labels=template.labels | {"task": task},
                has_user_input=is_users_model or not self._is_our_download(task),
                memory=1.5e9 + bytes_per_weight * weights,
                gpus=1,
            )
            jobs.append(job.changed(self.scale.changes(settings_like(*relevant))))
        return jobs

    def _is_our_download(self, task: str) -> bool:
        """Tell whether we fetch a task's files. Only then are they sure to be the stored ones."""
        return task in FETCHED and not (self.folder and task_files(self.folder, task))

    def _stored_items(self) -> dict[str, Data]:
        items: dict[str, Data] = {task: StandIn(task) for task in ALL_TASKS}
        for record in stored_at(self.scale).values():
            task = str(record.labels.get("task"))
            if task not in items or is_superseded(record):
                continue
            if record.identity["settings"]["sample"] == self._sizes[task]:
                items[task] = StandIn(record.identity["data"]["items"])
        return items

    def _read(self, may_download: bool, digests_only: bool = False) -> dict[str, str]:
        """Read the tasks that have not been read, and give the reason for each that cannot be.

        Digests are enough to count the jobs. The tasks must still be read before any job runs.
        """
        load = stand_in_for_task if digests_only else load_task
        reasons = {}
        for task in self._unread:
            may_try = may_download and not is_left_out(task)
            fetches = task in FETCHED and (may_try or is_here(task))
            items = load(task, self.folder, self._sizes[task], fetches)
            if isinstance(items, str):
                reasons[task] = items
            else:
                self._items[task] = items
                self._runnable.add(task)
        if not digests_only:
            self._unread = list(reasons)
        return reasons

    def _explain(self, reasons: dict[str, str]) -> None:
        """Tell the user why a task is left out, if it is one that they were counting on."""
        for task, reason in reasons.items():
            if (task in FETCHED or task in self.glue) and not is_left_out(task):
                note(f"{task}: {reason} The run goes on without this task.")
                leave_out(task)


def _trigram_jobs(grid: Grid, tasks: _Tasks, seed: int) -> list[Job]:
    """Score the trigram, which all the arms of a seed share, on the tasks with minimal pairs."""
    fitting = grid.yardstick_job(seed)
    settings = dict(fitting.settings)
    del settings["validation_tokens"]
    template = replace(fitting, kind="trigram", function=score_trigram, settings=settings)
    return [
        replace(job, memory=fitting.memory, gpus=0)
        for job in tasks.jobs(template, 0, 0, seed)
        if job.labels["task"] in (*FETCHED, PAIRS)
    ]


def _fetch_release() -> None:
    if RELEASES[_RELEASE].here() or is_left_out(_RELEASE):
        return
    try:
        RELEASES[_RELEASE].fetch()
    except InputError as error:  # it costs only some columns of Table 1
        note(str(error))
        leave_out(_RELEASE)
