"""The arms of Ju et al.'s experiment: finding one by its name, and running it with changes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from treebias.core.errors import InputError, unknown_name
from treebias.engine.jobs.names import import_named
from treebias.engine.values import joined
from treebias.presets.scales import shown_value
from treebias.pretraining.control_shapes import CONTROL_ENCODINGS
from treebias.pretraining.encodings import ENCODINGS, Encoding

NO_PRETRAINING = "none"
ARMS = (NO_PRETRAINING, *ENCODINGS)  # those that run unless others are named
OUR_ENCODINGS = ENCODINGS | CONTROL_ENCODINGS


@dataclass(frozen=True)
class Run:
    """An arm, with some settings of the scale changed. `note` says how, in a few words.

    The arm is an `Encoding`, or any name that the parameter `arms` takes.
    """

    arm: str | Encoding
    note: str = ""
    changes: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if not isinstance(self.arm, str | Encoding):
            raise not_an_arm(self.arm)
        if isinstance(self.arm, str) and is_address(self.arm):
            object.__setattr__(self, "arm", find_encoding(self.arm))

    @property
    def name(self) -> str:
        """The name of its arm, as tables show it."""
        return self.arm.name if isinstance(self.arm, Encoding) else self.arm

    def __str__(self) -> str:
        changes = [f"{name}={shown_value(name, value)}" for name, value in self.changes.items()]
        return joined(self.name, *([self.note] if self.note else changes))


def is_address(name: str) -> bool:
    """Say whether a name leads to a file or a module, or names a treebank after an `@`."""
    return ":" in name or "@" in name


def not_an_arm(given: object) -> InputError:
    wanted = "a name or an Encoding(name, source, function)"
    return InputError(f"each arm is {wanted}, not a {type(given).__name__}")


def find_encoding(name: str) -> Encoding:
    """Find one of ours, or the `Encoding` at `module:name`, the working folder included.

    Either may end in `@treebank`.
    """
    if on := re.fullmatch(r"([\w .-]+|.+?:[\w.]+)@(.+)", name):
        return find_encoding(on[1]).on(on[2])
    if name in OUR_ENCODINGS:
        return OUR_ENCODINGS[name]
    if ":" not in name:
        raise unknown_name("encoding", name, OUR_ENCODINGS)
    found, _ = import_named(name, "encoding")
    if not isinstance(found, Encoding):
        raise InputError(f"{name} must be an Encoding, such as Encoding('mine', 'dependency', f)")
    return found
