"""The audit: a way of getting trees on a language and on its reversal, and each factor's share."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from treebias.branching import chance, user_functions
from treebias.branching.audit.factors import (
    MODEL,
    MODEL_OR_FEATURE,
    Trees,
    check_symmetry,
    examine,
    fit_together,
    reading,
    score,
    through_functions,
)
from treebias.branching.audit.intervals import FEWEST
from treebias.branching.audit.labels import refuse_urls
from treebias.branching.audit.predictions import export, read_predicted
from treebias.branching.audit.result import Audit
from treebias.branching.audit.sample import Sample
from treebias.branching.audit.scores import Scores
from treebias.branching.gold import Gold
from treebias.branching.user_functions import Function, Own
from treebias.core.brackets import Brackets, Floats, Rows, Span
from treebias.core.errors import InputError, unknown_name
from treebias.core.extraction import ALL_HEADS, Chance
from treebias.core.features import POOLINGS, RANDOM_WIDTH
from treebias.core.parsers import PARSERS, Parser, as_numbers
from treebias.core.sampling import random_for
from treebias.core.scoring import Gap, Scoring
from treebias.data.corpora.splits import SPLIT_NAMES
from treebias.data.corpora.treebanks import TreebankSource, has_part
from treebias.engine import limits
from treebias.engine.values import whole_number

__all__ = [
    "PARSERS",
    "Audit",
    "Chance",
    "Floats",
    "Parser",
    "Rows",
    "Scores",
    "Span",
    "as_numbers",
    "audit",
    "chance",
    "export_sentences",
    "random_for",
]

if TYPE_CHECKING:
    from treebias.branching.audit.named import Named

Model = Function | PurePath

_TOO_FEW = (
    f"The sentences are too few to judge. An interval needs at least {FEWEST} different sentences "
    "of three words or more."
)
_WHOLE = (
    "Which factor a gap comes from cannot be told from trees alone. To find out, audit the parser, "
    "the feature and the model as parts."
)
_ZERO = (
    "The gap is zero by construction, and is no finding: the twin's features are the mirror image, "
    "and neither the feature nor the parser names a side."
)


def audit(
    treebank: TreebankSource = "ptb-sample",
    *,
    parser: Function | None = None,
    takes: str | None = None,
    feature: Function | None = None,
    weights: str | None = None,
    width: int = RANDOM_WIDTH,
    model: Model | Sequence[Model] | None = None,
    layer: int | None = None,
    head: int | str | None = None,
    pooling: str = "mean",
    sentences: int | Audit | None = None,
    extractor: Function | Sequence[Function] | None = None,
    predicted: Sequence[str | Path] | None = None,
    seeds: int = 10,
    mirrored: bool = False,
    protocol: str = "evalb",
    level: str = "corpus",
    keep_punctuation: bool = False,
    punctuation: Iterable[str] | None = None,
    split: str | None = None,
) -> Audit:
    """The branching gap of a pipeline's parts, of a whole `extractor`, or of `predicted` trees.

    The parts are `model(words)` or a model's name or folder, `feature(weights)` and
    `parser(scores)`. Random numbers stand in for whatever comes before the first one given.
    `docs/audit.md` describes each argument.
    """
    refuse_urls([treebank, parser, feature, model, extractor, predicted])
    scoring = Scoring(protocol, level)
    has_parts = any(part is not None for part in (parser, feature, model))
    if has_parts + (extractor is not None) + (predicted is not None) != 1:
        raise InputError(
            "audit one thing: a parser, feature or model (or several of those as one pipeline), "
            "or an extractor, or predicted trees"
        )
    seeds = whole_number("seeds", seeds, most=limits.SEEDS)
    width = whole_number("width", width, most=limits.WIDTH)
    like, count = (sentences, None) if isinstance(sentences, Audit) else (None, sentences)
    most = None if count is None else whole_number("sentences", count)
    named = find_named(model, parser, takes, feature, weights, layer, head, pooling)
    if most and not named:
        raise InputError("a number of sentences is for a model's name or folder")
    if weights and feature is None and not named:
        raise InputError("weights are what a feature reads, so name a feature too")
    may_be_trained = model is not None or extractor is not None
    if split is None and may_be_trained and has_part(treebank, "test"):
        split = "test"
    sample_of = partial(
        Sample, treebank, keep_punctuation=keep_punctuation, punctuation=punctuation
    )
    sample = sample_of(split, needs_words=may_be_trained or predicted is not None)

    alone: dict[str, Gap] = {}
    given = sample.numbers_in(like._scores) if like else set()
    if given and not named and predicted is None:
        sample.narrow(sample.only(given))
    if named:
        has_others = SPLIT_NAMES.get(str(split)) in ("train", "test") and has_part(
            treebank, "validation"
        )
        taken = named.take(
            sample, sample_of("validation", needs_words=True) if has_others else None, most, given
        )
        through = partial(named.scores, scoring)
        scores, alone, remarks = examine(
            sample, named.way, scoring, seeds, mirrored, through, named.share
        )
        name, remarks = named.name, [*remarks, *named.remarks(), *taken]
        remarks += _served_twice("model", len(set(named.fingerprints)) < len(named.models))
    elif has_parts:
        models = Own.pair("model", model) if model is not None else []
        name, way = fit_together(
            next(iter(sample.parts)), models, feature, weights, width, parser, takes
        )
        through = partial(through_functions, sample, models, way, scoring)
        share = MODEL_OR_FEATURE if feature is None else MODEL
        scores, alone, remarks = examine(
            sample, way, scoring, seeds, mirrored, through if models else None, share
        )
        remarks += _served_twice("model", bool(models) and models[0].function is models[1].function)
    elif extractor is not None:
        pair = Own.pair("extractor", extractor)
        scores = score(sample, scoring, partial(_extracted, pair), reads=True)
        name, remarks = (
            pair[0].name,
            [_WHOLE, *_served_twice("extractor", pair[0].function is pair[1].function)],
        )
    else:
        scores = score(sample, scoring, _of_files(sample, predicted), reads=True)
        name, remarks = "predicted trees", [_WHOLE]

    gap, is_judged, has_own = (
        scores.gap,
        not math.isnan(scores.gap.low),
        not math.isnan(scores.own.gap),
    )
    biased = {factor: share for factor, share in alone.items() if share.excludes_zero}
    is_mirror = named is not None and named.is_mirror and check_symmetry(named.method.parser)[0]
    is_zero = is_mirror and not biased and gap.low == gap.high == 0
    remarks.insert(
        0, _ZERO if is_zero else reading(gap, biased, has_parts) if is_judged else _TOO_FEW
    )
    if sample.derived:
        remarks.append("The gold phrases were derived from dependency subtrees.")
    if sample.withheld:
        remarks.append(f"Sentences left out, as their words are withheld: {sample.withheld:,}.")
    title = scoring.title(keep_punctuation)
    if not keep_punctuation:
        title += f" (tags: {' '.join(sorted(sample.tags)) or 'none found'})"
    return Audit(
        *gap[:3],
        interval=gap[3:] if is_judged else None,
        by_construction=is_zero,
        own=scores.own.gap if has_own else None,
        own_interval=None if math.isnan(scores.own.low) else scores.own[3:],
        sentences=len(scores.sentences),
        part=sample.part,
        protocol=title,
        factors=tuple(biased) if has_parts and is_judged else None,
        choices=tuple(map(str, named.chosen)) if named else None,
        explanation="\n".join(remarks),
        _name=name,
        _scores=scores,
        _alone=alone,
        _example=named.example if named else None,
    )


def export_sentences(treebank: TreebankSource, folder: Path, **choice: Any) -> list[Path]:
    """Write the sentences whose trees `audit` expects as `predicted`, given the same `choice`."""
    refuse_urls(treebank)
    return export(Sample(treebank, **choice, needs_words=True), folder)


def find_named(
    model: Any = None,
    parser: Function | None = None,
    takes: str | None = None,
    feature: Function | None = None,
    weights: str | None = None,
    layer: Any = None,
    head: Any = None,
    pooling: str = "mean",
    **_: Any,
) -> "Named | None":
    """Of `audit`'s arguments: the model, if it is a name or a folder, and not a function."""
    models = [] if model is None else user_functions.one_or_two("model", model)
    texts = [one for one in models if isinstance(one, str | PurePath)]
    names = [one for one in texts if ":" not in str(one) or Path(one).expanduser().is_dir()]
    if 0 < len(names) < len(models):
        raise InputError("a pair of models is two functions, or two names or folders")
    if not names:
        if (layer, head, pooling) != (None, None, "mean"):
            raise InputError("layer, head and pooling are for a model's name or folder")
        return None
    if pooling not in POOLINGS:
        raise unknown_name("pooling", pooling, POOLINGS)
    told: dict[str, Any] = {} if layer is None else {"layer": whole_number("layer", layer)}
    if head is not None:
        told["head"] = head if head == ALL_HEADS else whole_number("head", head)
    from treebias.branching.audit.named import Named

    return Named(names, parser, takes, feature, weights, pooling, told)


def _extracted(pair: Sequence[Own], gold: Gold) -> Trees:
    return [user_functions.extracted_trees(pair[0], gold)], [
        user_functions.extracted_trees(pair[1], gold.reversed)
    ]


def _of_files(sample: Sample, files: Any) -> Callable[[Gold], Trees]:
    if isinstance(files, str | Path) or len(files) != 2:
        raise InputError("predicted needs two files: the trees for L, and those for L′")
    both = [
        iter(read_predicted(Path(file).expanduser(), sample, reverse))
        for file, reverse in zip(files, (False, True), strict=True)
    ]

    def trees(gold: Gold) -> Trees:
        first, second = (Brackets.of(islice(own, len(gold)), gold.brackets.lengths) for own in both)
        return [first], [second]

    return trees


def _served_twice(role: str, did: bool) -> list[str]:
    return [
        f"One {role} served for both languages. That is fair only if it was not trained: "
        "a trained one needs a twin that was trained on the reversed language."
    ] * did
