"""Attention in strips gives the numbers of PyTorch's own, wherever it is used."""

import pytest
import torch

from treebias.core import kernels
from treebias.core.decoder import new_model
from treebias.core.kernels import fast_products
from treebias.core.settings import Architecture, RotaryArchitecture

CONTEXT = 3 * kernels.STRIP + 8
SIZES = [RotaryArchitecture(2, 32, 2, CONTEXT, 0.0, 2), Architecture(2, 32, 2, CONTEXT, 0.0)]


@pytest.fixture
def strips(monkeypatch):
    """The calls that were computed in strips."""
    calls, apply = [], kernels._Strips.apply
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    monkeypatch.setattr(kernels._Strips, "apply", lambda *given: calls.append(1) or apply(*given))
    return calls


def logits_and_gradients(model, **inputs):
    torch.manual_seed(0)
    logits = model(**inputs, use_cache=False).logits
    return logits, *torch.autograd.grad(logits.square().mean(), model.parameters())


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("length", [1, kernels.STRIP, kernels.STRIP + 1, CONTEXT])
def test_logits_and_gradients_are_those_of_the_fused_kernel(size, length, strips):
    model = new_model(size, 50, seed=0, initialisation="mimetic")  # its attention is far from even
    tokens = torch.randint(50, (3, length))
    with fast_products(model):
        fast = logits_and_gradients(model, input_ids=tokens)
    usual = logits_and_gradients(model, input_ids=tokens)
    assert len(strips) == size.layers
    torch.testing.assert_close(fast, usual, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("dropout", [0.0, 0.1])
def test_padding_and_dropout_are_left_to_the_fused_kernel(dropout, strips):
    model = new_model(RotaryArchitecture(1, 32, 2, CONTEXT, dropout, 2), 50, seed=0)
    inputs = {"input_ids": torch.randint(50, (2, 70)), "attention_mask": torch.ones(2, 70)}
    if not dropout:
        inputs["attention_mask"][0, :9] = 0
    with fast_products(model):
        fast = logits_and_gradients(model, **inputs)
    assert not strips
    torch.testing.assert_close(fast, logits_and_gradients(model, **inputs), rtol=1e-4, atol=1e-5)
