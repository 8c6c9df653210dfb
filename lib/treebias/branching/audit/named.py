"""This audits a real model, which is given by name or folder, and chooses its layer and head."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from treebias.branching.audit import explanation, twins
from treebias.branching.audit.factors import (
    MODEL,
    MODEL_OR_FEATURE,
    Findings,
    check_symmetry,
    examine,
)
from treebias.branching.audit.labels import label_of
from treebias.branching.audit.method import Method
from treebias.branching.audit.sample import Sample
from treebias.branching.audit.selection import Selector
from treebias.branching.choosing import Candidates, Extractor, Progress
from treebias.branching.feature_cache import HIDDEN, IMPACT, FeatureCache
from treebias.branching.gold import Gold
from treebias.branching.models import LanguageModel
from treebias.branching.scores import Scores
from treebias.branching.user_functions import Function
from treebias.core.brackets import Brackets, counted
from treebias.core.errors import InputError
from treebias.core.extraction import Chance, Choice
from treebias.core.parsers import Parser, is_blind
from treebias.core.scoring import Scoring
from treebias.data.models.source import check_model, source_of
from treebias.engine.jobs.messages import progress_bar


class NamedModel:
    """This is one model, or a pair of models for L and for L′.

    A masked model has a mirror twin that reads L′ for it. A causal model alone has no L′, and so
    no gap. Call `select_sentences` first, and then `examine`.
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
        if len(self.models) == 2:
            twins.check_built_alike(self.labels, self.models)

        self.method = Method(self.models[0], parser, takes, feature, weights)
        if is_blind(self.method.parser):
            raise InputError(
                f"The parser {self.method.parser.name} reads no features, so a model would make "
                "no difference. Leave the model out."
            )
        self.masks = self.method.kind == IMPACT
        outputs = [FeatureCache(model, self.method.kind, pooling) for model in self.models]
        twin = outputs[1] if len(outputs) == 2 else None
        self.extractor = Extractor(outputs[0], twin, self.method.features)
        self.possible = self.method.choices(self.extractor.offered(), **wanted)

    @property
    def label(self) -> str:
        return " and ".join(dict.fromkeys(self.labels))

    def select_sentences(
        self, sample: Sample, validation: Sample | None, count: int | None, required: set[int]
    ) -> None:
        """Check that the models suit this language, and narrow the sample to what is scored."""
        examples = next(iter(sample.parts)).words[: twins.EXAMPLES]
        for model in self.models:
            model.check_known(examples)
        if self.extractor.twin:
            twins.check_directions(self.labels, self.models, examples)
        selector = Selector(self.models, self.masks, examples)
        must_choose = len(self.possible) > 1
        self._selection = selector.select(sample, validation, count, required, must_choose)
        self._chosen_on = validation.description if validation else "which are not scored"
        sample.narrow(self._selection.scored, self._selection.left_out)

    def examine(self, sample: Sample, scoring: Scoring, seeds: int, mirrored: bool) -> Findings:
        """Score the model's trees, and measure the gap of each factor alone."""
        name = " + ".join([self.label, *self.method.names])
        if len(self.extractor.sides) == 1:
            [scores] = self._score(scoring)
            is_symmetric, on_symmetry = check_symmetry(self.method.parser)
            remarks = [] if is_symmetric else [on_symmetry]
            return Findings(name, scores, {}, remarks + self._remarks())

        if self.extractor.has_mirror_twin:
            # The twin itself has no bias, so it tests the feature in place of random activations.
            pipeline, model_factor = Chance(self.method.parser), "feature"
        else:
            pipeline = Chance(self.method.parser, self.method.feature)
            can_tell_apart = self.method.feature or self.method.activations == HIDDEN
            model_factor = MODEL if can_tell_apart else MODEL_OR_FEATURE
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

    def _score(self, scoring: Scoring, *unbiased: Parser) -> list[Scores]:
        """Score the trees of the audited parser, and then those of an `unbiased` one, if given."""
        audited, gold = self.method.parser, self._selection.scored
        parsers = [audited, *unbiased]
        choosing = [audited] if self.extractor.has_mirror_twin else parsers
        candidates = {parser: Candidates(self.possible, scoring, parser) for parser in choosing}
        with _progress("Choosing") as progress:
            chosen = self.extractor.choose(candidates, self._selection.for_choosing, progress)
        self.chosen = chosen[audited].choices
        for parser in set(parsers) - set(choosing):
            # With a mirror twin, this parser only tests the feature, and any layer serves for that.
            chosen[parser] = chosen[audited]._replace(choices=[self.chosen[0]] * 2, parser=parser)

        with _progress("Scoring") as progress:
            trees = self.extractor.trees(chosen, gold, progress)
        self._trees = trees[audited]
        scores = {parser: Scores.of(gold, by_side, scoring) for parser, by_side in trees.items()}
        return [scores[parser] for parser in parsers]

    def _remarks(self) -> list[str]:
        """Say what was chosen, which model read L′, and how the sentences were selected."""
        if len(self.chosen) == 1:
            chosen = str(self.chosen[0])
        elif self.chosen[0] == self.chosen[1]:
            chosen = f"{self.chosen[0]} for both languages"
        else:
            chosen = f"{self.chosen[0]} for L, and {self.chosen[1]} for L′"
        if others := len(self._selection.for_choosing):
            remarks = [f"Chosen on {others:,} other sentences ({self._chosen_on}): {chosen}."]
        else:
            remarks = [f"Nothing was left to choose: {chosen}."]

        if self.extractor.has_mirror_twin:
            remarks.append(explanation.MIRROR_TWIN)
        elif self.extractor.twin:
            twin = self.labels[1]
            remarks.append(f"L′ was read by {twin}, which must have been trained on reversed text.")
        remarks += self._selection.remarks
        if len(set(self.fingerprints)) < len(self.models):
            remarks.append(explanation.served_twice("model"))
        return remarks


@contextmanager
def _progress(title: str) -> Iterator[Progress]:
    with progress_bar(title, 100) as bar:
        yield lambda share: bar.update(int(100 * share) - bar.n)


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
    trees: Sequence[Brackets]  # for L, and for L′ if there is a twin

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
