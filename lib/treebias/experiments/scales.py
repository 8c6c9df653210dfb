"""Scales: frozen, validated presets that choose the size of every experiment."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import PurePath
from typing import Any

from treebias.errors import InputError, unknown_name
from treebias.training.settings import Architecture, Recipe

_PRECISIONS = ("fp32", "bf16", "fp16")


def _setting(about: str, least: int = 1) -> Any:
    return field(metadata={"about": about, "least": least})


@dataclass(frozen=True)
class Scale:
    """Every field with a description can be overridden; see `get_scale`."""

    name: str
    stored_seeds: int

    constituency_treebank: str = _setting("catalogue name or path, for the constituency arm")
    dependency_treebank: str = _setting("catalogue name or path, for the arc and depth arms")
    text: tuple[str, ...] = _setting("catalogue names or paths, for finetuning")

    layers: int = _setting("GPT-2 blocks")
    width: int = _setting("size of a hidden state")
    heads: int = _setting("attention heads in a block")
    context: int = _setting("tokens in a block of data", least=2)
    dropout: float = _setting("on embeddings, attention and residuals")
    precision: str = _setting("fp32, or mixed bf16 or fp16")

    structure_vocabulary: int = _setting("ids that are drawn for shapes", least=2)
    structure_steps: int = _setting("updates in pretraining")
    structure_batch: int = _setting("blocks in a pretraining update")
    structure_rate: float = _setting("peak learning rate in pretraining")
    structure_warmup: float = _setting("share of the pretraining steps that warm up")

    text_vocabulary: int = _setting("BPE pieces, learned from the training text", least=257)
    text_steps: int = _setting("updates in finetuning")
    text_batch: int = _setting("blocks in a finetuning update")
    text_rate: float = _setting("peak learning rate in finetuning")
    text_warmup: float = _setting("share of the finetuning steps that warm up")

    evaluations: int = _setting("points on a validation curve, after step 0")
    validation_tokens: int = _setting("held-out tokens behind each such point")

    def __post_init__(self) -> None:
        for setting in fields(self):
            if setting.metadata:
                value = _typed(setting.name, getattr(self, setting.name), setting.type)
                if setting.type is int and value < (least := setting.metadata["least"]):
                    raise InputError(f"{setting.name} must be at least {least}, not {value}")
                object.__setattr__(self, setting.name, value)
        if self.width % self.heads:
            raise InputError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        for name in ("dropout", "structure_warmup", "text_warmup"):
            if not 0 <= (value := getattr(self, name)) < 1:
                raise InputError(f"{name} must be at least 0 and below 1, not {value}")
        for name in ("structure_rate", "text_rate"):
            if getattr(self, name) <= 0:
                raise InputError(f"{name} must be above 0, not {getattr(self, name)}")
        if self.precision not in _PRECISIONS:
            raise unknown_name("precision", self.precision, _PRECISIONS)

    @property
    def architecture(self) -> Architecture:
        return Architecture(self.layers, self.width, self.heads, self.context, self.dropout)

    # The betas and epsilons below are the authors', at every scale.
    @property
    def pretraining(self) -> Recipe:
        size = (self.structure_steps, self.structure_batch, self.structure_rate)
        return Recipe(*size, self.structure_warmup, 0.95, 1e-8, self.evaluations, self.precision)

    @property
    def finetuning(self) -> Recipe:
        size = (self.text_steps, self.text_batch, self.text_rate)
        return Recipe(*size, self.text_warmup, 0.98, 1e-6, self.evaluations, self.precision)

    def changes(self, ignoring: tuple[str, ...] = ()) -> str:
        """How this differs from its preset, but for settings that start with one of `ignoring`."""
        preset = asdict(SCALES[self.name])
        changed = {name: value for name, value in asdict(self).items() if value != preset[name]}
        return ", ".join(f"{k}={v}" for k, v in changed.items() if not k.startswith(ignoring))

    @property
    def title(self) -> str:
        return f"{self.name} ({self.changes()})" if self.changes() else self.name


def _typed(name: str, value: Any, wanted: object) -> Any:
    """`value` as the field's type, so that 1 and 1.0, or a path and its string, give one key."""
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if wanted is int and is_number and isinstance(value, int):
        return value
    if wanted is float and is_number and math.isfinite(value):
        return float(value)
    if wanted is str and isinstance(value, str | PurePath):
        return str(value)
    if wanted == tuple[str, ...]:
        values = value if isinstance(value, list | tuple) else [value]
        if values and all(isinstance(item, str | PurePath) for item in values):
            return tuple(map(str, values))
    kinds: dict[object, str] = {int: "a whole number", float: "a number", str: "a name"}
    raise InputError(f"{name} must be {kinds.get(wanted, 'one or more names')}, not {value!r}")


SETTINGS = {field.name: field.metadata["about"] for field in fields(Scale) if field.metadata}

_LAPTOP = Scale(
    name="laptop",
    stored_seeds=5,
    constituency_treebank="ptb-sample",
    dependency_treebank="ptb-sample-dependencies",
    text=("gutenberg", "brown"),
    layers=2,
    width=96,
    heads=4,
    context=64,
    dropout=0.0,  # finetuning sees a quarter of the text once, so there is nothing to overfit
    precision="fp32",
    structure_vocabulary=500,
    structure_steps=1000,
    structure_batch=16,
    structure_rate=3e-3,
    structure_warmup=0.2,
    text_vocabulary=2048,
    text_steps=800,
    text_batch=16,
    text_rate=3e-3,
    text_warmup=0.2,  # the authors' 5% is only 40 steps here, and training then stalls
    evaluations=8,
    validation_tokens=16_384,
)
_SMOKE = replace(
    _LAPTOP,
    name="smoke",
    stored_seeds=2,
    text=("brown",),
    width=32,
    heads=2,
    context=32,
    structure_steps=30,
    text_vocabulary=512,
    text_steps=30,
    evaluations=3,
    validation_tokens=2048,
)
SCALES = {scale.name: scale for scale in (_SMOKE, _LAPTOP)}


def get_scale(name: str, overrides: Mapping[str, Any] | None = None) -> Scale:
    if not isinstance(name, str) or name not in SCALES:
        raise unknown_name("scale", name, SCALES)
    for setting in overrides or {}:
        if setting not in SETTINGS:
            raise unknown_name("setting", setting, SETTINGS)
    return replace(SCALES[name], **(overrides or {}))
