"""A researcher's own functions: finding them, calling them, and saying where they went wrong."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from treebias.branching.brackets import Brackets
from treebias.branching.forms import check_half_open, check_tree, scored_spans, spans_in
from treebias.branching.gold import Gold
from treebias.branching.reversal import Span
from treebias.errors import InputError, reason, unknown_name
from treebias.jobs.names import import_named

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
