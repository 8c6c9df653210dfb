"""`evaluate_all` scores several models on the same items, one model at a time."""

import gc
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from treebias.core.errors import InputError
from treebias.data.models.source import check_model, check_on_hub
from treebias.engine.jobs.messages import note
from treebias.evaluation.pairs import PairsSource
from treebias.evaluation.results import Evaluations
from treebias.evaluation.suite import Suite, prepare

Model = str | Path
Models = Model | Sequence[Model] | Mapping[str, Model]


def evaluate_all(
    models: Models,
    data: str | Path | None = None,
    tasks: str | Sequence[str] = (),
    *,
    pairs: PairsSource | None = None,
    protocol: str = "corrected",
    sample: int | None = None,
    epochs: int | None = None,
    rate: float | None = None,
    seed: int | None = None,
) -> Evaluations:
    """Score each model as `evaluate` does, and compare them.

    The models are a list, or a dictionary whose keys name them in the tables.
    """
    by_label = label_models(models)
    return score_models(by_label, prepare(data, tasks, pairs, protocol, sample, epochs, rate, seed))


def label_models(models: Models) -> dict[str, Model]:
    """Check how each model is spelt, and give each the name that it has in the tables."""
    listed: list[Any]
    if isinstance(models, Mapping):
        listed = list(models.values())
    else:
        listed = list(models) if isinstance(models, list | tuple) else [models]
    if not listed:
        raise InputError("There is no model to evaluate. Give at least one.")
    sources = [check_model(model) for model in listed]
    for place, source in enumerate(sources):
        if (first := sources.index(source)) < place:
            raise InputError(
                f"{listed[first]} and {listed[place]} are the same model. Leave one of them out."
            )
    if isinstance(models, Mapping):
        return {str(label): model for label, model in models.items()}

    # Tables go to other people, so a folder keeps only as much of its path as tells it apart.
    parts = 1
    while len(set(labels := [_label(model, parts) for model in listed])) < len(listed):
        parts += 1
    return dict(zip(labels, listed, strict=True))


def score_models(models: Mapping[str, Model], suite: Suite) -> Evaluations:
    """Score each of the labelled models on the suite, after checking that all of them load."""
    has_several = len(models) > 1 and bool(suite.tasks)
    if has_several:
        _check_models(models)
    scores = {}
    for number, (label, model) in enumerate(models.items(), 1):
        if suite.tasks:
            note(f"Scoring {label}" + (f" ({number} of {len(models)})" if has_several else ""))
        scores[label] = suite.score(model)
        gc.collect()  # frees this model before the next is loaded, even if it refers to itself
        if has_several:  # so that a result is not lost if a later model fails
            for task, result in scores[label].items():
                if result.score is not None:
                    note(f"  {task}: {result.score:z.2f}")
    return Evaluations(scores, suite.protocol, suite.tasks)


def _check_models(models: Mapping[str, Model]) -> None:
    """Look up the names, which is quick, and then load the models, which finds other faults."""
    note(f"Checking the {len(models)} models")
    for model in models.values():
        check_on_hub(model)

    from treebias.evaluation.scorer import load_scorer  # imports torch

    # The first is loaded before anything is scored in any case.
    for label, model in list(models.items())[1:]:
        note(f"Loading {label} to check it")
        load_scorer(model)
        gc.collect()


def _label(model: Model, parts: int) -> str:
    """Give a name on the hub as it is, and of a folder the last `parts` of its path."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        return str(model)
    # A link keeps its own name, which `resolve` would replace.
    path = Path(os.path.abspath(folder))  # noqa: PTH100
    if parts > len(path.parts):  # only a `..` after a link can make two whole paths look alike
        return str(folder)
    return Path(*path.parts[-parts:]).as_posix()
