import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from treebias.core.decoder import new_model, perplexity
from treebias.core.settings import Architecture
from treebias.core.shapes import Shapes
from treebias.pretraining.structure import Structure


@pytest.mark.parametrize("length", [2, 7, 8, 9, 15, 16, 40])
def test_perplexity_equals_a_token_by_token_computation(length):
    model = new_model(Architecture(1, 16, 2, context=8, dropout=0.5), 20, seed=0)
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.5)  # so that the context matters
    tokens = np.random.default_rng(0).integers(20, size=length).astype(np.int32)
    measured = perplexity(model, tokens)

    model.eval()
    logs = []
    for t in range(1, length):
        context = torch.tensor([tokens[(t - 1) // 7 * 7 : t].tolist()])
        logs.append(model(context).logits[0, -1].log_softmax(-1)[tokens[t]].item())
    assert measured == pytest.approx(math.exp(-np.mean(logs)), rel=1e-5)


class Echo(torch.nn.Module):
    """At the given places in a block, sure of the token that far back; elsewhere uniform."""

    device = torch.device("cpu")
    config = SimpleNamespace(vocab_size=5000, hidden_size=1)

    def __init__(self, back):
        super().__init__()
        self.back = back

    def forward(self, input_ids, use_cache):
        logits = torch.zeros(*input_ids.shape, 5000)
        for place, distance in self.back.items():
            logits[torch.arange(len(logits)), place - 1, input_ids[:, place - distance]] = 100
        return SimpleNamespace(logits=logits)


def test_a_model_that_knows_the_shape_reaches_the_bound_and_closes_every_pair():
    shapes = Shapes.of([[0, 1, 2, 2, 1, 0]] * 10)
    structure = Structure({"test": shapes}, "free", shapes)
    held_out = structure.held_out("test", context=6, vocabulary=5000)
    knowing, copying = Echo({3: 1, 4: 3, 5: 5}), Echo({3: 1, 4: 1, 5: 1})

    assert held_out.bound == pytest.approx(2 / 5 * math.log(5000))
    assert held_out.loss(knowing) == pytest.approx(held_out.bound)
    assert held_out.closing(knowing) == [
        {"distance": 1, "tokens": 10, "correct": 10, "copied": 10},
        {"distance": 2, "tokens": 10, "correct": 10, "copied": 0},
        {"distance": 4, "tokens": 10, "correct": 10, "copied": 0},
    ]
    assert [row["correct"] for row in held_out.closing(copying)] == [10, 0, 0]
