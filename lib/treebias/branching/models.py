"""Loading a language model from a folder or from Hugging Face, so that its trees can be read."""

import hashlib
import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from treebias.branching.early_exit import find_blocks, first_states
from treebias.core.activations import Layers, Network, WordReader, Words, transformer_layers
from treebias.core.brackets import Floats, Ints
from treebias.core.errors import blaming, finite
from treebias.core.extraction import Choice
from treebias.core.features import accumulated
from treebias.core.lstm import Lstm
from treebias.data.models.hub import check_weights, load_pretrained, revision_of
from treebias.data.models.lost_text import check_survives
from treebias.data.models.saving import load_lstm
from treebias.data.models.source import LSTM_FILE
from treebias.engine.devices import best_device, fitting_the_gpu
from treebias.engine.jobs.files import digest


class LanguageModel(WordReader):
    """This reader of activations also knows where its model came from, and what that model is."""

    def __init__(
        self,
        tokenizer: Any,
        model: Any,
        network: Network,
        context: float,
        source: str | Path = "",
        revision: str = "",
    ) -> None:
        super().__init__(model, tokenizer, context, network)
        self.source, self.revision = source, revision
        self.device = next(model.parameters()).device.type
        # The cost of a forward pass follows the number of weights outside the embeddings.
        self.size = sum(
            weight.numel()
            for part in model.modules()
            if not isinstance(part, torch.nn.Embedding)
            for weight in part.parameters(recurse=False)
        )

    @classmethod
    def load(
        cls, source: str | Path, revision: str | None = None, untrained: bool = False
    ) -> "LanguageModel":
        """Load a Hugging Face model by its name or folder, or one of our LSTMs by its folder.

        If it is to be `untrained`, it gets new weights, which are the same every time.
        """
        folder = Path(source).expanduser()
        if (folder / LSTM_FILE).exists():
            return cls._of_lstm(folder, untrained)
        return cls._of_transformer(folder if folder.is_dir() else source, revision, untrained)

    @classmethod
    def _of_lstm(cls, folder: Path, untrained: bool) -> "LanguageModel":
        device, model = best_device(), load_lstm(folder)
        if untrained:
            model = Lstm(model.architecture, len(model.bias), 0)
        check_weights(model.to(device).eval())

        def network(tokens: Tensor, mask: Tensor, wants_attention: bool) -> Layers:
            states, _ = model.read(tokens.to(device))
            return states, ()

        tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
        return cls(tokenizer, model, network, math.inf, folder)

    @classmethod
    def _of_transformer(
        cls, source: str | Path, revision: str | None, untrained: bool
    ) -> "LanguageModel":
        tokenizer, model, context = load_pretrained(source, False, revision)
        if untrained:
            torch.manual_seed(0)
            model = type(model)(model.config).to(model.device).eval()
        if model.config.is_encoder_decoder:
            model = model.get_encoder()

        def network(tokens: Tensor, mask: Tensor, wants_attention: bool) -> Layers:
            with blaming(f"{source}, on {tokens.shape[1]} tokens"), fitting_the_gpu():
                return transformer_layers(model, tokens, mask, wants_attention)

        return cls(tokenizer, model, network, context, source, revision_of(source, revision))

    @property
    def architecture(self) -> list[Any]:
        """List what a twin must share: the class, the number of heads and the weights' shapes."""
        config = getattr(self.model, "config", None)
        heads = getattr(config, "num_attention_heads", None)
        shapes = [tuple(weight.shape) for weight in self.model.parameters()]
        return [type(self.model).__name__, heads, shapes]

    @cached_property
    def fingerprint(self) -> str:
        """Digest the weights, settings and tokenizer that are in memory, wherever they came from.

        Loaded weights may be views of their file, and would change if it were overwritten. So this
        first copies them, after which the digest stays true.
        """
        checksums = {}
        for name, weight in [*self.model.named_parameters(), *self.model.named_buffers()]:
            if "pooler" in name:  # no state depends on it, and it may have been drawn at random
                continue
            if self.device == "cpu":
                weight.data = weight.data.clone()
            content = weight.detach().cpu().reshape(-1).view(torch.uint8).numpy()
            checksums[name] = hashlib.sha256(content).hexdigest()
        settings = self.model.config.to_dict() if hasattr(self.model, "config") else {}
        settings.pop("_name_or_path", None)
        tokenizer = [self.tokenizer.backend_tokenizer.to_str(), self.tokenizer.mask_token_id]
        return digest([checksums, self.architecture, repr(settings), tokenizer])

    @cached_property
    @torch.inference_mode()
    def layers(self) -> int:
        tokens = torch.tensor([[0, 1]])
        return len(super().states(tokens, tokens >= 0, None))

    def states(self, tokens: Tensor, is_needed: Tensor, depth: int | None) -> Sequence[Tensor]:
        """Give the states of the first `depth` layers, and run no more of the model than that."""
        if depth is None or depth >= self.layers or self._blocks is None:
            return super().states(tokens, is_needed, depth)
        with blaming(f"{self.source}, on {tokens.shape[1]} tokens"), fitting_the_gpu():
            states = first_states(self.model, self._blocks, tokens, is_needed, depth)
        finite(states[-1], "the model's states")
        return states

    @cached_property
    def _blocks(self) -> torch.nn.ModuleList | None:
        tokens = torch.arange(5)[None]
        return find_blocks(self.model, tokens, super().states(tokens, tokens >= 0, None))

    def spelling_backwards(self) -> "LanguageModel":
        """Give the same model, reading each word's subword tokens from the last to the first."""
        return _BackwardsSpeller(
            self.tokenizer, self.model, self.network, self.context, self.source, self.revision
        )

    def pieces(self, words: Words) -> int:
        """Count the tokens of a sentence, the special ones included."""
        tokens, _ = self.encode(words, special_tokens=True)
        return len(tokens)

    def check_known(self, sentences: Sequence[Words]) -> None:
        """Refuse sentences of which the tokenizer loses most of the text."""
        check_survives(self.tokenizer, [" ".join(words) for words in sentences], "the text")

    def map_of(self, words: Words, choice: Choice, pooling: str) -> Floats:
        """Give a (words, words) picture of what a choice reads.

        For hidden states, that is the Euclidean distance between every two words.
        """
        layer = choice.layer - 1
        if choice.feature == "impact":
            return np.array(self.impact(words, pooling)[layer])
        [(_, (hidden, attention))] = self.read([words], pooling)
        if choice.feature == "hidden" or attention is None:
            states = hidden[layer]
            return np.array(np.linalg.norm(states[:, None] - states, axis=-1))
        maps = attention[:, choice.head - 1] if isinstance(choice.head, int) else attention.mean(1)
        if choice.feature == "accumulated":
            maps = accumulated(maps)
        return np.array(maps[layer])


class _BackwardsSpeller(LanguageModel):
    """For a reversed sentence, this reads the exact mirror image of the original's tokens."""

    def encode(self, words: Words, special_tokens: bool) -> tuple[Ints, Ints]:
        tokens, word_of_token = super().encode(words[::-1], special_tokens)
        word_of_token = np.where(word_of_token < 0, -1, len(words) - 1 - word_of_token)
        return tokens[::-1].copy(), word_of_token[::-1].copy()
