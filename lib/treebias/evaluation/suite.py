"""`evaluate` scores any causal model on the tasks of the BabyLM 2025 challenge."""

from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Annotated, NamedTuple

from pydantic import Field

from treebias.core.errors import InputError, unknown_name
from treebias.data.corpora.releases import RELEASES
from treebias.data.models.source import check_model
from treebias.engine import limits
from treebias.engine.jobs.messages import note, progress_bar
from treebias.engine.values import Number, check, whole_number
from treebias.evaluation.glue import GLUE_TASKS, OFFICIAL_RATE, OFFICIAL_SEED
from treebias.evaluation.layout import FETCHED, GLUE, TASKS, folder_name, task_files
from treebias.evaluation.pairs import PAIRS, PairsSource, load_pairs
from treebias.evaluation.protocols import PROTOCOLS
from treebias.evaluation.ranking import TaskScore
from treebias.evaluation.tasks import TaskData, can_sample, load_task


def evaluate(
    model: str | Path,
    data: str | Path | None = None,
    tasks: str | Sequence[str] = (),
    *,
    pairs: PairsSource | None = None,
    protocol: str = "corrected",
    sample: int | None = None,
    epochs: int | None = None,
    rate: float | None = None,
    seed: int | None = None,
) -> dict[str, TaskScore]:
    """Score a Hugging Face model, which is given by name or folder, on each task.

    Without `tasks`, all in `data` are run but (Super)GLUE, which trains. BLiMP and Zorro are
    fetched only if there is no `data`. `sample` is the most items to take from each file. `epochs`,
    `rate` and `seed` are for (Super)GLUE. Your own `pairs` are scored as the task `pairs`, and
    alone unless `data` or `tasks` are given. They are a path or, to name their columns, a
    dictionary such as `{"path": "my.tsv", "good": "sen", "bad": "wrong_sen", "group": "kind"}`.
    """
    return prepare(data, tasks, pairs, protocol, sample, epochs, rate, seed).score(model)


class Suite(NamedTuple):
    """This holds the tasks whose files were read, and a function that scores a model on them."""

    tasks: dict[str, TaskData]
    score: Callable[[str | Path], dict[str, TaskScore]]
    protocol: str


def prepare(
    data: str | Path | None,
    tasks: str | Sequence[str],
    pairs: PairsSource | None,
    protocol: str,
    sample: int | None,
    epochs: int | None,
    rate: float | None,
    seed: int | None,
) -> Suite:
    """Check the arguments of `evaluate` and read the items, once for any number of models."""
    if protocol not in PROTOCOLS:
        raise unknown_name("protocol", protocol, PROTOCOLS)
    has_option = {"epochs": epochs is not None, "rate": rate is not None, "seed": seed is not None}
    folder = None if data is None else Path(data).expanduser()
    sample = None if sample is None else whole_number("sample", sample)
    epochs = None if epochs is None else whole_number("epochs", epochs, most=limits.EPOCHS)
    seed = OFFICIAL_SEED if seed is None else whole_number("seed", seed, least=0)
    rate = OFFICIAL_RATE if rate is None else check("rate", Annotated[Number, Field(gt=0)], rate)
    named = [tasks] if isinstance(tasks, str) else list(tasks)
    _check_names(named, [option for option, is_given in has_option.items() if is_given])

    if named:
        reported = list(named)
    elif pairs is not None and not folder:
        reported = []
    else:
        reported = _tasks_at_hand(folder)

    # Everything is read before the model is loaded, so that a bad line costs no time.
    runnable, not_run = _read_tasks(reported, named, folder, sample)
    if pairs is not None:
        runnable[PAIRS] = load_pairs(pairs, sample)
        reported.append(PAIRS)
    if sample and runnable and not any(can_sample(task) for task in runnable):
        raise InputError(
            f"sample does not apply to {' or '.join(runnable)}, whose score needs all its items. "
            "Leave it out."
        )
    if not runnable:
        note("No task has its files here, so no model was loaded.")

    def score(model: str | Path) -> dict[str, TaskScore]:
        scores = dict(not_run)
        if runnable:
            scores |= _run_tasks(model, runnable, protocol, epochs, rate, seed)
        if GLUE in named:
            scores[GLUE] = _mean_of([scores[task] for task in GLUE_TASKS])
        else:
            why = "It trains seven models, so it runs only when it is named."
            scores[GLUE] = TaskScore(None, note=why)
        return {task: scores[task] for task in reported}

    return Suite(runnable, score, protocol)


