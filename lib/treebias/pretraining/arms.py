"""The arms of Ju et al.'s experiment. An *arm* is one way to pretrain a model, or not to."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from treebias.core.errors import InputError, unknown_name
from treebias.core.shapes import Shapes
from treebias.engine.jobs.names import import_named
from treebias.engine.values import joined
from treebias.presets.scales import shown_value
from treebias.pretraining.control_shapes import CONTROL_ENCODINGS, Bigrams
from treebias.pretraining.encodings import ENCODINGS, Encoding

NO_PRETRAINING = "none"
ARMS = (NO_PRETRAINING, *ENCODINGS)  # those that run unless others are named
OUR_ENCODINGS = ENCODINGS | CONTROL_ENCODINGS
# These are the words for each arm's language, in a figure that has no key.
PRETRAINED_ON = {
    "random": "random tokens",
    "nested": "generated brackets",
    "constituency": "constituency trees",
    "arc": "dependency arcs",
    "depth": "depths in dependency trees",
    "hu-dyck": "crossing brackets, only briefly",
    "copying": "copying (positive control)",
}

Arms = dict[str, Encoding | None]  # by name; the arm without pretraining has no encoding


@dataclass(frozen=True)
class Run:
    """A run is an arm with some settings of the scale changed. `note` says how, in a few words.

    The arm is an `Encoding`, or any name that the parameter `arms` takes.
    """

    arm: str | Encoding
    note: str = ""
    changes: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if not isinstance(self.arm, str | Encoding):
            raise _not_an_arm(self.arm)
        if isinstance(self.arm, str) and _is_address(self.arm):
            object.__setattr__(self, "arm", find_encoding(self.arm))

    @property
    def name(self) -> str:
        """Give the name of the arm, as tables show it."""
        return self.arm.name if isinstance(self.arm, Encoding) else self.arm

    def __str__(self) -> str:
        if self.note:
            return joined(self.name, self.note)
        changes = [f"{name}={shown_value(name, value)}" for name, value in self.changes.items()]
        return joined(self.name, *changes)


def arm_of(run: Run | str) -> str:
    """Give the arm's name for a run, or for a run's name such as `arc, weights shuffled`."""
    return run.name if isinstance(run, Run) else run.partition(",")[0]


def our_encodings(examples: Callable[[], Shapes] = lambda: Shapes.of([])) -> dict[str, Encoding]:
    """Give all our encodings by name. One of them, `bigram`, imitates the shapes in `examples`."""
    return OUR_ENCODINGS | {"bigram": Encoding("bigram", "constituency", Bigrams(examples))}


def find_encoding(name: str) -> Encoding:
    """Find one of our encodings by its name, or a user's at `module:name` or `file.py:name`.

    Either may end in `@treebank`, to read that treebank in place of the scale's.
    """
    if match := re.fullmatch(r"([\w .-]+|.+?:[\w.]+)@(.+)", name):
        encoding_name, treebank = match.groups()
        return find_encoding(encoding_name).on(treebank)
    if name in OUR_ENCODINGS:
        return OUR_ENCODINGS[name]
    if ":" not in name:
        raise unknown_name("encoding", name, OUR_ENCODINGS)
    encoding, _ = import_named(name, "encoding")
    if not isinstance(encoding, Encoding):
        raise InputError(
            f"{name} must be an Encoding, but it is a {type(encoding).__name__}. "
            "Wrap your function, as in Encoding('mine', 'dependency', function)."
        )
    return encoding


def arms_by_name(arms: Iterable[str | Encoding], known: Mapping[str, Encoding]) -> Arms:
    """Find each arm's encoding. A plain name must be `none`, or one of those that are `known`."""
    by_name: Arms = {}
    for arm in arms:
        encoding = _encoding_of(arm, known)
        name = encoding.name if encoding else NO_PRETRAINING
        if name in by_name:
            raise name_is_taken(name)
        by_name[name] = encoding
    return by_name


def name_is_taken(name: str) -> InputError:
    return InputError(
        f"Every arm needs a name of its own, but two are called {name!r}. Rename one, in its "
        "Encoding(name, ...) or with encoding.on(treebank, name)."
    )


def _encoding_of(arm: str | Encoding, known: Mapping[str, Encoding]) -> Encoding | None:
    if isinstance(arm, Encoding):
        return arm
    if not isinstance(arm, str):
        raise _not_an_arm(arm)
    if arm == NO_PRETRAINING:
        return None
    if arm in known:
        return known[arm]
    if not _is_address(arm):
        raise unknown_name("arm", arm, [NO_PRETRAINING, *known])
    return find_encoding(arm)


def _is_address(name: str) -> bool:
    """Tell whether a name leads to a file or a module, or names a treebank after an `@`."""
    return ":" in name or "@" in name


def _not_an_arm(given: object) -> InputError:
    return InputError(
        f"An arm cannot be a {type(given).__name__}. Give a name such as 'arc', or wrap your "
        "function in Encoding(name, source, function)."
    )
