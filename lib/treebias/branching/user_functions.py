"""A researcher's own function as a parser, a feature, a model or an extractor."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from treebias.branching.chance import Feature
from treebias.branching.spelling import difference, tree_in_text
from treebias.core import features
from treebias.core.brackets import Brackets, Floats, Span
from treebias.core.errors import InputError, blaming, unknown_name
from treebias.core.features import DISTANCES, INPUTS, WEIGHTS, random_values, shape_of
from treebias.core.gold import Gold
from treebias.core.parsers import NAMES_OF_FUNCTIONS, PARSERS, Parser, Rows, as_numbers
from treebias.core.sampling import random_for
from treebias.core.trees import Tree
from treebias.engine.jobs.names import import_named, work_in

Function = Callable[..., Any] | str  # or its name

_PROBE = 7  # words in the inputs that a function is tried on
_HEADS = "it gives flat lists of numbers, which look like heads, where (start, end) spans are due"


@dataclass(frozen=True)
class Own:
    """It is only ever called `on_numbers` or `on_sentences`, which say where it went wrong."""

    role: str
    function: Callable[..., Any]
    folder: Path | None = None  # that it imports from, if it was given by name

    @classmethod
    def find(cls, role: str, given: Function, ours: Sequence[str] = ()) -> "Own":
        if isinstance(given, str) and ":" not in given:
            raise unknown_name(role, given, [*ours, "module:function"])
        found, folder = import_named(given, role) if isinstance(given, str) else (given, None)
        if not callable(found):
            raise InputError(f"the {role} must be a function, not {found!r:.60}")
        return cls(role, found, folder)

    @classmethod
    def pair(cls, role: str, given: Any) -> list["Own"]:
        """The one for L, and the one for L′."""
        functions = one_or_two(role, given)
        return [cls.find(role, functions[0]), cls.find(role, functions[-1])]

    @property
    def name(self) -> str:
        return str(getattr(self.function, "__name__", type(self.function).__name__))

    def __str__(self) -> str:
        return f"the {self.role} {self.name}"

    def _call(self, given: Any) -> Any:
        if self.folder:
            work_in(self.folder)
        return self.function(given)

    def on_numbers(self, kind: str, inputs: Floats, read: Callable[[Any, int], Any]) -> list[Any]:
        """`read(result, words)` for each of the inputs, which are of one kind and length."""
        words = inputs.shape[1] + (kind == "distances")
        with blaming(f"{self}, given {kind} for {words} words"):
            return [read(self._call(values.copy()), words) for values in inputs]

    def on_sentences(self, gold: Gold, read: Callable[[Any, Sequence[str]], Any]) -> Iterator[Any]:
        """`read(result, words)` for each sentence."""
        for number, (words, tree) in enumerate(zip(gold.words, gold.trees, strict=True), 1):
            with blaming(f"{self}, on sentence {gold.before + number} ({tree.origin})"):
                result = read(self._call(list(words)), words)
            yield result


def one_or_two(role: str, given: Any) -> Sequence[Any]:
    found = given if isinstance(given, list | tuple) else [given]
    if len(found) not in (1, 2):
        raise InputError(f"give one {role}, or two: for L and for L′")
    return found


def find_parser(given: Function, takes: str | None, gets: str | None) -> Parser:
    """One of ours, or a function. What it `takes`, or else `gets`, can be found out by trying."""
    if takes not in (None, *INPUTS):
        raise unknown_name("input for a parser", takes, INPUTS)
    if isinstance(given, str) and given.lower() in PARSERS:
        return PARSERS[given.lower()]
    own = Own.find("parser", given, list(PARSERS))
    for function, name in NAMES_OF_FUNCTIONS.items():
        if own.function is function:
            return PARSERS[name]
    kind = takes or gets or _guess_input(own)
    trees = _probe(own, kind)
    _check_half_open(own, trees, [_PROBE] * len(trees))
    # A parser that reads the diagonal would find nothing but ties in MART's zeros.
    if not takes and kind == "matrix" and trees != _probe(own, kind, diagonal=1e-9):
        kind = "full-attention"

    def decode(scores: Floats, draws: Floats) -> Rows:
        trees = own.on_numbers(kind, scores, lambda tree, n: check_tree(_spans_in(tree), n))
        return _brackets(trees, [scores.shape[1] + (kind == "distances")] * len(trees)).rows

    return Parser(own.name, kind, decode)


def find_feature(given: Function, weights: str | None, width: int) -> tuple[Feature, str, str]:
    """One of our distances, or a function of a sentence's weights; its name; and what it gives."""
    if weights is None:
        raise InputError(f"say which weights the feature reads: {', '.join(WEIGHTS)}")
    if weights not in WEIGHTS:
        raise unknown_name("weights", weights, WEIGHTS)
    if isinstance(given, str) and given in DISTANCES:
        if weights == "hidden" and given in features.ATTENTION_DISTANCES:
            raise InputError(f"{given} compares rows of attention, not hidden states")
        return Feature(weights, DISTANCES[given], width), given, "distances"
    own, kind = Own.find("feature", given, list(DISTANCES)), f"{weights} weights"
    probe = random_values(weights, 1, _PROBE, random_for(0, "probe"), width=width)
    (gives,) = own.on_numbers(kind, probe, kind_of)

    def scores(many: Floats) -> Floats:
        return np.array(own.on_numbers(kind, many, lambda result, n: as_kind(result, gives, n)))

    return Feature(weights, scores, width), own.name, gives


