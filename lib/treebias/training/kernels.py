"""Faster ways to the same float32 numbers, for a transformer on a CPU."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import torch

from treebias.training.attention import IN_STRIPS

_SHORT_CONTEXT = 128  # up to here, attention is too small a part of a step to be worth dividing
_DECODERS = ("gpt2", "gpt_neox")


def _has_faster_products() -> bool:
    """PyTorch's products are MKL's, which leaves AVX-512 unused on AMD's processors.

    Allowing bf16 hands them to oneDNN, which uses it, and without AMX still computes in float32.
    """
    has = torch.cpu.get_capabilities()
    is_in_use = torch.backends.cpu.get_cpu_capability() == "AVX512"
    suits = is_in_use and bool(has.get("avx512_bf16")) and not has.get("amx_bf16")
    return suits and _keeps_float32()


@cache
def _keeps_float32() -> bool:
    """oneDNN is free to round to bf16, so we check that this version of it does not."""
    fine = torch.full((128, 128), 1 + 2**-20, dtype=torch.float32)  # bf16 would round this to 1
    with _onednn_products(), torch.autocast("cpu", enabled=False):
        return torch.equal(fine @ torch.eye(128, dtype=torch.float32), fine)


@contextmanager
def _onednn_products() -> Iterator[None]:
    products: Any = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    usual, products.fp32_precision = products.fp32_precision, "bf16"
    try:
        yield
    finally:
        products.fp32_precision = usual


def _fastest_attention(config: Any) -> str:
    usual: str = config._attn_implementation
    if usual == "eager":  # whoever chose it may want to read the attention weights
        return usual
    if getattr(config, "max_position_embeddings", _SHORT_CONTEXT + 1) > _SHORT_CONTEXT:
        # Strips use one thread, as a job does unless it is given more.
        suits = config.model_type in _DECODERS and torch.get_num_threads() == 1
        return IN_STRIPS if suits else usual
    # The fused kernel's products are too small for oneDNN.
    return "eager" if _has_faster_products() else usual


@contextmanager
def fast_products(model: torch.nn.Module) -> Iterator[None]:
    """Within this, a transformer on a CPU uses the fastest kernels that this processor has."""
    transformer: Any = next((part for part in model.modules() if hasattr(part, "config")), None)
    with ExitStack() as undo:
        if hasattr(transformer, "set_attn_implementation") and transformer.device.type == "cpu":
            usual = transformer.config._attn_implementation
            attention = _fastest_attention(transformer.config)
            if attention != usual:
                transformer.set_attn_implementation(attention)
                undo.callback(transformer.set_attn_implementation, usual)
            # Sharp attention leaves weights below 1e-38, on which many processors are very slow.
            if attention == IN_STRIPS and torch.set_flush_denormal(True):
                undo.callback(torch.set_flush_denormal, False)
            if attention in ("eager", IN_STRIPS) and _has_faster_products():
                undo.enter_context(_onednn_products())
        yield
