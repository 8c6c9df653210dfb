"""Trying every method of Tables 1 and 4 on a model, under every way of scoring, as tidy rows."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any, NamedTuple

from treebias.branching.choosing import Candidates, Chosen, Extractor, Progress
from treebias.branching.feature_cache import (
    IMPACT,
    SCORES,
    SCORES_FOR_MART,
    FeatureCache,
    ModelOutput,
)
from treebias.branching.gold import Gold
from treebias.branching.models import LanguageModel
from treebias.branching.scores import Scores
from treebias.branching.seeds import gap_by_block
from treebias.core.errors import InputError
from treebias.core.extraction import METHODS
from treebias.core.scoring import LEVELS, PROTOCOLS, Scoring, gap_of_terms
from treebias.data.trees.brackets import parse_tree
from treebias.engine.jobs.job import Row, Tables

# The maps and trees of this invented sentence are kept from each pretrained model.
EXAMPLE = parse_tree(
    "(S (NP (DT The) (JJ old) (NN ferry)) (VP (VBD left) (NP (DT the) (NN harbor)) "
    "(PP (IN at) (NN dawn))))"
)
_SCORINGS = [Scoring(protocol, level) for protocol, level in product(PROTOCOLS, LEVELS)]


@dataclass(frozen=True)
class Trial:
    """This holds the gold trees and the settings with which a model is tried."""

    validation: Gold
    test: Gold
    pooling: str
    right_bias: float
    sample: tuple[int, int]  # impact reads at most so many sentences of a split, of so many words
    whole_sentences: bool = False  # then impact reads all the test sentences, and not a sample


class _Outcome(NamedTuple):
    """One method scored this on the test sentences, under one way of scoring."""

    method: str
    chosen: Chosen
    scores: Scores
    sample: str  # `all` the test sentences that the model can read, or a few `short` ones
    extractor: Extractor

    @property
    def names(self) -> Row:
        return {"method": self.method, **vars(self.scores.scoring)}

    @property
    def baselines(self) -> Row:
        return {"sentences": len(self.scores.sentences), **_rounded(self.scores.baselines())}


def rows_of_twins(
    model: LanguageModel, twin: LanguageModel, trial: Trial, progress: Progress
) -> Tables:
    """Give a row for each method and way of scoring, with the model on L and its twin on L′."""
    rows: list[Row] = []
    for outcome in _outcomes(model, twin, trial, progress):
        terms = outcome.scores.terms("original"), outcome.scores.terms("reversed")
        row = outcome.names | outcome.baselines | gap_of_terms(*terms).rounded()
        row["original_choice"], row["reversed_choice"] = map(str, outcome.chosen.choices)
        row |= _rounded({"own": outcome.scores.own_f1.gap})
        row["blocks"] = " ".join(f"{gap:z.2f}" for gap in gap_by_block(*terms))
        rows.append(row)
    return {"extraction": rows}


def rows_of_one_model(model: LanguageModel, trial: Trial, progress: Progress) -> Tables:
    """Give the scores of a model that has no trained twin, with what a page needs to show them."""
    outcomes = list(_outcomes(model, None, trial, progress))
    tables: Tables = {"pretrained": [], "layers": [], "own": [], "lengths": [], "example": []}
    for outcome in outcomes:
        names, scores = outcome.names, outcome.scores
        gap, own_f1 = scores.gap, scores.own_f1
        f1_columns = outcome.baselines | _rounded(scores.f1._asdict())
        gap_columns = _rounded(
            {"reversed": gap.reversed, "gap": gap.gap, "gap_low": gap.low, "gap_high": gap.high}
        )
        own_columns = _rounded({"own": own_f1.gap, "own_low": own_f1.low, "own_high": own_f1.high})
        choice = outcome.chosen.choices[0]
        tables["pretrained"].append(names | f1_columns | choice._asdict() | gap_columns)
        tables["own"].append(names | {"sample": outcome.sample} | f1_columns | own_columns)
        for layer, f1 in _best_by_layer(outcome.chosen).items():
            tables["layers"].append(names | {"layer": layer, "f1": round(f1, 4)})
        tables["lengths"] += [names | _rounded(band) for band in scores.by_length()]
        if scores.scoring == Scoring() and model.can_read(EXAMPLE.words):
            tables["example"].append(_example(outcome))
    tables["paired"] = list(_paired_tests(outcomes))
    return tables


def _outcomes(
    model: LanguageModel, twin: LanguageModel | None, trial: Trial, progress: Progress
) -> Iterator[_Outcome]:
    """Try the methods that read states and attention, and then those that read impact."""
    model.check_known(trial.test.words)
    validation, test = model.readable(trial.validation), model.readable(trial.test)
    if not validation or not test:
        raise InputError(
            "the model can read no validation sentence, or no test sentence, within its "
            f"context of {model.context} tokens. Use a longer context, or shorter sentences."
        )

    def extractor_of(kind: str) -> Extractor:
        # Impact in a large model takes hours. With a cache, a job that was stopped goes on.
        output = FeatureCache if kind == IMPACT and not twin else ModelOutput
        of_twin = output(twin, kind, trial.pooling) if twin else None
        return Extractor(output(model, kind, trial.pooling), of_twin, right_bias=trial.right_bias)

    if not model.can_mask:
        yield from _try_methods(extractor_of(SCORES_FOR_MART), validation, test, "all", progress)
        return
    yield from _try_methods(extractor_of(SCORES), validation, test, "all", None)

    validation, sample = validation.short(*trial.sample), "all"
    if not trial.whole_sentences:
        test, sample = test.short(*trial.sample), "short"
    if validation and test:
        yield from _try_methods(extractor_of(IMPACT), validation, test, sample, progress)


def _try_methods(
    extractor: Extractor, validation: Gold, test: Gold, sample: str, progress: Progress | None
) -> Iterator[_Outcome]:
    offered = extractor.offered()
    candidates = {}
    for scoring, (method, allows) in product(_SCORINGS, METHODS.items()):
        if choices := [choice for choice in offered if allows(choice)]:
            candidates[method, scoring] = Candidates(choices, scoring)
    chosen = extractor.choose(candidates, validation)
    for (method, scoring), trees in extractor.trees(chosen, test, progress).items():
        scores = Scores.of(test, trees, scoring)
        yield _Outcome(method, chosen[method, scoring], scores, sample, extractor)


def _paired_tests(outcomes: list[_Outcome]) -> Iterator[Row]:
    """Compare every two methods that scored the same sentences in the same way."""
    for first, second in combinations(outcomes, 2):
        if (first.scores.scoring, first.sample) == (second.scores.scoring, second.sample):
            for test in first.scores.against(second.scores):
                if test["measure"] != "gap":
                    yield first.names | {"against": second.method} | _rounded(test)


def _example(outcome: _Outcome) -> Row:
    """Give the map and trees of one sentence, so that a page can draw them without the model."""
    output, choice = outcome.extractor.model, outcome.chosen.choices[0]
    [by_side] = outcome.extractor.trees({outcome.method: outcome.chosen}, Gold([EXAMPLE])).values()
    values = output.model.map_of(EXAMPLE.words, choice, output.pooling).astype(float).round(3)
    return {
        "method": outcome.method,
        "choice": str(choice),
        "map": json.dumps(values.tolist()),
        "trees": json.dumps([sorted(brackets.trees()[0]) for brackets in by_side]),
    }


def _best_by_layer(chosen: Chosen) -> dict[int, float]:
    best: dict[int, float] = {}
    for choice, f1 in chosen.validation_f1.items():
        best[choice.layer] = max(f1, best.get(choice.layer, f1))
    return dict(sorted(best.items()))


def _rounded(cells: Mapping[str, Any]) -> Row:
    """Round the numbers to four decimals, and leave blank any that does not exist."""
    row: Row = dict(cells)
    for name, cell in cells.items():
        if isinstance(cell, float):
            row[name] = "" if math.isnan(cell) else round(float(cell), 4) + 0.0  # never -0.0
    return row
