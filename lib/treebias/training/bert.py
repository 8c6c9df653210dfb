"""transformers' BERT, for masked language modelling."""

from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import BertConfig, BertForMaskedLM

from treebias.training.settings import Architecture
from treebias.training.tokenizer import save_tokenizer


class Bert(nn.Module):
    """Gives logits at the chosen positions only, which are all that the loss needs."""

    def __init__(self, architecture: Architecture, vocabulary: int, seed: int) -> None:
        super().__init__()
        config = BertConfig(
            vocab_size=vocabulary,
            num_hidden_layers=architecture.layers,
            hidden_size=architecture.width,
            intermediate_size=4 * architecture.width,
            num_attention_heads=architecture.heads,
            max_position_embeddings=architecture.context,
            hidden_dropout_prob=architecture.dropout,
            attention_probs_dropout_prob=architecture.dropout,
        )
        torch.manual_seed(seed)
        self.whole = BertForMaskedLM(config)

    def forward(self, tokens: Tensor, chosen: Tensor) -> Tensor:
        logits: Tensor = self.whole.cls(self.whole.bert(tokens).last_hidden_state[chosen])
        return logits

    def save(self, tokenizer: Tokenizer, folder: Path) -> None:
        """Save both, so that `AutoModelForMaskedLM` and `AutoTokenizer` load them."""
        self.whole.save_pretrained(folder)
        save_tokenizer(tokenizer, folder, self.whole.config.max_position_embeddings)
