"""Tokenizers, saved so that `AutoTokenizer` loads them."""

import json
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

END_OF_TEXT = "<|endoftext|>"


def train_tokenizer(paragraphs: Sequence[str], vocabulary: int) -> Tokenizer:
    """A byte-level BPE like GPT-2's, with at most `vocabulary` pieces."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=vocabulary,
        special_tokens=[END_OF_TEXT],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(paragraphs, trainer)
    return tokenizer


def structure_tokenizer(vocabulary: int) -> Tokenizer:
    """Reads a line of ids, as `treebias encode` prints them."""
    tokenizer = Tokenizer(models.WordLevel({str(i): i for i in range(vocabulary)}))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return tokenizer


def tokenize(tokenizer: Tokenizer, paragraphs: Sequence[str]) -> NDArray[np.int32]:
    """One run of tokens, with the end-of-text token before each paragraph."""
    separator = [tokenizer.token_to_id(END_OF_TEXT)]
    chunks = (paragraphs[i : i + 1024] for i in range(0, len(paragraphs), 1024))
    encoded = chain.from_iterable(map(tokenizer.encode_batch_fast, chunks))
    return np.fromiter(chain.from_iterable(separator + e.ids for e in encoded), np.int32)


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
    (folder / "tokenizer_config.json").write_text(json.dumps(config, indent=1), encoding="utf-8")


def load_tokenizer(folder: Path) -> Tokenizer:
    return Tokenizer.from_file(str(folder / "tokenizer.json"))
