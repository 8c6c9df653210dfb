"""AWD-LSTM (Merity, Keskar and Socher 2018): an LSTM with tied embeddings and five dropouts."""

from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import dropout, linear

from treebias.jobs.files import read_json, write_json
from treebias.training.settings import LSTM_FILE, LstmArchitecture
from treebias.training.tokenizer import save_tokenizer

FORMAT = 1

_WORDS, _INPUT, _BETWEEN, _OUTPUT, _WEIGHTS = 0.1, 0.4, 0.25, 0.4, 0.5  # dropout rates

State = list[tuple[Tensor, Tensor]]  # for each layer: output and cell


class Output(NamedTuple):
    logits: Tensor
    state: State
    layers: list[Tensor]  # each (batch, tokens, size), before dropout
    dropped: Tensor  # the last layer after dropout


class Lstm(nn.Module):
    def __init__(self, architecture: LstmArchitecture, vocabulary: int, seed: int) -> None:
        super().__init__()
        self.architecture = architecture
        torch.manual_seed(seed)
        self.embedding = nn.Embedding(vocabulary, architecture.width)
        nn.init.uniform_(self.embedding.weight, -0.1, 0.1)
        self.bias = nn.Parameter(torch.zeros(vocabulary))
        self.layers = nn.ModuleList(
            nn.LSTM(below, size, batch_first=True) for below, size in architecture.layer_sizes
        )

    def forward(self, tokens: Tensor, state: State | None = None) -> Output:
        layers, state = self.read(tokens, state)
        dropped = self._locked(layers[-1], _OUTPUT)
        return Output(linear(dropped, self.embedding.weight, self.bias), state, layers, dropped)

    def read(self, tokens: Tensor, state: State | None = None) -> tuple[list[Tensor], State]:
        """Each layer's outputs, and the state after the last token."""
        kept_words = self._dropped(torch.ones_like(self.bias), _WORDS)
        below = self.embedding(tokens) * kept_words[tokens, None]
        outputs, after = [], []
        for i, layer in enumerate(self.layers):
            # DropConnect: the same recurrent weights are missing at every token.
            weights = {"weight_hh_l0": self._dropped(layer.get_parameter("weight_hh_l0"), _WEIGHTS)}
            inputs = (self._locked(below, _BETWEEN if i else _INPUT), state[i] if state else None)
            # Under autocast, cuDNN would take fp16 even for bf16, whose gradients nothing scales.
            with torch.autocast(tokens.device.type, enabled=False):
                below, last = functional_call(layer, weights, inputs)
            outputs.append(below)
            after.append(last)
        return outputs, after

    def save(self, tokenizer: Tokenizer, folder: Path) -> None:
        weights = {name: weight.cpu().clone() for name, weight in self.state_dict().items()}
        save_file(weights, folder / "model.safetensors")
        write_json(folder / LSTM_FILE, FORMAT, asdict(self.architecture))
        save_tokenizer(tokenizer, folder)

    @classmethod
    def load(cls, folder: Path) -> "Lstm":
        architecture = LstmArchitecture(**read_json(folder / LSTM_FILE, FORMAT))
        weights = load_file(folder / "model.safetensors")
        model = cls(architecture, len(weights["bias"]), seed=0)
        model.load_state_dict(weights)
        return model

    def _dropped(self, values: Tensor, rate: float) -> Tensor:
        return dropout(values, rate * self.architecture.dropout, self.training)

    def _locked(self, values: Tensor, rate: float) -> Tensor:
        """Dropout with one mask across time."""
        return values * self._dropped(torch.ones_like(values[:, :1]), rate)
