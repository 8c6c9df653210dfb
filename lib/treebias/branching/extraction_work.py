"""The work of extracting trees: choose on the validation trees, then score the test trees."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from treebias.branching import extraction
from treebias.branching.extraction import Choice, Sweep
from treebias.branching.gold import Gold
from treebias.branching.grid import DIRECTIONS
from treebias.branching.models import LanguageModel
from treebias.branching.scoring import (
    LEVELS,
    PROTOCOLS,
    Counts,
    Scoring,
    expected_counts,
    f1_interval,
    gap_of,
)
from treebias.branching.training_work import new_model, save_model
from treebias.corpora.splits import evenly
from treebias.errors import InputError
from treebias.jobs.job import Row, Tables
from treebias.jobs.workspace import Workspace
from treebias.training.hub import best_device
from treebias.training.loop import note_device
from treebias.training.text import load_tokenizer

_SCORINGS = [Scoring(*both) for both in product(PROTOCOLS, LEVELS)]


@dataclass(frozen=True)
class _Outcome:
    """One method on the test trees, with the choice that did best in validation."""

    choice: Choice
    counts: Counts
    gold: Gold
    by_layer: dict[int, float]  # the best validation F1 in each layer


def from_trained(space: Workspace, **settings: Any) -> Tables:
    return _gaps(space, [LanguageModel.load(space.parent(d)) for d in DIRECTIONS], **settings)


def from_untrained(
    space: Workspace, model: str, architecture: Any, seed: int, **settings: Any
) -> Tables:
    tokenizer = load_tokenizer(space.parent("corpus"))
    save_model(new_model(model, architecture, tokenizer, seed), tokenizer, space.scratch)
    return _gaps(space, [LanguageModel.load(space.scratch)] * 2, **settings)


def from_pretrained(space: Workspace, model: Any, **settings: Any) -> Tables:
    """On the original language only: no such model was trained on the reversed one."""
    loaded = LanguageModel.load(getattr(model, "path", model))
    space.details["revision"] = loaded.revision
    note_device(space, best_device())
    rows: list[Row] = []
    layers: list[Row] = []
    for (method, scoring), outcome in _outcomes(loaded, False, space.report, **settings).items():
        f1, low, high = (round(value, 4) for value in f1_interval(outcome.counts, scoring))
        about = _about(method, scoring, outcome.gold)
        rows.append(about | {"f1": f1, "low": low, "high": high} | outcome.choice._asdict())
        layers += [
            _names(method, scoring) | {"layer": layer, "f1": round(best, 4)}
            for layer, best in outcome.by_layer.items()
        ]
    return {"pretrained": rows, "layers": layers}


def _gaps(space: Workspace, models: list[LanguageModel], **settings: Any) -> Tables:
    note_device(space, best_device())
    original = _outcomes(models[0], False, lambda done: space.report(done / 2), **settings)
    mirrored = _outcomes(models[1], True, lambda done: space.report(0.5 + done / 2), **settings)
    return {
        "extraction": [
            _about(method, scoring, own.gold)
            | gap_of(own.counts, mirrored[method, scoring].counts, scoring).rounded()
            | {"original_choice": str(own.choice)}
            | {"reversed_choice": str(mirrored[method, scoring].choice)}
            for (method, scoring), own in original.items()
        ]
    }


def _about(method: str, scoring: Scoring, gold: Gold) -> Row:
    """With the baselines on the very sentences that the method was scored on."""
    baselines = {
        parser: round(scoring.f1(expected_counts(parser, gold.brackets, scoring)), 4)
        for parser in ("random", "right")
    }
    return _names(method, scoring) | {"sentences": len(gold)} | baselines


def _names(method: str, scoring: Scoring) -> Row:
    return {"method": method, "protocol": scoring.protocol, "level": scoring.level}


def _outcomes(
    model: LanguageModel,
    reverse: bool,
    report: Callable[[float], None],
    validation: Gold,
    test: Gold,
    pooling: str,
    right_bias: float,
    sample: tuple[int, int],
) -> dict[tuple[str, Scoring], _Outcome]:
    outcomes = {}
    for step, (parts, masks) in enumerate(_sentences(model, [validation, test], *sample)):
        parts = [part.reversed if reverse else part for part in parts]
        sweeps: list[Sweep] = []
        for part in parts:
            sweeps.append(model.sweep(part.words, masks, pooling, right_bias))
            report((2 * step + len(sweeps)) / (4 if model.can_mask else 2))
        for scoring in _SCORINGS:
            scores = extraction.scores_of(sweeps[0], parts[0].brackets, scoring)
            for method, choice in extraction.best_choices(scores).items():
                counts = scoring.counts(parts[1].brackets, [sweeps[1][choice]])
                by_layer = extraction.best_by_layer(scores, method)
                outcomes[method, scoring] = _Outcome(choice, counts, parts[1], by_layer)
    return outcomes


def _sentences(
    model: LanguageModel, parts: list[Gold], most_sentences: int, most_words: int
) -> Iterator[tuple[list[Gold], bool]]:
    """Those that the model can read; then, if it can mask, an even sample of the short ones."""
    parts = [p.only(i for i, words in enumerate(p.words) if model.can_read(words)) for p in parts]
    if not all(parts):
        raise InputError(f"no validation or no test sentence fits a context of {model.context}")
    yield parts, False
    samples = []
    for part in parts:
        short = [i for i, words in enumerate(part.words) if len(words) <= most_words]
        samples.append(part.only(evenly(short, most_sentences)))
    if model.can_mask and all(samples):
        yield samples, True
