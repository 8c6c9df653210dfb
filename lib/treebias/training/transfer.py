"""Carrying the weights of a pretrained decoder over to one with another vocabulary."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from treebias.errors import InputError
from treebias.jobs.definitions import definition_of
from treebias.jobs.files import digest
from treebias.jobs.names import blaming
from treebias.jobs.seeds import random_for
from treebias.training.decoder import new_model
from treebias.training.settings import TRANSFERS, Architecture, TransferFunction, function_name
from treebias.values import finite


def transfer(pretrained: Any, fresh: Any, seed: int, how: str | TransferFunction = "all") -> Any:
    """Give the model `fresh` pretrained weights in place of its own, and return it.

    `how` names the part that is kept, or is a function that makes each weight from its name, its
    pretrained value and its fresh one. The vocabularies differ, so the pretrained value of each
    embedding is a randomly chosen pretrained embedding.
    """
    sizes = pretrained.config.vocab_size, fresh.config.vocab_size
    rows = torch.from_numpy(random_for(seed, "transfer").integers(sizes[0], size=sizes[1]))
    shuffle = random_for(seed, "shuffle").permutation
    fresh_weights, chosen = dict(fresh.named_parameters()), {}
    with _seeded(seed):
        for name, weight in pretrained.named_parameters():
            value = weight.detach().cpu()
            if how == "shuffled" and value.ndim > 1:  # keeps the sizes, and destroys the circuits
                value = value.flatten()[shuffle(value.numel())].view_as(value)
            if weight is pretrained.get_input_embeddings().weight:
                value = value[rows]
            if not isinstance(how, str):
                made = _checked_call(how, name, value, fresh_weights[name].detach())
                chosen[name] = finite(made, f"the weight {name} from {function_name(how)}")
            elif re.search(TRANSFERS[how], name):
                chosen[name] = value
    fresh.load_state_dict(chosen, strict=False)
    assert fresh.get_output_embeddings().weight is fresh.get_input_embeddings().weight
    return fresh


def fingerprint(function: TransferFunction, architecture: Architecture, vocabulary: int) -> str:
    """Hash the function's definition and what it makes of made-up weights, for a job's key.

    Neither is enough alone. The definition leaves out other modules and files that the function
    uses, and made-up weights may not reach every branch that real ones do.
    """
    with torch.random.fork_rng([]), torch.device("meta"):
        model = new_model(architecture, vocabulary, seed=0)
    shapes = {name: weight.shape for name, weight in model.named_parameters()}
    first, second = _hash_of_outputs(function, shapes), _hash_of_outputs(function, shapes)
    if first != second:
        raise InputError(
            f"the transfer function {function_name(function)} gives other weights each time that "
            "it is called, so its results could not be reproduced. Draw its random numbers with "
            "torch, as in torch.randn_like(fresh), which is seeded for you."
        )
    return digest([definition_of(function), first])


def _hash_of_outputs(function: TransferFunction, shapes: dict[str, torch.Size]) -> str:
    checksum, rng = hashlib.sha256(), random_for(0, "made-up weights")
    with _seeded(0):
        for name, shape in shapes.items():
            # The cube spreads the sizes widely, so that a threshold in the function has an effect.
            values = torch.from_numpy(rng.random((2, *shape), "float32")) * 4 - 2
            pretrained, fresh = values * values * values
            weight = _checked_call(function, name, pretrained, fresh)
            checksum.update(weight.detach().float().contiguous().numpy().data)
    return checksum.hexdigest()


def _checked_call(
    function: TransferFunction, name: str, pretrained: Tensor, fresh: Tensor
) -> Tensor:
    with blaming(f"the transfer function {function_name(function)}, on the weight {name}"):
        weight = function(name, pretrained.clone(), fresh.clone())
        if not isinstance(weight, Tensor):
            raise InputError(f"it must return a tensor, and it returned {weight!r:.60}")
        if weight.shape != fresh.shape:
            wanted, got = tuple(fresh.shape), tuple(weight.shape)
            raise InputError(f"it must return a tensor of the shape {wanted}, and not {got}")
    return weight


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Make a user's function repeatable. Threads would change the order in which sums are taken."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng([]):
            own_seed = int(random_for(seed, "transfer function").integers(2**62))
            torch.default_generator.manual_seed(own_seed)
            yield
    finally:
        torch.set_num_threads(threads)
