"""Causal attention on a CPU that skips the scores which the mask would hide.

PyTorch's fused kernel works on 512 keys at a time, so at a context of 512 it computes every score
and then discards half of them. Here each strip of queries meets only the keys up to its own end.
"""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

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
