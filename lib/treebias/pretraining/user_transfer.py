"""A user's function for `transfer`, as the data of a finetuning job."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from treebias.core.errors import InputError
from treebias.core.sampling import random_for
from treebias.core.settings import Architecture, TransferFunction, function_name
from treebias.engine.jobs.definitions import definition_of
from treebias.engine.jobs.files import digest
from treebias.engine.jobs.names import import_named


@dataclass(frozen=True, eq=False)
class UserTransfer:
    """A job's key hashes this function, and what it does to a model of this size."""

    function: TransferFunction
    architecture: Architecture
    vocabulary: int

    @cached_property
    def digest(self) -> str:
        return fingerprint(self.function, self.architecture, self.vocabulary)


def find_transfer(given: str | TransferFunction) -> TransferFunction:
    """Return the function itself, or load the one that `file.py:name` or `module:name` names."""
    if not isinstance(given, str):
        return given
    function: TransferFunction = import_named(given, "transfer function")[0]
    if not callable(function):
        raise InputError(
            f"{given} must be a function, as in `def transfer(name, pretrained, fresh)`, "
            "which returns the tensor that the weight of that name starts finetuning with."
        )
    return function


def fingerprint(function: TransferFunction, architecture: Architecture, vocabulary: int) -> str:
    """Hash the function's definition and what it makes of made-up weights, for a job's key.

    Neither is enough alone. The definition leaves out other modules and files that the function
    uses, and made-up weights may not reach every branch that real ones do.
    """
    import torch  # planning other jobs should not wait for it

    from treebias.core.decoder import new_model

    with torch.random.fork_rng([]), torch.device("meta"):
        model = new_model(architecture, vocabulary, seed=0)
    shapes = {name: tuple(weight.shape) for name, weight in model.named_parameters()}
    first, second = _hash_of_outputs(function, shapes), _hash_of_outputs(function, shapes)
    if first != second:
        raise InputError(
            f"The transfer function {function_name(function)} gives other weights each time that "
            "it is called, so its results could not be reproduced. Draw its random numbers with "
            "torch, as in torch.randn_like(fresh), which is seeded for you."
        )
    return digest([definition_of(function), first])


def _hash_of_outputs(function: TransferFunction, shapes: dict[str, tuple[int, ...]]) -> str:
    import torch

    from treebias.core.transfer import checked_call, repeatable

    checksum, rng = hashlib.sha256(), random_for(0, "made-up weights")
    with repeatable(0):
        for name, shape in shapes.items():
            # The cube spreads the sizes widely, so that a threshold in the function has an effect.
            values = torch.from_numpy(rng.random((2, *shape), "float32")) * 4 - 2
            pretrained, fresh = values * values * values
            weight = checked_call(function, name, pretrained, fresh)
            checksum.update(weight.detach().float().contiguous().numpy().data)
    return checksum.hexdigest()
