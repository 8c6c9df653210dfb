"""These jobs choose each method's layer and head, and score its trees, for Tables 1 and 4.

They measure what `core.activations.model_gap` does, but for all the methods and ways of scoring
at once. They import torch only when they run, so that planning them does not wait for it.
"""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from treebias.branching.borrowing import borrowed_and_lent, own_f1
from treebias.branching.exact import expected_counts
from treebias.branching.gold import DIRECTIONS
from treebias.core.brackets import Brackets, Floats, GoldTrees
from treebias.core.errors import InputError
from treebias.core.extraction import (
    METHODS,
    Choice,
    Sweep,
    best_choices,
    mirrored,
    scores_of,
    sweep,
)
from treebias.core.sampling import evenly
from treebias.core.scoring import LEVELS, PROTOCOLS, Gap, Scoring, f1_interval, gap_of_terms, ratio
from treebias.data.models.source import Folder, source_of
from treebias.data.models.tokenizers import load_tokenizer
from treebias.data.trees.brackets import parse_tree
from treebias.engine.jobs.job import Row, Tables
from treebias.engine.jobs.workspace import Workspace

if TYPE_CHECKING:
    from treebias.branching.models import LanguageModel

# The maps and trees of this invented sentence are kept from each pretrained model.
EXAMPLE = parse_tree(
    "(S (NP (DT The) (JJ old) (NN ferry)) (VP (VBD left) (NP (DT the) (NN harbor)) "
    "(PP (IN at) (NN dawn))))"
)
BLOCKS = 40  # of neighbouring test sentences, which are later resampled together with the seeds

_SCORINGS = [Scoring(protocol, level) for protocol, level in product(PROTOCOLS, LEVELS)]


def from_trained(space: Workspace, **settings: Any) -> Tables:
    """Measure the gaps of a model that was trained on L and of its twin."""
    model, twin = (_load(space, space.parent(direction)) for direction in DIRECTIONS)
    return _gaps(space, model, twin, _Extraction(**settings))


def from_untrained(
    space: Workspace, model: str, architecture: Any, seed: int, **settings: Any
) -> Tables:
    """Measure the gaps of the initialisation from which both twins were trained."""
    from treebias.branching.training import new_model
    from treebias.data.models.saving import save_model

    tokenizer = load_tokenizer(space.parent("corpus"))
    save_model(new_model(model, architecture, tokenizer, seed), tokenizer, space.scratch)
    untrained = _load(space, space.scratch)
    return _gaps(space, untrained, untrained, _Extraction(**settings))


def from_pretrained(
    space: Workspace,
    model: str | Folder,
    revision: str | None = None,
    untrained: bool = False,
    **settings: Any,
) -> Tables:
    """Score the trees of someone else's model, for which no twin was trained.

    So it has a gap only if it reads in both directions, which gives it a mirror twin.
    """
    loaded = _load(space, *source_of(model, revision), untrained)
    space.details["revision"] = loaded.revision
    extraction = _Extraction(**settings)
    tables: Tables = {"pretrained": [], "layers": [], "own": [], "example": []}
    for one_pass in _reporting(space, extraction.passes(loaded)):
        with_twin = one_pass.is_main and not loaded.is_causal
        original, *of_twin = extraction.outcomes(loaded, one_pass, with_twin)
        for (method, scoring), outcome in original.items():
            names: Row = {"method": method, **vars(scoring)}
            scores = outcome.baselines | outcome.f1
            lost = outcome.own_f1
            own_columns = _rounded({"own": lost.gap, "own_low": lost.low, "own_high": lost.high})
            tables["own"].append(names | {"sample": one_pass.sample} | scores | own_columns)
            if not one_pass.is_main:
                continue

            twin_outcome = of_twin[0][method, scoring] if with_twin else None
            gap_columns = _gap_columns(outcome, twin_outcome)
            tables["pretrained"].append(names | scores | outcome.choice._asdict() | gap_columns)
            for layer, f1 in outcome.by_layer.items():
                tables["layers"].append(names | {"layer": layer, "f1": round(f1, 4)})
            if scoring == Scoring() and loaded.can_read(EXAMPLE.words):
                choices = [outcome.choice]
                if twin_outcome:
                    choices.append(twin_outcome.choice)
                example = extraction.example(loaded, one_pass.masking, choices)
                tables["example"].append({"method": method} | example)
    return tables


