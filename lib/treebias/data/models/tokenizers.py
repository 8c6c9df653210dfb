"""This saves and loads tokenizers, without importing torch."""

import json
from pathlib import Path

from tokenizers import Tokenizer, models, pre_tokenizers

from treebias.core.errors import InputError
from treebias.core.text import BERT_TOKENS, END_OF_TEXT, MASK


def structure_tokenizer(vocabulary: int) -> Tokenizer:
    """Make a tokenizer that reads a line of ids, as `treebias encode` prints them."""
    tokenizer = Tokenizer(models.WordLevel({str(i): i for i in range(vocabulary)}))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return tokenizer


def save_tokenizer(tokenizer: Tokenizer, folder: Path, context: int | None = None) -> None:
    """Save a tokenizer with the settings that transformers' `AutoTokenizer` needs to load it."""
    tokenizer.save(str(folder / "tokenizer.json"))
    # Versions 4 and 5 of transformers both know this class, unlike the one that 5 would write.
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
    """Load another model's tokenizer, and add the end-of-text token if it has none."""
    try:
        tokenizer = Tokenizer.from_file(str(file))
    except Exception as error:  # the library raises nothing narrower
        raise InputError(
            f"{file}: not a tokenizer ({error}). Give the tokenizer.json that save_pretrained "
            "writes, or its folder."
        ) from None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.add_special_tokens([END_OF_TEXT])
    return tokenizer
