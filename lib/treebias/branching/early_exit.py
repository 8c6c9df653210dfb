"""Once a layer has been chosen, perturbed masking needs only a part of each pass through a model.

The layers above the chosen one need not run at all. In the chosen layer, attention still needs the
keys and values of every token, but all that follows it is needed only for the masked tokens.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch
from torch import Tensor, nn

from treebias.core.kernels import fast_products


class _DeepEnough(Exception):
    """This is raised to leave a model's forward pass early."""


def find_blocks(
    model: nn.Module, tokens: Tensor, expected: Sequence[Tensor]
) -> nn.ModuleList | None:
    """Find the list of the model's layers, or give None if the shortcut would change its states.

    Architectures differ, so we try the shortcut on some (1, tokens) ids, and compare its result
    with the `expected` states of a whole pass.
    """
    is_needed = torch.arange(tokens.shape[1])[None] == 1
    depth = len(expected) - 1
    for blocks in model.modules():
        if isinstance(blocks, nn.ModuleList) and len(blocks) == len(expected) > 1:
            states = first_states(model, blocks, tokens, is_needed, depth)
            is_same = len(states) == depth and all(
                quick.shape == whole.shape and torch.allclose(quick[:, 1], whole[:, 1], atol=1e-4)
                for quick, whole in zip(states, expected, strict=False)
            )
            return blocks if is_same else None
    return None


def first_states(
    model: Any, blocks: nn.ModuleList, tokens: Tensor, is_needed: Tensor, depth: int
) -> list[Tensor]:
    """Give the states of the first `depth` layers, of which the model must have more.

    The last of them is right only for the tokens that the (batch, tokens) mask `is_needed` marks.
    """
    states: list[Tensor] = []

    def keep_input(block: nn.Module, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
        states.append(next(iter([*arguments, *named.values()])))  # the state of the layer below
        if len(states) == depth:
            raise _DeepEnough

    tokens = tokens.to(model.device)
    with ExitStack() as hooks, fast_products(model), suppress(_DeepEnough):
        for block in blocks[1 : depth + 1]:
            hooks.enter_context(block.register_forward_pre_hook(keep_input, with_kwargs=True))
        hooks.enter_context(_only_for(is_needed.to(model.device), blocks[depth - 1]))
        model(input_ids=tokens, attention_mask=torch.ones_like(tokens))
    return states


@contextmanager
def _only_for(is_needed: Tensor, block: nn.Module) -> Iterator[None]:
    """Make the linear maps that follow a block's attention skip the tokens that are not needed."""
    attention_input = None
    is_skipping = False

    def take_needed_rows(linear: nn.Module, arguments: tuple[Tensor, ...]) -> Tensor:
        nonlocal attention_input, is_skipping
        (rows,) = arguments
        if attention_input is None:  # a block's first maps make its queries, keys and values
            attention_input = rows
        is_skipping = rows is not attention_input and rows.shape[:-1] == is_needed.shape
        return rows[is_needed] if is_skipping else rows

    def put_rows_back(linear: nn.Module, arguments: tuple[Tensor, ...], rows: Tensor) -> Tensor:
        if not is_skipping:
            return rows
        all_rows = rows.new_zeros(*is_needed.shape, rows.shape[-1])
        all_rows[is_needed] = rows
        return all_rows

    with ExitStack() as hooks:
        for linear in block.modules():
            if isinstance(linear, nn.Linear):
                hooks.enter_context(linear.register_forward_pre_hook(take_needed_rows))
                hooks.enter_context(linear.register_forward_hook(put_rows_back))
        yield
