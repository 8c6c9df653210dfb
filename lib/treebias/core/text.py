"""Turning text into subword tokens, and tokens into the batches on which a model is trained."""

import mmap
import sys
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from itertools import chain
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from treebias.core.errors import InputError
from treebias.core.sampling import in_batches, random_for

Tokens = NDArray[np.int32]

END_OF_TEXT = "<|endoftext|>"
MASK, SEPARATOR, UNKNOWN = "[MASK]", "[SEP]", "[UNK]"
BERT_TOKENS = {
    "pad_token": "[PAD]",
    "unk_token": UNKNOWN,
    "mask_token": MASK,
    "sep_token": SEPARATOR,
}


def train_tokenizer(
    paragraphs: Iterable[str], vocabulary: int, space_first: bool = False
) -> Tokenizer:
    """Learn a byte-level BPE tokenizer like GPT-2's, with at most `vocabulary` subword tokens.

    With `space_first`, a word has the same tokens at the start of a text as inside it.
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
    """Learn a cased WordPiece tokenizer like BERT's. The paragraphs are read twice."""
    tokenizer = Tokenizer(models.WordPiece(unk_token=UNKNOWN))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    special = list(BERT_TOKENS.values())
    # The trainer would number these in hash order, and so break ties differently in every run.
    characters = set(chain.from_iterable(paragraphs))
    inside_words = sorted(f"##{c}" for c in characters if c.isalnum() or not c.isascii())
    trainer = trainers.WordPieceTrainer(
        vocab_size=vocabulary, special_tokens=special + inside_words, show_progress=False
    )
    learner = deepcopy(tokenizer)
    learner.train_from_iterator(paragraphs, trainer)
    tokenizer.model = models.WordPiece(learner.get_vocab(), unk_token=UNKNOWN)
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.add_special_tokens(special)
    return tokenizer


def tokenize(
    tokenizer: Tokenizer, paragraphs: Iterable[str], separated: bool = True
) -> Iterator[Tokens]:
    """Yield the tokens of a text in chunks, which `np.concatenate` joins if they fit in memory.

    If they are `separated`, the end-of-text token starts each paragraph.
    """
    separator = [tokenizer.token_to_id(END_OF_TEXT)] if separated else []
    for chunk in in_batches(paragraphs, 1024):
        encodings = tokenizer.encode_batch_fast(chunk, add_special_tokens=False)
        ids = chain.from_iterable(separator + encoding.ids for encoding in encodings)
        yield np.fromiter(ids, np.int32)


def tokenize_both_ways(
    tokenizer: Tokenizer, lines: Iterable[Sequence[str]]
) -> tuple[Tokens, Tokens]:
    """Tokenize lines of words as they are, and again from the last word to the first.

    These are Li et al.'s languages L and L′. A separator stands around each line, and the subword
    tokens of a word keep their order in both.
    """
    number_of: dict[str | None, int] = {None: 0}  # None stands for the separator
    words = chain([None], chain.from_iterable((*line, None) for line in lines))
    text = np.fromiter((number_of.setdefault(word, len(number_of)) for word in words), np.int32)

    separator = tokenizer.token_to_id(SEPARATOR) or tokenizer.token_to_id(END_OF_TEXT)
    tokenizer.encode_special_tokens = True  # a word such as [MASK] is text
    encodings = tokenizer.encode_batch_fast(list(number_of)[1:])
    tokens_of: list[Any] = [[separator], *(encoding.ids for encoding in encodings)]

    def tokens(numbers: Tokens) -> Tokens:
        return np.fromiter(chain.from_iterable(map(tokens_of.__getitem__, numbers)), np.int32)

    return tokens(text), tokens(text[::-1])


def text_blocks(tokens: Tokens, context: int) -> Tokens:
    """Cut held-out text into a (blocks, context) array, leaving out what does not fill a block.

    A model does not predict the first token of a block, so the blocks overlap by one token.

    >>> text_blocks(np.arange(8), context=4).tolist()
    [[0, 1, 2, 3], [3, 4, 5, 6]]
    """
    context = min(context, len(tokens))
    return sliding_window_view(tokens, context)[:: context - 1]


class TextStream:
    """Calling this with a step gives that step's tokens, as a (batch, context) array.

    The blocks are shuffled in each epoch. Their order depends only on the seed, so all arms of a
    seed read the same text. For a reversed text, set `from_end`, so that each step reads the same
    passages backwards. With a `share` below 1, only that share of the blocks is used.
    """

    def __init__(
        self,
        tokens: Tokens,
        batch: int,
        context: int,
        seed: int,
        from_end: bool = False,
        share: float = 1.0,
    ) -> None:
        if len(tokens) < context:
            raise InputError(
                f"The {len(tokens)} tokens of training text do not fill one block of {context}. "
                "Give more text, or a shorter context."
            )
        used = len(tokens) // context * context
        if from_end:
            self.blocks = tokens[-used:].reshape(-1, context)[::-1]
        else:
            self.blocks = tokens[:used].reshape(-1, context)
        self.size = max(1, round(share * len(self.blocks)))  # the blocks in an epoch
        self.batch, self.seed = batch, seed
        self._epoch, self._order = -1, np.empty(0, np.int64)

    def __call__(self, step: int) -> NDArray[np.int64]:
        turns = range(step * self.batch, (step + 1) * self.batch)
        batch = np.asarray(self.blocks[[self._block_at(turn) for turn in turns]], np.int64)
        release(self.blocks)
        return batch

    def first(self, count: int) -> Tokens:
        """Give the different blocks among the first so many that are read."""
        return self.blocks[sorted(map(self._block_at, range(min(count, self.size))))]

    def _block_at(self, turn: int) -> int:
        epoch, place = divmod(turn, self.size)
        if epoch != self._epoch:
            self._epoch = epoch
            self._order = random_for(self.seed, "text", epoch).permutation(self.size)
        return int(self._order[place]) * len(self.blocks) // self.size


def release(tokens: Any) -> None:
    """Free the pages of a memory-mapped array, which would otherwise all stay in memory."""
    while hasattr(tokens, "base"):
        tokens = tokens.base
    if sys.platform != "win32" and isinstance(tokens, mmap.mmap):
        tokens.madvise(mmap.MADV_DONTNEED)
