"""Notebooks build and train models with these names. Torch is imported only when it is needed."""

from importlib import import_module
from typing import Any

from treebias.core.text import train_tokenizer
from treebias.data.parsing.parser import parse_sentence
from treebias.pretraining.shipped import shipped_model

_WITH_TORCH = {
    "TrainingData": "treebias.pretraining.by_hand",
    "new_model": "treebias.core.decoder",
}

__all__ = ["parse_sentence", "shipped_model", "train_tokenizer"]
__all__ += _WITH_TORCH


def __getattr__(name: str) -> Any:
    if name not in _WITH_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_WITH_TORCH[name]), name)
