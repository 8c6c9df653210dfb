"""The BabyLM 2025 tasks, on any causal model."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Annotated

from pydantic import Field

from treebias.core.errors import InputError, unknown_name
from treebias.data.models.source import check_model
from treebias.engine import limits
from treebias.engine.jobs.messages import note, progress_bar
from treebias.engine.values import Number, check, whole_number
from treebias.evaluation.glue import GLUE_TASKS, OFFICIAL_RATE, OFFICIAL_SEED
from treebias.evaluation.layout import GLUE, TASKS, task_files
from treebias.evaluation.pairs import PAIRS, PairsSource, load_pairs
from treebias.evaluation.protocols import PROTOCOLS
from treebias.evaluation.ranking import TaskScore
from treebias.evaluation.tasks import can_sample, load_task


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
    """Each task's score, for a Hugging Face model's name or folder.

    Without `tasks`, all in `data` are run but (Super)GLUE, which trains. BLiMP and Zorro are
    fetched only if there is no `data`. `sample` is the most items to take from each file. `epochs`,
    `rate` and `seed` are for (Super)GLUE. Your own `pairs` are scored as the task `pairs`, and
    alone unless `data` or `tasks` are given. They are a path or, to name their columns, a
    dictionary such as `{"path": "my.tsv", "good": "sen", "bad": "wrong_sen", "group": "kind"}`.
    """
    if protocol not in PROTOCOLS:
        raise unknown_name("protocol", protocol, PROTOCOLS)
    glue_options = {"epochs": epochs, "rate": rate, "seed": seed}
    folder = None if data is None else Path(data).expanduser()
    sample = None if sample is None else whole_number("sample", sample)
    epochs = None if epochs is None else whole_number("epochs", epochs, most=limits.EPOCHS)
    seed = OFFICIAL_SEED if seed is None else whole_number("seed", seed, least=0)
    rate = OFFICIAL_RATE if rate is None else check("rate", Annotated[Number, Field(gt=0)], rate)
    named = [tasks] if isinstance(tasks, str) else list(tasks)
    for task in named:
        if task not in (*TASKS, *GLUE_TASKS):
            raise unknown_name("task", task, [*TASKS, *GLUE_TASKS])
    for option, value in glue_options.items():
        if value is not None and not any(task in (GLUE, *GLUE_TASKS) for task in named):
            raise InputError(
                f"{option} only applies to finetuning on (Super)GLUE. Leave it out, or name such "
                f"a task, as with --task {GLUE}."
            )

    # Everything is read first, so that a bad line costs no time.
    asked = named or ([] if pairs is not None and not folder else list(TASKS))
    wanted = [task for task in asked if task != GLUE] + [*GLUE_TASKS] * (GLUE in named)
    alone = bool(folder and len(set(named)) == 1 and not any(task_files(folder, t) for t in TASKS))
    found = {
        own: load_task(own, folder, sample, not folder, alone) for own in dict.fromkeys(wanted)
    }
    sought = {GLUE if own in GLUE_TASKS else own for own in named or TASKS}
    if folder and not any(task_files(folder, own, alone) for own in sought):
        why = f" {next(iter(found.values()))}" * (len(found) == 1)
        advice = "" if named else " If they are one task's, name it, as with --task blimp."
        raise InputError(f"{folder}: holds no {' or '.join(named) or 'task'} files.{why}{advice}")
    if pairs is not None:
        found[PAIRS] = load_pairs(pairs, sample)
        asked = [*asked, PAIRS]
    scores = {task: TaskScore(None, note=own) for task, own in found.items() if type(own) is str}
    runnable = [task for task in found if task not in scores]
    if sample and runnable and not any(map(can_sample, runnable)):
        raise InputError(
            f"sample does not apply to {' or '.join(runnable)}, whose score needs all its items. "
            "Leave it out."
        )
    if not runnable:
        note("No task has its files here, so the model was not loaded.")
    else:
        from treebias.evaluation.scorer import load_scorer
        from treebias.evaluation.work import score

        check_model(model)
        scorer = load_scorer(model)
    for task, own in found.items():
        if not isinstance(own, str):
            passes = epochs or (GLUE_TASKS[task].epochs if task in GLUE_TASKS else 0)
            with progress_bar(task, 1) as bar:
                scorer.report = lambda share: bar.update(share - bar.n)
                (scores[task],), _ = score(own, scorer, [PROTOCOLS[protocol]], passes, rate, seed)
    scores[GLUE] = (
        _mean_of([scores[task] for task in GLUE_TASKS])
        if GLUE in named
        else TaskScore(None, note="It trains seven models, so it runs only when it is named.")
    )
    return {task: scores[task] for task in asked}


def _mean_of(parts: list[TaskScore]) -> TaskScore:
    notes = list(dict.fromkeys(part.note for part in parts if part.note))
    done = [part for part in parts if part.score is not None]
    if not done:
        return TaskScore(None, note=" ".join(notes))
    if len(done) < len(parts):
        notes.append(f"The score is the mean of {len(done)} tasks, not of {len(parts)}.")
    groups = {task: score for part in done for task, score in part.groups.items()}
    return TaskScore(
        fmean(groups.values()),
        groups,
        "accuracy or F1, %",
        sum(part.items for part in done),
        chance=fmean(part.chance or 0.0 for part in done),
        too_long=sum(part.too_long for part in done),
        note=" ".join(notes),
        unknown=sum(part.unknown for part in done),
    )
