"""Scales: frozen, validated presets that choose the size of every experiment."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from fnmatch import fnmatchcase
from itertools import permutations
from pathlib import Path
from typing import Any

from treebias.corpora.locate import TreebankSource
from treebias.errors import InputError, unknown_name
from treebias.study.presets import PRESETS
from treebias.training.settings import (
    TRANSFERS,
    AnyRecipe,
    Architecture,
    AveragingRecipe,
    LstmArchitecture,
    MuonRecipe,
    Recipe,
)
from treebias.values import is_name, literal

_OPTIMIZERS = {"adamw": Recipe, "muon": MuonRecipe}
_CHOICES: dict[str, Collection[str]] = {
    "initialisation": ("gpt2", "large-embeddings", "mimetic"),
    "structure_optimizer": _OPTIMIZERS,
    "text_optimizer": _OPTIMIZERS,
    "transfer": TRANSFERS,
    "precision": ("fp32", "bf16", "fp16"),
    "text_separator": ("end-of-text", "none"),
    "lstm_optimizer": ("adamw", "averaged-sgd"),
}


def _setting(about: str, least: int = 1) -> Any:
    return field(metadata={"about": about, "least": least})


@dataclass(frozen=True)
class Scale:
    """Every field with a description can be overridden; see `get_scale`."""

    name: str
    stored_seeds: int  # for Ju et al.
    stored_lm_seeds: int  # for Li et al.
    stored_control_seeds: int  # for the questions that the papers leave open

    constituency_treebank: str = _setting("catalogue name or path, for the constituency arm")
    dependency_treebank: str = _setting("catalogue name or path, for the arc and depth arms")
    text: tuple[str, ...] = _setting("catalogue names or paths, for finetuning")
    wikipedia_words: int = _setting("words to parse, if a treebank is wikipedia")
    stanza_models: str = _setting("the folder of Stanza's models, or default")

    layers: int = _setting("GPT-2 blocks")
    width: int = _setting("size of a hidden state")
    heads: int = _setting("attention heads in a block")
    context: int = _setting("tokens in a block of data", least=2)
    dropout: float = _setting("on embeddings, attention and residuals")
    initialisation: str = _setting("gpt2, large-embeddings, or mimetic (queries equal to keys)")
    precision: str = _setting("fp32, or mixed bf16 or fp16; for both papers")

    structure_vocabulary: int = _setting("ids that are drawn for shapes", least=2)
    structure_steps: int = _setting("updates in pretraining")
    structure_batch: int = _setting("blocks in a pretraining update")
    structure_rate: float = _setting("peak learning rate in pretraining")
    structure_warmup: float = _setting("share of the pretraining steps that warm up")
    structure_optimizer: str = _setting("adamw or muon, in pretraining")
    structure_curriculum: float = _setting("share of its steps in which far pairs count more")

    transfer: str = _setting(f"the pretrained weights to keep: {', '.join(TRANSFERS)}")

    text_tokenizer: str = _setting("learned, or a Hugging Face model's name or folder")
    text_vocabulary: int = _setting("BPE pieces, if they are learned", least=257)
    text_separator: str = _setting("end-of-text before each paragraph, or none")
    text_share: float = _setting("share of the training text that finetuning reads")
    text_steps: int = _setting("updates in finetuning; 0 if it goes by epochs", least=0)
    text_epochs: int = _setting("passes over the text; 0 if it goes by steps", least=0)
    text_batch: int = _setting("blocks in a finetuning update")
    text_rate: float = _setting("peak learning rate in finetuning")
    text_rate_trials: int = _setting("rates around that one, from which each arm takes its best")
    text_warmup: float = _setting("share of the finetuning steps that warm up")
    text_optimizer: str = _setting("adamw or muon, in finetuning")

    evaluations: int = _setting("points on a validation curve, after step 0")
    validation_tokens: int = _setting("held-out tokens behind each such point")

    task_epochs: int = _setting("passes for Table 1's own models; 0 to use the others", least=0)
    task_sample: int = _setting("most items from each file of a BabyLM task")
    glue_rows: int = _setting("most rows of a (Super)GLUE task to train on, and to validate on")
    glue_epochs: int = _setting("most passes over them")
    glue_rate: float = _setting("peak learning rate on them")

    random_seeds: int = _setting("draws of random scores, in Tables 2 and 3")
    lm_text: tuple[str, ...] = _setting("catalogue names or paths, to train on beside the treebank")
    lm_layers: int = _setting("blocks of BERT and of GPT-2")
    lm_width: int = _setting("size of their hidden states")
    lm_heads: int = _setting("their attention heads in a block")
    lm_context: int = _setting("tokens in their blocks of data, and in the longest sentence", 2)
    lm_dropout: float = _setting("on their embeddings, attention and residuals")
    lm_batch: int = _setting("blocks in one of their updates")
    lm_warmup: float = _setting("share of the steps in which AdamW warms up")
    lm_evaluations: int = _setting("checkpoints to choose from, by validation perplexity")
    bert_vocabulary: int = _setting("WordPiece pieces", least=257)
    bert_steps: int = _setting("BERT's updates")
    bert_rate: float = _setting("BERT's peak learning rate")
    gpt2_vocabulary: int = _setting("BPE pieces, for the LSTM too", least=257)
    gpt2_steps: int = _setting("GPT-2's updates")
    gpt2_rate: float = _setting("GPT-2's peak learning rate")
    lstm_layers: int = _setting("layers of the AWD-LSTM")
    lstm_width: int = _setting("size of its embedding and its last layer")
    lstm_hidden: int = _setting("size of its other layers")
    lstm_context: int = _setting("tokens that its gradient flows back through", least=2)
    lstm_carry: int = _setting("updates over which its state is carried")
    lstm_dropout: float = _setting("multiplies its five dropout rates")
    lstm_batch: int = _setting("stretches of text in one of its updates")
    lstm_steps: int = _setting("its updates")
    lstm_optimizer: str = _setting("adamw or averaged-sgd")
    lstm_rate: float = _setting("its peak learning rate")
    impact_sentences: int = _setting("most sentences of a split that perturbed masking reads")
    impact_words: int = _setting("most words in such a sentence", least=2)

    def __post_init__(self) -> None:
        for setting in fields(self):
            if setting.metadata:
                value = _typed(setting.name, getattr(self, setting.name), setting.type)
                if setting.type is int and value < (least := setting.metadata["least"]):
                    raise InputError(f"{setting.name} must be at least {least}, not {value}")
                object.__setattr__(self, setting.name, value)
        for prefix in ("", "lm_"):
            width, heads = getattr(self, f"{prefix}width"), getattr(self, f"{prefix}heads")
            if width % heads:
                raise InputError(
                    f"{prefix}width ({width}) must be a multiple of {prefix}heads ({heads})"
                )
        if bool(self.text_steps) == bool(self.text_epochs):
            raise InputError(
                "one of text_steps and text_epochs must be at least 1, and the other 0"
            )
        if not 0 <= self.lstm_dropout < 2:
            raise InputError(
                f"lstm_dropout must be at least 0 and below 2, not {self.lstm_dropout}"
            )
        for name in settings_like("dropout", "lm_dropout", "*_warmup", "*_curriculum"):
            if not 0 <= (value := getattr(self, name)) < 1:
                raise InputError(f"{name} must be at least 0 and below 1, not {value}")
        if not 0 < self.text_share <= 1:
            raise InputError(f"text_share must be above 0 and at most 1, not {self.text_share}")
        for name in settings_like("*_rate"):
            if getattr(self, name) <= 0:
                raise InputError(f"{name} must be above 0, not {getattr(self, name)}")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise unknown_name(name, getattr(self, name), choices)

    def treebank(self, formalism: str) -> TreebankSource:
        """Named splits are held as text, so that a scale stays hashable."""
        text: str = getattr(self, f"{formalism}_treebank")
        splits = literal(text) if text.startswith("{") else None
        return splits if isinstance(splits, dict) else text

    @property
    def stanza_folder(self) -> Path | None:
        return None if self.stanza_models == "default" else Path(self.stanza_models).expanduser()

    @property
    def architecture(self) -> Architecture:
        return Architecture(self.layers, self.width, self.heads, self.context, self.dropout)

    # The betas and epsilons below are the authors', at every scale.
    @property
    def pretraining(self) -> Recipe:
        size = (self.structure_steps, self.structure_batch, self.structure_rate)
        recipe = _OPTIMIZERS[self.structure_optimizer]
        return recipe(*size, self.structure_warmup, 0.95, 1e-8, self.evaluations, self.precision)

    @property
    def finetuning(self) -> Recipe:
        size = (self.text_steps, self.text_batch, self.text_rate)
        recipe = _OPTIMIZERS[self.text_optimizer]
        return recipe(*size, self.text_warmup, 0.98, 1e-6, self.evaluations, self.precision)

    @property
    def text_rates(self) -> list[float]:
        """Those that are tried: each twice the one before, with `text_rate` in the middle."""
        lowest = -((self.text_rate_trials - 1) // 2)
        return [self.text_rate * 2.0**n for n in range(lowest, lowest + self.text_rate_trials)]

    def lm_architecture(self, model: str) -> Architecture | LstmArchitecture:
        """`model` is bert, gpt2 or lstm."""
        if model == "lstm":
            size = (self.lstm_layers, self.lstm_width, self.lstm_hidden)
            return LstmArchitecture(*size, self.lstm_context, self.lstm_carry, self.lstm_dropout)
        size = (self.lm_layers, self.lm_width, self.lm_heads)
        return Architecture(*size, self.lm_context, self.lm_dropout)

    def lm_recipe(self, model: str) -> AnyRecipe:
        batch = self.lstm_batch if model == "lstm" else self.lm_batch
        size = (getattr(self, f"{model}_steps"), batch, getattr(self, f"{model}_rate"))
        if model == "lstm" and self.lstm_optimizer == "averaged-sgd":
            return AveragingRecipe(*size, self.lm_evaluations, self.precision)
        return Recipe(*size, self.lm_warmup, 0.98, 1e-6, self.lm_evaluations, self.precision)

    def changes(self, among: Iterable[str] | None = None) -> str:
        """How this differs from its preset, in all settings or `among` some."""
        names, preset = SETTINGS if among is None else set(among), SCALES[self.name]
        changed = [n for n in SETTINGS if n in names and getattr(self, n) != getattr(preset, n)]
        return ", ".join(f"{name}={getattr(self, name)}" for name in changed)

    @property
    def title(self) -> str:
        return f"{self.name} ({self.changes()})" if self.changes() else self.name


def _unpathed(files: Any) -> Any:
    return [*map(str, files)] if isinstance(files, list | tuple) else str(files)


def _typed(name: str, value: Any, wanted: object) -> Any:
    """`value` as the field's type, so that 1 and 1.0, or a path and its string, give one key."""
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if wanted is int and is_number and isinstance(value, int):
        return value
    if wanted is float and is_number and math.isfinite(value):
        return float(value)
    if name.endswith("_treebank") and isinstance(value, Mapping):
        return repr({str(split): _unpathed(files) for split, files in value.items()})
    if wanted is str and is_name(value):
        return str(value)
    if wanted == tuple[str, ...]:
        values = value if isinstance(value, list | tuple) else [value]
        if values and all(map(is_name, values)):
            return tuple(map(str, values))
    kinds: dict[object, str] = {int: "a whole number", float: "a number", str: "a name"}
    raise InputError(f"{name} must be {kinds.get(wanted, 'one or more names')}, not {value!r}")


