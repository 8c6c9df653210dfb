"""Taking a user's function as a parser, a feature, a model or an extractor, and checking it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from treebias.branching.gold import Gold
from treebias.branching.user_trees import (
    LOOK_LIKE_HEADS,
    as_brackets,
    check_tree,
    is_flat_numbers,
    seem_inclusive,
    spans_in,
)
from treebias.core import parsers
from treebias.core.brackets import Brackets, Floats, Rows, Span
from treebias.core.errors import InputError, blaming, unknown_name
from treebias.core.extraction import Choice, Feature
from treebias.core.features import (
    ACTIVATIONS,
    ATTENTION_DISTANCES,
    DISTANCES,
    INPUTS,
    random_values,
    shape_of,
)
from treebias.core.parsers import PARSERS, Parser, as_numbers
from treebias.core.sampling import random_for
from treebias.engine.jobs.names import import_named, work_in

Function = Callable[..., Any] | str  # a function, or its name

_PROBE_WORDS = 7  # in the inputs on which a function is tried

# Each of these functions stands for its parser, wherever a parser is asked for.
_OUR_PARSERS: dict[Callable[..., Any], str] = {
    parsers.dist: "dist",
    parsers.coo: "coo",
    parsers.attnspan: "attnspan",
    parsers.mart: "mart",
    parsers.symmetric_mart: "symmetric-mart",
    parsers.random_splits: "random",
    parsers.right_branching: "right",
    parsers.left_branching: "left",
}


@dataclass(frozen=True)
class UserFunction:
    """This wraps a user's function, so that any error names it and the input on which it failed."""

    role: str
    function: Callable[..., Any]
    folder: Path | None = None  # from which it imports, if it was given by name

    @classmethod
    def find(cls, role: str, given: Function, ours: Sequence[str] = ()) -> "UserFunction":
        """Take a function, or import `module:function`. A misspelt name is compared with `ours`."""
        function: Any = given
        folder = None
        if isinstance(given, str):
            if ":" not in given:
                raise unknown_name(role, given, [*ours, "module:function"])
            function, folder = import_named(given, role)
        if not callable(function):
            raise InputError(f"the {role} must be a function, not {function!r:.60}")
        return cls(role, function, folder)

    @classmethod
    def pair(cls, role: str, given: Any) -> list["UserFunction"]:
        """Give the function for L and the function for L′. A single one serves for both."""
        functions = one_or_two(role, given)
        return [cls.find(role, functions[0]), cls.find(role, functions[-1])]

    @property
    def name(self) -> str:
        return str(getattr(self.function, "__name__", type(self.function).__name__))

    def __str__(self) -> str:
        return f"the {self.role} {self.name}"

    def on_numbers(self, kind: str, inputs: Floats, read: Callable[[Any, int], Any]) -> list[Any]:
        """Call the function on each input of one kind and length, and `read(result, words)`."""
        words = _words_in(kind, inputs)
        with blaming(f"{self}, given {kind} for {words} words"):
            return [read(self._call(values.copy()), words) for values in inputs]

    def on_sentences(self, gold: Gold, read: Callable[[Any, Sequence[str]], Any]) -> Iterator[Any]:
        """Call the function on the words of each sentence, and yield `read(result, words)`."""
        for number, (words, tree) in enumerate(zip(gold.words, gold.trees, strict=True), 1):
            with blaming(f"{self}, on sentence {gold.before + number} ({tree.origin})"):
                result = read(self._call(list(words)), words)
            yield result

    def _call(self, argument: Any) -> Any:
        if self.folder:
            work_in(self.folder)
        return self.function(argument)


def one_or_two(role: str, given: Any) -> Sequence[Any]:
    """Turn one thing, or a pair of things for L and L′, into a list."""
    items = given if isinstance(given, list | tuple) else [given]
    if len(items) not in (1, 2):
        raise InputError(
            f"{len(items)} {role}s were given. Give one {role}, or two: the first for the "
            "language, and the second for its reversal."
        )
    return items


def find_parser(given: Function, takes: str | None, gets: str | None) -> Parser:
    """Give one of our parsers, or wrap a user's function as one.

    Its kind of input is what the user says that it `takes`, or else what it `gets` from a feature.
    If neither is known, the function is tried on each kind.
    """
    if takes not in (None, *INPUTS):
        raise unknown_name("input for a parser", takes, INPUTS)
    if isinstance(given, str) and given.lower() in PARSERS:
        return PARSERS[given.lower()]
    parser = UserFunction.find("parser", given, list(PARSERS))
    for function, name in _OUR_PARSERS.items():
        if parser.function is function:
            return PARSERS[name]

    kind = takes or gets or _guess_input(parser)
    probed = _probe(parser, kind)
    _check_half_open(parser, probed, [_PROBE_WORDS] * len(probed))
    # A parser that reads the diagonal would find nothing but ties in MART's zeros.
    if not takes and kind == "matrix" and probed != _probe(parser, kind, diagonal=1e-9):
        kind = "full-attention"

    def decode(scores: Floats, draws: Floats) -> Rows:
        trees = parser.on_numbers(kind, scores, _checked_spans)
        return as_brackets(trees, [_words_in(kind, scores)] * len(trees)).rows

    return Parser(parser.name, kind, decode)


