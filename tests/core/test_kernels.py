"""The faster matrix products on a CPU keep all the precision of float32."""

import pytest
import torch
from torch.overrides import TorchFunctionMode

from treebias.core import kernels
from treebias.core.decoder import new_model
from treebias.core.settings import Architecture


@pytest.fixture
def model():
    kernels._keeps_float32.cache_clear()
    yield new_model(Architecture(1, 8, 2, 32, 0.0), 10, seed=0)
    kernels._keeps_float32.cache_clear()


class RoundingOneDnn(TorchFunctionMode):
    """Mocks a oneDNN that does round to bf16 when it is allowed to."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if "matmul" in function.__name__ and torch.backends.mkldnn.matmul.fp32_precision == "bf16":
            args = [matrix.bfloat16().float() for matrix in args]
        return function(*args, **kwargs or {})


def relative_error(left_shape, right_shape):
    """Returns how far a product lies from the same product in float64."""
    generator = torch.Generator().manual_seed(0)
    left = torch.randn(left_shape, generator=generator)
    right = torch.randn(right_shape, generator=generator)
    exact = (left.numpy().astype(float)) @ (right.numpy().astype(float))
    return abs((left @ right).numpy() - exact).max() / abs(exact).max()


@pytest.mark.parametrize(
    "shapes",
    [((1024, 128), (128, 512)), ((128, 1024), (1024, 128)), ((32, 64, 32), (32, 32, 64))],
    ids=["a layer", "its gradient", "attention"],
)
def test_the_products_of_training_keep_float32(model, shapes):
    with kernels.fast_products(model):
        assert relative_error(*shapes) < 1e-5


def test_a_library_that_would_round_the_products_is_not_used(model, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    with RoundingOneDnn():
        with kernels._onednn_products():
            assert relative_error((64, 64), (64, 64)) > 1e-3
        with kernels.fast_products(model):
            assert relative_error((64, 64), (64, 64)) < 1e-5
