"""The notebooks write each method out, and this module compares theirs with the library's.

Where the library's function takes other arguments than the one on the page, a small function here
stands between them.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from itertools import product
from textwrap import shorten
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treebias import branching
from treebias.core import encodings, features
from treebias.core.brackets import Brackets, Span
from treebias.core.errors import unknown_name
from treebias.core.ngram import KneserNey
from treebias.core.scoring import Scoring
from treebias.core.shape_batches import STRUCTURE_VOCABULARY, draw_ids, windows
from treebias.core.shapes import Shapes
from treebias.core.text import END_OF_TEXT

_TOLERANCE = 1e-4  # for numbers that are not whole


def compared(
    method: str, yours: Callable[..., Any], cases: Iterable[Any], about: str, **using: Any
) -> str:
    """Run your function and the library's on each case, and say in words whether they agree.

    A case is one argument, or a tuple of arguments. Each call gets a copy of it, to change freely.
    `about` names the cases, as in "real trees", and `using` goes only to the library's function.
    """
    if method not in METHODS:
        raise unknown_name("method", method, METHODS)
    cases = list(cases)
    failures = []
    for number, case in enumerate(cases, 1):
        arguments = case if type(case) is tuple else (case,)
        your_result = yours(*deepcopy(arguments))
        our_result = METHODS[method](*deepcopy(arguments), **using)
        if difference := _difference(your_result, our_result):
            failures.append((len(repr(arguments)), number, difference))
    if not failures:
        return f"{method}: equal to the library's on {len(cases):,} {about}."
    _, number, difference = min(failures)
    return (
        f"{method}: differs from the library's on {len(failures):,} of {len(cases):,} {about}. "
        f"In case {number}, the shortest, {difference}. "
        "The page goes on with yours, but the paper's tables keep the library's."
    )


def _difference(yours: Any, ours: Any) -> str:
    """Say where two sets, models or arrays first differ. The text is empty if they do not."""
    if isinstance(ours, set):
        return _set_difference(set(yours), ours)
    if hasattr(ours, "parameters"):
        return _array_difference(_all_weights(yours), _all_weights(ours))
    return _array_difference(np.asarray(yours), np.asarray(ours))


def _set_difference(yours: set[Any], ours: set[Any]) -> str:
    differences = []
    if yours - ours:
        differences.append(f"only yours has {_brief(sorted(yours - ours))}")
    if ours - yours:
        differences.append(f"only the library has {_brief(sorted(ours - yours))}")
    return ", and ".join(differences)


def _array_difference(yours: NDArray[Any], ours: NDArray[Any]) -> str:
    is_numeric = yours.dtype.kind in "iuf"
    if yours.shape != ours.shape or not is_numeric:
        return f"yours gives {_brief(yours.tolist())} and the library {_brief(ours.tolist())}"
    wrong_places = np.argwhere(~np.isclose(yours, ours, rtol=0, atol=_TOLERANCE))
    if not len(wrong_places):
        return ""
    place = tuple(wrong_places[0].tolist())  # a single number has the place ()
    values = f"yours has {yours[place]:g} and the library {ours[place]:g}"
    return f"at {list(place)} {values}" if place else values


def _all_weights(model: Any) -> NDArray[Any]:
    return np.concatenate([weight.detach().cpu().flatten() for weight in model.parameters()])


def _brief(value: object) -> str:
    return shorten(str(value), 120, placeholder=" …")


def _nested(length: int, rng: np.random.Generator) -> Any:
    return Shapes.of([encodings.nested_shape(length, rng)]).symbols


def _ids(shape: Sequence[int], rng: np.random.Generator, distinct: bool = False) -> Any:
    shapes = Shapes.of([shape])
    return draw_ids(shapes, rng, STRUCTURE_VOCABULARY, "distinct" if distinct else "free")


def _bound(block: Sequence[int]) -> float:
    window = windows(Shapes.of([block]), len(block), STRUCTURE_VOCABULARY, "free")
    return float(window.surprise[:, 1:].mean())


def _f1(predicted: Iterable[Span], gold: Sequence[Span]) -> float:
    words = max(end for _, end in gold)
    scoring = Scoring()
    counts = scoring.counts(Brackets.of([gold], [words]), [Brackets.of([predicted], [words])])
    return scoring.f1(counts)


def _kneser_ney(lines: NDArray[Any], vocabulary: int) -> Any:
    every_bigram = np.array(list(product(range(vocabulary), repeat=2)))
    log_chances = KneserNey(lines, vocabulary, order=2).log_chances(every_bigram)
    return np.exp(log_chances).reshape(vocabulary, vocabulary)


def _transformer(line: Any, model: Any) -> Any:
    return model(line[None]).logits[0].softmax(dim=-1)


def _training(model: Any, batches: Any, recipe: Any, validate: Any, seed: int) -> list[float]:
    from treebias.core.loop import train

    return list(train(model, batches, recipe, validate, seed=seed).values())


def _transfer(pretrained: Any, fresh: Any, rng: object, seed: int) -> Any:
    from treebias.core.transfer import transfer

    return transfer(pretrained, fresh, seed)


def _for_transformers(tokenizer: Any) -> Any:
    from transformers import PreTrainedTokenizerFast

    special = dict.fromkeys(("bos_token", "mask_token"), END_OF_TEXT)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special)


def _minimal_pair(good: str, bad: str, model: Any, tokenizer: Any) -> Any:
    from treebias.evaluation.scorer import Scorer

    scorer = Scorer(model, _for_transformers(tokenizer), model.config.max_position_embeddings)
    requests = scorer.requests([("", good), ("", bad)], scorer.tokenizer.bos_token_id)
    ((good_score, bad_score),) = scorer.score([requests], 1)
    return good_score - bad_score


def _language_model(model: Any, tokenizer: Any) -> Any:
    from treebias.branching.models import LanguageModel

    def network(tokens: Any, mask: Any, attention: bool) -> Any:
        return [model(tokens, attention_mask=mask).last_hidden_state], ()

    return LanguageModel(_for_transformers(tokenizer), model, network, math.inf)


def _impact(words: Sequence[str], **using: Any) -> Any:
    return _language_model(**using).impact(words, "mean")[-1]


def _mirror_twin(reversed_words: Sequence[str], **using: Any) -> Any:
    ((_, activations),) = _language_model(**using).read([reversed_words[::-1]], "mean")
    return activations.hidden[-1, ::-1]


METHODS: dict[str, Callable[..., Any]] = {
    "constituency": encodings.constituency_shape,
    "arc": encodings.arc_shape,
    "depth": encodings.depth_shape,
    "nested": _nested,
    "random": encodings.random_shape,
    "ids": _ids,
    "bound": _bound,
    "Kneser-Ney": _kneser_ney,
    "transformer": _transformer,
    "training": _training,
    "transfer": _transfer,
    "minimal pair": _minimal_pair,
    "reversal": branching.mirror,
    "F1": _f1,
    **features.DISTANCES,
    "DIST": branching.dist,
    "COO": branching.coo,
    "ATTNSPAN": branching.attnspan,
    "MART": branching.mart,
    "symmetric MART": branching.symmetric_mart,
    "impact": _impact,
    "mirror twin": _mirror_twin,
}