def find_feature(given: Function, activations: str | None, width: int) -> tuple[Feature, str, str]:
    """Give one of our distances, or wrap a user's function of one sentence's activations.

    The result is the feature, its name, and the kind of a parser's input that it gives.
    """
    if activations is None:
        raise InputError(
            "a feature reads one kind of a model's activations, so say which weights it gets, "
            f"with `weights`: {', '.join(ACTIVATIONS)}"
        )
    if activations not in ACTIVATIONS:
        raise unknown_name("weights", activations, ACTIVATIONS)
    if isinstance(given, str) and given in DISTANCES:
        if activations == "hidden" and given in ATTENTION_DISTANCES:
            raise InputError(
                f"{given} compares rows of attention, not hidden states. "
                "For hidden states, choose l1, l2 or cosine."
            )
        return Feature(activations, DISTANCES[given], width), given, "distances"

    feature = UserFunction.find("feature", given, list(DISTANCES))
    described = f"{activations} activations"
    probe = random_values(activations, 1, _PROBE_WORDS, random_for(0, "probe"), width=width)
    [gives] = feature.on_numbers(described, probe, kind_of)

    def checked(result: Any, words: int) -> Floats:
        return as_kind(result, gives, words)

    def scores(sentences: Floats) -> Floats:
        return np.array(feature.on_numbers(described, sentences, checked))

    return Feature(activations, scores, width), feature.name, gives


def extracted_trees(extractor: UserFunction, gold: Gold) -> Brackets:
    """Run a function from words to a tree on every sentence, and check its trees."""

    def read(tree: Any, words: Sequence[str]) -> tuple[set[Span], bool]:
        return check_tree(spans_in(tree, words), len(words)), is_flat_numbers(tree)

    trees, are_flat = zip(*extractor.on_sentences(gold, read), strict=True)
    lengths = gold.brackets.lengths.tolist()
    if all(are_flat) and max(lengths) > 2:  # 0 1 2 is one flat tree, but also a chain of heads
        raise InputError(f"{extractor}: {LOOK_LIKE_HEADS}")
    if not gold.before:  # only the first part of a treebank is sure to be large enough to tell
        _check_half_open(extractor, trees, lengths)
    return as_brackets(trees, lengths)


def fitting(possible: Iterable[Choice], **wanted: object) -> list[Choice]:
    """Keep the choices that have the layer, the head and whatever else a user has asked for."""
    choices = list(possible)
    for part, value in wanted.items():
        offered = list(dict.fromkeys(getattr(choice, part) for choice in choices))
        if value not in offered:
            names = ", ".join(str(option) or "none" for option in offered)
            raise InputError(
                f"this model and method have no {part} {value!r}. Choose from: {names}"
            )
        choices = [choice for choice in choices if getattr(choice, part) == value]
    return choices


def kind_of(result: Any, words: int) -> str:
    """Tell from its shape which kind of a parser's input a function has returned."""
    shape = as_numbers(result, "its result").shape
    kinds = {shape_of(kind, words): kind for kind in ("distances", "scores", "matrix")}
    if shape not in kinds:
        wanted = ", ".join(f"{shape} for {kind}" for shape, kind in kinds.items())
        raise InputError(f"its result has shape {shape}, but {words} words need one of: {wanted}")
    return kinds[shape]


def as_kind(result: Any, kind: str, words: int, width: int = 0) -> Floats:
    """Turn a function's result into an array, and refuse it unless it has the shape of `kind`."""
    values = as_numbers(result, "its result")
    wanted = shape_of(kind, words, width)
    if values.shape != wanted:
        raise InputError(f"its result has shape {values.shape}, but as {kind} it needs {wanted}")
    return values


def _words_in(kind: str, inputs: Floats) -> int:
    """Count the words in each sentence of a (sentences, ...) array."""
    places: int = inputs.shape[1]
    return places + 1 if kind == "distances" else places


def _checked_spans(tree: Any, words: int) -> set[Span]:
    return check_tree(spans_in(tree), words)


def _probe(parser: UserFunction, kind: str, diagonal: float = 0.0) -> list[set[Span]]:
    """Give a parser's trees of a few fixed inputs, with up to `diagonal` added to the diagonal."""
    rng = random_for(0, "probe")
    inputs = random_values(kind, 30, _PROBE_WORDS, rng)
    if diagonal:
        inputs += diagonal * rng.random(inputs.shape) * np.eye(_PROBE_WORDS)
    return parser.on_numbers(kind, inputs, lambda tree, words: spans_in(tree))


def _guess_input(parser: UserFunction) -> str:
    """Find out what a parser takes, by trying it on a list of numbers and on a matrix."""
    trees_by_kind, failures = {}, []
    for tried in ("scores", "matrix"):
        try:
            trees = _probe(parser, tried)
            kind, words = tried, _PROBE_WORDS
            # A parser of distances takes the list to lie between words, and so sees one word more.
            if tried == "scores" and any(end > words for tree in trees for _, end in tree):
                kind, words = "distances", words + 1
            with blaming(f"given {tried}"):
                trees_by_kind[kind] = [check_tree(tree, words) for tree in trees]
        except InputError as error:
            failures.append(str(error).removeprefix(f"{parser}, "))

    if trees_by_kind:
        kind, trees = next(iter(trees_by_kind.items()))
        # A baseline makes the same trees of either input, and then either kind will do.
        if all(other_trees == trees for other_trees in trees_by_kind.values()):
            return kind
    why = "; ".join(failures) or "it makes trees of both a list and a matrix"
    raise InputError(
        f"cannot tell what {parser} takes ({why}). Say so with `takes`: {', '.join(INPUTS)}"
    )


def _check_half_open(
    function: UserFunction, trees: Sequence[set[Span]], lengths: Sequence[int]
) -> None:
    if seem_inclusive(trees, lengths):
        raise InputError(
            f"{function}: its spans seem to include their ends. Make each span end after its last "
            "word, so that words 0 and 1 are (0, 2)."
        )
