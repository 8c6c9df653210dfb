"""A researcher's own functions: finding them, calling them, and saying where they went wrong."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from treebias.branching import parsers
from treebias.branching.brackets import Brackets, Floats, Span
from treebias.branching.chance import Feature
from treebias.branching.features import (
    ATTENTION_DISTANCES,
    DISTANCES,
    INPUTS,
    WEIGHTS,
    random_values,
)
from treebias.branching.gold import Gold
from treebias.branching.parsers import PARSERS, Parser, Rows, as_numbers
from treebias.branching.predictions import difference, spans_in_text
from treebias.errors import InputError, reason, unknown_name
from treebias.jobs.names import import_named
from treebias.jobs.seeds import random_for
from treebias.trees import Tree

Function = Callable[..., Any]


def find_function(given: Function | str, kind: str, known: Sequence[str] = ()) -> Function:
    if isinstance(given, str) and ":" not in given:
        if kind == "model":
            raise InputError(
                f"the model must be a function of words, or module:function, not {given!r}. "
                "Hugging Face models go to `models` in the notebook branching/3.2."
            )
        raise unknown_name(kind, given, [*known, "module:function"])
    found = import_named(given, kind) if isinstance(given, str) else given
    if not callable(found):
        raise InputError(f"the {kind} must be a function, not {found!r:.60}")
    return found


def find_pair(given: Any, kind: str) -> list[Function]:
    """The function for L, and the one for L′."""
    functions = list(given) if isinstance(given, list | tuple) else [given]
    if len(functions) not in (1, 2):
        raise InputError(f"give one {kind}, or two: for L and for L′")
    found = [find_function(function, kind) for function in functions]
    return [found[0], found[-1]]


def name_of(function: Function) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def each_sentence(function: Function, gold: Gold, kind: str, check: Function) -> Iterator[Any]:
    """`check(function(words), words)` for each sentence."""
    for number, (words, tree) in enumerate(zip(gold.words, gold.trees, strict=True), 1):
        with blaming(f"the {kind} {name_of(function)}, on sentence {number} ({tree.origin})"):
            result = check(function(list(words)), words)
        yield result


def extracted_trees(extractor: Function, gold: Gold) -> Brackets:
    def read(tree: Any, words: Sequence[str]) -> set[Span]:
        return check_tree(spans_in(tree, words), len(words))

    trees, lengths = list(each_sentence(extractor, gold, "extractor", read)), gold.brackets.lengths
    with blaming(f"the extractor {name_of(extractor)}"):
        check_half_open(trees, lengths.tolist())
    return Brackets.of(map(scored_spans, trees, lengths), lengths)


@contextmanager
def blaming(who: str) -> Iterator[None]:
    """Whatever goes wrong in a user's function is bad input, and says where."""
    try:
        yield
    except Exception as error:
        raise InputError(f"{who}: {reason(error)}") from error


def spans_in(tree: Any, words: Sequence[str] = ()) -> set[Span]:
    """Its spans as given. If it has words, they must be these."""
    if isinstance(tree, str) and words:
        return set(spans_in_text(tree, words))
    leaves, spans = _nested(tree) if isinstance(tree, list | tuple) else ([], set())
    if isinstance(tree, Tree):
        leaves, spans = list(tree.words), {(start, end) for _, start, end in tree.phrases}
    if leaves and all(isinstance(w, Integral) and w == i for i, w in enumerate(leaves)):
        return spans  # the words' numbers stand for them
    if leaves and all(isinstance(leaf, str) for leaf in leaves):
        if words and (problem := difference(leaves, words)):
            raise InputError(problem)
        return spans
    try:
        pairs = ([end for end in span if not isinstance(end, str)] for span in tree)  # no labels
        return {(operator.index(start), operator.index(end)) for start, end in pairs}
    except (TypeError, ValueError):
        raise InputError(f"it must give (start, end) spans, not {tree!r:.60}") from None


def check_tree(spans: set[Span], words: int) -> set[Span]:
    """The spans, if they lie within the sentence and none crosses another."""
    ends = [words]
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if not 0 <= start < end <= words:
            raise InputError(f"({start}, {end}) is not a half-open span of {words} words")
        while ends[-1] <= start:
            ends.pop()
        if end > ends[-1]:
            raise InputError(f"({start}, {end}) crosses another span, so these are not a tree")
        ends.append(end)
    return spans


