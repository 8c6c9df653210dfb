"""The library's twin of each method that a notebook writes out, with that function's signature."""

import math
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from textwrap import shorten
from typing import Any

import numpy as np

from treebias import branching
from treebias.core import encodings, features
from treebias.core.brackets import Brackets, Span
from treebias.core.errors import unknown_name
from treebias.core.scoring import Scoring
from treebias.core.shape_batches import STRUCTURE_VOCABULARY, draw_ids, windows
from treebias.core.shapes import Shapes
from treebias.core.text import END_OF_TEXT

_IDS = STRUCTURE_VOCABULARY
_TOLERANCE = 1e-4  # for numbers that are not whole


def compared(
    method: str, yours: Callable[..., Any], cases: Iterable[Any], about: str, **using: Any
) -> str:
    """In words. A case is an argument, or a tuple of them. Each call gets its own copy."""
    if method not in _METHODS:
        raise unknown_name("method", method, _METHODS)
    every, unlike = [own if type(own) is tuple else (own,) for own in cases], []
    for number, case in enumerate(every, 1):
        both = yours(*deepcopy(case)), _METHODS[method](*deepcopy(case), **using)
        if where := _difference(*both):
            unlike.append((len(repr(case)), number, where))
    if not unlike:
        return f"{method}: equal to the library's on {len(every):,} {about}."
    _, number, where = min(unlike)
    counts = f"{len(unlike):,} of {len(every):,} {about}"
    first = f"{method}: differs from the library's on {counts}."
    then = "The page goes on with yours, but the paper's tables keep the library's."
    return f"{first} In case {number}, the shortest, {where}. {then}"


def _difference(yours: Any, ours: Any) -> str:
    if isinstance(ours, set):
        sides = {"yours": set(yours) - ours, "the library": ours - set(yours)}
        return ", and ".join(
            f"only {n} has {_brief(sorted(own))}" for n, own in sides.items() if own
        )
    if hasattr(ours, "parameters"):  # a model
        yours, ours = (
            np.concatenate([w.detach().cpu().flatten() for w in m.parameters()])
            for m in (yours, ours)
        )
    first, second = np.asarray(yours), np.asarray(ours)
    if first.shape == second.shape and first.dtype.kind in "iuf":
        if not len(places := np.argwhere(~np.isclose(first, second, rtol=0, atol=_TOLERANCE))):
            return ""
        at = tuple(places[0].tolist())
        return (
            f"{f'at {list(at)} ' * bool(at)}yours has {first[at]:g} and the library {second[at]:g}"
        )
    return f"yours gives {_brief(first.tolist())} and the library {_brief(second.tolist())}"


def _brief(value: object) -> str:
    return shorten(str(value), 120, placeholder=" …")


def _ids(shape: Sequence[int], rng: np.random.Generator, distinct: bool = False) -> Any:
    return draw_ids(Shapes.of([shape]), rng, _IDS, "distinct" if distinct else "free")


def _bound(block: Sequence[int]) -> float:
    return float(windows(Shapes.of([block]), len(block), _IDS, "free").surprise[:, 1:].mean())


def _f1(predicted: Iterable[Span], gold: Sequence[Span]) -> float:
    first, second = (Brackets.of([own], [max(end for _, end in gold)]) for own in (gold, predicted))
    return Scoring().f1(Scoring().counts(first, [second]))


def _training(model: Any, batches: Any, recipe: Any, validate: Any, seed: int) -> list[float]:
    from treebias.core.loop import train

    return list(train(model, batches, recipe, validate, seed=seed).values())


def _transfer(pretrained: Any, fresh: Any, rng: object, seed: int) -> Any:
    from treebias.core.transfer import transfer

    return transfer(pretrained, fresh, seed)


def _fast(tokenizer: Any) -> Any:
    from transformers import PreTrainedTokenizerFast

    special = dict.fromkeys(("bos_token", "mask_token"), END_OF_TEXT)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special)


def _pair(good: str, bad: str, model: Any, tokenizer: Any) -> Any:
    from treebias.evaluation.scorer import Scorer

    scorer = Scorer(model, _fast(tokenizer), model.config.max_position_embeddings)
    requests = scorer.requests([("", good), ("", bad)], scorer.tokenizer.bos_token_id)
    ((first, second),) = scorer.score([requests], 1)
    return first - second


def _reader(model: Any, tokenizer: Any) -> Any:
    from treebias.branching.models import LanguageModel

    def network(tokens: Any, mask: Any, attention: bool) -> Any:
        return [model(tokens, attention_mask=mask).last_hidden_state], ()

    return LanguageModel(_fast(tokenizer), model, network, math.inf)


def _twin(reversed_words: Sequence[str], **using: Any) -> Any:
    ((_, weights),) = _reader(**using).read([reversed_words[::-1]], "mean")
    return weights.hidden[-1, ::-1]


_METHODS: dict[str, Callable[..., Any]] = {
    "constituency": encodings.constituency_shape,
    "arc": encodings.arc_shape,
    "depth": encodings.depth_shape,
    "nested": lambda length, rng: Shapes.of([encodings.nested_shape(length, rng)]).symbols,
    "random": encodings.random_shape,
    "ids": _ids,
    "bound": _bound,
    "training": _training,
    "transfer": _transfer,
    "minimal pair": _pair,
    "reversal": branching.mirror,
    "F1": _f1,
    **features.DISTANCES,
    "DIST": branching.dist,
    "COO": branching.coo,
    "ATTNSPAN": branching.attnspan,
    "MART": branching.mart,
    "symmetric MART": branching.symmetric_mart,
    "impact": lambda words, **using: _reader(**using).impact(words, "mean")[-1],
    "mirror twin": _twin,
}
