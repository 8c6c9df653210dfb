"""Saving and loading tokenizers. Importing this module does not import torch."""

import json
from pathlib import Path

from tokenizers import Tokenizer, models, pre_tokenizers

from treebias.core.errors import InputError
from treebias.core.text import (
    BERT_TOKENS,
    END_OF_TEXT,
    MASK,
)


def structure_tokenizer(vocabulary: int) -> Tokenizer:
    """Reads a line of ids, as `treebias encode` prints them."""
    tokenizer = Tokenizer(models.WordLevel({str(i): i for i in range(vocabulary)}))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return tokenizer


def save_tokenizer(tokenizer: Tokenizer, folder: Path, context: int | None = None) -> None:
    tokenizer.save(str(folder / "tokenizer.json"))
    # transformers 4 and 5 both know this class; the name that version 5 would write, only 5 does.
    config: dict[str, object] = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_input_names": ["input_ids", "attention_mask"],
    }
    if context:
        config["model_max_length"] = context
    if tokenizer.token_to_id(END_OF_TEXT) is not None:
        config |= dict.fromkeys(("bos_token", "eos_token", "pad_token"), END_OF_TEXT)
    if tokenizer.token_to_id(MASK) is not None:
        config |= BERT_TOKENS
    (folder / "tokenizer_config.json").write_text(json.dumps(config, indent=1), encoding="utf-8")


def load_tokenizer(folder: Path) -> Tokenizer:
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


def borrow_tokenizer(file: Path) -> Tokenizer:
    """Another model's, with the end-of-text token added if it has none."""
    try:
        tokenizer = Tokenizer.from_file(str(file))
    except Exception as error:  # the library raises nothing narrower
        raise InputError(f"{file}: not a tokenizer: {error}") from None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.add_special_tokens([END_OF_TEXT])
    return tokenizer
