"""Reading a language model's activations for each word, and measuring its branching gap.

A tree is over words, but a model reads subword tokens. `WordReader` runs a model that is already
loaded, and pools its hidden states, attention and masking impact into words. `model_gap`, at the
end, takes two such readers all the way to a gap.

The examples use a tiny untrained BERT, which splits "owls" into two tokens:

>>> from tokenizers import Tokenizer, models, pre_tokenizers
>>> from transformers import BertConfig, BertModel, PreTrainedTokenizerFast
>>> vocabulary = {"[UNK]": 0, "[MASK]": 1, "owl": 2, "##s": 3, "hunt": 4, "mice": 5}
>>> wordpiece = Tokenizer(models.WordPiece(vocabulary))
>>> wordpiece.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
>>> tokenizer = PreTrainedTokenizerFast(tokenizer_object=wordpiece, mask_token="[MASK]")
>>> config = BertConfig(
...     vocab_size=6, hidden_size=8, num_hidden_layers=2, num_attention_heads=4,
...     attn_implementation="eager",
... )
>>> reader = WordReader(BertModel(config).eval(), tokenizer)
>>> [(number, activations)] = reader.read([["owls", "hunt", "mice"]])
>>> activations.hidden.shape, activations.attention.shape
((2, 3, 8), (2, 4, 3, 3))
>>> reader.impact(["owls", "hunt", "mice"]).shape
(2, 3, 3)

A real twin would have been trained on reversed text, but an untrained model can serve twice.
Real validation and test trees would also differ from each other.

>>> from treebias.core.trees import Phrase, Tree
>>> phrases = (Phrase("ROOT", 0, 3), Phrase("VP", 1, 3))
>>> gold = GoldTrees([Tree(("owls", "hunt", "mice"), ("N", "V", "N"), phrases)])
>>> model_gap(reader, twin=reader, validation=gold, test=gold, method="mart")
Gap(original=100.0, reversed=50.0, gap=50.0, low=50.0, high=50.0)
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate, combinations
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from treebias.core.brackets import Floats, GoldTrees, Ints
from treebias.core.errors import InputError, finite, unknown_name
from treebias.core.extraction import (
    Features,
    Sweep,
    best_choices,
    from_activations,
    from_impact,
    scores_of,
    sweep,
)
from treebias.core.features import POOLINGS, Activations
from treebias.core.kernels import fast_products
from treebias.core.scoring import Counts, Gap, Scoring, gap_of

Words = Sequence[str]
AnyGold = TypeVar("AnyGold", bound=GoldTrees)
# A layer has (batch, tokens, width) states, and perhaps (batch, heads, tokens, tokens) attention.
Layers = tuple[Sequence[Tensor], Sequence[Tensor]]
# A network takes (batch, tokens) ids, a mask that is 0 on padding, and whether attention is wanted.
Network = Callable[[Tensor, Tensor, bool], Layers]

_TOKENS_AT_ONCE = 1024


def transformer_layers(model: Any, tokens: Tensor, mask: Tensor, wants_attention: bool) -> Layers:
    """Run a Hugging Face model, and give the states and attention of its layers.

    Only a model that was loaded with `attn_implementation="eager"` gives attention.
    """
    with fast_products(model):
        output = model(
            input_ids=tokens.to(model.device),
            attention_mask=mask.to(model.device),
            output_hidden_states=True,
            output_attentions=wants_attention,
        )
    states = output.hidden_states[1:]  # the first is the embedding
    finite(states[-1], "the model's states")
    if any(layer.shape[:2] != tokens.shape for layer in states):
        raise InputError(
            "trees need a hidden state for each token in each layer, and this model has fewer. "
            "Use a model that keeps the length of its input."
        )
    # Some models have no attention, or only within a window. Their states can still be read.
    attention = getattr(output, "attentions", None) or ()
    length = tokens.shape[1]
    covers_all_tokens = all(layer.shape[-2:] == (length, length) for layer in attention)
    if covers_all_tokens and len(attention) == len(states):
        return states, attention
    return states, ()


class WordReader:
    """This gives a model's activations for each word of a sentence.

    The model must be in eval mode, and the tokenizer a fast one of Hugging Face's. `context` is the
    most tokens that the model can read. Any torch module other than a Hugging Face model needs a
    `network`, which stands in for `transformer_layers`.

    A `pooling` says which of a word's tokens stand for it: their `mean`, the `first` or the `last`.
    """

    def __init__(
        self, model: Any, tokenizer: Any, context: float = math.inf, network: Network | None = None
    ) -> None:
        self.model, self.tokenizer, self.context = model, tokenizer, context
        self.network = network or partial(transformer_layers, model)

    @property
    def can_mask(self) -> bool:
        """Tell whether the model has a mask token, which `impact` needs."""
        return self.tokenizer.mask_token_id is not None

    @cached_property
    @torch.inference_mode()
    def is_causal(self) -> bool:
        """Tell whether a token's state is the same whatever follows that token."""
        tokens = torch.tensor([[0, 1], [0, 2]])
        states, _ = self.network(tokens, torch.ones_like(tokens), False)
        first, second = states[-1][:, 0]
        return bool((first - second).norm() <= 1e-5 * first.norm())

    def encode(self, words: Words, special_tokens: bool) -> tuple[Ints, Ints]:
        """Give the tokens of the words joined by spaces, and the number of each token's word.

        A special token, such as [CLS], has -1 in place of a word's number.
        """
        encoded = self.tokenizer(
            " ".join(words),
            add_special_tokens=special_tokens,
            split_special_tokens=True,  # a word such as [MASK] is text
            return_offsets_mapping=True,
            return_special_tokens_mask=True,
            verbose=False,
        )
        # A token belongs to the word in which it ends. A lone space belongs to the next word.
        word_ends = np.array(list(accumulate(len(word) + 1 for word in words))) - 1
        token_ends = [end for _, end in encoded["offset_mapping"]]
        is_special = np.array(encoded["special_tokens_mask"], bool)
        word_of_token = np.where(is_special, -1, np.searchsorted(word_ends, token_ends))
        return np.array(encoded["input_ids"], np.int64), word_of_token

    def can_read(self, words: Words) -> bool:
        """Tell whether the sentence fits the context, and every word has at least one token."""
        tokens, word_of_token = self.encode(words, special_tokens=True)
        words_with_tokens = set(word_of_token.tolist()) - {-1}
        return len(tokens) <= self.context and len(words_with_tokens) == len(words)

    def readable(self, gold: AnyGold) -> AnyGold:
        """Keep those of the sentences that the model can read."""
        return gold.only(number for number, words in enumerate(gold.words) if self.can_read(words))

    @torch.inference_mode()
    def read(
        self, sentences: Sequence[Words], pooling: str = "mean"
    ) -> Iterator[tuple[int, Activations]]:
        """Yield each sentence's number and activations, starting with the shortest sentence.

        As in the code of Kim et al. (2020), no special token is added.
        """
        encoded = [self.encode(words, special_tokens=False) for words in sentences]
        for numbers in _batches([len(tokens) for tokens, _ in encoded]):
            rows = [torch.from_numpy(encoded[number][0]) for number in numbers]
            tokens = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
            lengths = torch.tensor([len(row) for row in rows])
            mask = torch.arange(tokens.shape[1]) < lengths[:, None]
            layers = self.network(tokens, mask.long(), True)
            for row, number in enumerate(numbers):
                _, word_of_token = encoded[number]
                yield number, _pooled(layers, row, word_of_token, pooling)

    @torch.inference_mode()
    def impact(self, words: Words, pooling: str = "mean", depth: int | None = None) -> Floats:
        """Measure the impact of each word on each other, by Wu et al.'s (2020) perturbed masking.

        The result is (layers, words, words). With word i masked, entry (i, j) is the Euclidean
        distance by which its state moves when word j is masked too. With a `depth`, only so many
        layers are measured.
        """
        length = len(words)
        tokens, word_of_token = self.encode(words, special_tokens=True)
        is_in_word = torch.from_numpy(word_of_token == np.arange(length)[:, None])
        shares = _shares(word_of_token, pooling)

        def masked_states(pairs: Tensor) -> Tensor:
            """Mask both words of each pair, and give their states as (layers, pairs, 2, width)."""
            is_masked = is_in_word[pairs].any(1)
            masked = torch.from_numpy(tokens).where(~is_masked, self.tokenizer.mask_token_id)
            states = self.states(masked, is_masked, depth)
            return torch.stack([shares[pairs].to(layer) @ layer for layer in states]).cpu()

        batch_size = max(1, 2 * _TOKENS_AT_ONCE // len(tokens))
        singles = torch.arange(length)[:, None].expand(length, 2)  # each word paired with itself
        alone = torch.cat([masked_states(some)[:, :, 0] for some in singles.split(batch_size)], 1)
        impact = torch.zeros(len(alone), length, length)
        if length > 1:
            # One pass with both words masked gives the entries (i, j) and (j, i).
            all_pairs = torch.tensor(list(combinations(range(length), 2)))
            for pairs in all_pairs.split(batch_size):
                moved = (masked_states(pairs) - alone[:, pairs]).norm(dim=-1)
                impact[:, pairs, pairs.flip(1)] = moved
        return impact.numpy()

    def states(self, tokens: Tensor, is_needed: Tensor, depth: int | None) -> Sequence[Tensor]:
        """Give the states of the first `depth` layers, for (batch, tokens) ids with no padding.

        Only the tokens that `is_needed` marks will be read, so a subclass may skip the others.
        """
        states, _ = self.network(tokens, torch.ones_like(tokens), False)
        return states[:depth]

    def features(
        self, sentences: Sequence[Words], masking: bool = False, pooling: str = "mean"
    ) -> Iterator[tuple[int, Features]]:
        """Yield each sentence's number and features: from impact if `masking`, or else the rest."""
        if masking:
            for number, words in enumerate(sentences):
                yield number, from_impact(self.impact(words, pooling))
        else:
            for number, activations in self.read(sentences, pooling):
                yield number, from_activations(activations, for_mart=not self.can_mask)

    def sweep(
        self,
        sentences: Sequence[Words],
        masking: bool = False,
        pooling: str = "mean",
        right_bias: float = 0.0,
    ) -> Sweep:
        """Parse the sentences under every choice that those `features` offer."""
        lengths = np.array([len(words) for words in sentences])
        threads = 1 if masking else torch.get_num_threads()
        return sweep(self.features(sentences, masking, pooling), lengths, right_bias, threads)


def _batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Group the numbers of sentences, shortest first, so that no padded batch is too large."""
    batch: list[int] = []
    for number in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[number] > _TOKENS_AT_ONCE:
            yield batch
            batch = []
        batch.append(number)
    if batch:
        yield batch


def _shares(word_of_token: Ints, pooling: str) -> Tensor:
    """Give the (words, tokens) matrix that pools tokens into words. Each row adds up to 1."""
    if pooling not in POOLINGS:
        raise unknown_name("pooling", pooling, POOLINGS)
    is_used = word_of_token == np.arange(word_of_token.max() + 1)[:, None]
    place_in_word = is_used.cumsum(axis=1)
    if pooling == "first":
        is_used &= place_in_word == 1
    elif pooling == "last":
        is_used &= place_in_word == place_in_word[:, -1:]
    return torch.from_numpy(is_used / is_used.sum(axis=1, keepdims=True)).float()


def _pooled(layers: Layers, row: int, word_of_token: Ints, pooling: str) -> Activations:
    """Take one row of a padded batch, and pool its tokens into words."""
    states, attention = layers
    shares = _shares(word_of_token, pooling)
    words, tokens = shares.shape
    widest = max(layer.shape[-1] for layer in states)
    hidden = np.zeros((len(states), words, widest), np.float32)
    for layer, pooled_layer in zip(states, torch.from_numpy(hidden), strict=True):
        torch.mm(shares, layer[row, :tokens].cpu(), out=pooled_layer[:, : layer.shape[-1]])
    if not attention:
        return Activations(hidden, None)

    # With the queries first, each side is pooled by one large product and not by many small ones.
    by_query = [layer[row, :, :tokens, :tokens].transpose(0, 1) for layer in attention]
    stacked = torch.stack(by_query, 1).cpu()  # (queries, layers, heads, keys)
    # What a word receives is the sum over its tokens, so each row still adds up to 1.
    sum_by_word = torch.from_numpy(word_of_token[:, None] == np.arange(words)).float()
    pooled = torch.tensordot(shares, stacked, 1) @ sum_by_word
    return Activations(hidden, pooled.permute(1, 2, 0, 3).contiguous().numpy())


def model_gap(
    reader: WordReader,
    twin: WordReader,
    validation: GoldTrees,
    test: GoldTrees,
    method: str = "dist",
    scoring: Scoring | None = None,
) -> Gap:
    """Measure the branching gap of one of the `extraction.METHODS` (Li et al.'s Tables 1 and 4).

    The `reader` has a model that was trained on L, and its `twin` one that was trained in the same
    way on L′. Each picks its best layer, head and distance on the validation trees, and is scored
    with that choice on the test trees. Sentences that `reader` cannot read are left out for both.
    """
    scoring = scoring or Scoring()
    masking = method in ("mart", "symmetric-mart") and reader.can_mask
    validation, test = reader.readable(validation), reader.readable(test)
    if not validation or not test:
        raise InputError(
            "the model can read no validation sentence, or no test sentence. Give it sentences "
            f"that fit its context of {reader.context} tokens."
        )

    def counts_on_test(model: WordReader, validation: GoldTrees, test: GoldTrees) -> Counts:
        tried = model.sweep(validation.words, masking)
        best = best_choices(scores_of(tried, validation.brackets, scoring))
        if method not in best:
            raise unknown_name("method for this model", method, best)
        trees = model.sweep(test.words, masking)[best[method]]
        return scoring.counts(test.brackets, [trees])

    original = counts_on_test(reader, validation, test)
    reversed_ = counts_on_test(twin, validation.reversed, test.reversed)
    return gap_of(original, reversed_, scoring)
