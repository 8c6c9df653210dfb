"""The parser and the feature of an audit: ours by name, or a researcher's, tried out first."""

from typing import Any

import numpy as np

from treebias.branching import parsers
from treebias.branching.brackets import Brackets, Floats
from treebias.branching.chance import Feature
from treebias.branching.features import (
    ATTENTION_DISTANCES,
    DISTANCES,
    INPUTS,
    WEIGHTS,
    random_values,
)
from treebias.branching.forms import check_half_open, check_tree, scored_spans, spans_in
from treebias.branching.own import Function, blaming, find_function, name_of
from treebias.branching.parsers import PARSERS, Parser, Rows, as_numbers
from treebias.branching.reversal import Span
from treebias.errors import InputError, unknown_name
from treebias.jobs.seeds import random_for

_OURS = {
    parsers.dist: "dist",
    parsers.coo: "coo",
    parsers.attnspan: "attnspan",
    parsers.mart: "mart",
    parsers.symmetric_mart: "symmetric-mart",
}
_PROBE = 7  # words in the inputs that a function is tried on


def find_parser(given: Function | str, takes: str | None, given_kind: str | None) -> Parser:
    """One of ours, or a function. Unless we are told what it `takes`, or know what kind of input
    it will be given, that is found out by trying."""
    if takes not in (None, *INPUTS):
        raise unknown_name("input for a parser", takes, INPUTS)
    if isinstance(given, str) and given.lower() in PARSERS:
        return PARSERS[given.lower()]
    function = find_function(given, "parser", list(PARSERS))
    if ours := next((name for own, name in _OURS.items() if own is function), None):
        return PARSERS[ours]
    name, kind = name_of(function), takes or given_kind or _guess_input(function)
    with blaming(f"the parser {name}, given {kind} for {_PROBE} words"):
        trees = _probe(function, kind)
        check_half_open(trees, [_PROBE] * len(trees))
        # A parser that reads the diagonal would find nothing but ties in MART's zeros.
        if not takes and kind == "matrix" and trees != _probe(function, kind, diagonal=1e-9):
            kind = "full-attention"

    def decode(scores: Floats, draws: Floats) -> Rows:
        n = scores.shape[1] + (kind == "distances")
        with blaming(f"the parser {name}, given {kind} for {n} words"):
            trees = [scored_spans(check_tree(spans_in(function(s.copy())), n), n) for s in scores]
        return Brackets.of(trees, [n] * len(trees)).rows

    return Parser(name, kind, decode)


def find_feature(given: Function | str, weights: str | None, width: int) -> tuple[Feature, str]:
    """One of our distances, or a function of one sentence's weights; and the input it gives."""
    if weights is None:
        raise InputError(f"say which weights the feature reads: {', '.join(WEIGHTS)}")
    if weights not in WEIGHTS:
        raise unknown_name("weights", weights, WEIGHTS)
    if isinstance(given, str) and given in DISTANCES:
        if weights == "hidden" and given in ATTENTION_DISTANCES:
            raise InputError(f"{given} compares rows of attention, not hidden states")
        return Feature(weights, DISTANCES[given], width), "distances"
    function = find_function(given, "feature", list(DISTANCES))
    blame = f"the feature {name_of(function)}, given {weights} weights"
    with blaming(blame):
        probe = random_values(weights, 1, _PROBE, random_for(0, "probe"), width=width)[0]
        gives = kind_of(as_numbers(function(probe), "its result"), _PROBE)

    def scores(many: Floats) -> Floats:
        with blaming(f"{blame} for {many.shape[1]} words"):
            return np.array([checked(function(own.copy()), gives, len(own)) for own in many])

    return Feature(weights, scores, width), gives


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


def _probe(function: Function, kind: str, diagonal: float = 0.0) -> list[set[Span]]:
    """Its trees of the same few inputs, with up to `diagonal` added to a matrix's diagonal."""
    rng = random_for(0, "probe")
    inputs = random_values(kind, 30, _PROBE, rng)
    if diagonal:
        inputs += diagonal * rng.random(inputs.shape) * np.eye(_PROBE)
    return [spans_in(function(own)) for own in inputs]


def _guess_input(function: Function) -> str:
    """By the width of the trees that it makes of a list of numbers, or of a matrix."""
    outcomes, reasons = {}, []
    for kind in ("scores", "matrix"):
        try:
            with blaming(f"given {'a list of numbers' if kind == 'scores' else 'a matrix'}"):
                trees = _probe(function, kind)
                is_wider = kind == "scores" and any(j > _PROBE for own in trees for _, j in own)
                for spans in trees:
                    check_tree(spans, _PROBE + is_wider)
        except InputError as error:
            reasons.append(str(error))
        else:
            outcomes["distances" if is_wider else kind] = trees
    first, *others = outcomes.values() or [None]
    if first and all(other == first for other in others):
        return next(iter(outcomes))
    why = "; ".join(reasons) or "it makes trees of both a list and a matrix"
    raise InputError(
        f"cannot tell what the parser {name_of(function)} takes ({why}). "
        f"Say so with `takes`: {', '.join(INPUTS)}"
    )
