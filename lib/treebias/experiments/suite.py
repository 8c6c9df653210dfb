"""The BabyLM 2025 tasks, on any causal model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np

from treebias.corpora.catalogue import CATALOGUE
from treebias.corpora.locate import corpus_files
from treebias.errors import InputError, unknown_name
from treebias.evaluation.glue import GLUE_TASKS, Example, measure, read_examples
from treebias.evaluation.items import read_items
from treebias.evaluation.layout import GLUE, READING, TASKS, glue_files, how_to_get, task_files
from treebias.evaluation.protocols import Protocol, find_protocol
from treebias.evaluation.ranking import TaskScore, rank
from treebias.evaluation.reading import explain_times, read_words
from treebias.evaluation.rows import evenly
from treebias.jobs.messages import note, progress_bar

if TYPE_CHECKING:
    from treebias.evaluation.scorer import Scorer

GlueData = dict[str, dict[str, list[Example]]]  # task: split: examples


@dataclass(frozen=True)
class _Finetuning:
    epochs: int | None
    rate: float
    seed: int


def evaluate(
    model: str | Path,
    data: str | Path | None = None,
    tasks: Sequence[str] = (),
    *,
    protocol: str = "corrected",
    sample: int | None = None,
    epochs: int | None = None,
    rate: float = 3e-5,
    seed: int = 42,
) -> dict[str, TaskScore]:
    """Each task's score, for a Hugging Face model's name or folder.

    Without `tasks`, all in `data` are run but (Super)GLUE, which trains. BLiMP is fetched if it is
    named or there is no `data`. `sample` is the most items to take from each file. `epochs`, `rate`
    and `seed` are for (Super)GLUE.
    """
    chosen, folder = find_protocol(protocol), None if data is None else Path(data).expanduser()
    for name, value in (("sample", sample), ("epochs", epochs)):
        if value is not None and (type(value) is not int or value < 1):
            raise InputError(f"{name} must be a whole number from 1 up, not {value!r}")
    if not 0 < rate < float("inf"):
        raise InputError(f"rate must be above 0, not {rate!r}")
    named = [tasks] if isinstance(tasks, str) else list(tasks)
    for task in named:
        if task not in (*TASKS, *GLUE_TASKS):
            raise unknown_name("task", task, [*TASKS, *GLUE_TASKS])

    # Everything is read first, so that a bad line costs no time.
    found, scores = {}, {}
    for task in named or TASKS:
        folder_name = GLUE if task in GLUE_TASKS else task
        files, advice = task_files(folder, folder_name) if folder else [], how_to_get(folder_name)
        if task == "blimp" and not files and (named or not folder):
            try:
                files = corpus_files(CATALOGUE[task])
            except InputError as error:
                advice = str(error)
        if task == GLUE and files and not named:
            files, advice = [], "It trains seven models, so it runs only when it is named."
        found[task], scores[task] = _read(task, files, sample), TaskScore(None, note=advice)
    if not any(found.values()):
        note("No task has its files here, so the model was not loaded.")
        return scores
    scorer = load_scorer(model)
    for task, own in found.items():
        if own and (task == GLUE or task in GLUE_TASKS):
            scores[task] = _glue(own, scorer, chosen, _Finetuning(epochs, rate, seed))
        elif own:
            with progress_bar(task, 1) as bar:
                scorer.report = lambda share: bar.update(share - bar.n)
                scores[task] = (
                    explain_times(own, scorer, chosen)
                    if task == READING
                    else rank(task, own, scorer, chosen)
                )
    return scores


def load_scorer(source: str | Path) -> "Scorer":
    from treebias.evaluation.scorer import Scorer, check_causal
    from treebias.hub import load_pretrained

    tokenizer, model, context = load_pretrained(source, "AutoModelForCausalLM")
    check_causal(model, str(source))
    return Scorer(model, tokenizer, context)


def _read(task: str, files: list[Path], sample: int | None) -> Any:
    if task == GLUE or task in GLUE_TASKS:
        read = {
            name: {s: evenly(read_examples(GLUE_TASKS[name], f), sample) for s, f in own.items()}
            for name, own in glue_files(files).items()
            if task in (GLUE, name)
        }
        return read if any(read.values()) else {}
    if task == READING:  # a regression needs all its rows, and they are few
        return read_words(files)
    by_file = groupby(read_items(task, files), lambda item: item.line.file)
    return [item for _, items in by_file for item in evenly(list(items), sample)]


def _glue(data: GlueData, scorer: "Scorer", protocol: Protocol, how: _Finetuning) -> TaskScore:
    from treebias.experiments.finetuning import encode, finetune
    from treebias.training.classifier import Classifier

    groups, constant, items, cut, notes = {}, [], 0, 0, []
    for name, splits in data.items():
        if missing := [f"{name}.{s}.jsonl" for s in ("train", "valid") if s not in splits]:
            notes.append(f"{name} was not run, for want of {' and '.join(missing)}.")
            continue
        task = replace(GLUE_TASKS[name], epochs=how.epochs or GLUE_TASKS[name].epochs)
        encoded = {s: encode(scorer.tokenizer, own, scorer.context) for s, own in splits.items()}
        rows = {split: own for split, (own, _) in encoded.items()}
        labels = {split: [example.label for example in own] for split, own in splits.items()}
        classifier = Classifier(scorer.model, task.labels, protocol.pools_last, how.seed)
        note(f"Finetuning on {name}")
        groups[name] = finetune(classifier, task, rows, labels, how.rate, how.seed)

        answers = np.array(labels["valid"])
        constant.append(
            max(measure(task, np.full_like(answers, k), answers) for k in range(task.labels))
        )
        items, cut = items + len(answers), cut + encoded["valid"][1]
        if any(own_cut for _, own_cut in encoded.values()):
            counts = (f"{own_cut} {split}" for split, (_, own_cut) in encoded.items())
            notes.append(f"{name}: {' and '.join(counts)} rows were cut to fit.")
    if not groups:
        return TaskScore(None, note=" ".join(notes))
    if len(groups) < len(data):
        notes.append(f"The score is the mean of {len(groups)} tasks, not of {len(data)}.")
    return TaskScore(
        fmean(groups.values()),
        groups,
        "accuracy or F1, %",
        items,
        chance=fmean(constant),
        too_long=cut,
        note=" ".join(notes),
    )
