"""An audit's model, given by name or folder: its twin, its sample, and its layer and head."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from treebias.branching.audit import twins
from treebias.branching.audit.cache import HIDDEN, IMPACT, FeatureCache
from treebias.branching.audit.factors import MODEL, MODEL_OR_FEATURE
from treebias.branching.audit.labels import label_of
from treebias.branching.audit.method import PROBE, Method
from treebias.branching.audit.sample import PART, Sample
from treebias.branching.audit.scores import Scores
from treebias.branching.gold import Gold
from treebias.branching.models import LanguageModel
from treebias.branching.user_functions import Function
from treebias.core import extraction
from treebias.core.brackets import Brackets, counted
from treebias.core.errors import InputError
from treebias.core.extraction import Chance, Choice, Features, Sweep
from treebias.core.parsers import Parser, is_blind
from treebias.core.sampling import evenly
from treebias.core.scoring import Scoring
from treebias.data.models.source import check_model, source_of
from treebias.engine.jobs.messages import note, progress_bar

# Operations in ten minutes. They are fixed and not timed, so that a rerun takes the same sample.
BUDGET = {"cpu": 6e13, "gpu": 3e15}
SHORT = 15  # words, in the sentences that a sample for impact is taken from
_MOST_TO_CHOOSE_ON = 500
_STEPS = (1, -1)  # through the words of L and of L′

_TWIN = (
    "L′ was read by the model's mirror twin. That tests the feature and the parser, and says "
    "nothing of a bias in the model."
)


class Named:
    """One model that reads both ways, with its mirror twin; or a pair, for L and for L′."""

    def __init__(
        self,
        names: Sequence[Any],
        parser: Function | None,
        takes: str | None,
        feature: Function | None,
        weights: str | None,
        pooling: str,
        told: dict[str, Any],
    ) -> None:
        self.sources, self.pooling = [check_model(name) for name in names], pooling
        self.labels = [label_of(source) for source in self.sources]
        self.models = [LanguageModel.load(*source_of(source, None)) for source in self.sources]
        # From here on, it does no harm if the models' files change.
        self.fingerprints = [model.fingerprint for model in self.models]
        self.is_mirror = len(self.models) == 1
        if not self.is_mirror:
            twins.check_built_alike(self.labels, self.models)
        elif self.models[0].is_causal:
            raise InputError(
                f"{names[0]} reads from left to right, so it has no mirror twin, and reversed "
                "sentences would only show that it never learned them. Give a pair: this model, "
                "and then a twin that was trained on reversed text."
            )

        self.method = Method(self.models[0], parser, takes, feature, weights)
        if is_blind(self.method.parser):
            raise InputError(f"{self.method.parser.name} reads no features, so leave the model out")
        self.masks = self.method.kind == IMPACT
        self.name = " + ".join([" and ".join(dict.fromkeys(self.labels)), *self.method.names])
        self.caches = [FeatureCache(model, self.method.kind, pooling) for model in self.models]
        _, _, probe = next(self._read([PROBE]))
        self.possible = self.method.choices(extraction.choices_in(probe), **told)

    @property
    def way(self) -> Chance:
        """A mirror twin tests the feature itself, so that needs no random weights."""
        return Chance(self.method.parser, None if self.is_mirror else self.method.feature)

    @property
    def share(self) -> str:
        """The factor that a gap behind a fair parser belongs to."""
        is_apart = self.method.feature or self.method.weights == HIDDEN
        return "feature" if self.is_mirror else MODEL if is_apart else MODEL_OR_FEATURE

    def take(
        self, sample: Sample, others: Sample | None, most: int | None, given: set[int]
    ) -> list[str]:
        """Narrow the sample to those that are scored, and set `others` aside to choose on.

        Without `others`, every fourth sentence serves, or those that are not `given` to be scored.
        Returns remarks.
        """
        first = next(iter(sample.parts)).words[:200]
        for model in self.models:
            model.check_known(first)
        if not self.is_mirror:
            twins.check_directions(self.labels, self.models, first)
        self.pieces = sum(map(self.models[0].pieces, first)) / sum(map(len, first))  # in a word
        scored, choosing = _lengths(sample), _lengths(others) if others else {}
        total = len(scored)
        spare = {
            number: scored.pop(number) for number in list(scored) if given and number not in given
        }
        if len(self.possible) == 1:
            choosing = {}
        elif not others:
            choosing = spare or {number: scored.pop(number) for number in list(scored)[1::4]}
            if not choosing:
                raise InputError("one sentence is too few to choose a layer on, and to score")

        def picked(count: int) -> list[list[int]]:
            counts = count, min(count, _MOST_TO_CHOOSE_ON)
            return [self._pick(*both) for both in zip((scored, choosing), counts, strict=True)]

        def cost(count: int) -> float:
            both = zip((scored, choosing), picked(count), strict=True)
            return sum(self._cost(lengths[n]) for lengths, numbers in both for n in numbers)

        most = len(scored) if given else most
        count = most or min(len(scored), PART)
        budget = BUDGET["cpu" if self.models[0].device == "cpu" else "gpu"]
        if not most and self.masks and cost(count) > budget:
            count = max(20, sum(words <= SHORT for words in scored.values()))
        while not most and count > 20 and cost(count) > budget:
            count = int(0.95 * count)
        asked = [
            part.only(set(own))
            for part, own in zip((sample, others or sample), picked(count), strict=True)
        ]
        self.gold, self.choosing = (
            gold.only(n for n, words in enumerate(gold.words) if self._can_read(words))
            for gold in asked
        )
        if not self.gold or (choosing and not self.choosing):
            raise InputError("no sentence fits the model's context, with a piece for every word")
        sample.narrow(self.gold)
        self.chosen_on = others.part if others else "which are not scored"

        remarks = []
        if len(asked[0]) < len(scored):
            why = "" if most else ", as all would take too long; `--sentences` sets the count"
            size = f"{len(asked[0]):,} of {total:,} sentences"
            longest = max(map(len, asked[0].words))
            remarks.append(f"This is a sample of {size}, with up to {longest} words{why}.")
            note(remarks[-1])
        if unread := len(asked[0]) - len(self.gold):
            remarks.append(f"Sentences left out, as the model cannot read them whole: {unread:,}.")
        return remarks

    def scores(self, scoring: Scoring, fair: Parser) -> list[Scores]:
        """With the parser and with the `fair` one. Each chooses for L and for L′ apart."""
        audited = self.method.parser
        parsers = list(dict.fromkeys([audited, fair]))
        best = {(parser, side): self.possible[0] for parser in parsers for side in (0, 1)}
        if self.choosing:
            golds = self.choosing.brackets, self.choosing.reversed.brackets
            for (parser, side), trees in self._sweeps(
                "Choosing", self.choosing, self.possible, parsers
            ):
                found = extraction.scores_of(trees, golds[side], scoring)
                best[parser, side] = max(found, key=found.__getitem__)
        self.chosen = best[audited, 0], best[audited, 1]
        sweeps = dict(self._sweeps("Scoring", self.gold, list(best.values()), parsers))
        self.trees = [sweeps[audited, side][self.chosen[side]] for side in (0, 1)]
        scores = {parser: Scores(scoring, reads=True) for parser in parsers}
        for parser, found_scores in scores.items():
            found_scores.add(
                self.gold, *([sweeps[parser, side][best[parser, side]]] for side in (0, 1))
            )
        return [scores[audited], scores[fair]]

    def remarks(self) -> list[str]:
        first, second = self.chosen
        chosen = (
            f"{first} for both languages"
            if first == second
            else f"{first} for L, and {second} for L′"
        )
        where = f"Chosen on {len(self.choosing):,} other sentences ({self.chosen_on})"
        remarks = [f"{where if self.choosing else 'Nothing was left to choose'}: {chosen}."]
        if self.is_mirror:
            return [*remarks, _TWIN]
        twin = f"L′ was read by {self.labels[1]}, which must have been trained on reversed text."
        return [*remarks, twin]

    @cached_property
    def example(self) -> "_Example":
        return _Example(
            self.sources[0], self.fingerprints[0], self.pooling, self.gold, self.chosen, self.trees
        )

    def _can_read(self, words: Sequence[str]) -> bool:
        return all(
            model.can_read(words[::step]) for model, step in zip(self.models, _STEPS, strict=False)
        )

    def _cost(self, words: int) -> float:
        passes = words * (words + 1) / 2 if self.masks else 1
        return 2 * sum(model.size for model in self.models) * passes * self.pieces * words

    def _pick(self, lengths: dict[int, int], count: int) -> list[int]:
        """Evenly over the lengths, and two at a time, so that each has another to borrow from."""
        pool = sorted(lengths, key=lengths.__getitem__)
        if self.masks:
            pool = pool[: max(count, sum(words <= SHORT for words in lengths.values()))]
        starts = evenly(range(0, len(pool), 2), (count + 1) // 2)
        return [number for start in starts for number in pool[start : start + 2]][:count]

    def _sweeps(
        self, title: str, gold: Gold, choices: Sequence[Choice], parsers: Sequence[Parser]
    ) -> Iterator[tuple[tuple[Parser, int], Sweep]]:
        names = {f"{c.parser} {c.feature} {c.distance}".strip() for c in choices}
        sides: list[list[tuple[int, Features]]] = [[], []]
        costs = [round(self._cost(len(words))) for words in gold.words]
        with progress_bar(title, 2 * sum(costs)) as bar:
            for side, number, found in self._read(gold.words):
                sides[side].append((number, {name: found[name] for name in sorted(names)}))
                bar.update(costs[number])
        for parser in parsers:
            for side, step in enumerate(_STEPS):
                how: dict[str, Any] = {"step": step, "only": set(choices), "instead": parser}
                yield (parser, side), extraction.sweep(sides[side], gold.brackets.lengths, **how)

    def _read(self, sentences: Sequence[Sequence[str]]) -> Iterator[tuple[int, int, Features]]:
        """The side, 0 for L and 1 for L′; a sentence's number; and its features."""
        for side, cache in enumerate(self.caches):
            read = [words[:: _STEPS[side]] for words in sentences]
            for number, arrays in cache.arrays(read):
                yield side, number, self.method.features(arrays)
                if self.is_mirror:
                    yield 1, number, self.method.features(arrays, mirrored=True)


@dataclass(frozen=True)
class _Example:
    """Loads the model again when it is called, so that an audit does not hold it."""

    source: str
    fingerprint: str
    pooling: str
    gold: Gold
    chosen: Sequence[Choice]
    trees: Sequence[Brackets]

    def __call__(self, number: int) -> tuple[Any, ...]:
        words, model = self.gold.words[number], LanguageModel.load(*source_of(self.source, None))
        if model.fingerprint != self.fingerprint:
            raise InputError(f"{self.source}: this model has changed since the audit; audit again")
        gold = [(start, end) for _, start, end in counted(self.gold.trees[number])]
        values = model.map_of(words, self.chosen[0], self.pooling)
        title = str(self.chosen[0]) + "\n(drawn: L2 between any two words)" * (
            self.chosen[0].feature == "hidden"
        )
        return words, values, title, gold, [own.trees()[number] for own in self.trees]


def _lengths(sample: Sample) -> dict[int, int]:
    return dict(enumerate(n for gold in sample.parts for n in gold.brackets.lengths.tolist()))
