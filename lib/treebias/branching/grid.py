"""Li et al.'s grid: twins trained on L and on L′, their trees, and the jobs on random scores."""

from dataclasses import dataclass, replace
from functools import cached_property

from treebias.branching.languages import DEFAULT_TREEBANKS, Language
from treebias.core.gold import Gold
from treebias.core.scoring import Scoring
from treebias.core.settings import (
    RECIPES,
    AnyRecipe,
    Architecture,
    AveragingRecipe,
    LstmArchitecture,
    RotaryArchitecture,
)
from treebias.core.trees import DependencyTree, Sentence, Tree
from treebias.data.corpora.deferred import deferred_corpus
from treebias.data.corpora.language import ENGLISH
from treebias.data.corpora.punctuation import punctuation_tags
from treebias.data.corpora.splits import Split
from treebias.data.corpora.text import Text, load_text
from treebias.data.corpora.treebanks import TreebankSource, split_treebank
from treebias.data.corpora.words import Sentences, with_words
from treebias.data.models.source import keyed_model
from treebias.data.trees.brackets import parse_tree
from treebias.engine.jobs.deferred import DeferredData
from treebias.engine.jobs.job import Job, training_needs
from treebias.engine.values import base_names, joined
from treebias.presets.scales import Scale, settings_like

MODELS = {"bert": "BERT", "gpt2": "GPT-2", "lstm": "LSTM"}
DIRECTIONS = ("original", "reversed")

# The paper's three features, and then their other distances.
FEATURES = [("hidden", "l2"), ("prefix-attention", "hellinger"), ("full-attention", "hellinger")]
OTHER_FEATURES = [
    ("hidden", "l1"),
    ("hidden", "cosine"),
    ("prefix-attention", "jensen-shannon"),
    ("prefix-attention", "l2"),
    ("full-attention", "jensen-shannon"),
]

# An invented sentence, whose maps and trees are kept from each pretrained model.
EXAMPLE = parse_tree(
    "(S (NP (DT The) (JJ old) (NN ferry)) (VP (VBD left) (NP (DT the) (NN harbor)) "
    "(PP (IN at) (NN dawn))))"
)

