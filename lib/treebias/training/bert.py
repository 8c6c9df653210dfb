"""transformers' BERT or ModernBERT, for masked language modelling."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from transformers import BertConfig, BertForMaskedLM, ModernBertConfig, ModernBertForMaskedLM

from treebias.training.loop import Objective
from treebias.training.saving import save_transformer
from treebias.training.settings import Architecture, RotaryArchitecture

_TOKENS_AT_ONCE = 2048


class Bert(nn.Module):
    """Gives logits at the chosen positions only, which are all that the loss needs."""

    def __init__(self, architecture: Architecture, vocabulary: int, seed: int) -> None:
        super().__init__()
        torch.manual_seed(seed)
        build = _modern if isinstance(architecture, RotaryArchitecture) else _original
        self.whole = build(architecture, vocabulary)

    def forward(self, tokens: Tensor, chosen: Tensor) -> Tensor:
        whole = self.whole
        states = whole.base_model(tokens).last_hidden_state[chosen]
        is_original = isinstance(whole, BertForMaskedLM)
        logits: Tensor = whole.cls(states) if is_original else whole.decoder(whole.head(states))
        return logits

    def save(self, tokenizer: Tokenizer, folder: Path) -> None:
        """Save both, so that `AutoModelForMaskedLM` and `AutoTokenizer` load them."""
        save_transformer(self.whole, tokenizer, folder)


def _sizes(architecture: Architecture, vocabulary: int) -> dict[str, Any]:
    return {
        "vocab_size": vocabulary,
        "num_hidden_layers": architecture.layers,
        "hidden_size": architecture.width,
        "num_attention_heads": architecture.heads,
        "max_position_embeddings": architecture.context,
    }


def _original(size: Any, vocabulary: int) -> Any:
    dropout: dict[str, Any] = dict.fromkeys(
        ("hidden_dropout_prob", "attention_probs_dropout_prob"), size.dropout
    )
    return BertForMaskedLM(
        BertConfig(**_sizes(size, vocabulary), intermediate_size=4 * size.width, **dropout)
    )


def _modern(size: Any, vocabulary: int) -> Any:
    """With the norm first, rotary positions, and attention over the whole block in every layer.

    Biases and fast rotations let a head find a token's neighbours early, and nothing is learned
    until one has.
    """
    options: dict[str, Any] = {
        f"{part}_dropout": size.dropout for part in ("embedding", "attention", "mlp")
    }
    options |= {f"{role}_token_id": None for role in ("pad", "bos", "eos", "cls", "sep")}
    config = ModernBertConfig(
        **_sizes(size, vocabulary),
        intermediate_size=size.mlp * size.width,
        layer_types=["full_attention"] * size.layers,
        rope_parameters={"full_attention": {"rope_type": "default", "rope_theta": 100.0}},
        attention_bias=True,
        **options,
    )
    return ModernBertForMaskedLM(config)


class MaskedTokens(Objective):
    """BERT's: a `share` of the tokens, of which 80% are masked, 10% replaced and 10% left alone."""

    def __init__(self, mask: int, vocabulary: int, share: float = 0.15) -> None:
        self.mask, self.vocabulary, self.share = mask, vocabulary, share

    def begin(self, block: Tensor, step: int) -> None:
        # Drawn on the CPU, so that every device masks alike.
        order, fate = (torch.rand(block.shape).to(block.device) for _ in range(2))
        others = torch.randint(self.vocabulary, block.shape).to(block.device)
        # The same number in every block, so that none has nothing to predict.
        self.chosen = chosen = order.argsort(dim=1) < max(1, round(self.share * block.shape[1]))
        shown = torch.where(chosen & (fate < 0.9), others, block)
        self.shown = shown.masked_fill(chosen & (fate < 0.8), self.mask)

    def loss(self, model: nn.Module, block: Tensor, rows: slice) -> Tensor:
        chosen = self.chosen[rows]
        return cross_entropy(model(self.shown[rows], chosen), block[rows][chosen])


@torch.no_grad()
def masked_loss(bert: Any, tokens: NDArray[np.int32], context: int, mask: int) -> float:
    """Nats per token. Each is masked once, along with every seventh: about BERT's 15%."""
    bert.eval()
    text = torch.from_numpy(tokens.astype(np.int64)).to(next(bert.parameters()).device)
    whole, total = len(text) // context * context, 0.0
    blocks = text[:whole].view(-1, context).split(max(1, _TOKENS_AT_ONCE // context))
    for block in filter(torch.numel, (*blocks, text[None, whole:])):
        turns = torch.arange(block.shape[1], device=block.device).expand_as(block) % 7
        for chosen in (turns == turn for turn in range(7)):
            logits = bert(block.masked_fill(chosen, mask), chosen).float()
            total += cross_entropy(logits, block[chosen], reduction="sum").item()
    return total / len(text)