def gap_by_block(original: Floats, reversed_: Floats) -> Floats:
    """Give the gap of each block of sentences, scaled so that their mean is the whole gap.

    The inputs are F1's (2, sentences) terms on L and on L′.
    """
    sentences = original.shape[1]
    blocks = min(BLOCKS, sentences)
    block_starts = np.arange(blocks) * sentences // blocks

    def f1_by_block(numerators: Floats, denominators: Floats) -> Floats:
        f1 = ratio(numerators.sum(), denominators.sum())
        # F1 is a ratio, and this is how far each sentence moves it, to the first order.
        influence = (numerators - f1 * denominators) / max(1, denominators.sum())
        influence_by_block: Floats = np.add.reduceat(influence, block_starts)
        return f1 + blocks * influence_by_block

    return f1_by_block(*original) - f1_by_block(*reversed_)


@dataclass(frozen=True)
class _Outcome:
    """These are one method's trees of the test sentences, by its best choice in validation."""

    choice: Choice
    by_layer: dict[int, float]  # the best validation F1 in each layer
    scoring: Scoring
    gold: Brackets
    trees: Brackets

    @cached_property
    def terms(self) -> Floats:
        return self.scoring.terms(self.scoring.counts(self.gold, [self.trees]))

    @cached_property
    def own_f1(self) -> Gap:
        borrowed, _ = borrowed_and_lent(self.scoring, self.gold, self.trees)
        return own_f1(self.terms, borrowed)

    @cached_property
    def baselines(self) -> Row:
        """Give the number of sentences, and the F1 of RANDOM and RIGHT-B on those sentences."""
        f1s = {
            parser: self.scoring.f1(expected_counts(parser, self.gold, self.scoring))
            for parser in ("random", "right")
        }
        return {"sentences": len(self.gold.lengths), **_rounded(f1s)}

    @cached_property
    def f1(self) -> Row:
        f1, low, high = f1_interval(self.scoring.counts(self.gold, [self.trees]), self.scoring)
        return _rounded({"f1": f1, "low": low, "high": high})


_Outcomes = dict[tuple[str, Scoring], _Outcome]  # by method and way of scoring


class _Pass(NamedTuple):
    """In one pass a model reads some sentences, with perturbed masking or without."""

    sample: str  # `all` the sentences that it can read, or a few `short` ones
    masking: bool
    validation: GoldTrees
    test: GoldTrees

    @property
    def is_main(self) -> bool:
        """Tell whether it gives gaps. The other pass only compares methods on equal sentences."""
        return self.sample == "all" or self.masking

    @property
    def reversed(self) -> "_Pass":
        return self._replace(validation=self.validation.reversed, test=self.test.reversed)


@dataclass(frozen=True)
class _Extraction:
    """This holds the settings and the gold trees that all three jobs take."""

    validation: GoldTrees
    test: GoldTrees
    pooling: str
    right_bias: float
    sample: tuple[int, int]  # impact reads at most so many sentences of a split, of so many words

    def passes(self, model: "LanguageModel") -> list[_Pass]:
        """Plan the passes. Masking is slow, so it gets only a sample of the short sentences."""
        model.check_known(self.test.words)
        validation, test = model.readable(self.validation), model.readable(self.test)
        if not validation or not test:
            raise InputError(
                "the model can read no validation sentence, or no test sentence, within its "
                f"context of {model.context} tokens. Use a longer context, or shorter sentences."
            )
        passes = [_Pass("all", False, validation, test)]
        short_validation, short_test = self._short(validation), self._short(test)
        if short_validation and short_test:
            passes.append(_Pass("short", False, short_validation, short_test))
            if model.can_mask:
                passes.append(_Pass("short", True, short_validation, short_test))
        return passes

    def outcomes(
        self, model: "LanguageModel", one_pass: _Pass, with_twin: bool = False
    ) -> list[_Outcomes]:
        """Give the outcomes of the model, and then, `with_twin`, those of its mirror twin."""
        tried = self._sweeps(model, one_pass.validation, one_pass.masking, with_twin)
        tested = self._sweeps(model, one_pass.test, one_pass.masking, with_twin)
        outcomes = [_choose(tried[0], tested[0], one_pass)]
        if with_twin:
            outcomes.append(_choose(tried[1], tested[1], one_pass.reversed))
        return outcomes

    def example(self, model: "LanguageModel", masking: bool, choices: list[Choice]) -> Row:
        """Give the map and trees of one sentence, so that a page can draw them without the model.

        The `choices` are that of the model, and that of its mirror twin if it has one.
        """
        sweeps = self._sweeps(model, GoldTrees([EXAMPLE]), masking, with_twin=len(choices) > 1)
        trees = [
            sorted(by_choice[choice].trees()[0])
            for by_choice, choice in zip(sweeps, choices, strict=True)
        ]
        values = model.map_of(EXAMPLE.words, choices[0], self.pooling).astype(float).round(3)
        return {
            "choice": str(choices[0]),
            "map": json.dumps(values.tolist()),
            "trees": json.dumps(trees),
        }

    def _short(self, gold: GoldTrees) -> GoldTrees:
        most, longest = self.sample
        numbers = [number for number, words in enumerate(gold.words) if len(words) <= longest]
        return gold.only(evenly(numbers, most))

    def _sweeps(
        self, model: "LanguageModel", gold: GoldTrees, masking: bool, with_twin: bool
    ) -> list[Sweep]:
        """Give the model's trees under every choice, and then, `with_twin`, its mirror twin's."""
        if not with_twin:
            return [model.sweep(gold.words, masking, self.pooling, self.right_bias)]
        lengths = gold.brackets.lengths
        of_model = list(model.features(gold.words, masking, self.pooling))
        of_twin = ((number, mirrored(features)) for number, features in of_model)
        return [
            sweep(of_model, lengths, self.right_bias),
            sweep(of_twin, lengths, self.right_bias, step=-1),
        ]


