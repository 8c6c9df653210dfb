"""Li et al.'s grid: each model trained on L and on L′, and the trees extracted from the pair."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from treebias.branching.gold import Gold
from treebias.corpora.punctuation import punctuation_tags
from treebias.corpora.splits import Split
from treebias.corpora.text import Text, load_text
from treebias.corpora.treebanks import TreebankSource, split_treebank
from treebias.corpora.words import Sentences
from treebias.jobs.job import Job
from treebias.study.scales import Scale, settings_like
from treebias.study.study import Study
from treebias.training.model_source import keyed_model
from treebias.training.settings import LAPTOP_OPERATIONS, training_needs
from treebias.trees import DependencyTree, Sentence, Tree
from treebias.values import joined

MODELS = {"bert": "BERT", "gpt2": "GPT-2", "lstm": "LSTM"}
DIRECTIONS = ("original", "reversed")
STORED_PRETRAINED = ("google-bert/bert-base-cased", "openai-community/gpt2")

_TRAIN = "treebias.branching.training_work"
_EXTRACT = "treebias.branching.extraction_work"
_TRANSFORMER = ("lm_layers", "lm_width", "lm_heads", "lm_context", "lm_dropout", "lm_batch")
_OF_TRAINING = ("steps", "rate", "batch", "warmup", "evaluations", "optimizer", "precision")


@dataclass(frozen=True)
class Extraction:
    """How trees are taken from a model, apart from what validation chooses."""

    pooling: str = "mean"
    right_bias: float = 0.0
    keep_punctuation: bool = False

    def changes(self) -> list[str]:
        usual = asdict(Extraction())
        return [f"{name}={value}" for name, value in asdict(self).items() if value != usual[name]]


class ModelGrid:
    """The jobs of one scale and treebank. Building them reads the corpora, and trains nothing."""

    def __init__(
        self, scale: Scale, treebank: TreebankSource, extraction: Extraction | None = None
    ) -> None:
        self.scale, self.treebank, self.extraction = scale, treebank, extraction or Extraction()
        self._corpus_jobs: dict[str, Job] = {}

    @cached_property
    def splits(self) -> dict[Split, list[Sentence]]:
        return split_treebank(self.treebank)

    @cached_property
    def gold(self) -> dict[str, Gold]:
        """The validation and test trees."""
        everything = (sentence for part in self.splits.values() for sentence in part)
        kept = self.extraction.keep_punctuation
        tags = frozenset() if kept else punctuation_tags(self.treebank, everything)
        return {split: Gold.of(self.splits[split], tags) for split in ("validation", "test")}

    @cached_property
    def text(self) -> Text:
        return load_text(self.scale.lm_text)

    @cached_property
    def sentences(self) -> Sentences:
        return Sentences(
            {
                split: [tree.surface if isinstance(tree, Tree) else tree.words for tree in trees]
                for split, trees in self.splits.items()
            }
        )

    def corpus_job(self, model: str) -> Job:
        """The tokenizer that both directions share, and their tokens. The LSTM has GPT-2's."""
        kind = "bert" if model == "bert" else "gpt2"
        if kind not in self._corpus_jobs:
            self._corpus_jobs[kind] = Job(
                kind="corpus",
                version=1,
                function=f"{_TRAIN}:prepare_corpus",
                settings={"kind": kind, "vocabulary": self._vocabulary(kind)},
                data={"text": self.text, "sentences": self.sentences},
                labels={
                    "condition": kind,
                    "changes": self._changes(["lm_text", f"{kind}_vocabulary"]),
                },
                cost=10 + self.text.words("train") / 2e5,
                disk=14 * self.text.words("train"),
            )
        return self._corpus_jobs[kind]

    def training_job(self, model: str, direction: str, seed: int) -> Job:
        architecture, recipe = self.scale.lm_architecture(model), self.scale.lm_recipe(model)
        settings = {"model": model, "architecture": architecture, "seed": seed}
        labels = {"condition": model, "direction": direction}
        return Job(
            kind="language-model",
            version=1,
            function=f"{_TRAIN}:train_model",
            settings=settings | {"recipe": recipe, "direction": direction},
            parents={"corpus": self.corpus_job(model)},
            labels={**labels, "seed": seed, "changes": self._changes(self._bearing(model))},
            **training_needs(architecture, recipe, self._vocabulary(model)),
        )

    def extraction_job(self, model: str, seed: int, trained: bool = True) -> Job:
        """An untrained model has the weights that both trained ones started from."""
        bearing = self._bearing(model) + settings_like("impact_*") * (model == "bert")
        weights = self.scale.lm_architecture(model).weights(0)
        job = Job(
            kind="extract",
            version=1,
            function=f"{_EXTRACT}:from_trained",
            settings=self._extraction_settings(model == "bert"),
            data=self.gold,
            parents={
                direction: self.training_job(model, direction, seed) for direction in DIRECTIONS
            },
            labels={"condition": model, "seed": seed, "changes": self._changes(bearing, True)},
            cost=(20 if model == "bert" else 6)
            + 4 * weights * self._tokens_read(model) / LAPTOP_OPERATIONS,
            memory=1.5e9 + 30 * weights,
            gpus=1,
        )
        if trained:
            return job
        start = {"model": model, "architecture": self.scale.lm_architecture(model), "seed": seed}
        bearing = [name for name in bearing if not name.endswith(_OF_TRAINING)]
        return replace(
            job,
            function=f"{_EXTRACT}:from_untrained",
            settings={**job.settings, **start},
            parents={"corpus": self.corpus_job(model)},
            labels=job.labels
            | {"condition": f"untrained {model}", "changes": self._changes(bearing, True)},
        )

    def pretrained_job(self, name: str) -> Job:
        """A Hugging Face model counts by its name, or if it is a folder, by its files."""
        settings, data = keyed_model(name)
        return Job(
            kind="pretrained",
            version=1,
            function=f"{_EXTRACT}:from_pretrained",
            settings=self._extraction_settings(True) | settings,
            data={**self.gold, **data},
            labels={"condition": name, "changes": self._changes(settings_like("impact_*"), True)},
            cost=600,
            memory=4e9,
            gpus=1,
        )

    def training_jobs(self, seed: int) -> list[Job]:
        return [self.training_job(m, direction, seed) for m in MODELS for direction in DIRECTIONS]

    def extraction_jobs(self, seed: int) -> list[Job]:
        return [self.extraction_job(m, seed, trained) for trained in (True, False) for m in MODELS]

    def study(
        self, jobs_of: Callable[[int], list[Job]], seeds: Sequence[int] | None, recompute: bool
    ) -> Study:
        scale, changes = self.scale, self.own_changes(extracts=True)
        return Study.of(jobs_of, scale, scale.stored_lm_seeds, seeds, recompute, changes)

    def pretrained_study(self, names: Sequence[str], recompute: bool) -> Study:
        """These models, after any whose results are stored. Only those named are ever loaded."""
        jobs, known = ([*map(self.pretrained_job, own)] for own in (names, STORED_PRETRAINED))
        return Study.once(jobs, self.scale, recompute, self.own_changes(extracts=True), known)

    def own_changes(self, extracts: bool) -> list[str]:
        """What differs from the usual besides the scale's settings, in training or extraction."""
        changes = [f"treebank={self.treebank}"] * (self.treebank != "ptb-sample")
        changes += ["derived phrases"] * isinstance(self.splits["test"][0], DependencyTree)
        return changes + self.extraction.changes() * extracts

    def _tokens_read(self, model: str) -> float:
        """Roughly, in one direction. BERT reads a sentence once for each pair of its words."""
        tokens = 0.0
        for split in ("validation", "test"):
            lengths = [len(tree.words) for tree in self.splits[split]]
            short = [n for n in lengths if n <= self.scale.impact_words]
            masked = sum(n**3 / 2 for n in short[: self.scale.impact_sentences])
            tokens += 1.3 * (sum(lengths) + (model == "bert") * masked)
        return tokens

    def _vocabulary(self, model: str) -> int:
        return self.scale.bert_vocabulary if model == "bert" else self.scale.gpt2_vocabulary

    def _extraction_settings(self, masks: bool) -> dict[str, object]:
        sample = (self.scale.impact_sentences, self.scale.impact_words) if masks else (0, 0)
        pooling, right_bias = self.extraction.pooling, self.extraction.right_bias
        return {"pooling": pooling, "right_bias": right_bias, "sample": sample}

    def _bearing(self, model: str) -> list[str]:
        """The settings that bear on a model's training."""
        own = ("gpt2_vocabulary",) if model == "lstm" else _TRANSFORMER
        return settings_like(
            "precision", "lm_text", "lm_warmup", "lm_evaluations", f"{model}_*", *own
        )

    def _changes(self, bearing: list[str], extracts: bool = False) -> str:
        return joined(self.scale.changes(bearing), *self.own_changes(extracts))
