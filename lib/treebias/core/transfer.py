"""Carrying the weights of a pretrained decoder over to one that has another vocabulary."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from treebias.core.errors import InputError, blaming, finite, unknown_name
from treebias.core.sampling import random_for
from treebias.core.settings import TRANSFERS, TransferFunction, function_name


def transfer(pretrained: Any, fresh: Any, seed: int, how: str | TransferFunction = "all") -> Any:
    """Give the model `fresh` pretrained weights in place of its own, and return it.

    `how` names the part that is kept, or is a function that makes each weight from its name, its
    pretrained value and its fresh one. The vocabularies differ, so each new token takes the
    embedding of a randomly chosen old one, as in Ju et al.
    """
    if isinstance(how, str) and how not in TRANSFERS:
        raise unknown_name("transfer", how, TRANSFERS)
    old_size, new_size = pretrained.config.vocab_size, fresh.config.vocab_size
    old_tokens = torch.from_numpy(random_for(seed, "transfer").integers(old_size, size=new_size))
    shuffling = random_for(seed, "shuffle")
    fresh_weights, chosen = dict(fresh.named_parameters()), {}
    with repeatable(seed):
        for name, weight in pretrained.named_parameters():
            value = weight.detach().cpu()
            if how == "shuffled" and value.ndim > 1:  # keeps the sizes, and destroys the circuits
                value = value.flatten()[shuffling.permutation(value.numel())].view_as(value)
            if weight is pretrained.get_input_embeddings().weight:
                value = value[old_tokens]
            if not isinstance(how, str):
                made = checked_call(how, name, value, fresh_weights[name].detach().cpu())
                chosen[name] = finite(made, f"the weight {name} from {function_name(how)}")
            elif re.search(TRANSFERS[how], name):
                chosen[name] = value
    fresh.load_state_dict(chosen, strict=False)
    assert fresh.get_output_embeddings().weight is fresh.get_input_embeddings().weight
    return fresh


def checked_call(
    function: TransferFunction, name: str, pretrained: Tensor, fresh: Tensor
) -> Tensor:
    """Call a user's transfer function on copies of one weight, and check what it returns."""
    with blaming(f"the transfer function {function_name(function)}, on the weight {name}"):
        weight = function(name, pretrained.clone(), fresh.clone())
        if not isinstance(weight, Tensor):
            raise InputError(f"it must return a tensor, and it returned {weight!r:.60}")
        if weight.shape != fresh.shape:
            wanted, got = tuple(fresh.shape), tuple(weight.shape)
            raise InputError(f"it must return a tensor of the shape {wanted}, and not {got}")
    return weight


@contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """Seed torch for a user's function, and use one thread, so that sums have a fixed order."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng([]):
            function_seed = int(random_for(seed, "transfer function").integers(2**62))
            torch.default_generator.manual_seed(function_seed)
            yield
    finally:
        torch.set_num_threads(threads)