def _load(space: Workspace, *source: Any) -> "LanguageModel":
    """Load a model as `LanguageModel.load` does, and note the device in the job's record."""
    from treebias.branching.models import LanguageModel
    from treebias.engine.devices import best_device
    from treebias.engine.training import note_device

    model = LanguageModel.load(*source)
    note_device(space, best_device())
    return model


def _gaps(
    space: Workspace, model: "LanguageModel", twin: "LanguageModel", extraction: _Extraction
) -> Tables:
    """Give a row for each method and way of scoring, with the model on L and its twin on L′."""
    rows: list[Row] = []
    for one_pass in _reporting(space, extraction.passes(model)):
        if not one_pass.is_main:
            continue
        [of_model] = extraction.outcomes(model, one_pass)
        [of_twin] = extraction.outcomes(twin, one_pass.reversed)
        for (method, scoring), original in of_model.items():
            reversed_ = of_twin[method, scoring]
            block_gaps = gap_by_block(original.terms, reversed_.terms)
            row: Row = {"method": method, **vars(scoring), **original.baselines}
            row |= gap_of_terms(original.terms, reversed_.terms).rounded()
            row["original_choice"] = str(original.choice)
            row["reversed_choice"] = str(reversed_.choice)
            row |= _rounded({"own": original.own_f1.gap})
            row["blocks"] = " ".join(f"{gap:z.2f}" for gap in block_gaps)
            rows.append(row)
    return {"extraction": rows}


def _choose(tried: Sweep, tested: Sweep, one_pass: _Pass) -> _Outcomes:
    """Pick each method's best choice on the validation trees, and keep that choice's test trees."""
    outcomes = {}
    for scoring in _SCORINGS:
        scores = scores_of(tried, one_pass.validation.brackets, scoring)
        for method, best in best_choices(scores).items():
            by_layer = _best_by_layer(scores, method)
            outcomes[method, scoring] = _Outcome(
                best, by_layer, scoring, one_pass.test.brackets, tested[best]
            )
    return outcomes


def _best_by_layer(scores: dict[Choice, float], method: str) -> dict[int, float]:
    best: dict[int, float] = {}
    for choice, f1 in scores.items():
        if METHODS[method](choice):
            best[choice.layer] = max(f1, best.get(choice.layer, f1))
    return dict(sorted(best.items()))


def _gap_columns(outcome: _Outcome, of_twin: _Outcome | None) -> Row:
    """Give the columns on the mirror twin, which are blank for a model that has none."""
    gap = gap_of_terms(outcome.terms, of_twin.terms) if of_twin else Gap(*[math.nan] * 5)
    return _rounded(
        {"reversed": gap.reversed, "gap": gap.gap, "gap_low": gap.low, "gap_high": gap.high}
    )


def _reporting(space: Workspace, passes: list[_Pass]) -> Iterator[_Pass]:
    """Yield the passes, and report the job's progress after each."""
    for done, one_pass in enumerate(passes, 1):
        yield one_pass
        space.report(done / len(passes))


def _rounded(numbers: Mapping[str, float]) -> Row:
    """Round to four decimals, and leave blank any number that does not exist."""
    row: Row = {}
    for name, number in numbers.items():
        row[name] = "" if math.isnan(number) else round(number, 4) + 0.0  # 0.0 and never -0.0
    return row