_WORK, _EXTRACTION = "treebias.branching.work", "treebias.branching.extraction_work"
_TRANSFORMER = (
    "lm_layers",
    "lm_width",
    "lm_heads",
    "lm_context",
    "lm_dropout",
    "lm_batch",
    "lm_optimizer",
)
_OF_TRAINING = (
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
    """The jobs of one scale and treebank. Building them reads the corpora, and trains nothing."""

    scale: Scale
    treebank: TreebankSource
    pooling: str = "mean"
    right_bias: float = 0.0
    keep_punctuation: bool = False

    @cached_property
    def splits(self) -> dict[Split, list[Sentence]]:
        return {split: [*with_words(own)] for split, own in split_treebank(self.treebank).items()}

    @cached_property
    def gold(self) -> dict[str, Gold]:
        """The validation and test trees."""
        everything = (sentence for part in self.splits.values() for sentence in part)
        tags = frozenset() if self.keep_punctuation else punctuation_tags(self.treebank, everything)
        return {split: Gold.of(self.splits[split], tags) for split in ("validation", "test")}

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
        s = self.scale
        if model == "lstm":
            size = (s.lstm_layers, s.lstm_width, s.lstm_hidden)
            return LstmArchitecture(*size, s.lstm_context, s.lstm_carry, s.lstm_dropout)
        shape = (s.lm_layers, s.lm_width, s.lm_heads, s.lm_context, s.lm_dropout)
        is_modern = model == "bert" and s.bert_encoder == "modernbert"
        return RotaryArchitecture(*shape, mlp=2) if is_modern else Architecture(*shape)

    def recipe(self, model: str) -> AnyRecipe:
        s = self.scale
        batch = s.lstm_batch if model == "lstm" else s.lm_batch
        size = (getattr(s, f"{model}_steps"), batch, getattr(s, f"{model}_rate"))
        optimizer = s.lstm_optimizer if model == "lstm" else s.lm_optimizer
        if optimizer == "averaged-sgd":
            return AveragingRecipe(*size, s.lm_evaluations, s.precision)
        return RECIPES[optimizer](*size, s.lm_warmup, 0.98, 1e-6, s.lm_evaluations, s.precision)

    def corpus_job(self, model: str) -> Job:
        """The tokenizer that both directions share, and their tokens. The LSTM has GPT-2's."""
        kind = "bert" if model == "bert" else "gpt2"
        changes = self._changes(["lm_text", f"{kind}_vocabulary"])
        text = deferred_corpus(self.scale.texts("lm_text"), lambda: self.text)
        return Job(
            kind="corpus",
            version=1,
            function=f"{_WORK}:prepare_corpus",
            settings={"kind": kind, "vocabulary": self._vocabulary(kind)},
            data=DeferredData(text=text, sentences=self.sentences),
            labels={"condition": kind, "changes": changes},
        )

    def training_job(self, model: str, direction: str, seed: int) -> Job:
        architecture, recipe = self.architecture(model), self.recipe(model)
        settings: dict[str, object] = {"model": model, "architecture": architecture, "seed": seed}
        if model == "bert" and self.scale.bert_masking != 0.15:  # the paper's is in no key
            settings["masking"] = self.scale.bert_masking
        labels = {"condition": model, "direction": direction}
        return Job(
            kind="language-model",
            version=1,
            function=f"{_WORK}:train_model",
            settings=settings | {"recipe": recipe, "direction": direction},
            parents={"corpus": self.corpus_job(model)},
            labels={**labels, "seed": seed, "changes": self._changes(self._bearing(model))},
            **training_needs(architecture, recipe, self._vocabulary(model)),
        )

    def extraction_job(self, model: str, seed: int, trained: bool = True) -> Job:
        """An untrained model has the weights that both trained ones started from."""
        bearing = self._bearing(model) + settings_like("impact_*") * (model == "bert")
        job = Job(
            kind="extract",
            version=1,
            function=f"{_EXTRACTION}:from_trained",
            settings=self._extraction_settings(model == "bert"),
            data=self.gold,
            parents={
                direction: self.training_job(model, direction, seed) for direction in DIRECTIONS
            },
            labels={"condition": model, "seed": seed, "changes": self._changes(bearing, True)},
            memory=1.5e9 + 30 * self.architecture(model).weights(0),
            gpus=1,
        )
        if trained:
            return job
        start = {"model": model, "architecture": self.architecture(model), "seed": seed}
        bearing = [name for name in bearing if not name.endswith(_OF_TRAINING)]
        return replace(
            job,
            function=f"{_EXTRACTION}:from_untrained",
            settings={**job.settings, **start},
            parents={"corpus": self.corpus_job(model)},
            labels=job.labels
            | {"condition": f"untrained {model}", "changes": self._changes(bearing, True)},
        )

    def pretrained_job(self, name: str, asks_hub: bool = False, trained: bool = True) -> Job:
        """A Hugging Face model counts by its name and commit, and a folder by its files."""
        settings, data = keyed_model(name, asks_hub)
        changes = self._changes(settings_like("impact_*"), True)
        return Job(
            kind="pretrained",
            version=1,
            function=f"{_EXTRACTION}:from_pretrained",
            settings=self._extraction_settings(True)
            | settings
            | ({} if trained else {"untrained": True}),
            data={**self.gold, **data},
            labels={
                "condition": "untrained " * (not trained) + base_names(name),
                "changes": changes,
            },
            own=bool(data) or "revision" in settings,
            memory=4e9,
            gpus=1,
        )

    def chance_job(self, factor: str, language: Language, scoring: Scoring) -> Job:
        """The gaps of all `parsers` on random scores, or of all `features` on random weights."""
        settings = {"scoring": scoring, "seeds": self.scale.random_seeds}
        if factor == "features":
            chosen = FEATURES + OTHER_FEATURES * language.is_main
            settings |= {"chosen": chosen, "right_bias": self.right_bias}
        changes = joined(
            self.scale.changes(["random_seeds"]),
            _treebank_change(language.source, ENGLISH if language.is_main else language.name),
            *_unusual(scoring, "protocol", "level"),
            *_unusual(self, "keep_punctuation", "right_bias"),
        )
        return Job(
            kind=factor,
            version=1,
            function=f"treebias.branching.chance_work:score_{factor}",
            settings=settings,
            data={"gold": language.scored(self.keep_punctuation)},
            labels={"condition": language.name, "changes": changes},
        )

    def own_changes(self, extracts: bool = True, derived: bool | None = None) -> str:
        """What differs from the usual besides the scale's settings, in training or extraction."""
        if derived is None:
            derived = isinstance(self.splits["test"][0], DependencyTree)
        options = _unusual(self, "pooling", "right_bias", "keep_punctuation") * extracts
        return joined(
            _treebank_change(self.treebank, ENGLISH), "derived phrases" * derived, *options
        )

    def _vocabulary(self, model: str) -> int:
        return self.scale.bert_vocabulary if model == "bert" else self.scale.gpt2_vocabulary

    def _extraction_settings(self, masks: bool) -> dict[str, object]:
        sample = (self.scale.impact_sentences, self.scale.impact_words) if masks else (0, 0)
        return {"pooling": self.pooling, "right_bias": self.right_bias, "sample": sample}

    def _bearing(self, model: str) -> list[str]:
        """The settings that bear on a model's training."""
        own = ("gpt2_vocabulary",) if model == "lstm" else _TRANSFORMER
        return settings_like(
            "precision", "lm_text", "lm_warmup", "lm_evaluations", f"{model}_*", *own
        )

    def _changes(self, bearing: list[str], extracts: bool = False) -> str:
        return joined(self.scale.changes(bearing), self.own_changes(extracts))


def _treebank_change(source: TreebankSource, language: str) -> str:
    return f"treebank={base_names(source)}" * (source != DEFAULT_TREEBANKS.get(language))


def _unusual(options: ModelGrid | Scoring, *names: str) -> list[str]:
    """Those of these fields that are not at their default."""
    values = {name: getattr(options, name) for name in names}
    return [f"{n}={value}" for n, value in values.items() if value != getattr(type(options), n)]
