"""Each of the models, tiny, learning to count."""

from dataclasses import astuple

import numpy as np
import torch

from treebias.core.bert import Bert, MaskedTokens
from treebias.core.decoder import new_model
from treebias.core.loop import Objective
from treebias.core.lstm import CarriedState, Lstm
from treebias.core.settings import Architecture, LstmArchitecture, Recipe, RotaryArchitecture

MODELS = ("gpt2", "rotary", "bert", "lstm")
RECIPE = Recipe(steps=8, batch=7, rate=1e-2, warmup=0.2, beta2=0.95, epsilon=1e-4, evaluations=2)


def counting(step):
    return (np.random.default_rng(step).integers(10, size=(7, 1)) + np.arange(8)) % 10


def setup(name, dropout):
    size = Architecture(1, 16, 2, 8, dropout)
    model, objective = {
        "gpt2": lambda: (new_model(size, 11, 0), Objective()),
        "rotary": lambda: (new_model(RotaryArchitecture(*astuple(size), 2), 11, 0), Objective()),
        "bert": lambda: (Bert(size, 11, 0), MaskedTokens(10, 11)),
        "lstm": lambda: (Lstm(LstmArchitecture(2, 8, 12, 8, 3, dropout), 11, 0), CarriedState(3)),
    }[name]()

    @torch.no_grad()
    def validate(model):
        block = torch.from_numpy(counting(99)).to(next(model.parameters()).device)
        model.eval()
        if name == "bert":
            return model(block, block > 4).float().logsumexp(-1).mean().item()
        return model(block).logits.float().logsumexp(-1).mean().item()

    return model, RECIPE, validate, objective


def fingerprint(model, curve):
    return [*curve.values(), *(weight.abs().sum().item() for weight in model.parameters())]
