"""The work of choosing each method's layer and head, and of scoring its trees: Tables 1 and 4."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

from treebias.branching import extraction
from treebias.branching.extraction import Choice, Sweep, mirrored, sweep
from treebias.branching.grid import DIRECTIONS, EXAMPLE
from treebias.branching.models import LanguageModel
from treebias.branching.work import new_model
from treebias.core.brackets import Brackets, Floats
from treebias.core.errors import InputError
from treebias.core.gold import Gold
from treebias.core.sampling import evenly
from treebias.core.scoring import (
    LEVELS,
    PROTOCOLS,
    Gap,
    Scoring,
    expected_counts,
    f1_interval,
    gap_by_block,
    gap_of_terms,
    own_f1,
)
from treebias.data.models.saving import save_model
from treebias.data.models.source import Folder, source_of
from treebias.data.models.tokenizers import load_tokenizer
from treebias.engine.devices import best_device
from treebias.engine.jobs.job import Row, Tables
from treebias.engine.jobs.workspace import Workspace
from treebias.engine.training import note_device

_SCORINGS = [Scoring(*both) for both in product(PROTOCOLS, LEVELS)]


@dataclass(frozen=True)
class _Outcome:
    """One method on the test trees, with the choice that did best in validation."""

    choice: Choice
    by_layer: dict[int, float]  # the best validation F1 in each layer
    scoring: Scoring
    gold: Brackets
    trees: Brackets

    @cached_property
    def terms(self) -> Floats:
        return self.scoring.terms(self.scoring.counts(self.gold, [self.trees]))

    @cached_property
    def own(self) -> Gap:
        borrowed, _ = self.scoring.borrowed_and_lent(self.gold, self.trees)
        return own_f1(self.terms, borrowed)

    @cached_property
    def facts(self) -> Row:
        """Its sentences, and the baselines on those very sentences."""
        counts = {n: expected_counts(n, self.gold, self.scoring) for n in ("random", "right")}
        baselines = _rounded({name: self.scoring.f1(own) for name, own in counts.items()})
        return {"sentences": len(self.gold.lengths), **baselines}

    @cached_property
    def f1(self) -> Row:
        found = f1_interval(self.scoring.counts(self.gold, [self.trees]), self.scoring)
        return _rounded(dict(zip(("f1", "low", "high"), found, strict=True)))


_Outcomes = dict[tuple[str, Scoring], _Outcome]  # by method


@dataclass(frozen=True)
class _Extraction:
    validation: Gold
    test: Gold
    pooling: str
    right_bias: float
    sample: tuple[int, int]  # the most sentences of each split that impact reads, and their words

    def passes(self, model: LanguageModel) -> Iterator[tuple[str, list[Gold], bool]]:
        """All that the model can read, and a sample of the short ones; and whether it is masked."""
        model.check_known(self.test.words)
        parts = [
            part.only(i for i, words in enumerate(part.words) if model.can_read(words))
            for part in (self.validation, self.test)
        ]
        if not all(parts):
            raise InputError(f"no validation or no test sentence fits a context of {model.context}")
        yield "all", parts, False
        most, longest = self.sample
        short = [
            part.only(
                evenly([i for i, words in enumerate(part.words) if len(words) <= longest], most)
            )
            for part in parts
        ]
        if all(short):
            yield from (("short", short, masks) for masks in (False, True)[: 1 + model.can_mask])

    def sweeps(self, model: LanguageModel, gold: Gold, masks: bool, twin: bool) -> list[Sweep]:
        """The model's trees, and then its mirror twin's."""
        if not twin:
            return [model.sweep(gold.words, masks, self.pooling, self.right_bias)]
        found, lengths = (
            list(model.features(gold.words, masks, self.pooling)),
            gold.brackets.lengths,
        )
        flipped = ((number, mirrored(own)) for number, own in found)
        return [
            sweep(found, lengths, self.right_bias),
            sweep(flipped, lengths, self.right_bias, step=-1),
        ]

    def outcomes(
        self, model: LanguageModel, parts: list[Gold], masks: bool, twin: bool = False
    ) -> list[_Outcomes]:
        found: list[_Outcomes] = []
        for tried, tested in zip(
            *(self.sweeps(model, own, masks, twin) for own in parts), strict=True
        ):
            validation, test = ((part.reversed if found else part).brackets for part in parts)
            found.append({})
            for scoring in _SCORINGS:
                scores = extraction.scores_of(tried, validation, scoring)
                for method, best in extraction.best_choices(scores).items():
                    by_layer = extraction.best_by_layer(scores, method)
                    found[-1][method, scoring] = _Outcome(
                        best, by_layer, scoring, test, tested[best]
                    )
        return found


def from_trained(space: Workspace, **settings: Any) -> Tables:
    models = [LanguageModel.load(space.parent(direction)) for direction in DIRECTIONS]
    return _gaps(space, models, _Extraction(**settings))


def from_untrained(
    space: Workspace, model: str, architecture: Any, seed: int, **settings: Any
) -> Tables:
    tokenizer = load_tokenizer(space.parent("corpus"))
    save_model(new_model(model, architecture, tokenizer, seed), tokenizer, space.scratch)
    return _gaps(space, [LanguageModel.load(space.scratch)] * 2, _Extraction(**settings))


def _gaps(space: Workspace, models: list[LanguageModel], how: _Extraction) -> Tables:
    note_device(space, best_device())
    rows: list[Row] = []
    for sample, parts, masks in _reported(how.passes(models[0]), space.report):
        if sample == "short" and not masks:
            continue
        (on_l,) = how.outcomes(models[0], parts, masks)
        (on_reversed,) = how.outcomes(models[1], [part.reversed for part in parts], masks)
        for (method, scoring), own in on_l.items():
            other = on_reversed[method, scoring]
            rows.append(
                {"method": method, **vars(scoring), **own.facts}
                | gap_of_terms(own.terms, other.terms).rounded()
                | {"original_choice": str(own.choice), "reversed_choice": str(other.choice)}
                | _rounded({"own": own.own.gap})
                | {
                    "blocks": " ".join(
                        f"{gap:z.2f}" for gap in gap_by_block(own.terms, other.terms)
                    )
                }
            )
    return {"extraction": rows}


def from_pretrained(
    space: Workspace,
    model: str | Folder,
    revision: str | None = None,
    untrained: bool = False,
    **settings: Any,
) -> Tables:
    """No twin was trained. So only a model that reads both ways has a gap, by its mirror twin."""
    loaded, how = (
        LanguageModel.load(*source_of(model, revision), untrained),
        _Extraction(**settings),
    )
    space.details["revision"] = loaded.revision
    note_device(space, best_device())
    tables: Tables = {"pretrained": [], "layers": [], "own": [], "example": []}
    for sample, parts, masks in _reported(how.passes(loaded), space.report):
        is_main = sample == "all" or masks
        on_l, *twins = how.outcomes(loaded, parts, masks, is_main and not loaded.is_causal)
        for (method, scoring), own in on_l.items():
            names: Row = {"method": method, **vars(scoring)}
            lost = _rounded({"own": own.own.gap, "own_low": own.own.low, "own_high": own.own.high})
            tables["own"].append(names | {"sample": sample} | own.facts | own.f1 | lost)
            if not is_main:
                continue
            both = [own, *(twin[method, scoring] for twin in twins)]
            gap = gap_of_terms(own.terms, both[1].terms) if twins else Gap(*[math.nan] * 5)
            mirror = dict(zip(("reversed", "gap", "gap_low", "gap_high"), gap[1:], strict=True))
            tables["pretrained"].append(
                names | own.facts | own.f1 | own.choice._asdict() | _rounded(mirror)
            )
            tables["layers"] += [
                names | {"layer": n, "f1": round(f, 4)} for n, f in own.by_layer.items()
            ]
            if scoring == Scoring() and loaded.can_read(EXAMPLE.words):
                tables["example"].append({"method": method} | _example(loaded, how, masks, both))
    return tables


def _example(model: LanguageModel, how: _Extraction, masks: bool, both: list[_Outcome]) -> Row:
    """The map and the trees of one sentence, so that a page can draw them without the model."""
    sweeps = how.sweeps(model, Gold([EXAMPLE]), masks, twin=len(both) > 1)
    trees = [sorted(found[own.choice].trees()[0]) for found, own in zip(sweeps, both, strict=True)]
    values = (
        model.map_of(EXAMPLE.words, both[0].choice, how.pooling).astype(float).round(3).tolist()
    )
    return {"choice": str(both[0].choice), "map": json.dumps(values), "trees": json.dumps(trees)}


def _reported(passes: Iterator[Any], report: Callable[[float], None]) -> Iterator[Any]:
    for done, own in enumerate(every := list(passes), 1):
        yield own
        report(done / len(every))


def _rounded(numbers: Mapping[str, float]) -> Row:
    """What does not exist is left blank."""
    return {name: "" if math.isnan(own) else round(own, 4) + 0.0 for name, own in numbers.items()}