def scored_spans(spans: set[Span], words: int) -> set[Span]:
    """Those of two words or more, and the whole sentence, whether it was given or not."""
    return {(start, end) for start, end in spans if end - start > 1} | {(0, words)}


def check_half_open(trees: Sequence[set[Span]], lengths: Sequence[int]) -> None:
    """Refuse spans that include their last word. One tree cannot show that, but many can.

    Read as half-open, such spans give one-word phrases, and a lean that is not theirs.
    """
    spans = [(*span, n) for tree, n in zip(trees, lengths, strict=True) for span in tree]
    from_first, to_last = [i == 0 for i, _, _ in spans], [j == n for _, j, n in spans]
    if not any(j - i == 1 for i, j, _ in spans) or all(from_first) or all(to_last):
        return  # a plain chain means the same either way
    if not any(from_first) or not any(to_last) or all(map(_is_binary_if_inclusive, trees)):
        raise InputError("its spans seem to include their ends; words 0 and 1 are (0, 2)")


def _is_binary_if_inclusive(tree: set[Span]) -> bool:
    spans = {(start, end + 1) for start, end in tree if start < end}
    if not spans:
        return True
    whole = (min(start for start, _ in spans), max(end for _, end in spans))
    try:
        return len(check_tree(spans | {whole}, whole[1])) == whole[1] - whole[0] - 1
    except InputError:
        return False


def _nested(tree: Any) -> tuple[list[Any], set[Span]]:
    """The leaves and spans of lists within lists, as NLTK's trees are."""
    leaves: list[Any] = []
    spans, stack = set(), [(tree, -1)]
    while stack:
        node, start = stack.pop()
        if start >= 0:  # the end of a list that began there
            spans.add((start, len(leaves)))
        elif isinstance(node, list | tuple):
            stack += [(None, len(leaves)), *((child, -1) for child in reversed(node))]
        else:
            leaves.append(node)
    return leaves, spans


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


Given = Function | str | None


@dataclass(frozen=True)
class Pipeline:
    name: str
    parser: Parser
    feature: Feature | None
    models: Sequence[Function]  # for L and for L′, or none

    @classmethod
    def of(
        cls,
        gold: Gold,
        parser: Given,
        takes: str | None,
        feature: Given,
        weights: str | None,
        width: int,
        model: Given | Sequence[Given],
    ) -> "Pipeline":
        models = find_pair(model, "model") if model is not None else []
        names, found, gives = [name_of(function) for function in models[:1]], None, None

        def look(result: Any, words: Sequence[str]) -> Any:
            values = as_numbers(result, "its result")
            return values.shape[-1:] if feature is not None else kind_of(values, len(words))

        if models:
            (seen,) = each_sentence(models[0], gold.only([0]), "model", look)
            if feature is None:
                gives = seen
            else:
                width = max(seen, default=width)
        if feature is not None:
            found, gives = find_feature(feature, weights, width)
            names.append(feature if isinstance(feature, str) else name_of(feature))
        if parser is None:
            chosen = fair_parser(takes or gives)
        else:
            chosen = find_parser(parser, takes, gives)
        if gives and chosen.takes.replace("full-attention", "matrix") != gives:
            raise InputError(f"{chosen.name} takes {chosen.takes}, and would be given {gives}")
        source = "" if models else f" on random {weights or chosen.takes}"
        return cls(" + ".join([*names, chosen.name]) + source, chosen, found, models)

    def scores(self, result: Any, words: Sequence[str]) -> Floats:
        """The parser's input, from what a model made of these words."""
        if not self.feature:
            return checked(result, self.parser.takes, len(words))
        weights, is_hidden = as_numbers(result, "its result"), self.feature.weights == "hidden"
        wanted = (len(words), self.feature.width if is_hidden else len(words))
        if weights.shape != wanted:
            raise InputError(f"its result has shape {weights.shape}, not {wanted}")
        if not is_hidden and weights.min() < 0:
            raise InputError("attention cannot be negative; give it after the softmax")
        return as_numbers(self.feature.scores(weights[None])[0], "the feature's result")


def fair_parser(takes: str | None) -> Parser:
    names = {"distances": "dist", "matrix": "symmetric-mart", "full-attention": "attnspan"}
    if takes in names:
        return PARSERS[names[takes]]

    def decode(scores: Floats, draws: Floats) -> Rows:
        return PARSERS["dist"].decode(scores[:, :-1] + scores[:, 1:], draws)

    return replace(PARSERS["dist"], name="DIST on neighbours' sums", takes="scores", decode=decode)
