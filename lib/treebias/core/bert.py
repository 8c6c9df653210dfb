"""Li et al.'s masked language model: transformers' BERT, or its ModernBERT."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from transformers import BertConfig, BertForMaskedLM, ModernBertConfig, ModernBertForMaskedLM

from treebias.core.loop import Objective
from treebias.core.settings import Architecture, RotaryArchitecture
from treebias.core.text import Tokens

_TOKENS_AT_ONCE = 2048
_TURNS = 7  # validation masks every seventh token at once, which is about BERT's 15%


class Bert(nn.Module):
    """This wraps the `whole` model, to compute only the logits that the loss needs."""

    def __init__(self, architecture: Architecture, vocabulary: int, seed: int) -> None:
        super().__init__()
        torch.manual_seed(seed)
        if isinstance(architecture, RotaryArchitecture):
            self.whole = _modern_bert(architecture, vocabulary)
        else:
            self.whole = _original_bert(architecture, vocabulary)

    def forward(self, tokens: Tensor, is_chosen: Tensor) -> Any:
        """Take two (blocks, context) tensors, and give (chosen tokens, vocabulary) logits."""
        states = self.whole.base_model(tokens).last_hidden_state[is_chosen]
        if isinstance(self.whole, BertForMaskedLM):
            return self.whole.cls(states)
        return self.whole.decoder(self.whole.head(states))


def _sizes(architecture: Architecture, vocabulary: int) -> dict[str, Any]:
    return {
        "vocab_size": vocabulary,
        "num_hidden_layers": architecture.layers,
        "hidden_size": architecture.width,
        "num_attention_heads": architecture.heads,
        "max_position_embeddings": architecture.context,
    }


def _original_bert(size: Architecture, vocabulary: int) -> Any:
    config = BertConfig(
        **_sizes(size, vocabulary),
        intermediate_size=4 * size.width,
        hidden_dropout_prob=size.dropout,
        attention_probs_dropout_prob=size.dropout,
    )
    return BertForMaskedLM(config)


def _modern_bert(size: RotaryArchitecture, vocabulary: int) -> Any:
    no_special_ids = {f"{role}_token_id": None for role in ("pad", "bos", "eos", "cls", "sep")}
    config = ModernBertConfig(
        **_sizes(size, vocabulary),
        **no_special_ids,
        intermediate_size=size.mlp * size.width,
        layer_types=["full_attention"] * size.layers,
        embedding_dropout=size.dropout,
        attention_dropout=size.dropout,
        mlp_dropout=size.dropout,
        # Nothing is learned until a head finds a token's neighbours, and these two speed that up.
        rope_parameters={"full_attention": {"rope_type": "default", "rope_theta": 100.0}},
        attention_bias=True,
    )
    return ModernBertForMaskedLM(config)


class MaskedTokens(Objective):
    """BERT predicts a `share` of the tokens: it sees 80% of them masked, and 10% replaced."""

    def __init__(self, mask: int, vocabulary: int, share: float = 0.15) -> None:
        self.mask, self.vocabulary, self.share = mask, vocabulary, share

    def begin(self, batch: Tensor, step: int) -> None:
        # These are drawn on the CPU, so that every device masks alike.
        order = torch.rand(batch.shape).to(batch.device)
        fate = torch.rand(batch.shape).to(batch.device)
        replacements = torch.randint(self.vocabulary, batch.shape).to(batch.device)
        # Every block has the same number, so that none has nothing to predict.
        self.chosen = order.argsort(dim=1) < max(1, round(self.share * batch.shape[1]))
        replaced = torch.where(self.chosen & (fate < 0.9), replacements, batch)
        self.shown = replaced.masked_fill(self.chosen & (fate < 0.8), self.mask)

    def loss(self, model: nn.Module, batch: Tensor, rows: slice) -> Tensor:
        chosen = self.chosen[rows]
        return cross_entropy(model(self.shown[rows], chosen), batch[rows][chosen])


@torch.no_grad()
def masked_loss(bert: Any, tokens: Tokens, context: int, mask: int) -> float:
    """Give the mean loss in nats on a text, each of whose tokens is masked once."""
    bert.eval()
    text = torch.from_numpy(tokens.astype(np.int64)).to(next(bert.parameters()).device)
    in_whole_blocks = len(text) // context * context
    batches = text[:in_whole_blocks].view(-1, context).split(max(1, _TOKENS_AT_ONCE // context))
    total = 0.0
    for batch in (*batches, text[None, in_whole_blocks:]):
        if not batch.numel():
            continue
        turns = torch.arange(batch.shape[1], device=batch.device).expand_as(batch) % _TURNS
        for turn in range(_TURNS):
            is_chosen = turns == turn
            logits = bert(batch.masked_fill(is_chosen, mask), is_chosen).float()
            total += cross_entropy(logits, batch[is_chosen], reduction="sum").item()
    return total / len(text)