def _check_names(named: list[str], glue_options: list[str]) -> None:
    """Refuse an unknown task, and an option for (Super)GLUE if no such task is named."""
    for task in named:
        if task not in (*TASKS, *GLUE_TASKS):
            raise unknown_name("task", task, [*TASKS, *GLUE_TASKS])
    finetunes = any(task == GLUE or task in GLUE_TASKS for task in named)
    if glue_options and not finetunes:
        raise InputError(
            f"{glue_options[0]} only applies to finetuning on (Super)GLUE. Leave it out, or name "
            f"such a task, as with --task {GLUE}."
        )


def _tasks_at_hand(folder: Path | None) -> list[str]:
    """List the tasks that a user who names none is asking for: those with files, or fetched."""
    if folder:
        return [task for task in TASKS if task_files(folder, task)]
    release = RELEASES["babylm-eval"].here()
    return [task for task in TASKS if task in FETCHED or (release and task_files(release, task))]


def _read_tasks(
    reported: list[str], named: list[str], folder: Path | None, sample: int | None
) -> tuple[dict[str, TaskData], dict[str, TaskScore]]:
    """Give the items of each task that has files, and for each other a score that says why not."""
    wanted = [task for task in reported if task != GLUE]
    if GLUE in named:
        wanted += GLUE_TASKS
    # If one task is named, and the folder has no task's subfolder, its files are that task's.
    is_its_folder = False
    if folder and len(set(named)) == 1:
        is_its_folder = not any(task_files(folder, task) for task in TASKS)

    runnable, not_run = {}, {}
    for task in dict.fromkeys(wanted):
        loaded = load_task(task, folder, sample, fetches=not folder, is_its_folder=is_its_folder)
        if isinstance(loaded, str):
            not_run[task] = TaskScore(None, note=loaded)
        else:
            runnable[task] = loaded

    sought = {folder_name(task) for task in named or TASKS}
    if folder and not any(task_files(folder, name, is_its_folder) for name in sought):
        problem = f"{folder}: this folder holds no {' or '.join(named) or 'task'} files."
        if not named:
            problem += " If its files are all of one task, name that, as with --task blimp."
        elif len(not_run) == 1:
            (only,) = not_run.values()
            problem += f" {only.note}"
        raise InputError(problem)
    return runnable, not_run


def _run_tasks(
    model: str | Path,
    tasks: dict[str, TaskData],
    protocol: str,
    epochs: int | None,
    rate: float,
    seed: int,
) -> dict[str, TaskScore]:
    from treebias.evaluation.scorer import load_scorer  # these two import torch
    from treebias.evaluation.scoring import score

    check_model(model)
    scorer = load_scorer(model)
    scores = {}
    for task, data in tasks.items():
        task_epochs = 0
        if task in GLUE_TASKS:
            task_epochs = epochs or GLUE_TASKS[task].epochs
        with progress_bar(task, 1) as bar:
            scorer.report = lambda share: bar.update(share - bar.n)
            results, _ = score(
                data, scorer, [PROTOCOLS[protocol]], task_epochs, rate, seed, in_detail=True
            )
        scores[task] = results[0]
    return scores


def _mean_of(parts: list[TaskScore]) -> TaskScore:
    """Average the (Super)GLUE tasks that were run into one score."""
    notes = list(dict.fromkeys(part.note for part in parts if part.note))
    done = [part for part in parts if part.score is not None]
    if not done:
        return TaskScore(None, note=" ".join(notes))
    if len(done) < len(parts):
        notes.append(f"The score is the mean of {len(done)} tasks, not of {len(parts)}.")
    groups = {task: score for part in done for task, score in part.groups.items()}
    return TaskScore(
        score=fmean(groups.values()),
        groups=groups,
        measure="accuracy or F1, %",
        items=sum(part.items for part in done),
        chance=fmean(part.chance or 0.0 for part in done),
        too_long=sum(part.too_long for part in done),
        note=" ".join(notes),
        unknown=sum(part.unknown for part in done),
        start_token=done[0].start_token,
    )