def extracted_trees(extractor: Own, gold: Gold) -> Brackets:
    def read(tree: Any, words: Sequence[str]) -> tuple[set[Span], bool]:
        return check_tree(_spans_in(tree, words), len(words)), _is_flat_numbers(tree)

    trees, are_flat = zip(*extractor.on_sentences(gold, read), strict=True)
    lengths = gold.brackets.lengths.tolist()
    if all(are_flat) and max(lengths) > 2:  # 0 1 2 is one flat tree, but also a chain of heads
        raise InputError(f"{extractor}: {_HEADS}")
    if not gold.before:  # the last part may be too small to tell
        _check_half_open(extractor, trees, lengths)
    return _brackets(trees, lengths)


def kind_of(result: Any, words: int) -> str:
    """Which input of a parser this is, by its shape."""
    shape = as_numbers(result, "its result").shape
    kinds = {shape_of(kind, words): kind for kind in ("distances", "scores", "matrix")}
    if shape not in kinds:
        wanted = ", ".join(f"{shape} for {kind}" for shape, kind in kinds.items())
        raise InputError(f"its result has shape {shape}; {words} words need {wanted}")
    return kinds[shape]


def as_kind(result: Any, kind: str, words: int, width: int = 0) -> Floats:
    values = as_numbers(result, "its result")
    if values.shape != (wanted := shape_of(kind, words, width)):
        raise InputError(f"its result has shape {values.shape}, not the {wanted} of {kind}")
    return values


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


def _probe(parser: Own, kind: str, diagonal: float = 0.0) -> list[set[Span]]:
    """Its trees of the same few inputs, with up to `diagonal` added to a matrix's diagonal."""
    rng = random_for(0, "probe")
    inputs = random_values(kind, 30, _PROBE, rng)
    if diagonal:
        inputs += diagonal * rng.random(inputs.shape) * np.eye(_PROBE)
    return parser.on_numbers(kind, inputs, lambda tree, _: _spans_in(tree))


