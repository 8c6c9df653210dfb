"""Choosing a model's layer and head on some sentences, and getting the trees of others.

The notebooks' jobs and `treebias audit` both do this here, so they give the same numbers.
`core.activations.model_gap` shows the same steps in a few lines, for one method and a trained twin.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from treebias.branching.feature_cache import IMPACT, ModelOutput
from treebias.core import extraction
from treebias.core.activations import Words
from treebias.core.brackets import Brackets, GoldTrees, Rows
from treebias.core.extraction import Choice, Features, Sweep
from treebias.core.parsers import Parser
from treebias.core.sampling import in_batches
from treebias.core.scoring import Scoring

ORIGINAL, REVERSED = 0, 1  # the two sides of a gap: the language L, and its reversal L′
PROBE = ("a", "b")  # a sentence that shows which layers and heads a model has
_SENTENCES_AT_ONCE = 64

Name = TypeVar("Name")
Progress = Callable[[float], object]  # it is told what share of the work is done


class Candidates(NamedTuple):
    """A method may take any of these `choices`. It takes the one with the best F1."""

    choices: Sequence[Choice]
    scoring: Scoring
    parser: Parser | None = None  # in place of the one that each choice names


class Chosen(NamedTuple):
    """A method took these `choices`: one for L, and one for L′ if a twin reads that."""

    choices: list[Choice]
    parser: Parser | None
    validation_f1: dict[Choice, float]  # of each candidate on L; empty if there was only one


def built_in_features(arrays: Features, mirrored: bool) -> Features:
    """Turn a model's arrays into the inputs of our parsers, or into those of its mirror twin."""
    features = arrays
    if IMPACT in arrays:
        features = extraction.from_impact(arrays[IMPACT][:, 0])
    return extraction.mirrored(features) if mirrored else features


@dataclass(frozen=True)
class Extractor:
    """This gets trees from a model that reads L, and from whatever reads L′ for it.

    That is the `twin`, if one was trained. Otherwise a masked model has its mirror twin, whose
    activations are the mirror image of its own. A causal model has neither, so it gives no L′.
    """

    model: ModelOutput
    twin: ModelOutput | None = None
    features: Callable[[Features, bool], Features] = built_in_features
    right_bias: float = 0.0

    @property
    def has_mirror_twin(self) -> bool:
        return self.twin is None and not self.model.model.is_causal

    @property
    def sides(self) -> list[int]:
        if self.twin or self.has_mirror_twin:
            return [ORIGINAL, REVERSED]
        return [ORIGINAL]

    def offered(self) -> list[Choice]:
        """List every layer, head and distance from which this model can give a tree."""
        [(_, arrays)] = self.model.arrays([PROBE])
        return extraction.choices_in(self.features(arrays, False))

    def choose(
        self,
        methods: Mapping[Name, Candidates],
        validation: GoldTrees,
        progress: Progress | None = None,
    ) -> dict[Name, Chosen]:
        """Find each method's best choice on the validation trees, for L and for L′ separately.

        Without any such trees, each method takes its first candidate.
        """
        if not validation:
            return {
                name: Chosen([method.choices[0]] * len(self.sides), method.parser, {})
                for name, method in methods.items()
            }
        sweeps = self._sweeps(methods.values(), validation, progress)
        gold = {ORIGINAL: validation.brackets, REVERSED: validation.reversed.brackets}
        chosen = {}
        for name, method in methods.items():
            f1_by_side = []
            for side in self.sides:
                trees = {choice: sweeps[method.parser, side][choice] for choice in method.choices}
                f1_by_side.append(extraction.scores_of(trees, gold[side], method.scoring))
            best = [max(f1, key=f1.__getitem__) for f1 in f1_by_side]
            chosen[name] = Chosen(best, method.parser, f1_by_side[ORIGINAL])
        return chosen

    def trees(
        self, methods: Mapping[Name, Chosen], gold: GoldTrees, progress: Progress | None = None
    ) -> dict[Name, list[Brackets]]:
        """Give each method's trees of these sentences, for L and then for L′."""
        sweeps = self._sweeps(methods.values(), gold, progress)
        return {
            name: [sweeps[method.parser, side][method.choices[side]] for side in self.sides]
            for name, method in methods.items()
        }

    def _sweeps(
        self, methods: Iterable[Candidates | Chosen], gold: GoldTrees, progress: Progress | None
    ) -> dict[tuple[Parser | None, int], Sweep]:
        """Read the sentences once, and give the trees of each choice for each parser and side."""
        wanted: dict[Parser | None, set[Choice]] = defaultdict(set)
        for method in methods:
            wanted[method.parser].update(method.choices)
        depth = max(choice.layer for choices in wanted.values() for choice in choices)

        lengths = gold.brackets.lengths
        rows: dict[tuple[Parser | None, int], dict[Choice, list[Rows]]] = {
            (parser, side): defaultdict(list) for parser in wanted for side in self.sides
        }
        for side, batch in self._batches(gold.words, depth, progress):
            for parser, choices in wanted.items():
                trees = extraction.sweep(
                    batch,
                    lengths,
                    self.right_bias,
                    torch.get_num_threads(),
                    mirror_ties=side == REVERSED and self.has_mirror_twin,
                    only=choices,
                    instead=parser,
                )
                for choice, brackets in trees.items():
                    rows[parser, side][choice].append(brackets.rows)

        sweeps = {}
        for key, by_choice in rows.items():
            sweeps[key] = {
                choice: Brackets(lengths, np.concatenate(parts))
                for choice, parts in by_choice.items()
            }
        return sweeps

    def _batches(
        self, sentences: Sequence[Words], depth: int, progress: Progress | None
    ) -> Iterator[tuple[int, list[tuple[int, Features]]]]:
        """Yield a side, with the numbers and features of a few of its sentences."""
        readings = [(ORIGINAL, self.model, sentences)]
        if self.twin:
            readings.append((REVERSED, self.twin, [words[::-1] for words in sentences]))
        # Impact takes a pass for each pair of words, so its cost grows with the cube of the length.
        power = 3 if self.model.kind == IMPACT else 1
        costs = np.array([len(words) ** power for words in sentences], float)
        shares = costs / costs.sum() / len(readings)
        done = 0.0

        def reporting(outputs: Iterable[tuple[int, Features]]) -> Iterator[tuple[int, Features]]:
            nonlocal done
            for number, arrays in outputs:
                done += shares[number]
                if progress:
                    progress(min(done, 1.0))
                yield number, arrays

        for side, model, words in readings:
            for batch in in_batches(reporting(model.arrays(words, depth)), _SENTENCES_AT_ONCE):
                yield side, [(number, self.features(arrays, False)) for number, arrays in batch]
                if self.has_mirror_twin:
                    mirrored = [(number, self.features(arrays, True)) for number, arrays in batch]
                    yield REVERSED, mirrored
