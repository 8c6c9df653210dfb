"""A text's tokens on disk: written a chunk at a time, and read through a memory map."""

import json
import mmap
import sys
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from treebias.corpora.splits import evenly, in_batches
from treebias.errors import InputError
from treebias.jobs.seeds import random_for

Tokens = NDArray[np.int32]

_CHUNK = 2**20


def save_tokens(chunks: Iterable[Tokens], folder: Path, name: str) -> int:
    """One .npy file of them all. Returns their number."""
    header = {"descr": "<i4", "fortran_order": False, "shape": (0,)}
    with (folder / f"{name}.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)  # which leaves room for any length
        count = sum(file.write(chunk.astype("<i4").tobytes()) for chunk in chunks) // 4
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header | {"shape": (count,)})
    return count


def load_tokens(folder: Path, name: str, direction: str = "") -> Tokens:
    """Li et al.'s corpus has each split in both directions."""
    name = f"{direction}-{name}" if direction else name
    tokens: Tokens = np.load(folder / f"{name}.npy", mmap_mode="r")
    return tokens


def release(tokens: Any) -> None:
    """Give back the pages of a memory map that were read, or a pass would hold them all."""
    while hasattr(tokens, "base"):
        tokens = tokens.base
    if sys.platform != "win32" and isinstance(tokens, mmap.mmap):
        tokens.madvise(mmap.MADV_DONTNEED)


def in_chunks(tokens: Tokens) -> Iterator[Tokens]:
    for start in range(0, len(tokens), _CHUNK):
        yield tokens[start : start + _CHUNK]
        release(tokens)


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


def spread(blocks: NDArray[Any], tokens: int) -> NDArray[Any]:
    """About `tokens` tokens' worth of the blocks, evenly spaced, or all if they are fewer."""
    return blocks[evenly(range(len(blocks)), max(1, tokens // blocks.shape[1]))]


def text_blocks(tokens: Tokens, context: int) -> Tokens:
    """Whole blocks that overlap by one token, so that each block's first token is predicted too."""
    context = min(context, len(tokens))
    return sliding_window_view(tokens, context)[:: context - 1]


class TextStream:
    """Calling it with a step gives that step's blocks, in a new order each epoch.

    They depend only on the seed and the step, so all arms of a seed see the same text. So does a
    reversed corpus, if its blocks are counted `from_end`. A `share` of the blocks is evenly spaced.
    """

    def __init__(
        self,
        tokens: NDArray[np.int32],
        batch: int,
        context: int,
        seed: int,
        from_end: bool = False,
        share: float = 1.0,
    ) -> None:
        if len(tokens) < context:
            raise InputError(f"{len(tokens)} tokens of training text do not fill one block")
        used = len(tokens) // context * context
        blocks = (tokens[-used:] if from_end else tokens[:used]).reshape(-1, context)
        self.blocks = blocks[::-1] if from_end else blocks
        self.size = max(1, round(share * len(blocks)))  # blocks in an epoch
        self.batch, self.seed = batch, seed
        self._epoch, self._order = -1, np.empty(0, np.int64)

    def __call__(self, step: int) -> NDArray[np.int64]:
        chosen = [self._block(i) for i in range(step * self.batch, (step + 1) * self.batch)]
        batch = np.asarray(self.blocks[chosen], np.int64)
        release(self.blocks)
        return batch

    def first(self, count: int) -> Tokens:
        """The different blocks among the first `count` that it gives."""
        return self.blocks[sorted(map(self._block, range(min(count, self.size))))]

    def _block(self, count: int) -> int:
        epoch, place = divmod(count, self.size)
        if epoch != self._epoch:
            self._epoch = epoch
            self._order = random_for(self.seed, "text", epoch).permutation(self.size)
        return int(self._order[place]) * len(self.blocks) // self.size
