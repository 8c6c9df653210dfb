"""A researcher's own parser, feature function, model or extractor, checked at every call."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from treebias.branching import parsers
from treebias.branching.brackets import Brackets, Floats
from treebias.branching.chance import Feature
from treebias.branching.features import DISTANCES, INPUTS, WEIGHTS, random_values
from treebias.branching.gold import Gold
from treebias.branching.parsers import PARSERS, Parser, Rows, as_numbers
from treebias.branching.predictions import difference, spans_in_text
from treebias.branching.reversal import Span
from treebias.errors import InputError, unknown_name
from treebias.jobs.names import import_named
from treebias.jobs.seeds import random_for
from treebias.trees import Tree

Function = Callable[..., Any]

_OURS = {
    parsers.dist: "dist",
    parsers.coo: "coo",
    parsers.attnspan: "attnspan",
    parsers.mart: "mart",
    parsers.symmetric_mart: "symmetric-mart",
}
_PROBE = 7  # words in the inputs that a function is tried on


def find_function(given: Function | str, kind: str, known: Sequence[str] = ()) -> Function:
    if isinstance(given, str) and ":" not in given:
        raise unknown_name(kind, given, [*known, "module:function"])
    found = import_named(given, kind) if isinstance(given, str) else given
    if not callable(found):
        raise InputError(f"the {kind} must be a function, not {found!r:.60}")
    return found


def name_of(function: Function) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def find_parser(given: Function | str, takes: str | None = None) -> Parser:
    """One of ours, or a function. What it `takes` is found out by trying, unless given."""
    if takes not in (None, *INPUTS):
        raise unknown_name("input for a parser", takes, INPUTS)
    if isinstance(given, str) and given.lower() in PARSERS:
        return PARSERS[given.lower()]
    function = find_function(given, "parser", list(PARSERS))
    if ours := next((name for own, name in _OURS.items() if own is function), None):
        return PARSERS[ours]
    name, kind = name_of(function), takes or _guess_input(function)

    def decode(scores: Floats, draws: Floats) -> Rows:
        words = scores.shape[1] + (kind == "distances")
        with blaming(f"the parser {name}, given {kind} for {words} words"):
            trees = [as_spans(function(own.copy()), words) for own in scores]
        return Brackets.of(trees, [words] * len(trees)).rows

    return Parser(name, kind, decode)


def find_feature(given: Function | str, weights: str | None) -> tuple[Feature, str]:
    """One of our distances, or a function of one sentence's weights; and the input it gives."""
    if weights is None:
        raise InputError(f"say which weights the feature reads: {', '.join(WEIGHTS)}")
    if weights not in WEIGHTS:
        raise unknown_name("weights", weights, WEIGHTS)
    if isinstance(given, str) and given in DISTANCES:
        if weights == "hidden" and given in ("hellinger", "jensen-shannon"):
            raise InputError(f"{given} compares rows of attention, not hidden states")
        return Feature(weights, DISTANCES[given]), "distances"
    function = find_function(given, "feature", list(DISTANCES))
    blame = f"the feature {name_of(function)}, given {weights} weights"
    with blaming(blame):
        probe = random_values(weights, 1, _PROBE, random_for(0, "probe"))[0]
        gives = kind_of(as_numbers(function(probe), "its result"), _PROBE)

    def scores(many: Floats) -> Floats:
        with blaming(f"{blame} for {many.shape[1]} words"):
            return np.array([checked(function(own.copy()), gives, len(own)) for own in many])

    return Feature(weights, scores), gives


def kind_of(scores: Floats, words: int) -> str:
    kinds = {(words - 1,): "distances", (words,): "scores", (words, words): "matrix"}
    if scores.shape not in kinds:
        wanted = ", ".join(f"{shape} for {kind}" for shape, kind in kinds.items())
        raise InputError(f"its result has shape {scores.shape}; {words} words need {wanted}")
    return kinds[scores.shape]


def checked(result: Any, kind: str, words: int) -> Floats:
    scores = as_numbers(result, "its result")
    if (found := kind_of(scores, words)) != kind.replace("full-attention", "matrix"):
        raise InputError(f"its result has the shape of {found}, where {kind} are needed")
    return scores


