"""Tokenizers, saved so that `AutoTokenizer` loads them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from treebias.corpora.splits import in_batches
from treebias.errors import InputError

END_OF_TEXT = "<|endoftext|>"
MASK, SEPARATOR = "[MASK]", "[SEP]"
_BERT_TOKENS = {
    "pad_token": "[PAD]",
    "unk_token": "[UNK]",
    "mask_token": MASK,
    "sep_token": SEPARATOR,
}


def train_tokenizer(
    paragraphs: Iterable[str], vocabulary: int, space_first: bool = False
) -> Tokenizer:
    """A byte-level BPE like GPT-2's, with at most `vocabulary` pieces.

    With `space_first`, a word has the same pieces at the start of a text as inside it.
    """
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=space_first)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=vocabulary,
        special_tokens=[END_OF_TEXT],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(paragraphs, trainer)
    return tokenizer


def train_wordpiece(paragraphs: Iterable[str], vocabulary: int) -> Tokenizer:
    """A cased WordPiece like BERT's. The paragraphs are read twice."""
    tokenizer = Tokenizer(models.WordPiece(unk_token=_BERT_TOKENS["unk_token"]))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    special = list(_BERT_TOKENS.values())
    # The trainer numbers these in hash order, which breaks its ties differently in every run.
    inner = sorted(
        f"##{c}" for c in set(chain.from_iterable(paragraphs)) if c.isalnum() or not c.isascii()
    )
    trainer = trainers.WordPieceTrainer(
        vocab_size=vocabulary, special_tokens=special + inner, show_progress=False
    )
    learner = deepcopy(tokenizer)
    learner.train_from_iterator(paragraphs, trainer)
    tokenizer.model = models.WordPiece(learner.get_vocab(), unk_token=_BERT_TOKENS["unk_token"])
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.add_special_tokens(special)
    return tokenizer


def structure_tokenizer(vocabulary: int) -> Tokenizer:
    """Reads a line of ids, as `treebias encode` prints them."""
    tokenizer = Tokenizer(models.WordLevel({str(i): i for i in range(vocabulary)}))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return tokenizer


def tokenize(
    tokenizer: Tokenizer, paragraphs: Iterable[str], separated: bool = True
) -> Iterator[NDArray[np.int32]]:
    """Chunks of one run of tokens. If `separated`, the end-of-text token starts each paragraph."""
    separator = [tokenizer.token_to_id(END_OF_TEXT)] * separated
    for chunk in in_batches(paragraphs, 1024):
        encoded = tokenizer.encode_batch_fast(chunk, add_special_tokens=False)
        yield np.fromiter(chain.from_iterable(separator + e.ids for e in encoded), np.int32)


def tokenize_both_ways(
    tokenizer: Tokenizer, lines: Iterable[Sequence[str]]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """One run of tokens with a separator around each line, and the same with the words reversed.

    The pieces of a word keep their order in both.
    """
    numbers: dict[str | None, int] = {None: 0}
    run = chain([None], chain.from_iterable((*words, None) for words in lines))
    text = np.fromiter((numbers.setdefault(word, len(numbers)) for word in run), np.int32)
    separator = tokenizer.token_to_id(SEPARATOR) or tokenizer.token_to_id(END_OF_TEXT)
    tokenizer.encode_special_tokens = True  # a word such as [MASK] is text
    pieces: list[Any] = [
        [separator],
        *(e.ids for e in tokenizer.encode_batch_fast(list(numbers)[1:])),
    ]
    forward, backward = (
        np.fromiter(chain.from_iterable(map(pieces.__getitem__, words)), np.int32)
        for words in (text, text[::-1])
    )
    return forward, backward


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
        config |= _BERT_TOKENS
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