SETTINGS = {field.name: field.metadata["about"] for field in fields(Scale) if field.metadata}


def settings_like(*patterns: str) -> list[str]:
    """The settings whose names match, with `*` for any letters."""
    return [name for name in SETTINGS if any(fnmatchcase(name, p) for p in patterns)]


SCALES = {name: Scale(name, **values) for name, values in PRESETS.items()}
BRANCHING_SETTINGS = settings_like("random_seeds", "lm_*", "bert_*", "gpt2_*", "lstm_*", "impact_*")
PRETRAINING_SETTINGS = [name for name in SETTINGS if name not in BRANCHING_SETTINGS]


def get_scale(name: str, overrides: Mapping[str, Any] | None = None) -> Scale:
    if not isinstance(name, str) or name not in SCALES:
        raise unknown_name("scale", name, SCALES)
    for setting in overrides or {}:
        if setting not in SETTINGS:
            raise unknown_name("setting", setting, SETTINGS)
    given = dict(overrides or {})
    for one, other in permutations(
        ["text_steps", "text_epochs"]
    ):  # naming one sets the other aside
        if given.get(one):
            given.setdefault(other, 0)
    return replace(SCALES[name], **given)


def shortened(scale: Scale, steps: int) -> Scale:
    """For a model that trains while one watches, by the paper's method.

    The paper's own is too large, and gives way.
    """
    scale = SCALES["laptop"] if scale.name == "paper" else scale
    ours = ("initialisation", "structure_curriculum", "transfer", "text_share", "text_rate_trials")
    return replace(
        scale,
        **{name: getattr(SCALES["paper"], name) for name in ours},
        structure_steps=min(steps, scale.structure_steps),
        text_steps=min(steps, scale.text_steps or steps),
        text_epochs=0,
    )