def each_sentence(function: Function, gold: Gold, kind: str, check: Function) -> Iterator[Any]:
    """`check(function(words), words)` for each sentence."""
    for number, (words, tree) in enumerate(zip(gold.words, gold.trees, strict=True), 1):
        with blaming(f"the {kind} {name_of(function)}, on sentence {number} ({tree.origin})"):
            result = check(function(list(words)), words)
        yield result


def as_spans(tree: Any, words: Sequence[str] | int) -> set[Span]:
    """The spans of two words or more in any usual form of tree, with the whole sentence."""
    n = words if isinstance(words, int) else len(words)
    spans = _spans(tree, () if isinstance(words, int) else words)
    if _ends_are_inclusive(spans) and (0, n - 1) in spans and (0, n) not in spans and n > 4:
        raise InputError("its spans seem to include their ends; words 0 and 1 are (0, 2)")
    ends = [n]
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if not 0 <= start < end <= n:
            raise InputError(f"({start}, {end}) is not a half-open span of {n} words")
        while ends[-1] <= start:
            ends.pop()
        if end > ends[-1]:
            raise InputError(f"({start}, {end}) crosses another span, so these are not a tree")
        ends.append(end)
    return {(start, end) for start, end in spans if end - start > 1} | {(0, n)}


@contextmanager
def blaming(who: str) -> Iterator[None]:
    """Whatever goes wrong in a user's function is bad input, and says where."""
    try:
        yield
    except Exception as error:
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"{who}: {cause}") from error


def _spans(tree: Any, words: Sequence[str]) -> set[Span]:
    if isinstance(tree, str) and words:
        return set(spans_in_text(tree, words))
    if isinstance(tree, Tree):
        found, spans = list(tree.words), {(start, end) for _, start, end in tree.phrases}
    elif isinstance(tree, list | tuple) and words and _holds_words(tree):
        found, spans = _nested(tree)
    else:
        try:
            return {(operator.index(start), operator.index(end)) for start, end in tree}
        except (TypeError, ValueError):
            raise InputError(f"it must give (start, end) spans, not {tree!r:.60}") from None
    if words and (problem := difference(found, words)):
        raise InputError(problem)
    return spans


def _holds_words(tree: Any) -> bool:
    while isinstance(tree, list | tuple) and tree:
        tree = tree[0]
    return isinstance(tree, str)


def _nested(tree: Any) -> tuple[list[str], set[Span]]:
    """Lists within lists, as NLTK's trees are. An integer on the stack marks where one began."""
    words: list[str] = []
    spans, stack = set(), [(tree, -1)]
    while stack:
        node, start = stack.pop()
        if start >= 0:
            spans.add((start, len(words)))
        elif isinstance(node, list | tuple):
            stack += [(None, len(words)), *((child, -1) for child in reversed(node))]
        else:
            words.append(str(node))
    return words, spans


def _ends_are_inclusive(spans: set[Span]) -> bool:
    """Whether they are a whole binary tree with one added to each end. Not so for LEFT-B's."""
    last = max((end for _, end in spans), default=0)
    return len(spans) == last and any(start > 0 and end - start == 1 for start, end in spans)


def _guess_input(function: Function) -> str:
    """By the width of the trees that it makes of a list of numbers, or of a matrix."""
    rng, outcomes, reasons = random_for(0, "probe"), {}, []
    for kind in ("scores", "matrix"):
        try:
            with blaming(f"given {'a list of numbers' if kind == 'scores' else 'a matrix'}"):
                trees = [_spans(function(own), ()) for own in random_values(kind, 30, _PROBE, rng)]
                widths = [max((end for _, end in spans), default=0) for spans in trees]
                # A chain to the right reads the same either way, so it is no sign.
                branched = (spans for spans in trees if len({end for _, end in spans}) > 1)
                words = max(_PROBE, *widths) + (sum(map(_ends_are_inclusive, branched)) > 15)
                allowed = (_PROBE, _PROBE + 1) if kind == "scores" else (_PROBE,)
                for spans in trees:
                    as_spans(spans, min(words, allowed[-1]))
        except InputError as error:
            reasons.append(str(error))
        else:
            outcomes["distances" if words > _PROBE else kind] = trees
    first, *others = outcomes.values() or [None]
    if first and all(other == first for other in others):
        return next(iter(outcomes))
    why = "; ".join(reasons) or "it makes trees of both a list and a matrix"
    raise InputError(
        f"cannot tell what the parser {name_of(function)} takes ({why}). "
        f"Say so with `takes`: {', '.join(INPUTS)}"
    )
