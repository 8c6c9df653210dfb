"""Faster ways to the same float32 numbers, for a transformer on a CPU. A reader can skip this.

PyTorch's fused attention works on 512 keys at a time, so at a context of 512 it computes every
score and then masks half of them. Here each strip of queries meets only the keys up to its own end.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

_SHORT_CONTEXT = 128  # up to here, attention is too small a part of a step to be worth dividing
_DECODERS = ("gpt2", "gpt_neox")


def _has_faster_products() -> bool:
    """Tell whether oneDNN multiplies matrices faster here than MKL, which PyTorch would use.

    MKL leaves AVX-512 unused on AMD's processors. Allowing bf16 hands the products to oneDNN,
    which uses it, and which still computes in float32 on a processor without AMX.
    """
    features = torch.cpu.get_capabilities()
    is_in_use = torch.backends.cpu.get_cpu_capability() == "AVX512"
    suits = is_in_use and bool(features.get("avx512_bf16")) and not features.get("amx_bf16")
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


IN_STRIPS = "treebias_strips"  # the name under which transformers knows this attention


STRIP = 64  # queries; narrower strips waste less, but their products are too small to be fast


def attend(
    module: nn.Module,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    attention_mask: Tensor | None,
    **options: Any,
) -> tuple[Tensor, None]:
    """Compute attention as transformers' `sdpa` does, and in strips where that is faster.

    The three inputs are (batch, heads, tokens, head size), and the result is (batch, tokens,
    heads, head size).
    """
    is_plain = module.is_causal and attention_mask is None and not options.get("dropout")
    if not (is_plain and queries.shape == keys.shape and queries.dtype == torch.float32):
        fused, _ = sdpa_attention_forward(module, queries, keys, values, attention_mask, **options)
        return fused, None
    scaled = queries * options["scaling"]
    mixed = _Strips.apply(scaled.flatten(0, 1), keys.flatten(0, 1), values.flatten(0, 1))
    return mixed.view(queries.shape).transpose(1, 2), None


def _product(left: Tensor, right: Tensor) -> Tensor:
    """Multiply two stacks of matrices with NumPy, which beats PyTorch on such thin ones."""
    return torch.from_numpy(left.detach().numpy() @ right.detach().numpy())


class _Strips(torch.autograd.Function):
    """The backward pass is written out, because autograd would pad every slice with zeros."""

    @staticmethod
    def forward(saved: Any, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        future = queries.new_full((STRIP, STRIP), -torch.inf).triu(1)
        mixed, patterns = [], []
        for start in range(0, queries.shape[1], STRIP):
            end = min(start + STRIP, queries.shape[1])
            scores = _product(queries[:, start:end], keys[:, :end].mT)
            scores[:, :, start:] += future[: end - start, : end - start]
            patterns.append(torch.softmax(scores, -1, out=scores))
            mixed.append(_product(patterns[-1], values[:, :end]))
        saved.save_for_backward(queries, keys, values, *patterns)
        return torch.cat(mixed, dim=1)

    @staticmethod
    def backward(saved: Any, mixed_gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        queries, keys, values, *patterns = saved.saved_tensors
        query_gradients = []
        key_gradient, value_gradient = torch.zeros_like(keys), torch.zeros_like(values)
        for number, pattern in enumerate(patterns):
            start, end = number * STRIP, pattern.shape[2]
            incoming = mixed_gradient[:, start:end]
            pattern_gradient = _product(incoming, values[:, :end].mT)
            score_gradient = torch._softmax_backward_data(
                pattern_gradient, pattern, -1, pattern.dtype
            )
            query_gradients.append(_product(score_gradient, keys[:, :end]))
            key_gradient[:, :end] += _product(score_gradient.mT, queries[:, start:end])
            value_gradient[:, :end] += _product(pattern.mT, incoming)
        return torch.cat(query_gradients, dim=1), key_gradient, value_gradient


AttentionInterface.register(IN_STRIPS, attend)
AttentionMaskInterface.register(IN_STRIPS, sdpa_mask)  # which gives None for a plain causal mask
