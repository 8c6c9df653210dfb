"""This audits a real model, which is given by name or folder, and chooses its layer and head."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from treebias.branching.audit import explanation, twins
from treebias.branching.audit.factors import MODEL, MODEL_OR_FEATURE, Findings, examine
from treebias.branching.audit.labels import label_of
from treebias.branching.audit.method import PROBE, Method
from treebias.branching.audit.sample import Sample
from treebias.branching.audit.selection import Selector
from treebias.branching.feature_cache import HIDDEN, IMPACT, FeatureCache
from treebias.branching.gold import Gold
from treebias.branching.models import LanguageModel
from treebias.branching.scores import Scores
from treebias.branching.user_functions import Function
from treebias.core import extraction
from treebias.core.brackets import Brackets, counted
from treebias.core.errors import InputError
from treebias.core.extraction import Chance, Choice, Features, Sweep
from treebias.core.parsers import Parser, is_blind
from treebias.core.scoring import Scoring
from treebias.data.models.source import check_model, source_of
from treebias.engine.jobs.messages import progress_bar

_ORIGINAL, _REVERSED = _SIDES = (0, 1)  # L and L′
_STEPS = (1, -1)  # through the words of each side
_SENTENCES_TO_CHECK_ON = 200


class NamedModel:
    """This is a masked model with its mirror twin, or a pair of models for L and for L′.

    A mirror twin needs no training: its activations for a reversed sentence are the mirror image
    of the model's for the original. Call `select_sentences` first, and then `examine`.
    """

    def __init__(
        self,
        names: Sequence[Any],
        parser: Function | None,
        takes: str | None,
        feature: Function | None,
        weights: str | None,
        pooling: str,
        wanted: dict[str, Any],
    ) -> None:
        self.pooling = pooling
        self.sources = [check_model(name) for name in names]
        self.labels = [label_of(source) for source in self.sources]
        self.models = [LanguageModel.load(*source_of(source, None)) for source in self.sources]
        # A fingerprint copies the weights, so from here on it does no harm if their files change.
        self.fingerprints = [model.fingerprint for model in self.models]
        self.has_mirror_twin = len(self.models) == 1
        if not self.has_mirror_twin:
            twins.check_built_alike(self.labels, self.models)
        elif self.models[0].is_causal:
            raise InputError(
                f"{names[0]} reads from left to right, so it has no mirror twin, and reversed "
                "sentences would only show that it never learned them. Give a pair: this model, "
                "and then a twin that was trained on reversed text."
            )

        self.method = Method(self.models[0], parser, takes, feature, weights)
        if is_blind(self.method.parser):
            raise InputError(
                f"The parser {self.method.parser.name} reads no features, so a model would make "
                "no difference. Leave the model out."
            )
        self.masks = self.method.kind == IMPACT
        self.caches = [FeatureCache(model, self.method.kind, pooling) for model in self.models]
        _, _, probe = next(self._read([PROBE]))
        self.possible = self.method.choices(extraction.choices_in(probe), **wanted)

    def select_sentences(
        self, sample: Sample, validation: Sample | None, count: int | None, required: set[int]
    ) -> None:
        """Check that the models suit this language, and narrow the sample to what is scored."""
        examples = next(iter(sample.parts)).words[:_SENTENCES_TO_CHECK_ON]
        for model in self.models:
            model.check_known(examples)
        if not self.has_mirror_twin:
            twins.check_directions(self.labels, self.models, examples)
        self._selector = Selector(self.models, self.masks, examples)
        must_choose = len(self.possible) > 1
        self._selection = self._selector.select(sample, validation, count, required, must_choose)
        self._chosen_on = validation.description if validation else "which are not scored"
        sample.narrow(self._selection.scored)

    def examine(self, sample: Sample, scoring: Scoring, seeds: int, mirrored: bool) -> Findings:
        """Score the model's trees, and measure the gap of each factor alone."""
        if self.has_mirror_twin:
            # The twin itself has no bias, so it tests the feature in place of random activations.
            pipeline, model_factor = Chance(self.method.parser), "feature"
        else:
            pipeline = Chance(self.method.parser, self.method.feature)
            can_tell_apart = self.method.feature or self.method.activations == HIDDEN
            model_factor = MODEL if can_tell_apart else MODEL_OR_FEATURE

        models = " and ".join(dict.fromkeys(self.labels))
        name = " + ".join([models, *self.method.names])
        score_models = partial(self._score, scoring)
        findings = examine(
            name, sample, pipeline, scoring, seeds, mirrored, score_models, model_factor
        )
        findings.remarks.extend(self._remarks())
        return findings

    def examples(self) -> "_Examples":
        """Keep what is needed to draw any of the scored sentences later."""
        source, fingerprint, gold = self.sources[0], self.fingerprints[0], self._selection.scored
        return _Examples(source, fingerprint, self.pooling, gold, self.chosen[0], self._trees)

    def _score(self, scoring: Scoring, unbiased: Parser) -> list[Scores]:
        """Score the trees of the audited parser, and those of the `unbiased` one."""
        audited, gold = self.method.parser, self._selection.scored
        parsers = list(dict.fromkeys([audited, unbiased]))
        best = self._choose(parsers, scoring)
        sweeps = dict(self._sweeps("Scoring", gold, list(best.values()), parsers))

        scores = {}
        for parser in parsers:
            original, reversed_ = (sweeps[parser, side][best[parser, side]] for side in _SIDES)
            scores[parser] = Scores(scoring, reads_words=True)
            scores[parser].add(gold, [original], [reversed_])
        self.chosen = [best[audited, side] for side in _SIDES]
        self._trees = [sweeps[audited, side][best[audited, side]] for side in _SIDES]
        return [scores[audited], scores[unbiased]]

    def _choose(
        self, parsers: Sequence[Parser], scoring: Scoring
    ) -> dict[tuple[Parser, int], Choice]:
        """Find the layer, head and distance with the best F1, for each parser and each side."""
        gold = self._selection.for_choosing
        if not gold:
            return {(parser, side): self.possible[0] for parser in parsers for side in _SIDES}
        gold_brackets = {_ORIGINAL: gold.brackets, _REVERSED: gold.reversed.brackets}
        best = {}
        for (parser, side), trees in self._sweeps("Choosing", gold, self.possible, parsers):
            f1 = extraction.scores_of(trees, gold_brackets[side], scoring)
            best[parser, side] = max(f1, key=f1.__getitem__)
        return best

    def _sweeps(
        self, title: str, gold: Gold, choices: Sequence[Choice], parsers: Sequence[Parser]
    ) -> Iterator[tuple[tuple[Parser, int], Sweep]]:
        """Read the sentences once, and yield the trees of each choice for each parser and side."""
        needed = sorted({f"{c.parser} {c.feature} {c.distance}".strip() for c in choices})
        costs = [round(self._selector.operations(len(words))) for words in gold.words]
        by_side: dict[int, list[tuple[int, Features]]] = {side: [] for side in _SIDES}
        with progress_bar(title, len(_SIDES) * sum(costs)) as bar:
            for side, number, features in self._read(gold.words):
                by_side[side].append((number, {name: features[name] for name in needed}))
                bar.update(costs[number])

        lengths = gold.brackets.lengths
        for parser in parsers:
            for side in _SIDES:
                trees = extraction.sweep(
                    by_side[side], lengths, step=_STEPS[side], only=set(choices), instead=parser
                )
                yield (parser, side), trees

    def _read(self, sentences: Sequence[Sequence[str]]) -> Iterator[tuple[int, int, Features]]:
        """Yield a side, a sentence's number and its features, for both sides of each sentence."""
        for side, cache in enumerate(self.caches):
            as_read = [words[:: _STEPS[side]] for words in sentences]
            for number, arrays in cache.arrays(as_read):
                yield side, number, self.method.features(arrays)
                if self.has_mirror_twin:
                    yield _REVERSED, number, self.method.features(arrays, mirrored=True)

    def _remarks(self) -> list[str]:
        """Say what was chosen, which model read L′, and which sentences were left out."""
        for_original, for_reversed = self.chosen
        if for_original == for_reversed:
            chosen = f"{for_original} for both languages"
        else:
            chosen = f"{for_original} for L, and {for_reversed} for L′"
        if others := len(self._selection.for_choosing):
            remarks = [f"Chosen on {others:,} other sentences ({self._chosen_on}): {chosen}."]
        else:
            remarks = [f"Nothing was left to choose: {chosen}."]

        if self.has_mirror_twin:
            remarks.append(explanation.MIRROR_TWIN)
        else:
            twin = self.labels[1]
            remarks.append(f"L′ was read by {twin}, which must have been trained on reversed text.")
        remarks += self._selection.remarks
        if len(set(self.fingerprints)) < len(self.models):
            remarks.append(explanation.served_twice("model"))
        return remarks


@dataclass(frozen=True)
class _Examples:
    """Calling this with a sentence's number gives the arguments of `plot_example` for it.

    The model is loaded again each time, so that a finished audit does not keep it in memory.
    """

    source: str
    fingerprint: str
    pooling: str
    gold: Gold
    choice: Choice  # for L
    trees: Sequence[Brackets]  # for L and for L′

    def __call__(self, number: int) -> tuple[Any, ...]:
        model = LanguageModel.load(*source_of(self.source, None))
        if model.fingerprint != self.fingerprint:
            raise InputError(
                f"{self.source}: this model has changed since the audit, so the figure would not "
                "match its trees. Run the audit again."
            )
        words = self.gold.words[number]
        word_map = model.map_of(words, self.choice, self.pooling)
        title = str(self.choice)
        if self.choice.feature == HIDDEN:
            title += "\n(drawn: L2 between any two words)"
        gold_spans = [(start, end) for _, start, end in counted(self.gold.trees[number])]
        predicted = [brackets.trees()[number] for brackets in self.trees]
        return words, word_map, title, gold_spans, predicted
