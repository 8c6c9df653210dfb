"""Building Li et al.'s jobs: twins trained on L and on L′, their trees, and random scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

from treebias.branching import chance_work, extraction_work, work
from treebias.branching.gold import DIRECTIONS, TOKENS_REVERSED, Gold
from treebias.branching.languages import DEFAULT_TREEBANKS, Language, has_dependencies
from treebias.core.scoring import Scoring
from treebias.core.settings import (
    RECIPES,
    AnyRecipe,
    Architecture,
    AveragingRecipe,
    LstmArchitecture,
    RotaryArchitecture,
)
from treebias.core.trees import Sentence, Tree
from treebias.data.corpora.deferred import deferred_corpus, deferred_treebank
from treebias.data.corpora.language import ENGLISH
from treebias.data.corpora.punctuation import punctuation_tags
from treebias.data.corpora.splits import Split
from treebias.data.corpora.text import Text, load_text
from treebias.data.corpora.treebanks import TreebankSource, split_treebank
from treebias.data.corpora.words import Sentences, with_words
from treebias.data.models.source import keyed_model
from treebias.engine.jobs.deferred import Deferred, DeferredData
from treebias.engine.jobs.job import Job, Tables, training_needs
from treebias.engine.values import base_names, joined
from treebias.presets.scales import Scale, settings_like

WHOLE_SENTENCES = "whole sentences"  # this labels a job whose impact reads every test sentence
MODELS = {"bert": "BERT", "gpt2": "GPT-2", "lstm": "LSTM"}

# A feature is a kind of activations with a distance. The first three are those of the paper.
FEATURES = [("hidden", "l2"), ("prefix-attention", "hellinger"), ("full-attention", "hellinger")]
OTHER_FEATURES = [
    ("hidden", "l1"),
    ("hidden", "cosine"),
    ("prefix-attention", "jensen-shannon"),
    ("prefix-attention", "l2"),
    ("full-attention", "jensen-shannon"),
]

_CHANCE_WORK: dict[str, Callable[..., Tables]] = {
    "parsers": chance_work.score_parsers,
    "features": chance_work.score_features,
}

# These settings bear on both transformers, and not on the LSTM.
_TRANSFORMER_SETTINGS = (
    "lm_layers",
    "lm_width",
    "lm_heads",
    "lm_context",
    "lm_dropout",
    "lm_batch",
    "lm_optimizer",
)
# A setting whose name ends in one of these has no bearing on an untrained model.
_TRAINING_ONLY = (
    "steps",
    "rate",
    "batch",
    "warmup",
    "evaluations",
    "optimizer",
    "precision",
    "masking",
)


@dataclass(eq=False)
class ModelGrid:
    """This builds the jobs of one scale and treebank. To build a job downloads and runs nothing."""

    scale: Scale
    treebank: TreebankSource
    pooling: str = "mean"
    right_bias: float = 0.0
    keep_punctuation: bool = False

    @cached_property
    def splits(self) -> dict[Split, list[Sentence]]:
        parts = split_treebank(self.treebank)
        return {split: list(with_words(trees)) for split, trees in parts.items()}

    @cached_property
    def gold(self) -> dict[str, Gold]:
        """Give the validation and test trees, ready for scoring."""
        everything = (sentence for part in self.splits.values() for sentence in part)
        tags = frozenset() if self.keep_punctuation else punctuation_tags(self.treebank, everything)
        return {split: Gold.of(self.splits[split], tags) for split in ("validation", "test")}

    @cached_property
    def _deferred_gold(self) -> dict[str, Deferred[Gold]]:
        def gold_of(split: str) -> Deferred[Gold]:
            digest_of = partial(_digest_of_split, split, self.keep_punctuation)
            return deferred_treebank(self.treebank, lambda: self.gold[split], digest_of)

        return {split: gold_of(split) for split in ("validation", "test")}

    @cached_property
    def _deferred_sentences(self) -> Deferred[Sentences]:
        return deferred_treebank(self.treebank, lambda: self.sentences, _digest_of_sentences)

    @cached_property
    def _has_dependencies(self) -> bool:
        return has_dependencies(self.treebank)

    @cached_property
    def text(self) -> Text:
        return load_text(self.scale.texts("lm_text"))

    @cached_property
    def sentences(self) -> Sentences:
        return Sentences(
            {
                split: [tree.surface if isinstance(tree, Tree) else tree.words for tree in trees]
                for split, trees in self.splits.items()
            }
        )

    def architecture(self, model: str) -> Architecture | LstmArchitecture:
        scale = self.scale
        if model == "lstm":
            size = (scale.lstm_layers, scale.lstm_width, scale.lstm_hidden)
            return LstmArchitecture(*size, scale.lstm_context, scale.lstm_carry, scale.lstm_dropout)
        size = (scale.lm_layers, scale.lm_width, scale.lm_heads)
        if model == "bert" and scale.bert_encoder == "modernbert":
            return RotaryArchitecture(*size, scale.lm_context, scale.lm_dropout, mlp=2)
        return Architecture(*size, scale.lm_context, scale.lm_dropout)

    def recipe(self, model: str) -> AnyRecipe:
        scale = self.scale
        steps, rate = getattr(scale, f"{model}_steps"), getattr(scale, f"{model}_rate")
        batch = scale.lstm_batch if model == "lstm" else scale.lm_batch
        optimizer = scale.lstm_optimizer if model == "lstm" else scale.lm_optimizer
        if optimizer == "averaged-sgd":
            return AveragingRecipe(steps, batch, rate, scale.lm_evaluations, scale.precision)
        return RECIPES[optimizer](
            steps,
            batch,
            rate,
            scale.lm_warmup,
            beta2=0.98,
            epsilon=1e-6,
            evaluations=scale.lm_evaluations,
            precision=scale.precision,
        )

    def corpus_job(self, model: str) -> Job:
        """Build the job that makes both directions' tokenizer and tokens. The LSTM uses GPT-2's."""
        kind = "bert" if model == "bert" else "gpt2"
        changes = self._changes(["lm_text", f"{kind}_vocabulary"])
        text = deferred_corpus(self.scale.texts("lm_text"), lambda: self.text)
        return Job(
            kind="corpus",
            version=1,
            function=work.prepare_corpus,
            settings={"kind": kind, "vocabulary": self._vocabulary(kind)},
            data=DeferredData(text=text, sentences=self._deferred_sentences),
            labels={"condition": kind, "changes": changes},
        )

    def training_job(self, model: str, direction: str, seed: int) -> Job:
        """Build the job that trains one model in one of `DIRECTIONS`, or `TOKENS_REVERSED`."""
        architecture, recipe = self.architecture(model), self.recipe(model)
        settings: dict[str, object] = {"model": model, "architecture": architecture, "seed": seed}
        # The usual share of masked tokens is left out of the key, so stored results still match.
        if model == "bert" and self.scale.bert_masking != 0.15:
            settings["masking"] = self.scale.bert_masking
        labels = {"condition": model, "direction": direction}
        return Job(
            kind="language-model",
            version=1,
            function=work.train_model,
            settings=settings | {"recipe": recipe, "direction": direction},
            parents={"corpus": self.corpus_job(model)},
            labels={**labels, "seed": seed, "changes": self._changes(self._bearing(model))},
            scale=self.scale,
            **training_needs(architecture, recipe, self._vocabulary(model)),
        )

    def extraction_job(self, model: str, seed: int, trained: bool = True) -> Job:
        """Build the job that measures the gaps of two twins, or of their shared initialisation."""
        bearing = self._bearing(model)
        if model == "bert":
            bearing += settings_like("impact_*")
        job = Job(
            kind="extract",
            version=1,
            function=extraction_work.from_trained,
            settings=self._extraction_settings(masks=model == "bert"),
            data=DeferredData(**self._deferred_gold),
            parents={
                direction: self.training_job(model, direction, seed) for direction in DIRECTIONS
            },
            labels={"condition": model, "seed": seed, "changes": self._changes(bearing, True)},
            memory=1.5e9 + 30 * self.architecture(model).weights(0),
            gpus=1,
        )
        if trained:
            return job
        initialisation = {"model": model, "architecture": self.architecture(model), "seed": seed}
        bearing = [name for name in bearing if not name.endswith(_TRAINING_ONLY)]
        changes = self._changes(bearing, extracts=True)
        return replace(
            job,
            function=extraction_work.from_untrained,
            settings={**job.settings, **initialisation},
            parents={"corpus": self.corpus_job(model)},
            labels=job.labels | {"condition": f"untrained {model}", "changes": changes},
        )

    def token_reversal_job(self, seed: int, trained: bool = True) -> Job:
        """Build GPT-2's `extraction_job` for a twin that reads each word's tokens backwards too."""
        job = self.extraction_job("gpt2", seed, trained)
        parents = dict(job.parents)
        if trained:
            parents["reversed"] = self.training_job("gpt2", TOKENS_REVERSED, seed)
        return replace(
            job,
            settings={**job.settings, "reverses_tokens": True},
            parents=parents,
            labels=job.labels | {"condition": f"{job.labels['condition']}, {TOKENS_REVERSED}"},
        )

    def pretrained_job(
        self, name: str, asks_hub: bool = False, trained: bool = True, whole_sentences: bool = False
    ) -> Job:
        """Build the job that scores the trees of someone else's model.

        In the key, a Hugging Face model counts by its name and commit, and a folder by its files.
        With `whole_sentences`, impact reads every test sentence and not a sample of short ones.
        """
        model_settings, model_files = keyed_model(name, asks_hub)
        settings = self._extraction_settings(masks=True) | model_settings
        condition = base_names(name)
        if not trained:
            settings["untrained"] = True
            condition = f"untrained {condition}"
        changes = self._changes(settings_like("impact_*"), extracts=True)
        if whole_sentences:
            settings["whole_sentences"] = True
            changes = joined(changes, WHOLE_SENTENCES)
        return Job(
            kind="pretrained",
            version=1,
            function=extraction_work.from_pretrained,
            settings=settings,
            data=DeferredData(**self._deferred_gold, **model_files),
            labels={"condition": condition, "changes": changes},
            has_user_input=bool(model_files) or "revision" in model_settings,
            memory=4e9,
            gpus=1,
        )

    def chance_job(self, factor: str, language: Language, scoring: Scoring) -> Job:
        """Build the job that tests all the `parsers`, or all the `features`, on random numbers."""
        settings: dict[str, object] = {"scoring": scoring, "seeds": self.scale.random_seeds}
        if factor == "features":
            settings["chosen"] = FEATURES + OTHER_FEATURES if language.is_main else FEATURES
            settings["right_bias"] = self.right_bias
        changes = joined(
            self.scale.changes(["random_seeds"]),
            _treebank_change(language.source, ENGLISH if language.is_main else language.name),
            *_unusual(scoring, "protocol", "level"),
            *_unusual(self, "keep_punctuation", "right_bias"),
        )
        return Job(
            kind=factor,
            version=1,
            function=_CHANCE_WORK[factor],
            settings=settings,
            data=DeferredData(gold=language.as_input(self.keep_punctuation)),
            labels={"condition": language.name, "changes": changes},
        )

    def unusual_options(self, extracts: bool = True) -> str:
        """Describe what is unusual about this grid, apart from the scale's settings.

        Options that bear only on trees are named only for a job that `extracts` them.
        """
        changes = [_treebank_change(self.treebank, ENGLISH)]
        if self._has_dependencies:
            changes.append("derived phrases")
        if extracts:
            changes += _unusual(self, "pooling", "right_bias", "keep_punctuation")
        return joined(*changes)

    def _vocabulary(self, model: str) -> int:
        return self.scale.bert_vocabulary if model == "bert" else self.scale.gpt2_vocabulary

    def _extraction_settings(self, masks: bool) -> dict[str, object]:
        sample = (self.scale.impact_sentences, self.scale.impact_words) if masks else (0, 0)
        return {"pooling": self.pooling, "right_bias": self.right_bias, "sample": sample}

    def _bearing(self, model: str) -> list[str]:
        """List the settings that bear on a model's training."""
        of_all_models = ("precision", "lm_text", "lm_warmup", "lm_evaluations")
        shared = ("gpt2_vocabulary",) if model == "lstm" else _TRANSFORMER_SETTINGS
        return settings_like(*of_all_models, f"{model}_*", *shared)

    def _changes(self, bearing: list[str], extracts: bool = False) -> str:
        """Describe how a job differs from the usual one, given the settings that bear on it."""
        return joined(self.scale.changes(bearing), self.unusual_options(extracts))


@lru_cache(maxsize=1)
def _usual_grid(treebank: str, keep_punctuation: bool) -> ModelGrid:
    return ModelGrid(Scale(), treebank, keep_punctuation=keep_punctuation)


def _digest_of_split(split: str, keep_punctuation: bool, treebank: str) -> str:
    return _usual_grid(treebank, keep_punctuation).gold[split].digest


def _digest_of_sentences(treebank: str) -> str:
    return _usual_grid(treebank, False).sentences.digest


def _treebank_change(source: TreebankSource, language: str) -> str:
    """Name the treebank, unless it is the usual one for its language."""
    if source == DEFAULT_TREEBANKS.get(language):
        return ""
    return f"treebank={base_names(source)}"


def _unusual(options: ModelGrid | Scoring, *names: str) -> list[str]:
    """List as `name=value` those of these fields that are not at their default."""
    changes = []
    for name in names:
        value, default = getattr(options, name), getattr(type(options), name)
        if value != default:
            changes.append(f"{name}={value}")
    return changes