def _guess_input(parser: Own) -> str:
    """By the width of the trees that it makes of a list of numbers, or of a matrix."""
    outcomes, reasons = {}, []
    for kind in ("scores", "matrix"):
        try:
            trees = _probe(parser, kind)
            is_wider = kind == "scores" and any(j > _PROBE for own in trees for _, j in own)
            with blaming(f"given {kind}"):
                outcomes["distances" if is_wider else kind] = [
                    check_tree(spans, _PROBE + is_wider) for spans in trees
                ]
        except InputError as error:
            reasons.append(str(error).removeprefix(f"{parser}, "))
    first, *others = outcomes.values() or [None]
    if first and all(other == first for other in others):
        return next(iter(outcomes))
    why = "; ".join(reasons) or "it makes trees of both a list and a matrix"
    raise InputError(
        f"cannot tell what {parser} takes ({why}). Say so with `takes`: {', '.join(INPUTS)}"
    )


def _spans_in(tree: Any, words: Sequence[str] = ()) -> set[Span]:
    """Of spans, brackets, nested lists or a `Tree`. If it has words, they must be these."""
    if isinstance(tree, str) and words:
        tree = tree_in_text(tree, words)
    leaves: list[Any] = []
    spans = _nested(tree, leaves) if isinstance(tree, list | tuple) else set()
    if isinstance(tree, Tree):
        leaves, spans = list(tree.words), {(start, end) for _, start, end in tree.phrases}
    if leaves and all(isinstance(w, Integral) and w == i for i, w in enumerate(leaves)):
        return spans  # the words' numbers stand for them
    if leaves and all(isinstance(leaf, str) for leaf in leaves):
        if words and (problem := difference(leaves, words)):
            raise InputError(problem)
        return spans
    if _is_flat_numbers(tree):
        raise InputError(f"{_HEADS}: {tree!r:.60}")
    try:
        pairs = ([end for end in span if not isinstance(end, str)] for span in tree)  # no labels
        return {(operator.index(start), operator.index(end)) for start, end in pairs}
    except (TypeError, ValueError):
        raise InputError(f"it must give (start, end) spans, not {tree!r:.60}") from None


def _is_flat_numbers(tree: Any) -> bool:
    is_list = isinstance(tree, list | tuple | np.ndarray) and len(tree) > 0
    return is_list and all(isinstance(item, Integral) for item in tree)


def _nested(node: Any, leaves: list[Any]) -> set[Span]:
    """The spans of lists within lists, as NLTK's trees are. Their leaves are added to `leaves`."""
    start, spans = len(leaves), set()
    for child in node:
        if isinstance(child, list | tuple):
            spans |= _nested(child, leaves)
        else:
            leaves.append(child)
    return spans | {(start, len(leaves))}


def _brackets(trees: Sequence[set[Span]], lengths: Sequence[int]) -> Brackets:
    """The spans of two words or more, and the whole sentence, whether it was given or not."""
    pairs = zip(trees, lengths, strict=True)
    scored = ({(i, j) for i, j in tree if j - i > 1} | {(0, n)} for tree, n in pairs)
    return Brackets.of(scored, lengths)


def _check_half_open(own: Own, trees: Sequence[set[Span]], lengths: Sequence[int]) -> None:
    """Refuse spans that include their last word. One tree cannot show that, but many can.

    Read as half-open, such spans give one-word phrases, and a lean that is not theirs.
    """
    spans = [(*span, n) for tree, n in zip(trees, lengths, strict=True) for span in tree]
    from_first, to_last = [i == 0 for i, _, _ in spans], [j == n for _, j, n in spans]
    if not any(j - i == 1 for i, j, _ in spans) or all(from_first) or all(to_last):
        return  # a plain chain means the same either way
    if not any(from_first) or not any(to_last) or all(map(_is_binary_if_inclusive, trees)):
        raise InputError(f"{own}: its spans seem to include their ends; words 0 and 1 are (0, 2)")


def _is_binary_if_inclusive(tree: set[Span]) -> bool:
    spans = {(start, end + 1) for start, end in tree if start < end}
    if not spans:
        return True
    whole = (min(start for start, _ in spans), max(end for _, end in spans))
    try:
        return len(check_tree(spans | {whole}, whole[1])) == whole[1] - whole[0] - 1
    except InputError:
        return False
