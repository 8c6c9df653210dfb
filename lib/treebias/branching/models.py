"""A language model's weights for each word: hidden states, attention and masking impact."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, combinations
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from treebias.branching.extraction import (
    Choice,
    Features,
    Sweep,
    Weights,
    from_impact,
    from_weights,
    sweep,
)
from treebias.core import features, lstm
from treebias.core.brackets import Floats, Ints
from treebias.core.errors import InputError, blaming, finite
from treebias.core.kernels import fast_products
from treebias.data.models.hub import check_weights, load_pretrained, revision_of
from treebias.data.models.lost_text import check_survives
from treebias.data.models.saving import load_lstm
from treebias.data.models.source import LSTM_FILE
from treebias.engine.devices import best_device, fitting_the_gpu
from treebias.engine.jobs.files import digest

Words = Sequence[str]
# Tokens, their mask, and whether attention is wanted, to each layer's states and attention.
Network = Callable[[Tensor, Tensor, bool], tuple[Sequence[Tensor], Sequence[Tensor]]]

_TOKENS_AT_ONCE = 1024


class LanguageModel:
    """Sentences are joined by spaces and tokenized whole, and pieces are pooled into words."""

    def __init__(
        self,
        tokenizer: Any,
        model: Any,
        network: Network,
        context: float,
        source: str | Path = "",
        revision: str = "",
    ) -> None:
        self.tokenizer, self.network, self.context = tokenizer, network, context
        self.source, self.revision = source, revision
        self._model = model
        inner = (part for part in model.modules() if not isinstance(part, torch.nn.Embedding))
        self.size = sum(w.numel() for part in inner for w in part.parameters(recurse=False))
        self.device = next(model.parameters()).device.type

    @classmethod
    def load(
        cls, source: str | Path, revision: str | None = None, untrained: bool = False
    ) -> "LanguageModel":
        """A Hugging Face name or folder, or one of our LSTMs; if `untrained`, with new weights."""
        folder = Path(source).expanduser()
        if (folder / LSTM_FILE).exists():
            return cls._of_lstm(folder, untrained)
        return cls._of_transformer(folder if folder.is_dir() else source, revision, untrained)

    @classmethod
    def _of_lstm(cls, folder: Path, untrained: bool) -> "LanguageModel":
        device, model = best_device(), load_lstm(folder)
        model = lstm.Lstm(model.architecture, len(model.bias), 0) if untrained else model
        check_weights(model.to(device).eval())

        def network(tokens: Tensor, mask: Tensor, attention: bool) -> Any:
            return model.read(tokens.to(device))[0], ()

        return cls(
            PreTrainedTokenizerFast.from_pretrained(folder), model, network, math.inf, folder
        )

    @classmethod
    def _of_transformer(
        cls, source: str | Path, revision: str | None, untrained: bool
    ) -> "LanguageModel":
        tokenizer, model, context = load_pretrained(source, False, revision)
        if untrained:
            torch.manual_seed(0)
            model = type(model)(model.config).to(model.device).eval()
        model = model.get_encoder() if model.config.is_encoder_decoder else model

        def network(tokens: Tensor, mask: Tensor, attention: bool) -> Any:
            about = f"{source}, on {tokens.shape[1]} tokens"
            with fast_products(model), blaming(about), fitting_the_gpu():
                output = model(
                    input_ids=tokens.to(model.device),
                    attention_mask=mask.to(model.device),
                    output_hidden_states=True,
                    output_attentions=attention,
                )
            states = output.hidden_states[1:]  # the first is the embedding
            finite(states[-1], f"{source}: the model's states")
            if any(layer.shape[:2] != tokens.shape for layer in states):
                raise InputError(f"{source}: this model has no state for each token in each layer")
            # Some have no attention, or only within a window. Their states can still be read.
            maps = getattr(output, "attentions", None) or ()
            is_whole = all(own.shape[-2:] == (tokens.shape[1],) * 2 for own in maps)
            return states, maps if is_whole and len(maps) == len(states) else ()

        return cls(tokenizer, model, network, context, source, revision_of(source, revision))

    @property
    def can_mask(self) -> bool:
        return self.tokenizer.mask_token_id is not None

    @property
    def architecture(self) -> list[Any]:
        """Its class, its number of heads and the shapes of its weights, which a twin shares."""
        heads = getattr(getattr(self._model, "config", None), "num_attention_heads", None)
        shapes = [tuple(weight.shape) for weight in self._model.parameters()]
        return [type(self._model).__name__, heads, shapes]

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the weights, settings and tokenizer in memory, wherever they came from.

        Loaded weights may be views of their file, and would change if it were overwritten. So this
        first copies them, after which the digest stays true.
        """
        checksums = {}
        for name, weight in [*self._model.named_parameters(), *self._model.named_buffers()]:
            if "pooler" in name:  # no state depends on it, and it may have been drawn at random
                continue
            if self.device == "cpu":
                weight.data = weight.data.clone()
            content = weight.detach().cpu().reshape(-1).view(torch.uint8).numpy()
            checksums[name] = hashlib.sha256(content).hexdigest()
        settings = self._model.config.to_dict() if hasattr(self._model, "config") else {}
        settings.pop("_name_or_path", None)
        tokenizer = [self.tokenizer.backend_tokenizer.to_str(), self.tokenizer.mask_token_id]
        return digest([checksums, self.architecture, repr(settings), tokenizer])

    @cached_property
    @torch.inference_mode()
    def is_causal(self) -> bool:
        """Whether a token's state is the same whatever follows it."""
        tokens = torch.tensor([[0, 1], [0, 2]])
        first, second = self.network(tokens, torch.ones_like(tokens), False)[0][-1][:, 0]
        return bool((first - second).norm() <= 1e-5 * first.norm())

    def pieces(self, words: Words) -> int:
        return len(self.encode(words, special_tokens=True)[0])

    def can_read(self, words: Words) -> bool:
        """Whether the sentence fits the context, and every word has a piece."""
        tokens, owners = self.encode(words, special_tokens=True)
        return len(tokens) <= self.context and len(set(owners.tolist()) - {-1}) == len(words)

    def check_known(self, sentences: Sequence[Words]) -> None:
        """Refuse sentences of which the tokenizer loses most of the text."""
        check_survives(self.tokenizer, [" ".join(words) for words in sentences], "the text")

    def sweep(
        self, sentences: Sequence[Words], masking: bool, pooling: str, right_bias: float
    ) -> Sweep:
        """The trees of every choice: those that perturbed `masking` gives, or all the others."""
        lengths = np.array([len(words) for words in sentences])
        threads = 1 if masking else torch.get_num_threads()
        return sweep(self.features(sentences, masking, pooling), lengths, right_bias, threads)

    def features(
        self, sentences: Sequence[Words], masking: bool, pooling: str
    ) -> Iterator[tuple[int, Features]]:
        if masking:
            return enumerate(from_impact(self.impact(words, pooling)) for words in sentences)
        return (
            (n, from_weights(own, not self.can_mask)) for n, own in self.read(sentences, pooling)
        )

    def map_of(self, words: Words, choice: Choice, pooling: str) -> Floats:
        """(words, words): what the choice reads. Of hidden states, the distance between any two."""
        if choice.feature == "impact":
            return np.array(self.impact(words, pooling)[choice.layer - 1])
        ((_, (hidden, attention)),) = self.read([words], pooling)
        if choice.feature == "hidden" or attention is None:
            states = hidden[choice.layer - 1]
            return np.array(np.linalg.norm(states[:, None] - states, axis=-1))
        maps = attention[:, choice.head - 1] if isinstance(choice.head, int) else attention.mean(1)
        maps = features.accumulated(maps) if choice.feature == "accumulated" else maps
        return np.array(maps[choice.layer - 1])

    @torch.inference_mode()
    def read(self, sentences: Sequence[Words], pooling: str) -> Iterator[tuple[int, Weights]]:
        """Each sentence's number and weights, shortest first. No special token is added."""
        encoded = [self.encode(words, special_tokens=False) for words in sentences]
        order = sorted(range(len(encoded)), key=lambda number: len(encoded[number][0]))
        while order:
            size = sum(
                i * len(encoded[number][0]) <= _TOKENS_AT_ONCE
                for i, number in enumerate(order[:_TOKENS_AT_ONCE], 1)
            )
            batch, order = order[: size or 1], order[size or 1 :]
            rows = [torch.from_numpy(encoded[number][0]) for number in batch]
            tokens = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
            mask = torch.arange(tokens.shape[1]) < torch.tensor([len(r) for r in rows])[:, None]
            states, attention = self.network(tokens, mask.long(), True)
            for row, number in enumerate(batch):
                owners = encoded[number][1]
                yield number, _pooled(states, attention, row, owners, pooling)

    @torch.inference_mode()
    def impact(self, words: Words, pooling: str) -> Floats:
        """(layers, i, j): how far masking word j moves the state of the masked word i.

        One pass with both masked serves (i, j) and (j, i). Special tokens are never masked.
        """
        n, (tokens, owners) = len(words), self.encode(words, special_tokens=True)
        pieces = torch.from_numpy(owners == np.arange(n)[:, None])  # (words, tokens)
        shares = _shares(owners, pooling)

        def states(pairs: Tensor) -> Tensor:
            """(layers, pairs, 2, width), with both words of each pair masked."""
            masked = torch.from_numpy(tokens).where(
                ~pieces[pairs].any(1), self.tokenizer.mask_token_id
            )
            layers, _ = self.network(masked, torch.ones_like(masked), False)
            return torch.stack([shares[pairs].to(layer) @ layer for layer in layers]).cpu()

        size = max(1, 2 * _TOKENS_AT_ONCE // len(tokens))
        singles = torch.arange(n)[:, None].expand(n, 2)
        alone = torch.cat([states(part)[:, :, 0] for part in singles.split(size)], dim=1)
        impact = torch.zeros(len(alone), n, n)
        for pairs in torch.tensor(list(combinations(range(n), 2))).split(size) if n > 1 else ():
            moved = (states(pairs) - alone[:, pairs]).norm(dim=-1)
            impact[:, pairs, pairs.flip(1)] = moved
        return impact.numpy()

    def encode(self, words: Words, special_tokens: bool) -> tuple[Ints, Ints]:
        """The tokens, and the word that owns each, or -1."""
        encoded = self.tokenizer(
            " ".join(words),
            add_special_tokens=special_tokens,
            split_special_tokens=True,  # a word such as [MASK] is text
            return_offsets_mapping=True,
            return_special_tokens_mask=True,
            verbose=False,
        )
        # A piece belongs to the word in which it ends; a lone space, to the word that follows.
        spaces = np.array(list(accumulate(len(word) + 1 for word in words))) - 1
        owners = np.searchsorted(spaces, [end for _, end in encoded["offset_mapping"]])
        is_special = np.array(encoded["special_tokens_mask"], bool)
        return np.array(encoded["input_ids"], np.int64), np.where(is_special, -1, owners)


def _shares(owners: Ints, pooling: str) -> Tensor:
    """(words, tokens): how much each piece counts in its word."""
    pieces = owners == np.arange(owners.max() + 1)[:, None]
    if pooling != "mean":
        place = pieces.cumsum(axis=1)
        pieces &= place == (1 if pooling == "first" else place[:, -1:])
    return torch.from_numpy(pieces / pieces.sum(axis=1, keepdims=True)).float()


def _pooled(
    states: Sequence[Tensor], attention: Sequence[Tensor], row: int, owners: Ints, pooling: str
) -> Weights:
    size, shares = len(owners), _shares(owners, pooling)
    hidden = np.zeros((len(states), len(shares), max(s.shape[-1] for s in states)), np.float32)
    for layer, pooled in zip(states, torch.from_numpy(hidden), strict=True):
        torch.mm(shares, layer[row, :size].cpu(), out=pooled[:, : layer.shape[-1]])
    if not attention:
        return Weights(hidden, None)
    # With the queries first, each side is pooled by one large product and not by many small ones.
    heads = torch.stack(
        [layer[row, :, :size, :size].transpose(0, 1) for layer in attention], 1
    ).cpu()
    # What a word receives is the sum over its pieces, so each row still adds up to 1.
    keys = torch.from_numpy(owners[:, None] == np.arange(len(shares))).float()
    pooled = torch.tensordot(shares, heads, 1) @ keys
    return Weights(hidden, pooled.permute(1, 2, 0, 3).contiguous().numpy())
